//! The routines of `linalg` that are called on random operands, under the rules of
//! [`routines`](super::routines). A matrix that must not be singular is made as an output is.

use conformance::prelude::*;
use cublas::{OnDevice, OnHost, Result};
use linalg::{Auto, Choice, Cpu, Csr, Engine, Gpu, Location, RealNumber};

use super::calls::{self, Routine, Subject, routines};
use super::scaled;

pub fn trials(suite: &mut Suite) {
    suite.drawn("random_calls_on_the_cpu_stay_inside", false, |choices| {
        calls::test(&all::<Cpu>(), &mut choices.rng(), 40_000)
    });
    suite.long("random_engine_calls_stay_inside", |mut rng, time| {
        calls::test(&all::<Gpu>(), &mut rng, scaled(50_000, time))?;
        calls::test(&all::<Auto>(), &mut rng, scaled(50_000, time))
    });
}

impl Subject for Cpu {
    type Side = OnHost;

    fn open() -> Result<Self> {
        Ok(Self::new())
    }
}

impl Subject for Gpu {
    type Side = OnDevice;

    fn open() -> Result<Self> {
        Self::open(0)
    }

    fn stream(&self) -> Option<&Stream> {
        Some(self.stream())
    }
}

impl Subject for Auto {
    type Side = OnHost;

    fn open() -> Result<Self> {
        Self::with_choice(Choice::Gpu)
    }
}

trait Tried: Subject<Side: Location> + Engine<Place = <Self as Subject>::Side> {}

impl<E: Subject<Side: Location> + Engine<Place = E::Side>> Tried for E {}

fn all<E: Tried>() -> Vec<Routine<E>> {
    let tables = [
        dense::<E, f32>(),
        dense::<E, f64>(),
        dense::<E, Complex32>(),
        dense::<E, Complex64>(),
        sparse::<E, f32>(),
        sparse::<E, f64>(),
    ];
    tables.into_iter().flatten().collect()
}

fn dense<E: Tried, T: TestFloat + linalg::Number>() -> Vec<Routine<E>> {
    routines! { |engine: E, x: T, [m, n, k]|
        engine.scal(x.value(), x.vec_mut(m)?);
        engine.copy(x.vec(m)?, x.vec_mut(m)?);
        engine.swap(x.vec_mut(m)?, x.vec_mut(m)?);
        engine.axpy(x.value(), x.vec(m)?, x.vec_mut(m)?);
        engine.iamax(x.vec(m)?);
        x.returned(engine.dot(x.vec(m)?, x.vec(m)?)?);
        x.real().returned(engine.asum(x.vec(m)?)?);
        x.real().returned(engine.nrm2(x.vec(m)?)?);
        engine.gemv(x.value(), x.mat(m, n)?, x.vec(n)?, x.value(), x.vec_mut(m)?);
        engine.ger(x.value(), x.vec(m)?, x.vec(n)?, x.mat_mut(m, n)?);
        engine.gemm(x.value(), x.mat(m, k)?, x.mat(k, n)?, x.value(), x.mat_mut(m, n)?);
        engine.gemm_batched(x.value(), x.batch(m, k)?, x.batch(k, n)?, x.value(), x.batch_mut(m, n)?);
        engine.gemv_batched(x.value(), x.batch(m, n)?, x.batch(n, 1)?, x.value(), x.batch_mut(m, 1)?);
        engine.ger_batched(x.value(), x.batch(m, 1)?, x.batch(n, 1)?, x.batch_mut(m, n)?);
        engine.syr(x.value(), x.vec(m)?, x.mat_mut(m, m)?.symmetric(x.half()));
        engine.her(x.real().value(), x.vec(m)?, x.mat_mut(m, m)?.hermitian(x.half()));
        engine.syr2(x.value(), x.vec(m)?, x.vec(m)?, x.mat_mut(m, m)?.symmetric(x.half()));
        engine.her2(x.value(), x.vec(m)?, x.vec(m)?, x.mat_mut(m, m)?.hermitian(x.half()));
        engine.syrk(x.value(), x.mat(m, k)?, x.value(), x.mat_mut(m, m)?.symmetric(x.half()));
        engine.herk(x.real().value(), x.mat(m, k)?, x.real().value(), x.mat_mut(m, m)?.hermitian(x.half()));
        engine.syr2k(x.value(), x.mat(m, k)?, x.mat(m, k)?, x.value(), x.mat_mut(m, m)?.symmetric(x.half()));
        engine.her2k(x.value(), x.mat(m, k)?, x.mat(m, k)?, x.real().value(), x.mat_mut(m, m)?.hermitian(x.half()));
        engine.symm(x.value(), x.mat(m, m)?.symmetric(x.half()), x.mat(m, n)?, x.value(), x.mat_mut(m, n)?);
        engine.hemm(x.value(), x.mat(m, m)?.hermitian(x.half()), x.mat(m, n)?, x.value(), x.mat_mut(m, n)?);
        engine.trsv(x.triangle(x.mat(m, m)?), x.vec_mut(m)?);
        engine.trsm(x.value(), x.triangle(x.mat(m, m)?), x.mat_mut(m, n)?);
        engine.trmm(x.value(), x.triangle(x.mat(m, m)?), x.mat_mut(m, n)?);
        engine.prepare_dense(x.mat(m, n)?)?.mv(x.value(), x.vec(n)?, x.value(), x.vec_mut(m)?);
        engine.potrf(x.mat_mut(m, m)?.view().hermitian(x.half()))?.solve(x.mat_mut(m, n)?);
        engine.prepare_cholesky(x.mat_mut(m, m)?.view().hermitian(x.half()))?.solve(x.mat_mut(m, 1)?);
        engine.getrf(&x.mat_mut(m, m)?)?.solve(x.mat_mut(m, n)?);
        engine.sytrf(x.mat_mut(m, m)?.view().symmetric(x.half()))?.solve(x.mat_mut(m, n)?);
        engine.potrf_batched(x.batch_mut(m, m)?.view().hermitian(x.half()))?.solve(x.batch_mut(m, n)?);
        engine.getrf_batched(&x.batch_mut(m, m)?)?.solve(x.batch_mut(m, n)?);
        engine.geqp3(x.mat(m, n)?)?.least_squares(x.mat(m, k)?);
        engine.syev(x.mat(m, m)?.hermitian(x.half()));
        engine.sygvd(x.mat(m, m)?.hermitian(x.half()), x.mat_mut(m, m)?.view().hermitian(x.half()));
        engine.gesvd(x.mat(m, n)?);
    }
}

fn sparse<E: Tried, T: TestFloat + RealNumber>() -> Vec<Routine<E>> {
    routines! { |engine: E, x: T, [m, n, _]|
        engine.csr_mv(x.value(), &band(m)?, x.vec(m)?, x.value(), x.vec_mut(m)?);
        engine.csr_mm(x.value(), &band(m)?, x.mat(m, n)?, x.value(), x.mat_mut(m, n)?);
        engine.csr_trsv(band(m)?.triangular(x.half()), x.vec_mut(m)?);
        engine.csr_potrf(band(m)?.symmetric(x.half()))?.solve(x.mat_mut(m, n)?);
    }
}

/// A positive definite matrix with three diagonals.
fn band<T: TestFloat + RealNumber>(n: usize) -> Result<Csr<T>> {
    let places = (0..n).flat_map(|i| (i.saturating_sub(1)..n.min(i + 2)).map(move |j| (i, j)));
    Csr::from_triplets(
        n,
        n,
        places.map(|(i, j)| (i, j, T::nearest(if i == j { 4.0 } else { 1.0 }))),
    )
}

//! Eigenvalues and singular values.

use cublas::{OnHost, Result};
use faer::dyn_stack::MemStack;
use faer::linalg::matmul::dot::inner_prod;
use faer::linalg::{evd, svd};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Col, ColMut, ColRef, Conj, MatMut, Spec};

use super::sharing::{strips, work};
use super::vectors::largest;
use super::views::{matrix, matrix_mut, slice};
use super::{Cpu, Field, Real, columns, reflectors, workspace};
use crate::Matrix;
use crate::array::host_zeros;
use crate::backend::{Singular, Spectrum};
use crate::number::{epsilon, narrow_real};
use crate::recipe::{Native, no_convergence};

/// The order below which the eigensolver turns from divide and conquer to QR iteration.
/// faer's own 128 is slower.
const LEAF: usize = 32;

fn real_parts<T: Field>(values: Vec<T>, unit: f64) -> Vec<Real<T>> {
    values
        .into_iter()
        .map(|value| narrow_real::<T>(value.widen().re * unit))
        .collect()
}

/// `a` is whole, not just a triangle.
pub fn eigen<T: Field>(cpu: Cpu, mut a: Matrix<T, OnHost>) -> Result<Spectrum<T, OnHost>> {
    let [n, _] = a.shape();
    let cpu = cpu.for_work(work::<T, 3>([n; 3]) / 4);
    let mut a = matrix_mut(a.view_mut());
    let factors = tridiagonalize(cpu, a.rb_mut())?;
    let basis = a.rb().get(1.., ..n - 1);
    let (unit, [diagonal, subdiagonal]) =
        tamed([a.rb(), basis].map(|a| a.diagonal().column_vector()));

    let (mut values, mut vectors) = (host_zeros(n)?, cpu.zero_matrix(n, n)?);
    let mut settings = Spec::<evd::SelfAdjointEvdParams, T>::default();
    settings.recursion_threshold = LEAF;
    cpu.inside(|par| {
        let needed =
            evd::self_adjoint_evd_scratch::<T>(n, evd::ComputeEigenvectors::Yes, par, settings);
        evd::tridiagonal_self_adjoint_evd(
            diagonal.as_diagonal(),
            subdiagonal.as_diagonal(),
            ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
            Some(matrix_mut(vectors.view_mut())),
            par,
            MemStack::new(&mut workspace(needed)?),
            settings,
        )
        .map_err(|_| no_convergence())
    })?;
    let below_first = matrix_mut(vectors.view_mut()).get_mut(1.., ..);
    reflectors::apply(cpu, basis, &factors, false, below_first)?;
    Ok((real_parts(values, unit), vectors))
}

/// The diagonals in units of a power of two near their largest entry, and that unit. Entries that are
/// far below a rounding error of it become zero.
///
/// faer's divide and conquer takes a norm near 1 for granted, and loses every digit on some others.
/// It also fails to converge on a block that holds only subnormal numbers.
fn tamed<T: Field>(diagonals: [ColRef<'_, T>; 2]) -> (f64, [Col<T>; 2]) {
    let [first, second] = diagonals.map(|diagonal| largest(diagonal).1);
    let unit = first
        .max(second)
        .max(f64::MIN_POSITIVE)
        .log2()
        .floor()
        .exp2();
    let tame = |entry: &T| match entry.widen().unscale(unit) {
        entry if entry.l1_norm() < epsilon::<T>().powi(2) => T::ZERO,
        entry => T::narrow(entry),
    };
    (
        unit,
        diagonals.map(|diagonal| diagonal.iter().map(tame).collect()),
    )
}

/// Leaves the tridiagonal matrix on and just below the diagonal of `a`, and the reflectors below that.
/// Returns their triangular factors.
///
/// faer passes over one triangle at each step, and its threads' sums must be added up. Passing over
/// whole columns is twice the work, but is sooner done if they are short, or several cores' caches
/// hold them.
fn tridiagonalize<T: Field>(cpu: Cpu, mut a: MatMut<'_, T>) -> Result<Matrix<T, OnHost>> {
    let n = a.nrows();
    if (n <= 128 || cpu.threads() >= 4) && cpu.caches_hold::<T>(n * n / 4) {
        let taus = by_whole_columns(cpu, a.rb_mut());
        return reflectors::factors(cpu, a.rb().get(1.., ..), &taus);
    }
    let mut factors = reflectors::room(cpu, n - 1)?;
    cpu.inside(|par| {
        let needed = evd::tridiag::tridiag_in_place_scratch::<T>(n, par, Default::default());
        let (mut memory, factors) = (workspace(needed)?, matrix_mut(factors.view_mut()));
        let stack = MemStack::new(&mut memory);
        evd::tridiag::tridiag_in_place(a, factors, par, stack, Default::default());
        Ok::<_, cublas::Error>(())
    })?;
    Ok(factors)
}

/// Returns the τs. A reflection is A −= v·wᴴ + w·vᴴ, and shares its pass with finding the next w.
fn by_whole_columns<T: Field>(cpu: Cpu, mut a: MatMut<'_, T>) -> Vec<T> {
    let n = a.nrows();
    let [mut v, mut w, mut next_v, mut next_w] = [(); 4].map(|()| vec![T::ZERO; n]);
    let mut taus = Vec::with_capacity(n);
    for k in 0..n {
        let (mut column, rest) = a.rb_mut().get_mut(k.., k..).split_at_col_mut(1);
        let unused = (&v[k..], &mut [T::ZERO]);
        columns::update_and_multiply([&v[k..], &w[k..]], 0, column.rb_mut(), unused.0, unused.1);
        let Some(len) = (n - k).checked_sub(1).filter(|&len| len > 0) else {
            break;
        };
        let mut column = column.get_mut(1.., 0);
        let (head, tau) = reflectors::make(column.rb_mut());
        let (x, y) = (&mut next_v[k + 1..], &mut next_w[k + 1..]);
        x.copy_from_slice(slice(column.rb()));
        column[0] = head;
        taus.push(tau);

        let (cpu, pair) = (cpu.for_pass::<T>(len * len), [&v[k + 1..], &w[k + 1..]]);
        let width = len.div_ceil(cpu.threads());
        let pieces = strips(rest.get_mut(1.., ..), width).zip(y.chunks_mut(width));
        cpu.map(pieces, |((strip, first), y)| {
            // Neighbouring threads' parts of y share a cache line, so each is written at once.
            let mut own = vec![T::ZERO; y.len()];
            columns::update_and_multiply(pair, first, strip, x, &mut own);
            y.copy_from_slice(&own);
        });

        let scale = reflectors::scale(tau);
        let [along, across] = [&*x, &*y].map(ColRef::from_slice);
        let overlap = inner_prod(along.transpose(), Conj::Yes, across, Conj::No);
        let excess = overlap * scale * T::from_f64_impl(0.5);
        (y.iter_mut().zip(&*x)).for_each(|(y, &x)| *y = (*y - excess * x) * scale);
        (v, next_v, w, next_w) = (next_v, v, next_w, w);
    }
    taus
}

/// `a` is at least as tall as it is wide.
pub fn singular<T: Field>(cpu: Cpu, a: Matrix<T, OnHost>) -> Result<Singular<T, OnHost>> {
    let ([m, n], thin) = (a.shape(), svd::ComputeSvdVectors::Thin);
    let cpu = cpu.for_work(work::<T, 3>([m, n, n]) / 8);
    let (mut u, mut values, mut v) = (
        cpu.zero_matrix(m, n)?,
        host_zeros(n)?,
        cpu.zero_matrix(n, n)?,
    );
    // A lower `LEAF` would be faster here too, but loses orthogonality on repeated values in `f32`.
    let settings = Default::default();
    cpu.inside(|par| {
        let needed = svd::svd_scratch::<T>(m, n, thin, thin, par, settings);
        svd::svd(
            matrix(a.view()).0,
            ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
            Some(matrix_mut(u.view_mut())),
            Some(matrix_mut(v.view_mut())),
            par,
            MemStack::new(&mut workspace(needed)?),
            settings,
        )
        .map_err(|_| no_convergence())
    })?;
    Ok((u, real_parts(values, 1.0), v))
}

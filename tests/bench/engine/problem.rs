//! Work on host data, and how an engine does it.

use conformance::bench::prelude::*;
use cublas::{HostVecMut, HostVecRef, OnHost};
use linalg::{Csr, Engine, Operation, RealNumber, Shape};

/// An element type of both the benchmark and `linalg`.
pub trait Element: TestFloat + linalg::Number {}

impl<T: TestFloat + linalg::Number> Element for T {}

/// How many products a prepared operand serves.
const USES: usize = 32;
/// The columns that a sparse matrix multiplies.
pub const WIDTH: usize = 16;
/// The entries in each row of a sparse matrix.
const ROW_ENTRIES: usize = 12;

/// An operation on `count` matrices of order `n`.
#[derive(Clone, Copy)]
pub struct Work {
    pub operation: Operation,
    pub n: usize,
    pub count: usize,
}

impl Work {
    pub fn new(operation: Operation, n: usize) -> Self {
        Self {
            operation,
            n,
            count: 1,
        }
    }

    pub fn batched(self, count: usize) -> Self {
        Self { count, ..self }
    }

    pub fn name(self) -> &'static str {
        self.operation.name()
    }

    pub fn size(self) -> String {
        match self.count {
            1 => self.n.to_string(),
            count => format!("{count} of {}", self.n),
        }
    }

    /// What to ask an engine's `plan`.
    pub fn planned(self) -> (Operation, Shape) {
        use Operation::*;
        let (n, square) = (self.n, Shape::matrix(self.n, self.n).batched(self.count));
        let sparse = square.sparse(ROW_ENTRIES * n);
        match (self.operation, self.count) {
            (Dot, _) => (Dot, Shape::vector(n)),
            (Gemm | Trsm, 1) => (self.operation, square.times(n)),
            (CsrMm, _) => (CsrMm, sparse.times(WIDTH)),
            (CsrGemm, _) => (CsrGemm, sparse.times(n)),
            (PreparedCsr, _) => (PreparedCsr, sparse),
            (Gemm, _) => (BatchedGemm, square.times(n)),
            (Potrf, 2..) => (BatchedPotrf, square),
            (Getrf, 2..) => (BatchedGetrf, square),
            (operation, _) => (operation, square),
        }
    }

    /// The elements in one member of the two inputs and of the output. A factorization's output is
    /// what stands for it: a log determinant, or its values.
    pub fn lengths(self) -> [usize; 3] {
        use Operation::*;
        let (n, square) = (self.n, self.n * self.n);
        match self.operation {
            Dot => [n, n, 1],
            Gemv | PreparedDense => [square, n, n],
            Ger => [n, n, square],
            Gemm | Trsm | Syrk => [square; 3],
            CsrMm => [0, n * WIDTH, n * WIDTH],
            PreparedCsr | CsrGemm => [0, n, n],
            Syev | Gesvd => [square, 0, n],
            _ => [square, 0, 1],
        }
    }
}

pub struct Problem<T> {
    pub work: Work,
    pub a: Vec<T>,
    pub b: Vec<T>,
}

fn random<T: Element>(len: usize, seed: u64) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut part = || 2.0 * rng.f64() - 1.0;
    Vec::from_iter((0..len).map(|_| T::narrow(Complex64::new(part(), part()))))
}

/// A sparse matrix with entries scattered near its diagonal.
pub fn scattered<T: Element + RealNumber>(n: usize) -> cublas::Result<Csr<T>> {
    let (mut rng, gap) = (fastrand::Rng::with_seed(3), (n / ROW_ENTRIES).min(200));
    let mut columns = Vec::new();
    for row in 0..n {
        let first = row.min(n - gap * ROW_ENTRIES);
        columns.extend((0..ROW_ENTRIES).map(|k| (first + k * gap + rng.usize(..gap)) as u32));
    }
    let offsets = (0..=n).map(|row| (row * ROW_ENTRIES) as u32).collect();
    Csr::new(n, n, offsets, columns, random(n * ROW_ENTRIES, 4))
}

impl<T: Element> Problem<T> {
    pub fn new(work: Work) -> Self {
        let (n, [a, b, _]) = (work.n, work.lengths());
        let (mut a, b) = (random(a * work.count, 1), random(b * work.count, 2));
        if matches!(work.operation, Operation::Potrf | Operation::Trsm) {
            let diagonals = a
                .chunks_mut(n * n)
                .flat_map(|a| a.iter_mut().step_by(n + 1));
            diagonals.for_each(|entry| *entry = T::nearest(2.0 * n as f64));
        }
        Self { work, a, b }
    }

    pub fn output(&self) -> Vec<T> {
        vec![T::ONE; self.work.lengths()[2] * self.work.count]
    }

    pub fn run(&self, engine: &impl Engine<Place = OnHost>, out: &mut [T]) -> Outcome {
        use Operation::*;
        let (
            Work {
                operation,
                n,
                count,
            },
            [one, zero],
        ) = (self.work, [T::ONE, T::ZERO]);
        // These take so little time that making batches of their operands would count.
        if operation == Dot {
            out[0] = engine.dot(&self.a, &self.b)?;
            return Ok(());
        } else if (operation, count) == (Gemv, 1) {
            let a = HostVecRef::from(&self.a).col_major(n, n)?;
            return Ok(engine.gemv(one, a, &self.b, zero, out)?);
        }
        let [a, b] = [&self.a, &self.b]
            .map(|x| HostVecRef::from(x).col_major_batch(count, n, x.len() / (count * n)));
        let (a, b) = (a?, b?);
        let first = a.member(0)?;
        let width = out.len() / (count * n);
        match (operation, count) {
            (Potrf, 1) => {
                out[0] = T::nearest(engine.potrf(first.hermitian(Lower))?.determinant().log_abs)
            }
            (Getrf, 1) => out[0] = T::nearest(engine.getrf(first)?.determinant().log_abs),
            (Sytrf, _) => {
                out[0] = T::nearest(engine.sytrf(first.symmetric(Lower))?.determinant().log_abs)
            }
            (Geqp3, _) => out[0] = T::nearest(engine.geqp3(first)?.permutation()[0] as f64),
            (Syev | Gesvd, _) => {
                let values = match operation {
                    Syev => engine.syev(first.hermitian(Lower))?.values,
                    _ => engine.gesvd(first)?.values,
                };
                out.iter_mut()
                    .zip(values)
                    .for_each(|(out, value)| *out = T::from_real(value));
            }
            (Potrf | Getrf, _) => {
                let factors = match operation {
                    Potrf => engine.potrf_batched(a.hermitian(Lower))?,
                    _ => engine.getrf_batched(a)?,
                };
                out[0] = T::nearest(factors.failures().len() as f64);
            }
            (PreparedDense, _) => {
                let prepared = engine.prepare_dense(first)?;
                (0..USES).try_for_each(|_| prepared.mv(one, &self.b, zero, &mut *out))?;
            }
            _ => {
                let mut c = HostVecMut::from(out).col_major_batch(count, n, width)?;
                match (operation, count) {
                    (Ger, 1) => engine.ger(one, &self.a, &self.b, c.member(0)?),
                    (Gemm, 1) => engine.gemm(one, first, b.member(0)?, zero, c.member(0)?),
                    (Syrk, _) => engine.syrk(one, first, zero, c.member(0)?.symmetric(Lower)),
                    // α undoes the diagonal, so that repeated solves don't underflow.
                    (Trsm, _) => engine.trsm(self.a[0], first.triangular(Lower), c.member(0)?),
                    (Ger, _) => engine.ger_batched(one, a, b, &mut c),
                    (Gemv, _) => engine.gemv_batched(one, a, b, zero, &mut c),
                    _ => engine.gemm_batched(one, a, b, zero, &mut c),
                }?;
            }
        }
        Ok(())
    }
}

impl<T: Element + RealNumber> Problem<T> {
    pub fn run_sparse(
        &self,
        engine: &impl Engine<Place = OnHost>,
        a: &Csr<T>,
        out: &mut [T],
    ) -> Outcome {
        let (n, [one, zero]) = (self.work.n, [T::ONE, T::ZERO]);
        match self.work.operation {
            Operation::CsrGemm => out.copy_from_slice(&engine.csr_gemm(a, a)?.values()[..n]),
            Operation::CsrMm => {
                let x = HostVecRef::from(&self.b).col_major(n, WIDTH)?;
                engine.csr_mm(one, a, x, zero, HostVecMut::from(out).col_major(n, WIDTH)?)?;
            }
            _ => {
                let prepared = engine.prepare_csr(a)?;
                (0..USES).try_for_each(|_| prepared.mv(one, &self.b, zero, &mut *out))?;
            }
        }
        Ok(())
    }
}

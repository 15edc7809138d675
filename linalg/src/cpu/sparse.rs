//! Sparse products and solves.

use cublas::{OnHost, Result, Triangle};
use faer::MatMut;
use faer::sparse::linalg::matmul::sparse_sparse_matmul;

use super::sharing::{FETCH, GRAIN};
use super::vectors::pairs;
use super::views::{matrix, matrix_mut};
use super::{Cpu, Field, In, Out};
use crate::backend::{Operator, Solve, SparseBackend};
use crate::sparse::{HostFactor, from_faer};
use crate::{Csr, RealNumber, SparseAnalysis};

impl<T: RealNumber + Field> SparseBackend<T, OnHost> for Cpu {
    fn prepare_csr(&self, a: &Csr<T>) -> Result<Box<dyn Operator<T, OnHost>>> {
        Ok(Box::new(Rows {
            cpu: *self,
            a: a.clone(),
        }))
    }

    fn csr_product(&self, a: &Csr<T>, b: &Csr<T>) -> Result<Csr<T>> {
        // faer works by columns, so it is given Cᵀ = Bᵀ·Aᵀ.
        let product = sparse_sparse_matmul(
            b.as_faer_transpose(),
            a.as_faer_transpose(),
            T::ONE,
            self.par(),
        );
        let (pattern, values) = product.map_err(from_faer)?.into_parts();
        let (_, _, offsets, _, columns) = pattern.into_parts();
        Csr::new(a.nrows(), b.ncols(), offsets, columns, values)
    }

    fn csr_solver(&self, a: Csr<T>, triangle: Triangle) -> Result<Box<dyn Solve<T, OnHost>>> {
        Ok(Box::new(Substitution { a, triangle }))
    }

    fn csr_cholesky(
        &self,
        analysis: &SparseAnalysis,
        a: &Csr<T>,
    ) -> Result<(Box<dyn Solve<T, OnHost>>, f64)> {
        let (factor, log_determinant) = HostFactor::new(*self, analysis, a)?;
        Ok((Box::new(factor), log_determinant))
    }
}

struct Rows<T> {
    cpu: Cpu,
    a: Csr<T>,
}

impl<T: RealNumber + Field> Operator<T, OnHost> for Rows<T> {
    fn apply(&self, alpha: T, x: In<'_, T, 2>, beta: T, y: Out<'_, T, 2>) -> Result<()> {
        let (x, rows) = (matrix(x).0, self.a.nrows());
        let leaf = |(y, first): (MatMut<'_, T>, usize)| {
            for (y, x) in y.col_iter_mut().zip(x.col_iter()) {
                for (row, y) in (first..).zip(y.iter_mut()) {
                    let sum = || {
                        self.a
                            .row(row)
                            .fold(T::ZERO, |sum, (col, value)| sum + value * x[col])
                    };
                    let product = if alpha == T::ZERO {
                        T::ZERO
                    } else {
                        alpha * sum()
                    };
                    *y = if beta == T::ZERO {
                        product
                    } else {
                        product + beta * *y
                    };
                }
            }
        };
        let each_row = (self.a.nonzeros() / rows.max(1) + 1).saturating_mul(x.ncols().max(1));
        // An entry costs about as much as fetching several that are adjacent.
        let cpu = (self.cpu).for_work(rows.saturating_mul(each_row).saturating_mul(4 * FETCH));
        cpu.divide(
            (rows, GRAIN / 8 / each_row),
            (matrix_mut(y), 0),
            &|(y, first), at| pairs(y.split_at_row_mut(at), (first, first + at)),
            &leaf,
            &|(), ()| (),
        );
        Ok(())
    }
}

struct Substitution<T> {
    a: Csr<T>,
    triangle: Triangle,
}

impl<T: RealNumber + Field> Solve<T, OnHost> for Substitution<T> {
    fn solve(&self, b: Out<'_, T, 3>) -> Result<()> {
        let n = self.a.nrows();
        for mut x in matrix_mut(b.member(0)?).col_iter_mut() {
            for step in 0..n {
                let row = if self.triangle == Triangle::Lower {
                    step
                } else {
                    n - 1 - step
                };
                let (mut sum, mut pivot) = (x[row], T::ONE);
                for (col, value) in self.a.row(row) {
                    if col == row {
                        pivot = value
                    } else {
                        sum -= value * x[col]
                    }
                }
                x[row] = sum / pivot;
            }
        }
        Ok(())
    }
}

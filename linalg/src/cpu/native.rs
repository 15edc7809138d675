//! The CPU's primitives for the shared recipes: copies, eigenvalues and singular values.

use cublas::{OnHost, Result};
use faer::{unzip, zip};

use super::sharing::{FETCH, GRAIN, work};
use super::vectors::pairs;
use super::views::{conj_if, inside, matrix, matrix_mut};
use super::{Cpu, Field, In, Out, spectral};
use crate::array::host_zeros;
use crate::backend::{Singular, Spectrum};
use crate::recipe::Native;
use crate::{Batch, Matrix};

/// Copies a matrix in strips of columns, which keeps a transposing copy in the cache.
fn copy_matrix<T: Field>(cpu: Cpu, from: In<'_, T, 2>, to: Out<'_, T, 2>) {
    const STRIP: usize = 16;
    let (from, conj) = matrix(from);
    cpu.divide(
        (from.ncols(), STRIP.max(GRAIN / from.nrows().max(1))),
        (from, matrix_mut(to)),
        &|(from, to), at| pairs(from.split_at_col(at), to.split_at_col_mut(at)),
        &|(from, to)| zip!(from, to).for_each(|unzip!(from, to)| *to = conj_if(conj, *from)),
        &|(), ()| (),
    );
}

impl<T: Field> Native<T, OnHost> for Cpu {
    fn duplicate(&self, a: In<'_, T, 3>) -> Result<Batch<T, OnHost>> {
        let mut copy = Batch::new(a.layout().shape(), host_zeros)?;
        if !a.is_empty() {
            let cpu = self.for_work(work::<T, 2>([FETCH, a.layout().len()]));
            cpu.divide(
                (a.count(), GRAIN / (a.nrows() * a.ncols())),
                (a, copy.view_mut()),
                &|(from, to), at| {
                    pairs(inside(from.split_members(at)), inside(to.split_members(at)))
                },
                &|(from, mut to)| {
                    for member in 0..from.count() {
                        copy_matrix(
                            cpu,
                            inside(from.member(member)),
                            inside(to.view_mut().member(member)),
                        );
                    }
                },
                &|(), ()| (),
            );
        }
        Ok(copy)
    }

    fn mirrored(&self, a: In<'_, T, 2>, hermitian: bool) -> Result<Matrix<T, OnHost>> {
        let mut whole = self.duplicate_matrix(if hermitian { a.adjoint() } else { a.t() })?;
        let ((from, conj), mut to) = (matrix(a), matrix_mut(whole.view_mut()));
        for j in 0..a.ncols() {
            let below = zip!(from.get(j.., j), to.as_mut().get_mut(j.., j));
            below.for_each(|unzip!(from, to)| *to = conj_if(conj, *from));
            if hermitian {
                to[(j, j)] = T::narrow(to[(j, j)].widen().re.into());
            }
        }
        Ok(whole)
    }

    fn plain_eigen(&self, a: Matrix<T, OnHost>, _: f64) -> Result<Spectrum<T, OnHost>> {
        spectral::eigen(*self, a)
    }

    fn plain_svd(&self, a: Matrix<T, OnHost>) -> Result<Singular<T, OnHost>> {
        spectral::singular(*self, a)
    }
}

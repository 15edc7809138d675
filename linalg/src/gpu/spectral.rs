//! The GPU's primitives for the shared recipes: copies, eigenvalues and singular values.

use cublas::sys::cublasFillMode_t;
use cublas::sys::solver::cusolverEigMode_t;
use cublas::{Buffer, Cause, OnDevice, Result, data_type};

use super::{Gpu, In};
use crate::backend::{Backend, Singular, Spectrum};
use crate::number::{epsilon, narrow_real, smallest, widen_real};
use crate::recipe::Native;
use crate::{Array, Batch, Matrix, Number};

pub const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

impl Gpu {
    /// An array that holds arbitrary values.
    pub(crate) fn blank<T: Number, const N: usize>(
        &self,
        shape: [usize; N],
    ) -> Result<Array<T, N, OnDevice>> {
        Array::new(shape, |len| self.stream().alloc(len))
    }
}

fn converged(info: Buffer<i32>) -> Result<()> {
    if info.to_vec()? == [0] {
        Ok(())
    } else {
        Err(Cause::NoConvergence.into())
    }
}

impl<T: Number> Native<T, OnDevice> for Gpu {
    fn duplicate(&self, a: In<'_, T, 3>) -> Result<Batch<T, OnDevice>> {
        let mut copy = self.blank(a.layout().shape())?;
        self.assign(a, copy.view_mut())?;
        Ok(copy)
    }

    fn mirrored(&self, a: In<'_, T, 2>, hermitian: bool) -> Result<Matrix<T, OnDevice>> {
        let mut whole = self.blank(a.layout().shape())?;
        vec_kernels::reorder::mirror(self.stream(), a, hermitian, whole.view_mut())?;
        Ok(whole)
    }

    fn plain_eigen(&self, mut a: Matrix<T, OnDevice>, norm: f64) -> Result<Spectrum<T, OnDevice>> {
        // cuSOLVER's reflections are not unitary for columns whose squares underflow. So A is scaled
        // down until entries far below its rounding error vanish, and then up to a norm near 1/ε.
        let size = if norm > 0.0 {
            norm.log2().floor().exp2()
        } else {
            1.0
        };
        let unit = size * epsilon::<T>();
        for factor in [smallest::<T>() / unit, smallest::<T>().recip()] {
            self.scal(T::narrow(factor.into()), a.flat_mut())?;
        }
        // On a matrix of low rank, such as all ones, each reflection would leave only the rounding
        // error of the last, down to such columns. A shift of the size of that error stops the decay.
        const SHIFT: f64 = 2.0;
        let shifts = self
            .stream()
            .filled(a.shape()[0], T::narrow(SHIFT.into()))?;
        self.blas().axpy(T::ONE, &shifts, a.view_mut().diagonal())?;
        let (n, vectors) = (
            a.shape()[0] as i64,
            cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR,
        );
        let mut values = self.stream().alloc::<T::Real>(a.shape()[0])?;
        let (entries, w) = (a.view_mut().as_mut_ptr().cast(), values.as_mut_ptr().cast());
        let (kind, real) = (data_type::<T>(), data_type::<T::Real>());
        // SAFETY: A is n×n and packed, there are n values, and both are ours alone.
        converged(unsafe {
            sized_solver!(self, &[], |s| [cusolverDnXsyevd_bufferSize cusolverDnXsyevd](
                s.handle, s.params, vectors, LOWER, n, kind, entries, n, real, w, kind
            ), s.info)?
        })?;
        let restore = |value| narrow_real::<T>((widen_real::<T>(value) - SHIFT) * unit);
        Ok((values.to_vec()?.into_iter().map(restore).collect(), a))
    }

    fn plain_svd(&self, mut a: Matrix<T, OnDevice>) -> Result<Singular<T, OnDevice>> {
        let ([rows, cols], thin) = (a.shape(), b'S' as _);
        let (mut left, mut right) = (
            self.blank::<T, 2>([rows, cols])?,
            self.blank::<T, 2>([cols, cols])?,
        );
        let mut values = self.stream().alloc::<T::Real>(cols)?;
        let [entries, u, vh] =
            [&mut a, &mut left, &mut right].map(|matrix| matrix.view_mut().as_mut_ptr().cast());
        let (m, n, sigma) = (rows as i64, cols as i64, values.as_mut_ptr().cast());
        let (kind, real) = (data_type::<T>(), data_type::<T::Real>());
        // SAFETY: A and U are m×n with m ≥ n, Vᴴ is n×n, there are n values, and all are ours alone.
        converged(unsafe {
            sized_solver!(self, &[], |s| [cusolverDnXgesvd_bufferSize cusolverDnXgesvd](
                s.handle, s.params, thin, thin, m, n, kind, entries, m, real, sigma,
                kind, u, m, kind, vh, n, kind
            ), s.info)?
        })?;
        Ok((
            left,
            values.to_vec()?,
            self.duplicate_matrix(right.view().adjoint())?,
        ))
    }
}

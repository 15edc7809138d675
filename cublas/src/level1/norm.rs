//! Norms.

use bytemuck::Zeroable;
use vec_kernels::level1 as kernels;

use super::element::mixed;
use crate::call::operand::ascending;
use crate::call::result::Destination;
use crate::{AbsoluteSum, Handle, Result, ScalarMut, VecRef, VectorFloat, Work};

impl Handle {
    /// √(Σ |xᵢ|²), with no overflow or underflow on the way. Waits for the result.
    ///
    /// The result has the precision of the elements, so an `f16` norm past 65504 is infinite.
    /// Our kernel is accurate for subnormal numbers too, where cuBLAS is not. On cuBLAS's route, a
    /// temporary copy is made of a vector that repeats one element.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let x = stream.upload(&[3.0f32, -4.0])?;
    /// assert_eq!(blas.nrm2(&x)?, 5.0);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If a graph is being captured.
    #[doc(alias("cublasSnrm2", "cublasDnrm2", "cublasScnrm2", "cublasDznrm2"))]
    #[doc(alias = "cublasNrm2Ex")]
    #[track_caller]
    pub fn nrm2<'a, T: VectorFloat>(&self, x: impl Into<VecRef<'a, T>>) -> Result<T::Magnitude> {
        routine!(self, nrm2(x))
    }

    /// [`nrm2`](Self::nrm2) with the result left on the device. Doesn't wait.
    ///
    /// # Errors
    /// If an operand is on another device.
    #[doc(alias("cublasSnrm2", "cublasDnrm2", "cublasScnrm2", "cublasDznrm2"))]
    #[doc(alias = "cublasNrm2Ex")]
    #[track_caller]
    pub fn nrm2_into<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecRef<'a, T>>,
        result: impl Into<ScalarMut<'a, T::Magnitude>>,
    ) -> Result<()> {
        routine!(self, nrm2_into(x, result))
    }

    /// Σ |xᵢ|, where |z| of a complex number is |re| + |im|. Waits for the result.
    ///
    /// On cuBLAS's route, a temporary copy is made of a vector that repeats one element.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let x = stream.upload(&[1.0f32, -2.0, 3.0])?;
    /// assert_eq!(blas.asum(&x)?, 6.0);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If a graph is being captured.
    #[doc(alias("cublasSasum", "cublasDasum", "cublasScasum", "cublasDzasum"))]
    #[doc(alias = "cublasAsumEx")]
    #[track_caller]
    pub fn asum<'a, T: VectorFloat>(&self, x: impl Into<VecRef<'a, T>>) -> Result<AbsoluteSum<T>> {
        routine!(self, asum(x))
    }

    /// [`asum`](Self::asum) with the result left on the device. Doesn't wait.
    ///
    /// # Errors
    /// If an operand is on another device.
    #[doc(alias("cublasSasum", "cublasDasum", "cublasScasum", "cublasDzasum"))]
    #[doc(alias = "cublasAsumEx")]
    #[track_caller]
    pub fn asum_into<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecRef<'a, T>>,
        result: impl Into<ScalarMut<'a, AbsoluteSum<T>>>,
    ) -> Result<()> {
        routine!(self, asum_into(x, result))
    }
}

fn nrm2<T: VectorFloat>(blas: &Handle, x: VecRef<'_, T>) -> Result<T::Magnitude> {
    Destination::on_host(|result| euclidean(blas, x, result))
}

fn nrm2_into<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    result: ScalarMut<'_, T::Magnitude>,
) -> Result<()> {
    euclidean(blas, x, Destination::Device(result))
}

fn asum<T: VectorFloat>(blas: &Handle, x: VecRef<'_, T>) -> Result<AbsoluteSum<T>> {
    Destination::on_host(|result| absolute_sum(blas, x, result))
}

fn asum_into<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    result: ScalarMut<'_, AbsoluteSum<T>>,
) -> Result<()> {
    absolute_sum(blas, x, Destination::Device(result))
}

fn euclidean<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    mut result: Destination<'_, T::Magnitude>,
) -> Result<()> {
    let n = x.len();
    if n == 0 {
        return result.set(blas, Zeroable::zeroed());
    }
    if blas.routes_to_kernel::<T>(Work::Nrm2 { n }) {
        return kernels::nrm2(&blas.scratch, x, result.output(blas));
    }
    let (x, result) = (&blas.vector(ascending(x))?, &result);
    // SAFETY: the vector has `n` elements, and the result is exclusive.
    unsafe {
        match mixed::<T>() {
            Some([stored, compute]) => {
                blas!(
                    blas,
                    cublasNrm2Ex(n, x, stored, x.inc, result, stored, compute)
                )
            }
            None => blas!(blas, T::Compute: [cublasSnrm2 cublasDnrm2 cublasScnrm2 cublasDznrm2](
                n, x, x.inc, result
            )),
        }
    }
}

fn absolute_sum<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    mut result: Destination<'_, AbsoluteSum<T>>,
) -> Result<()> {
    let n = x.len();
    if n == 0 {
        return result.set(blas, Zeroable::zeroed());
    }
    if blas.routes_to_kernel::<T>(Work::Asum { n }) {
        return kernels::asum(&blas.scratch, x, result.output(blas));
    }
    let (x, result) = (&blas.vector(ascending(x))?, &result);
    // SAFETY: the vector has `n` elements, and the result is exclusive.
    unsafe {
        match mixed::<T>() {
            Some([stored, compute]) => {
                blas!(
                    blas,
                    cublasAsumEx(n, x, stored, x.inc, result, compute, compute)
                )
            }
            None => blas!(blas, T::Compute: [cublasSasum cublasDasum cublasScasum cublasDzasum](
                n, x, x.inc, result
            )),
        }
    }
}

//! Inner products.

use vec_kernels::level1 as kernels;

use super::common_len;
use super::element::mixed;
use crate::call::result::Destination;
use crate::{Handle, Result, ScalarMut, VecRef, VectorFloat, Work};

impl Handle {
    /// Σ xᵢ·yᵢ, with neither conjugated. Waits for the result.
    ///
    /// On cuBLAS's route, a temporary copy is made of a vector that repeats one element.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let x = stream.upload(&[1.0f32, 2.0, 3.0])?;
    /// assert_eq!(blas.dot(&x, &x)?, 14.0);
    /// assert_eq!(blas.dot(&x, x.view().rev())?, 10.0);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the lengths differ, or a graph is being captured.
    #[doc(alias("cublasSdot", "cublasDdot", "cublasCdotu", "cublasZdotu"))]
    #[doc(alias("cublasDotEx", "dotu"))]
    #[track_caller]
    pub fn dot<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecRef<'a, T>>,
        y: impl Into<VecRef<'a, T>>,
    ) -> Result<T> {
        routine!(self, dot(x, y))
    }

    /// Σ conj(xᵢ)·yᵢ: [`dot`](Self::dot) of `x.conj()` and `y`. Waits for the result.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let x = stream.upload(&[Complex32::new(3.0, 4.0)])?;
    /// assert_eq!(blas.dotc(&x, &x)?, Complex32::new(25.0, 0.0));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the lengths differ, or a graph is being captured.
    #[doc(alias("cublasCdotc", "cublasZdotc", "cublasDotcEx"))]
    #[track_caller]
    pub fn dotc<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecRef<'a, T>>,
        y: impl Into<VecRef<'a, T>>,
    ) -> Result<T> {
        routine!(self, dotc(x, y))
    }

    /// [`dot`](Self::dot) with the result left on the device. Doesn't wait.
    ///
    /// On cuBLAS's route, one vector is also copied if both are conjugated.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let x = stream.upload(&[1.0f32, 2.0])?;
    /// let mut y = stream.upload(&[3.0, 4.0])?;
    /// let mut rho = stream.scalar(0.0)?;
    /// blas.dot_into(&x, &y, &mut rho)?;
    /// blas.axpy(&rho, &x, &mut y)?;
    /// assert_eq!(y.to_vec()?, [14.0, 26.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the lengths differ.
    #[doc(alias("cublasSdot", "cublasDdot", "cublasCdotu", "cublasZdotu"))]
    #[doc(alias("cublasDotEx", "dotu"))]
    #[track_caller]
    pub fn dot_into<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecRef<'a, T>>,
        y: impl Into<VecRef<'a, T>>,
        result: impl Into<ScalarMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, dot_into(x, y, result))
    }

    /// [`dotc`](Self::dotc) with the result left on the device. Doesn't wait.
    ///
    /// # Errors
    /// If the lengths differ.
    #[doc(alias("cublasCdotc", "cublasZdotc", "cublasDotcEx"))]
    #[track_caller]
    pub fn dotc_into<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecRef<'a, T>>,
        y: impl Into<VecRef<'a, T>>,
        result: impl Into<ScalarMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, dotc_into(x, y, result))
    }
}

fn dot<T: VectorFloat>(blas: &Handle, x: VecRef<'_, T>, y: VecRef<'_, T>) -> Result<T> {
    let both = x.is_conjugated() && y.is_conjugated();
    let (x, y) = if both { (x.conj(), y.conj()) } else { (x, y) };
    let sum = Destination::on_host(|result| product(blas, x, y, false, result))?;
    Ok(if both { sum.conjugate() } else { sum })
}

fn dotc<T: VectorFloat>(blas: &Handle, x: VecRef<'_, T>, y: VecRef<'_, T>) -> Result<T> {
    match T::TYPE.is_complex() {
        true => dot(blas, x.conj(), y),
        false => Destination::on_host(|result| product(blas, x, y, true, result)),
    }
}

pub(crate) fn dot_into<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    y: VecRef<'_, T>,
    result: ScalarMut<'_, T>,
) -> Result<()> {
    product(blas, x, y, false, Destination::Device(result))
}

fn dotc_into<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    y: VecRef<'_, T>,
    result: ScalarMut<'_, T>,
) -> Result<()> {
    product(blas, x, y, true, Destination::Device(result))
}

/// Σ xᵢ·yᵢ, with x conjugated once more if `conjugate` is set.
fn product<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    y: VecRef<'_, T>,
    conjugate: bool,
    mut result: Destination<'_, T>,
) -> Result<()> {
    let n = common_len(x, y)?;
    if n == 0 {
        return result.set(blas, T::zeroed());
    }
    let x = if conjugate { x.conj() } else { x };
    if blas.routes_to_kernel::<T>(Work::Dot { n }) {
        return kernels::dot(&blas.scratch, x, y, result.output(blas));
    }
    // cuBLAS can conjugate only the first.
    let (x, y) = if y.is_conjugated() { (y, x) } else { (x, y) };
    let conjugated = x.is_conjugated();
    let (x, y, result) = (&blas.vector(x.stored())?, &blas.vector(y)?, &result);
    // SAFETY: both vectors have `n` elements, and the result is exclusive.
    unsafe {
        match mixed::<T>() {
            Some([stored, compute]) if conjugate => {
                blas!(
                    blas,
                    cublasDotcEx(
                        n, x, stored, x.inc, y, stored, y.inc, result, stored, compute
                    )
                )
            }
            Some([stored, compute]) => {
                blas!(
                    blas,
                    cublasDotEx(
                        n, x, stored, x.inc, y, stored, y.inc, result, stored, compute
                    )
                )
            }
            None if conjugated => {
                blas!(blas, T::Compute: [_ _ cublasCdotc cublasZdotc](n, x, x.inc, y, y.inc, result))
            }
            None => blas!(blas, T::Compute: [cublasSdot cublasDdot cublasCdotu cublasZdotu](
                n, x, x.inc, y, y.inc, result
            )),
        }
    }
}

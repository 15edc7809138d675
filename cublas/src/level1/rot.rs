//! Givens rotations: making and applying them.

use bytemuck::Zeroable;
use vec_kernels::level1 as kernels;

use super::common_len;
use super::element::mixed;
use crate::call::argument::HostScalar;
use crate::{Float, Handle, Result, Scalar, ScalarMut, VecMut, VectorFloat, Work};

/// The rotation that takes (a, b) to (r, 0), from [`Handle::rotg`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Givens<T: VectorFloat> {
    /// The cosine.
    pub c: T::Magnitude,
    /// The sine.
    pub s: T,
    /// c·a + s·b
    pub r: T,
    /// For a real type, c and s in one number: s if |a| > |b|, else 1/c, or 1 if c is 0.
    /// For a complex type it has no meaning.
    pub z: T,
}

impl Handle {
    /// (x, y) ← (c·x + s·y, c·y − conj(s)·x)
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let mut x = stream.upload(&[1.0f32, 2.0])?;
    /// let mut y = stream.upload(&[3.0, 4.0])?;
    /// blas.rot(&mut x, &mut y, 0.0, 1.0)?;
    /// assert_eq!((x.to_vec()?, y.to_vec()?), (vec![3.0, 4.0], vec![-1.0, -2.0]));
    /// # Ok(()) }
    /// ```
    ///
    /// The cosine is real:
    ///
    /// ```compile_fail,E0277
    /// # use cublas::prelude::*;
    /// # fn f(blas: &Handle, x: VecMut<Complex32>, y: VecMut<Complex32>) -> cublas::Result<()> {
    /// blas.rot(x, y, Complex32::I, Complex32::I)
    /// # }
    /// ```
    ///
    /// # Errors
    /// If the lengths differ.
    #[doc(alias("cublasSrot", "cublasDrot", "cublasCrot", "cublasZrot", "cublasRotEx"))]
    #[track_caller]
    pub fn rot<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecMut<'a, T>>,
        y: impl Into<VecMut<'a, T>>,
        c: impl Into<Scalar<'a, T::Magnitude>>,
        s: impl Into<Scalar<'a, T>>,
    ) -> Result<()> {
        routine!(self, rot(x, y, c, s))
    }

    /// [`rot`](Self::rot) with a real sine, which turns the real and the imaginary parts alike.
    ///
    /// # Errors
    /// If the lengths differ.
    #[doc(alias("cublasCsrot", "cublasZdrot"))]
    #[track_caller]
    pub fn rot_real<'a, T: Float>(
        &self,
        x: impl Into<VecMut<'a, T>>,
        y: impl Into<VecMut<'a, T>>,
        c: impl Into<Scalar<'a, T::Real>>,
        s: impl Into<Scalar<'a, T::Real>>,
    ) -> Result<()> {
        routine!(self, rot_real(x, y, c, s))
    }

    /// The rotation that takes (a, b) to (r, 0). The host computes it.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let turn = blas.rotg(3.0f64, 4.0)?;
    /// assert!((turn.r - 5.0).abs() < 1e-14 && (turn.c - 0.6).abs() < 1e-14);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If a graph is being captured.
    #[doc(alias(
        "cublasSrotg",
        "cublasDrotg",
        "cublasCrotg",
        "cublasZrotg",
        "cublasRotgEx"
    ))]
    #[track_caller]
    pub fn rotg<T: VectorFloat>(&self, a: T, b: T) -> Result<Givens<T>> {
        routine!(self, rotg(a, b))
    }

    /// [`rotg`](Self::rotg) on the device: a and b become r and z. Doesn't wait.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (mut a, mut b) = (stream.scalar(0.0f32)?, stream.scalar(2.0)?);
    /// let (mut c, mut s) = (stream.scalar(0.0)?, stream.scalar(0.0)?);
    /// blas.rotg_into(&mut a, &mut b, &mut c, &mut s)?;
    /// assert_eq!([a.get()?, c.get()?, s.get()?], [2.0, 0.0, 1.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If an operand is on another device.
    #[doc(alias("cublasSrotg", "cublasDrotg", "cublasCrotg", "cublasZrotg"))]
    #[doc(alias = "cublasRotgEx")]
    #[track_caller]
    pub fn rotg_into<'a, T: VectorFloat>(
        &self,
        a: impl Into<ScalarMut<'a, T>>,
        b: impl Into<ScalarMut<'a, T>>,
        c: impl Into<ScalarMut<'a, T::Magnitude>>,
        s: impl Into<ScalarMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, rotg_into(a, b, c, s))
    }
}

fn rot<T: VectorFloat>(
    blas: &Handle,
    x: VecMut<'_, T>,
    y: VecMut<'_, T>,
    c: Scalar<'_, T::Magnitude>,
    s: Scalar<'_, T>,
) -> Result<()> {
    let n = common_len(x.view(), y.view())?;
    if n == 0 {
        return Ok(());
    }
    if blas.routes_to_kernel::<T>(Work::Rot { n }) {
        return kernels::rot(blas.stream(), x, y, c, s);
    }
    let (x, y) = (&blas.vector_mut(x)?, &blas.vector_mut(y)?);
    // SAFETY: both vectors have `n` elements, and are exclusive.
    unsafe {
        match mixed::<T>() {
            Some([stored, compute]) => {
                blas!(
                    blas,
                    cublasRotEx(n, x, stored, x.inc, y, stored, y.inc, c, s, stored, compute)
                )
            }
            None => blas!(blas, T::Compute: [cublasSrot cublasDrot cublasCrot cublasZrot](
                n, x, x.inc, y, y.inc, c, s
            )),
        }
    }
}

fn rot_real<T: Float>(
    blas: &Handle,
    x: VecMut<'_, T>,
    y: VecMut<'_, T>,
    c: Scalar<'_, T::Real>,
    s: Scalar<'_, T::Real>,
) -> Result<()> {
    let n = common_len(x.view(), y.view())?;
    if n == 0 {
        return Ok(());
    }
    if blas.routes_to_kernel::<T>(Work::Rot { n }) {
        return kernels::rot(blas.stream(), x, y, c, s);
    }
    let (x, y) = (&blas.vector_mut(x)?, &blas.vector_mut(y)?);
    // SAFETY: both vectors have `n` elements, and are exclusive.
    unsafe {
        blas!(blas, T: [cublasSrot cublasDrot cublasCsrot cublasZdrot](n, x, x.inc, y, y.inc, c, s))
    }
}

/// rotg on four scalars that are all on the host or all on the device.
macro_rules! make_rotation {
    ($blas:ident, $($scalar:expr),*) => {{
        let (a, b, c, s) = ($($scalar),*);
        // SAFETY: each scalar is exclusive, and has its parameter's type.
        unsafe {
            match mixed::<T>() {
                Some([stored, compute]) => {
                    blas!(narrow $blas, cublasRotgEx(a, b, stored, c, s, stored, compute))
                }
                None => blas!(narrow $blas, T::Compute: [cublasSrotg cublasDrotg cublasCrotg cublasZrotg](
                    a, b, c, s
                )),
            }
        }
    }};
}

fn rotg<T: VectorFloat>(blas: &Handle, a: T, b: T) -> Result<Givens<T>> {
    let [r, z, s] = [a, b, T::zeroed()].map(HostScalar::new);
    let c = HostScalar::new(T::Magnitude::zeroed());
    make_rotation!(blas, &r, &z, &c, &s)?;
    let ([r, z, s], c) = ([r, z, s].map(HostScalar::into_inner), c.into_inner());
    Ok(Givens { c, s, r, z })
}

fn rotg_into<T: VectorFloat>(
    blas: &Handle,
    a: ScalarMut<'_, T>,
    b: ScalarMut<'_, T>,
    c: ScalarMut<'_, T::Magnitude>,
    s: ScalarMut<'_, T>,
) -> Result<()> {
    make_rotation!(blas, &a, &b, &c, &s)
}

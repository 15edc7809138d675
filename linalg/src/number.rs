//! The element types, and each one's compiled back ends.

use cublas::{Complex32, Complex64, Float, OnDevice, OnHost, RealFloat};

use crate::auto::Offload;
use crate::backend::{Backend, SparseBackend};
use crate::{Cpu, Gpu};

/// `f32`, `f64`, `Complex32` or `Complex64`.
///
/// Its hidden functions are of no use to a program, which would get past the checks of shapes:
///
/// ```compile_fail,E0624
/// use linalg::prelude::*;
///
/// fn unchecked(gpu: &Gpu, wide: cublas::MatRef<f64>) {
///     let _ = <f64 as Number>::on_gpu(gpu).eigen(wide, Some(wide));
/// }
/// ```
//
// The back ends are reached through these plain functions so that they are compiled once, in this
// crate, and not again in every program that calls them. That saves minutes of building faer.
pub trait Number: Float {
    /// The value in the widest type, which is exact.
    fn widen(self) -> Complex64;

    /// The nearest value of this type; a real type takes the real part.
    fn narrow(value: Complex64) -> Self;

    #[doc(hidden)]
    fn on_cpu(cpu: &Cpu) -> &dyn Backend<Self, OnHost>;
    #[doc(hidden)]
    fn on_gpu(gpu: &Gpu) -> &dyn Backend<Self, OnDevice>;
    #[doc(hidden)]
    fn offloaded(offload: &Offload) -> &dyn Backend<Self, OnHost>;
}

/// `f32` or `f64`: what a sparse matrix holds.
pub trait RealNumber: Number + RealFloat {
    #[doc(hidden)]
    fn sparse_on_cpu(cpu: &Cpu) -> &dyn SparseBackend<Self, OnHost>;
    #[doc(hidden)]
    fn sparse_on_gpu(gpu: &Gpu) -> &dyn SparseBackend<Self, OnDevice>;
    #[doc(hidden)]
    fn sparse_offloaded(offload: &Offload) -> &dyn SparseBackend<Self, OnHost>;
}

macro_rules! back_ends {
    ($backend:ident: $cpu:ident $gpu:ident $offloaded:ident) => {
        back_ends!($backend: $cpu Cpu OnHost, $gpu Gpu OnDevice, $offloaded Offload OnHost);
    };
    ($backend:ident: $($name:ident $engine:ident $place:ident),*) => {$(
        #[inline(never)]
        fn $name(engine: &$engine) -> &dyn $backend<Self, $place> {
            engine
        }
    )*};
}

macro_rules! numbers {
    ($($real:ident $complex:ident),*) => {$(
        impl Number for $real {
            #[inline]
            fn widen(self) -> Complex64 {
                Complex64::new(self.into(), 0.0)
            }

            #[inline]
            fn narrow(value: Complex64) -> Self {
                value.re as $real
            }

            back_ends!(Backend: on_cpu on_gpu offloaded);
        }

        impl Number for $complex {
            #[inline]
            fn widen(self) -> Complex64 {
                Complex64::new(self.re.into(), self.im.into())
            }

            #[inline]
            fn narrow(value: Complex64) -> Self {
                Self::new(value.re as $real, value.im as $real)
            }

            back_ends!(Backend: on_cpu on_gpu offloaded);
        }

        impl RealNumber for $real {
            back_ends!(SparseBackend: sparse_on_cpu sparse_on_gpu sparse_offloaded);
        }
    )*};
}

numbers!(f32 Complex32, f64 Complex64);

/// A real part of `T`, in `f64`.
pub(crate) fn widen_real<T: Number>(value: T::Real) -> f64 {
    T::from_real(value).widen().re
}

/// The nearest real part of `T`.
pub(crate) fn narrow_real<T: Float>(value: f64) -> T::Real {
    num_traits::NumCast::from(value).unwrap_or_else(num_traits::Float::nan)
}

/// The machine epsilon of `T`.
pub(crate) fn epsilon<T: Number>() -> f64 {
    widen_real::<T>(num_traits::Float::epsilon())
}

/// The smallest normal number of `T`.
pub(crate) fn smallest<T: Number>() -> f64 {
    widen_real::<T>(num_traits::Float::min_positive_value())
}

/// Whether solves, which multiply by its reciprocal, can use a pivot. That of a subnormal number
/// overflows, and that of a complex one near the top of the range comes out as 0.
pub(crate) fn can_divide<T: Number>(pivot: Complex64) -> bool {
    let size = pivot.re.abs().max(pivot.im.abs());
    let is_too_large = T::TYPE.is_complex() && size > smallest::<T>().recip();
    pivot.is_finite() && size >= smallest::<T>() && !is_too_large
}

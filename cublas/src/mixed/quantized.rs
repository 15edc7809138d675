//! The product of matrices that are quantized to `u8`.

use crate::call::argument::{Argument, Plain};
use crate::call::lower::NO_TRANSPOSE;
use crate::call::operand::{is_row_major, single, single_mut};
use crate::level3::gemm::Product;
use crate::{Error, Handle, MatMut, MatRef, Result, Scalar};

/// How the bytes of [`uint8_gemm_bias`](Handle::uint8_gemm_bias) stand for numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantization {
    /// The byte of A that stands for 0.
    pub a_zero: u8,
    /// The byte of B that stands for 0.
    pub b_zero: u8,
    /// Added to each sum.
    pub offset: i32,
    /// What that is then multiplied by.
    pub multiplier: i32,
    /// The power of two that it is then divided by, up to 31.
    pub shift: u8,
}

impl Handle {
    /// C ← ((A − a_zero)·(B − b_zero) + offset) · multiplier / 2^shift, rounded and clamped to 0..=255.
    ///
    /// NVIDIA has deprecated it in favour of [`gemm_ex`](Self::gemm_ex) on `i8`. A temporary copy is
    /// made of an operand with no unit stride.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let a = stream.upload(&[13u8, 14])?;
    /// let mut c = stream.zeros(1)?;
    /// let row = a.row_major(1, 2)?;
    /// let scheme = cublas::Quantization { a_zero: 10, b_zero: 10, offset: 7, multiplier: 3, shift: 2 };
    /// blas.uint8_gemm_bias(scheme, row, row.t(), c.row_major_mut(1, 1)?)?;
    /// assert_eq!(c.to_vec()?, [24]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A is m×k, B is k×n and C is m×n. If the shift is past 31.
    #[doc(alias = "cublasUint8gemmBias")]
    #[track_caller]
    pub fn uint8_gemm_bias<'a>(
        &self,
        quantization: Quantization,
        a: impl Into<MatRef<'a, u8>>,
        b: impl Into<MatRef<'a, u8>>,
        c: impl Into<MatMut<'a, u8>>,
    ) -> Result<()> {
        routine!(self, uint8_gemm_bias(quantization, a, b, c))
    }
}

fn uint8_gemm_bias(
    blas: &Handle,
    quantization: Quantization,
    a: MatRef<'_, u8>,
    b: MatRef<'_, u8>,
    c: MatMut<'_, u8>,
) -> Result<()> {
    let Quantization {
        mut a_zero,
        mut b_zero,
        offset,
        multiplier,
        shift,
    } = quantization;
    if shift > 31 {
        return Err(Error::invalid(
            "quantization",
            format!("has a shift of {shift}; give 0 to 31"),
        ));
    }
    let c = single_mut(c);
    if is_row_major(c.view()) {
        (a_zero, b_zero) = (b_zero, a_zero);
    }
    let product = Product::new(Scalar::Host(1u8), single(a), single(b), c)?;
    let Product { m, n, k, .. } = product;
    let [a_zero, b_zero, shift] = [a_zero, b_zero, shift].map(|byte| Plain(i32::from(byte)));
    // SAFETY: `Product::new` checked the shapes, and C is exclusive.
    product.lower(blas, |a, b, c| unsafe {
        a.needs().and(b.needs()).and(c.needs()).require_in_reach()?;
        blas! {narrow blas, cublasUint8gemmBias(
            a.op, b.op, NO_TRANSPOSE, m, n, k, a, a_zero, a.ld, b, b_zero, b.ld,
            c, Plain(offset), c.ld, Plain(multiplier), shift
        )}
    })
}

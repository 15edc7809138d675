//! Updates of one triangle of a `Complex32` matrix from an input that may be `ComplexI8`.

use super::ComplexInput;
use super::fixed::cgemm_ex;
use crate::call::operand::single;
use crate::data_type::data_type;
use crate::level3::lowering::{self, RankUpdate};
use crate::level3::rank::lower;
use crate::{
    Buffer, Complex32, ComplexI8, Element, Handle, Hermitian, MatMut, MatRef, Result, Scalar,
    Symmetric,
};

impl Handle {
    /// [`syrk`](Self::syrk) in `Complex32`. A `ComplexI8` input is first widened into a temporary,
    /// since cuBLAS takes it only on some cards.
    ///
    /// # Errors
    /// Unless A is n×k and C is n×n.
    #[doc(alias = "cublasCsyrkEx")]
    #[track_caller]
    pub fn syrk_ex<'a, A: ComplexInput>(
        &self,
        alpha: impl Into<Scalar<'a, Complex32>>,
        a: impl Into<MatRef<'a, A>>,
        beta: impl Into<Scalar<'a, Complex32>>,
        c: impl Into<Symmetric<MatMut<'a, Complex32>>>,
    ) -> Result<()> {
        routine!(self, syrk_ex(alpha, a, beta, c))
    }

    /// [`syrk_ex`](Self::syrk_ex) by the method of [`gemm3m`](Self::gemm3m).
    ///
    /// # Errors
    /// Unless A is n×k and C is n×n.
    #[doc(alias = "cublasCsyrk3mEx")]
    #[track_caller]
    pub fn syrk3m_ex<'a, A: ComplexInput>(
        &self,
        alpha: impl Into<Scalar<'a, Complex32>>,
        a: impl Into<MatRef<'a, A>>,
        beta: impl Into<Scalar<'a, Complex32>>,
        c: impl Into<Symmetric<MatMut<'a, Complex32>>>,
    ) -> Result<()> {
        routine!(self, syrk3m_ex(alpha, a, beta, c))
    }

    /// [`herk`](Self::herk) in `Complex32`, with the inputs of [`syrk_ex`](Self::syrk_ex).
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let samples = stream.upload(&[cublas::ComplexI8::new(3, 4), cublas::ComplexI8::new(0, 1)])?;
    /// let mut power = stream.zeros(1)?;
    /// blas.herk_ex(1.0, samples.row_major(1, 2)?, 0.0, power.row_major_mut(1, 1)?.hermitian(Lower))?;
    /// assert_eq!(power.to_vec()?, [Complex32::new(26.0, 0.0)]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A is n×k and C is n×n.
    #[doc(alias = "cublasCherkEx")]
    #[track_caller]
    pub fn herk_ex<'a, A: ComplexInput>(
        &self,
        alpha: impl Into<Scalar<'a, f32>>,
        a: impl Into<MatRef<'a, A>>,
        beta: impl Into<Scalar<'a, f32>>,
        c: impl Into<Hermitian<MatMut<'a, Complex32>>>,
    ) -> Result<()> {
        routine!(self, herk_ex(alpha, a, beta, c))
    }

    /// [`herk_ex`](Self::herk_ex) by the method of [`gemm3m`](Self::gemm3m).
    ///
    /// # Errors
    /// Unless A is n×k and C is n×n.
    #[doc(alias = "cublasCherk3mEx")]
    #[track_caller]
    pub fn herk3m_ex<'a, A: ComplexInput>(
        &self,
        alpha: impl Into<Scalar<'a, f32>>,
        a: impl Into<MatRef<'a, A>>,
        beta: impl Into<Scalar<'a, f32>>,
        c: impl Into<Hermitian<MatMut<'a, Complex32>>>,
    ) -> Result<()> {
        routine!(self, herk3m_ex(alpha, a, beta, c))
    }
}

/// Lends `a` to `call` as `Complex32`: itself, or a copy.
#[inline]
fn widened<A: ComplexInput>(
    blas: &Handle,
    a: MatRef<'_, A>,
    call: impl FnOnce(MatRef<'_, Complex32>) -> Result<()>,
) -> Result<()> {
    let a = match A::by_width(a) {
        Ok(wide) => return call(wide),
        Err(narrow) => narrow,
    };
    // As one long column, the input is multiplied by 1, which is exact.
    let (stream, [rows, cols]) = (blas.stream(), a.layout().shape());
    let (narrow, one) = (
        blas.packed(single(a.stored()))?,
        stream.filled(1, ComplexI8::new(1, 0))?,
    );
    let mut wide: Buffer<Complex32> = stream.alloc(narrow.len())?;
    let column = narrow.view().as_col();
    let (alpha, beta) = (Complex32::ONE.into(), Complex32::ZERO.into());
    cgemm_ex(
        blas,
        alpha,
        column,
        one.col_major(1, 1)?,
        beta,
        wide.view_mut().as_col(),
    )?;
    let wide = wide.col_major(rows, cols)?;
    call(if a.is_conjugated() { wide.conj() } else { wide })
}

macro_rules! updates {
    ($($name:ident $wrapper:ident $scalar:ident: $function:ident, $without_k:ident;)*) => {$(
        fn $name<A: ComplexInput>(
            blas: &Handle,
            alpha: Scalar<'_, $scalar>,
            a: MatRef<'_, A>,
            beta: Scalar<'_, $scalar>,
            c: $wrapper<MatMut<'_, Complex32>>,
        ) -> Result<()> {
            if A::TYPE == ComplexI8::TYPE {
                // The shapes must be refused before the copy is queued.
                lowering::rank_update(a, None, c.as_ref().map(|c| c.view()))?;
            }
            let wide = data_type::<Complex32>();
            widened(blas, a, |a| {
                // SAFETY: `lower` checked the shapes, and C is exclusive.
                lower(blas, alpha, (a, None), beta, c, |RankUpdate { fill, op, n, k, a, c, .. }, beta| unsafe {
                    match k {
                        0 => blas!(blas, $without_k(fill, op, n, k, alpha, a, wide, a.ld, beta, c, wide, c.ld)),
                        _ => blas!(blas, $function(fill, op, n, k, alpha, a, wide, a.ld, beta, c, wide, c.ld)),
                    }
                })
            })
        }
    )*};
}

// The 3m functions refuse k = 0.
updates! {
    syrk_ex Symmetric Complex32: cublasCsyrkEx, cublasCsyrkEx;
    syrk3m_ex Symmetric Complex32: cublasCsyrk3mEx, cublasCsyrkEx;
    herk_ex Hermitian f32: cublasCherkEx, cublasCherkEx;
    herk3m_ex Hermitian f32: cublasCherk3mEx, cublasCherkEx;
}

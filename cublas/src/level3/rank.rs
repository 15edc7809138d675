//! Updates of one triangle of a symmetric or Hermitian matrix.

use super::lowering::{self, Mirrored, RankUpdate};
use super::{long_sums, pieces};
use crate::call::operand::{Matrix, single, single_mut};
use crate::{
    Element, Float, Handle, Hermitian, MatMut, MatRef, Result, Routing, Scalar, Symmetric,
};

impl Handle {
    /// C ← α·A·Aᵀ + β·C, on one triangle of a [symmetric](crate::Structure::symmetric) C.
    ///
    /// Pass `a.t()` for the Gram matrix Aᵀ·A. When β is 0, C is not read, and when α is a host 0, A is
    /// not. A temporary copy is made of an operand that has no unit stride or is conjugated.
    ///
    /// Where A has many columns, cuBLAS's own syrk loses digits, and is slow for a small C. The default
    /// [`Routing`] gives a small C to our kernels, with a temporary of its size for all but the smallest.
    /// Other long sums go to cuBLAS in pieces, with two such temporaries past a million columns.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let a = stream.upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    /// let mut gram = stream.zeros::<f64>(4)?;
    /// blas.syrk(1.0, a.row_major(3, 2)?.t(), 0.0, gram.row_major_mut(2, 2)?.symmetric(Lower))?;
    /// assert_eq!(gram.to_vec()?, [35.0, 0.0, 44.0, 56.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A is n×k and C is n×n.
    #[doc(alias("cublasSsyrk", "cublasDsyrk", "cublasCsyrk", "cublasZsyrk"))]
    #[track_caller]
    pub fn syrk<'a, T: Float>(
        &self,
        alpha: impl Into<Scalar<'a, T>>,
        a: impl Into<MatRef<'a, T>>,
        beta: impl Into<Scalar<'a, T>>,
        c: impl Into<Symmetric<MatMut<'a, T>>>,
    ) -> Result<()> {
        routine!(self, syrk(alpha, a, beta, c))
    }

    /// C ← α·A·Aᴴ + β·C, on one triangle of a [Hermitian](crate::Structure::hermitian) C.
    ///
    /// α and β are real, and C's diagonal becomes real. Pass `a.adjoint()` for the Gram matrix Aᴴ·A.
    /// The rules are those of [`syrk`](Self::syrk), which it equals for a real type. No copy is needed
    /// if A is stored in the same order as C, or is the adjoint of such a matrix; otherwise A or C is
    /// copied, whichever is less work.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (one, i) = (Complex64::ONE, Complex64::I);
    /// let a = stream.upload(&[one, i])?;
    /// let mut c = stream.zeros::<Complex64>(4)?;
    /// blas.herk(1.0, a.row_major(2, 1)?, 0.0, c.row_major_mut(2, 2)?.hermitian(Lower))?;
    /// assert_eq!(c.to_vec()?, [one, Complex64::ZERO, i, one]);
    /// # Ok(()) }
    /// ```
    ///
    /// A complex α would make the result not Hermitian:
    ///
    /// ```compile_fail,E0277
    /// # use cublas::prelude::*;
    /// fn turn(blas: &Handle, a: MatRef<Complex32>, c: MatMut<Complex32>) -> cublas::Result<()> {
    ///     blas.herk(Complex32::I, a, 0.0, c.hermitian(Lower))
    /// }
    /// ```
    ///
    /// # Errors
    /// Unless A is n×k and C is n×n.
    #[doc(alias("cublasCherk", "cublasZherk"))]
    #[track_caller]
    pub fn herk<'a, T: Float>(
        &self,
        alpha: impl Into<Scalar<'a, T::Real>>,
        a: impl Into<MatRef<'a, T>>,
        beta: impl Into<Scalar<'a, T::Real>>,
        c: impl Into<Hermitian<MatMut<'a, T>>>,
    ) -> Result<()> {
        routine!(self, herk(alpha, a, beta, c))
    }

    /// C ← α·(A·Bᵀ + B·Aᵀ) + β·C, on one triangle of a symmetric C.
    ///
    /// The rules are those of [`syrk`](Self::syrk). If A and B are stored in different orders, one of
    /// them is copied.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (a, b) = (stream.upload(&[1.0, 2.0])?, stream.upload(&[3.0, 4.0])?);
    /// let mut c = stream.zeros::<f32>(4)?;
    /// let (a, b) = (a.row_major(2, 1)?, b.row_major(2, 1)?);
    /// blas.syr2k(1.0, a, b, 0.0, c.row_major_mut(2, 2)?.symmetric(Upper))?;
    /// assert_eq!(c.to_vec()?, [6.0, 10.0, 0.0, 16.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A and B are n×k and C is n×n.
    #[doc(alias("cublasSsyr2k", "cublasDsyr2k", "cublasCsyr2k", "cublasZsyr2k"))]
    #[track_caller]
    pub fn syr2k<'a, T: Float>(
        &self,
        alpha: impl Into<Scalar<'a, T>>,
        a: impl Into<MatRef<'a, T>>,
        b: impl Into<MatRef<'a, T>>,
        beta: impl Into<Scalar<'a, T>>,
        c: impl Into<Symmetric<MatMut<'a, T>>>,
    ) -> Result<()> {
        routine!(self, syr2k(alpha, a, b, beta, c))
    }

    /// C ← α·A·Bᴴ + conj(α)·B·Aᴴ + β·C, on one triangle of a Hermitian C.
    ///
    /// β is real. The rules are those of [`herk`](Self::herk), for both A and B.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (one, i) = (Complex64::ONE, Complex64::I);
    /// let (a, b) = (stream.upload(&[one])?, stream.upload(&[i])?);
    /// let mut c = stream.zeros::<Complex64>(1)?;
    /// let (a, b) = (a.row_major(1, 1)?, b.row_major(1, 1)?);
    /// blas.her2k(i, a, b, 0.0, c.row_major_mut(1, 1)?.hermitian(Lower))?;
    /// assert_eq!(c.to_vec()?, [one + one]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A and B are n×k and C is n×n.
    #[doc(alias("cublasCher2k", "cublasZher2k"))]
    #[track_caller]
    pub fn her2k<'a, T: Float>(
        &self,
        alpha: impl Into<Scalar<'a, T>>,
        a: impl Into<MatRef<'a, T>>,
        b: impl Into<MatRef<'a, T>>,
        beta: impl Into<Scalar<'a, T::Real>>,
        c: impl Into<Hermitian<MatMut<'a, T>>>,
    ) -> Result<()> {
        routine!(self, her2k(alpha, a, b, beta, c))
    }

    /// C ← α·A·Bᵀ + β·C, on one triangle of C, for a product that is known to be symmetric.
    ///
    /// That is so when B is A with its columns scaled, as by [`dgmm`](Self::dgmm). The rules are those
    /// of [`syr2k`](Self::syr2k).
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (a, scaled) = (stream.upload(&[1.0, 2.0])?, stream.upload(&[3.0, 6.0])?);
    /// let mut c = stream.zeros::<f32>(4)?;
    /// let (a, scaled) = (a.row_major(2, 1)?, scaled.row_major(2, 1)?);
    /// blas.syrkx(1.0, a, scaled, 0.0, c.row_major_mut(2, 2)?.symmetric(Upper))?;
    /// assert_eq!(c.to_vec()?, [3.0, 6.0, 0.0, 12.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A and B are n×k and C is n×n.
    #[doc(alias("cublasSsyrkx", "cublasDsyrkx", "cublasCsyrkx", "cublasZsyrkx"))]
    #[track_caller]
    pub fn syrkx<'a, T: Float>(
        &self,
        alpha: impl Into<Scalar<'a, T>>,
        a: impl Into<MatRef<'a, T>>,
        b: impl Into<MatRef<'a, T>>,
        beta: impl Into<Scalar<'a, T>>,
        c: impl Into<Symmetric<MatMut<'a, T>>>,
    ) -> Result<()> {
        routine!(self, syrkx(alpha, a, b, beta, c))
    }

    /// C ← α·A·Bᴴ + β·C, on one triangle of C, for a product that is known to be Hermitian.
    ///
    /// β is real. The rules are those of [`herk`](Self::herk), for both A and B.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (one, i) = (Complex64::ONE, Complex64::I);
    /// let (a, scaled) = (stream.upload(&[one, i])?, stream.upload(&[-one, -i])?);
    /// let mut c = stream.zeros::<Complex64>(4)?;
    /// let (a, scaled) = (a.row_major(2, 1)?, scaled.row_major(2, 1)?);
    /// blas.herkx(1.0, a, scaled, 0.0, c.row_major_mut(2, 2)?.hermitian(Lower))?;
    /// assert_eq!(c.to_vec()?, [-one, Complex64::ZERO, -i, -one]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A and B are n×k and C is n×n.
    #[doc(alias("cublasCherkx", "cublasZherkx"))]
    #[track_caller]
    pub fn herkx<'a, T: Float>(
        &self,
        alpha: impl Into<Scalar<'a, T>>,
        a: impl Into<MatRef<'a, T>>,
        b: impl Into<MatRef<'a, T>>,
        beta: impl Into<Scalar<'a, T::Real>>,
        c: impl Into<Hermitian<MatMut<'a, T>>>,
    ) -> Result<()> {
        routine!(self, herkx(alpha, a, b, beta, c))
    }
}

/// The arguments of an update, with the operands as cuBLAS takes them.
pub(crate) type Lent<'a, T> = RankUpdate<&'a Matrix<'a, T>, &'a Matrix<'a, T>>;

/// Checks the operands and lends them to `call` with its β: never if C is empty, and once for each
/// piece if the sums are long.
#[inline(always)]
pub(crate) fn lower<'a, 'c, T: Float, S: Float>(
    blas: &Handle,
    alpha: Scalar<'_, impl Element>,
    (a, b): (MatRef<'a, T>, Option<MatRef<'a, T>>),
    beta: Scalar<'_, S>,
    c: impl Into<Mirrored<MatMut<'c, T>>>,
    call: impl Fn(Lent<'_, T>, Scalar<'_, S>) -> Result<()>,
) -> Result<()> {
    let mut update = lowering::rank_update(a, b, c)?;
    if update.c.is_empty() {
        return Ok(());
    }
    if alpha.is_host_zero() {
        update.k = 0;
    }
    if pieces::are_needed::<T>(update.n, update.k) && blas.routing != Routing::CublasOnly {
        return pieces::update(blas, update, beta, call);
    }
    lend(blas, update, |lent| call(lent, beta))
}

#[inline(always)]
pub(super) fn lend<T: Float>(
    blas: &Handle,
    RankUpdate {
        fill,
        op,
        n,
        k,
        a,
        b,
        c,
    }: RankUpdate<MatRef<'_, T>, MatMut<'_, T>>,
    call: impl FnOnce(Lent<'_, T>) -> Result<()>,
) -> Result<()> {
    let a = &blas.col_major(single(a))?;
    let b = b.map(|b| blas.col_major(single(b))).transpose()?;
    blas.with_col_major(single_mut(c), |c| {
        let b = b.as_ref();
        call(RankUpdate {
            fill,
            op,
            n,
            k,
            a,
            b,
            c,
        })
    })
}

pub(crate) fn syrk<T: Float>(
    blas: &Handle,
    alpha: Scalar<'_, T>,
    a: MatRef<'_, T>,
    beta: Scalar<'_, T>,
    c: Symmetric<MatMut<'_, T>>,
) -> Result<()> {
    if long_sums::are_planned(blas, alpha, a, c.matrix()) {
        return long_sums::update(blas, alpha, a, beta, c.triangle, c.matrix);
    }
    // SAFETY: `lower` checked the shapes, and C is exclusive.
    lower(
        blas,
        alpha,
        (a, None),
        beta,
        c,
        |RankUpdate {
             fill,
             op,
             n,
             k,
             a,
             c,
             ..
         },
         beta| unsafe {
            blas!(blas, T: [cublasSsyrk cublasDsyrk cublasCsyrk cublasZsyrk](
                fill, op, n, k, alpha, a, a.ld, beta, c, c.ld
            ))
        },
    )
}

pub(crate) fn herk<T: Float>(
    blas: &Handle,
    alpha: Scalar<'_, T::Real>,
    a: MatRef<'_, T>,
    beta: Scalar<'_, T::Real>,
    c: Hermitian<MatMut<'_, T>>,
) -> Result<()> {
    if long_sums::are_planned(blas, alpha, a, c.matrix()) {
        return long_sums::update(blas, alpha, a, beta, c.triangle, c.matrix);
    }
    // SAFETY: `lower` checked the shapes, and C is exclusive.
    lower(
        blas,
        alpha,
        (a, None),
        beta,
        c,
        |RankUpdate {
             fill,
             op,
             n,
             k,
             a,
             c,
             ..
         },
         beta| unsafe {
            blas!(blas, T: [cublasSsyrk cublasDsyrk cublasCherk cublasZherk](
                fill, op, n, k, alpha, a, a.ld, beta, c, c.ld
            ))
        },
    )
}

macro_rules! updates_by_two {
    ($($name:ident $wrapper:ident $beta:ty: $functions:tt)*) => {$(
        fn $name<'a, T: Float>(
            blas: &Handle,
            alpha: Scalar<'_, T>,
            a: MatRef<'a, T>,
            b: MatRef<'a, T>,
            beta: Scalar<'_, $beta>,
            c: $wrapper<MatMut<'_, T>>,
        ) -> Result<()> {
            lower(blas, alpha, (a, Some(b)), beta, c, |RankUpdate { fill, op, n, k, a, b, c }, beta| {
                let b = b.unwrap_or(a);
                // SAFETY: `lower` checked the shapes, and C is exclusive.
                unsafe {
                    blas!(blas, T: $functions(fill, op, n, k, alpha, a, a.ld, b, b.ld, beta, c, c.ld))
                }
            })
        }
    )*};
}

updates_by_two! {
    syr2k Symmetric T: [cublasSsyr2k cublasDsyr2k cublasCsyr2k cublasZsyr2k]
    her2k Hermitian T::Real: [cublasSsyr2k cublasDsyr2k cublasCher2k cublasZher2k]
    syrkx Symmetric T: [cublasSsyrkx cublasDsyrkx cublasCsyrkx cublasZsyrkx]
    herkx Hermitian T::Real: [cublasSsyrkx cublasDsyrkx cublasCherkx cublasZherkx]
}

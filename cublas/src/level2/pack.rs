//! Copying a triangle between dense and packed storage.

use cublas_sys::cublasFillMode_t;

use crate::call::argument::Argument;
use crate::call::lower::{NO_TRANSPOSE, TRANSPOSE};
use crate::call::operand::{single, single_mut};
use crate::{
    Error, Float, Handle, Layout, MatMut, MatRef, Packed, PackedMut, PackedRef, Result, Triangular,
    same,
};

impl Handle {
    /// Copies a packed triangle into its place in A, and leaves the rest of A as it is.
    ///
    /// Temporary copies are made of a conjugated triangle, and of an A that is not stored in the same
    /// order as the triangle.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let packed = stream.upload(&[1.0, 2.0, 3.0])?;
    /// let mut a = stream.zeros::<f64>(4)?;
    /// blas.tpttr(PackedRef::row_major(&packed, 2)?.triangular(Upper), a.row_major_mut(2, 2)?)?;
    /// assert_eq!(a.to_vec()?, [1.0, 2.0, 0.0, 3.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless both are n×n, or if the triangle is a unit one, whose diagonal is not stored.
    #[doc(alias("cublasStpttr", "cublasDtpttr", "cublasCtpttr", "cublasZtpttr"))]
    #[track_caller]
    pub fn tpttr<'a, T: Float>(
        &self,
        packed: impl Into<Triangular<PackedRef<'a, T>>>,
        a: impl Into<MatMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, tpttr(packed, a))
    }

    /// Packs a triangle of A.
    ///
    /// A temporary copy is made of an A that is conjugated, or not stored in the same order as `packed`.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let a = stream.upload(&[1.0, 2.0, 3.0, 4.0])?;
    /// let mut packed = stream.zeros::<f64>(3)?;
    /// blas.trttp(a.row_major(2, 2)?.triangular(Lower), PackedMut::row_major(&mut packed, 2)?)?;
    /// assert_eq!(packed.to_vec()?, [1.0, 3.0, 4.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless both are n×n, or if the triangle is a unit one, whose diagonal is not stored.
    #[doc(alias("cublasStrttp", "cublasDtrttp", "cublasCtrttp", "cublasZtrttp"))]
    #[track_caller]
    pub fn trttp<'a, T: Float>(
        &self,
        a: impl Into<Triangular<MatRef<'a, T>>>,
        packed: impl Into<PackedMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, trttp(a, packed))
    }
}

/// Checks a copy from the argument called `name`, and gives BLAS's `uplo`.
#[inline(always)]
fn check<M, V>(
    name: &'static str,
    source: &Triangular<M>,
    a: Layout<2>,
    packed: &Packed<V>,
) -> Result<cublasFillMode_t> {
    let [rows, cols] = a.shape();
    same(("a", "rows", rows), ("packed", "rows", packed.n))?;
    same(("a", "columns", cols), ("packed", "columns", packed.n))?;
    if source.unit {
        let problem = "is a unit triangle, but the diagonal is copied as stored; use `triangular`";
        return Err(Error::invalid(name, problem));
    }
    Ok(source.triangle.fill(if packed.by_rows {
        TRANSPOSE
    } else {
        NO_TRANSPOSE
    }))
}

#[inline]
fn tpttr<T: Float>(
    blas: &Handle,
    packed: Triangular<PackedRef<'_, T>>,
    a: MatMut<'_, T>,
) -> Result<()> {
    let (uplo, packed) = (
        check("packed", &packed, a.layout(), &packed.matrix)?,
        packed.matrix,
    );
    if a.is_empty() {
        return Ok(());
    }
    let (n, a) = (packed.n, if packed.by_rows { a.t() } else { a });
    let packed = &blas.col_major(single(packed.elements.as_col()))?;
    // SAFETY: both are n×n, and A is exclusive.
    blas.with_col_major(single_mut(a), |a| unsafe {
        a.needs().require_in_reach()?;
        blas!(narrow blas, T: [cublasStpttr cublasDtpttr cublasCtpttr cublasZtpttr](
            uplo, n, packed, a, a.ld
        ))
    })
}

#[inline]
fn trttp<T: Float>(
    blas: &Handle,
    a: Triangular<MatRef<'_, T>>,
    packed: PackedMut<'_, T>,
) -> Result<()> {
    let (uplo, a) = (check("a", &a, a.matrix.layout(), &packed)?, a.matrix);
    if a.is_empty() {
        return Ok(());
    }
    let (n, a) = (packed.n, if packed.by_rows { a.t() } else { a });
    let a = &blas.col_major(single(a))?;
    a.needs().require_in_reach()?;
    // SAFETY: both are n×n, and the packed one is exclusive.
    blas.with_col_major(single_mut(packed.elements.as_col()), |packed| unsafe {
        blas!(narrow blas, T: [cublasStrttp cublasDtrttp cublasCtrttp cublasZtrttp](
            uplo, n, a, a.ld, packed
        ))
    })
}

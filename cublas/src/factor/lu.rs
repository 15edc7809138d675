//! LU factorization, and solving with it.

use std::ffi::c_int;

use vec_kernels::factor::{self as kernels, System};

use super::info::Failure::Singular;
use super::{Info, Pivots, Verdict, order, sides};
use crate::call::argument::Plain;
use crate::call::lower::{ADJOINT, NO_TRANSPOSE, TRANSPOSE};
use crate::call::operand::Table;
use crate::sys::cublasOperation_t;
use crate::{Element, Float, Handle, Members, MembersMut, Result, Source, Work};

/// A batch of matrices, given by what [`getrf_batched`](Handle::getrf_batched) wrote for them.
///
/// To solve with the transposes, call [`t`](Self::t) on this and not on the view of the factors.
#[derive(Clone, Copy, Debug)]
pub struct Lu<'a, T: Element> {
    pub(super) factors: Members<'a, T>,
    pub(super) pivots: Option<&'a Pivots>,
    pub(super) transposed: bool,
}

impl<'a, T: Element> Lu<'a, T> {
    /// The matrices that have these factors and pivots. Pass `None` if there was no pivoting.
    #[inline]
    pub fn new(factors: impl Into<Members<'a, T>>, pivots: impl Into<Option<&'a Pivots>>) -> Self {
        Self {
            factors: factors.into(),
            pivots: pivots.into(),
            transposed: false,
        }
    }

    /// The transposes.
    #[inline]
    pub fn t(mut self) -> Self {
        self.transposed ^= true;
        self
    }

    /// The complex conjugates.
    #[inline]
    pub fn conj(mut self) -> Self {
        self.factors = self.factors.conj();
        self
    }

    /// The conjugate transposes.
    #[inline]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// The rows and the number of the members, once the factors and the pivots are seen to agree.
    #[inline]
    pub(super) fn order(&self) -> Result<[usize; 2]> {
        let order = order(self.factors)?;
        self.pivots.map_or(Ok(()), |pivots| pivots.require(order))?;
        Ok(order)
    }
}

impl Handle {
    /// Overwrites each A with L and U, where P·A = L·U and L's unit diagonal is not stored.
    ///
    /// A step's pivot is the first row with the largest |re| + |im|, as in LAPACK. Pass `None` for
    /// `pivots` to exchange no rows, which is accurate only for matrices such as diagonally dominant
    /// ones. A member's status is an exact zero on U's diagonal, and then its factors are of no use. As
    /// in LAPACK, a matrix that is only nearly singular, or holds NaN, is not reported.
    ///
    /// Here and in the other factorizations, our kernel takes any layout up to 32 rows as it is, and
    /// allocates nothing. The first batch of a million elements or more has NVRTC compile a kernel for
    /// its size, which is kept on disk. cuBLAS's route makes a temporary table for a strided batch, and
    /// a temporary copy of members that are not column-major.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let mut a = stream.upload(&[1.0, 3.0, 2.0, 4.0])?;
    /// let (mut pivots, mut info) = (Pivots::new(&stream, 1, 2)?, Info::new(&stream, 1)?);
    /// blas.getrf_batched(a.row_major_batch_mut(1, 2, 2)?, &mut pivots, &mut info)?.check()?;
    /// assert_eq!(a.to_vec()?, [2.0, 4.0, 0.5, 1.0]);
    /// assert_eq!(pivots.to_vec()?, [1, 1]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless the members are square, and `pivots` and `info` were made for their size and number.
    #[doc(alias("cublasSgetrfBatched", "cublasDgetrfBatched"))]
    #[doc(alias("cublasCgetrfBatched", "cublasZgetrfBatched"))]
    #[track_caller]
    pub fn getrf_batched<'a, 'i, T: Float>(
        &self,
        a: impl Into<MembersMut<'a, T>>,
        pivots: impl Into<Option<&'a mut Pivots>>,
        info: &'i mut Info,
    ) -> Result<Verdict<'i>> {
        routine!(self, getrf_batched(a, pivots, info))
    }

    /// B ← A⁻¹·B for each member, from A's factors.
    ///
    /// Where the factorization reported a singular member, B becomes infinite or NaN.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let factors = stream.upload(&[2.0, 4.0, 0.5, 1.0])?;
    /// let pivots = Pivots::from_swaps(&stream, 1, 2, &[1, 1])?;
    /// let a = Lu::new(factors.row_major_batch(1, 2, 2)?, &pivots);
    /// let mut b = stream.upload(&[7.0, 10.0])?;
    /// blas.getrs_batched(a, b.col_major_batch_mut(1, 2, 1)?)?;
    /// assert_eq!(b.to_vec()?, [1.0, 2.0]);
    /// blas.getrs_batched(a.t(), b.col_major_batch_mut(1, 2, 1)?)?;
    /// assert_eq!(b.to_vec()?, [0.0, 0.5]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless the factors are square, and the pivots and B have their rows and number of members.
    #[doc(alias("cublasSgetrsBatched", "cublasDgetrsBatched"))]
    #[doc(alias("cublasCgetrsBatched", "cublasZgetrsBatched"))]
    #[track_caller]
    pub fn getrs_batched<'a, T: Float>(
        &self,
        a: Lu<'a, T>,
        b: impl Into<MembersMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, getrs_batched(a, b))
    }

    /// [`getrf_batched`](Self::getrf_batched) and then [`getrs_batched`](Self::getrs_batched): A is
    /// overwritten with its factors, and B ← A⁻¹·B.
    ///
    /// Up to 32 rows and right-hand sides it is one kernel, which reads A once.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (mut a, mut b) = (stream.upload(&[1.0, 3.0, 2.0, 4.0])?, stream.upload(&[7.0, 10.0])?);
    /// let (mut pivots, mut info) = (Pivots::new(&stream, 1, 2)?, Info::new(&stream, 1)?);
    /// let (matrices, sides) = (a.row_major_batch_mut(1, 2, 2)?, b.row_major_batch_mut(1, 2, 1)?);
    /// blas.gesv_batched(matrices, &mut pivots, sides, &mut info)?.check()?;
    /// assert_eq!(b.to_vec()?, [1.0, 2.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of the two routines.
    #[track_caller]
    pub fn gesv_batched<'a, 'i, T: Float>(
        &self,
        a: impl Into<MembersMut<'a, T>>,
        pivots: &mut Pivots,
        b: impl Into<MembersMut<'a, T>>,
        info: &'i mut Info,
    ) -> Result<Verdict<'i>> {
        routine!(self, gesv_batched(a, pivots, b, info))
    }
}

pub(super) fn getrf_batched<'i, T: Float>(
    blas: &Handle,
    a: MembersMut<'_, T>,
    pivots: Option<&mut Pivots>,
    info: &'i mut Info,
) -> Result<Verdict<'i>> {
    let [n, count] = Lu::new(&a, pivots.as_deref()).order()?;
    let pivoting = pivots.is_some();
    let listed = matches!(a.source(), Source::Table(_));
    let ours = blas.routes_to_kernel::<T>(Work::GetrfBatched {
        n,
        pivoting,
        listed,
        count,
    });
    info.record(Singular, count, a.is_empty(), |info| match pivots {
        Some(pivots) if ours => {
            kernels::lu(blas.stream(), a, &mut pivots.swaps, None, &mut info.codes)
        }
        // SAFETY: the sizes agree, and A, the pivots and the statuses are exclusive.
        _ => blas.with_compact(a, |a| unsafe {
            factor_on_cublas(blas, [n, count], &blas.table(a)?, pivots.as_deref(), info)
        }),
    })
}

fn getrs_batched<T: Float>(blas: &Handle, a: Lu<'_, T>, b: MembersMut<'_, T>) -> Result<()> {
    let ([n, count], sides) = (a.order()?, sides(a.factors, "b", b.view())?);
    let Lu {
        factors,
        pivots,
        transposed,
    } = a;
    if blas.routes_to_kernel::<T>(Work::SolveBatched { n, sides, count }) {
        let (system, factors) = match transposed {
            true => (System::LU_TRANSPOSED, factors.t()),
            false => (System::LU, factors),
        };
        let swaps = pivots.map(|pivots| &pivots.swaps);
        return kernels::solve(blas.stream(), system, None, factors, swaps, b);
    }
    if b.is_empty() {
        return Ok(());
    }
    let (op, factors) = match (transposed, factors.is_conjugated()) {
        (true, true) => (ADJOINT, factors.conj()),
        (true, false) => (TRANSPOSE, factors),
        (false, _) => (NO_TRANSPOSE, factors),
    };
    let a = blas.compact(factors)?;
    // SAFETY: the sizes agree, and B is exclusive.
    blas.with_compact(b, |b| unsafe {
        let (a, b) = (blas.table(&a)?, blas.table(b)?);
        solve_on_cublas(blas, op, [n, sides, count], &a, pivots, &b)
    })
}

fn gesv_batched<'i, T: Float>(
    blas: &Handle,
    a: MembersMut<'_, T>,
    pivots: &mut Pivots,
    b: MembersMut<'_, T>,
    info: &'i mut Info,
) -> Result<Verdict<'i>> {
    let ([n, count], sides) = (
        Lu::new(&a, &*pivots).order()?,
        sides(a.view(), "b", b.view())?,
    );
    if blas.routes_to_kernel::<T>(Work::SolveBatched { n, sides, count }) {
        return info.record(Singular, count, false, |info| {
            kernels::lu(
                blas.stream(),
                a,
                &mut pivots.swaps,
                Some(b),
                &mut info.codes,
            )
        });
    }
    blas.require_on_device(b.memory())?;
    if b.is_empty() {
        return getrf_batched(blas, a, Some(pivots), info);
    }
    // Both steps get their copies and tables first, so that a refusal finds A as it was.
    info.record(Singular, count, false, |info| {
        blas.with_compact(b, |b| {
            // SAFETY: the sizes agree, and every operand is exclusive.
            blas.with_compact(a, |a| unsafe {
                let (a, b) = (blas.table(a)?, blas.table(b)?);
                factor_on_cublas(blas, [n, count], &a, Some(pivots), info)?;
                solve_on_cublas(blas, NO_TRANSPOSE, [n, sides, count], &a, Some(pivots), &b)
            })
        })
    })
}

/// # Safety
/// The operands have these sizes, A is compact, and A and the pivots are borrowed exclusively.
unsafe fn factor_on_cublas<T: Float>(
    blas: &Handle,
    [n, count]: [usize; 2],
    a: &Table<'_, T>,
    pivots: Option<&Pivots>,
    info: &mut Info,
) -> Result<()> {
    // SAFETY: the caller vouches for the operands.
    unsafe {
        blas!(narrow blas, T: [cublasSgetrfBatched cublasDgetrfBatched cublasCgetrfBatched cublasZgetrfBatched](
            n, a, a.ld, pivots, &info.storage(), count
        ))
    }
}

/// # Safety
/// The operands have these sizes, A and B are compact, and B is borrowed exclusively.
unsafe fn solve_on_cublas<T: Float>(
    blas: &Handle,
    op: cublasOperation_t,
    [n, sides, count]: [usize; 3],
    a: &Table<'_, T>,
    pivots: Option<&Pivots>,
    b: &Table<'_, T>,
) -> Result<()> {
    let mut bad_argument: c_int = 0;
    // SAFETY: the caller vouches for the operands, and pivots are always in range.
    unsafe {
        blas!(narrow blas, T: [cublasSgetrsBatched cublasDgetrsBatched cublasCgetrsBatched cublasZgetrsBatched](
            op, n, sides, a, a.ld, pivots, b, b.ld, Plain(&raw mut bad_argument), count
        ))
    }
}

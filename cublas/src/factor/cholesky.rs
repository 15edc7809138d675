//! Cholesky factorization, and solving with it. cuBLAS has neither.

use vec_kernels::factor::{self as kernels, MAX_SIZE, System};

use super::info::Failure::NotPositiveDefinite;
use super::triangular::trsm_batched;
use super::{Info, Verdict, order, require_in_reach, sides};
use crate::call::operand::{Matrix, is_row_major};
use crate::level3::gemm::gemm_batched;
use crate::{
    BatchMut, Error, Float, Handle, Hermitian, Members, MembersMut, Result, Route, Scalar, Side,
    Sided, Structure, Triangle::Lower, Triangular, Work, lowering,
};

/// The members from which a blocked factorization solves in strips.
const STRIP_MEMBERS: usize = 256;

impl Handle {
    /// Overwrites each positive definite A's triangle with its Cholesky factor: the lower one with L,
    /// where A = L·Lᴴ, or the upper one with U, where A = Uᴴ·U.
    ///
    /// The other triangle keeps its values and has no effect. A member's status is the first pivot
    /// that is not a finite positive number, and from that pivot on its factor is meaningless.
    ///
    /// It always runs our kernel: alone up to 32 rows, and above that on each diagonal block, between
    /// gemm and trsm. There a [`PointerBatchMut`](crate::PointerBatchMut), or a batch that has no unit
    /// stride or runs backwards, goes through a temporary copy.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let mut a = stream.upload(&[4.0, -7.0, 2.0, 10.0])?;
    /// let mut info = Info::new(&stream, 1)?;
    /// blas.potrf_batched(a.row_major_batch_mut(1, 2, 2)?.hermitian(Lower), &mut info)?.check()?;
    /// assert_eq!(a.to_vec()?, [2.0, -7.0, 1.0, 3.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless the members are square and `info` was made for their number.
    #[doc(alias("cusolverDnSpotrfBatched", "cusolverDnDpotrfBatched"))]
    #[doc(alias("cusolverDnCpotrfBatched", "cusolverDnZpotrfBatched"))]
    #[track_caller]
    pub fn potrf_batched<'a, 'i, T: Float>(
        &self,
        a: impl Into<Hermitian<MembersMut<'a, T>>>,
        info: &'i mut Info,
    ) -> Result<Verdict<'i>> {
        routine!(self, potrf_batched(a, info))
    }

    /// B ← A⁻¹·B for each member, from the triangle that [`potrf_batched`](Self::potrf_batched) wrote.
    ///
    /// Above 32 rows or right-hand sides it is two calls of [`trsm_batched`](Self::trsm_batched).
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (l, mut b) = (stream.upload(&[2.0, f64::NAN, 1.0, 4.0])?, stream.upload(&[8.0, 36.0])?);
    /// let factor = l.row_major_batch(1, 2, 2)?.triangular(Lower);
    /// blas.potrs_batched(factor, b.col_major_batch_mut(1, 2, 1)?)?;
    /// assert_eq!(b.to_vec()?, [1.0, 2.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless the factors are square and not unit, and B has their rows and number of members.
    #[doc(alias("cusolverDnSpotrsBatched", "cusolverDnDpotrsBatched"))]
    #[doc(alias("cusolverDnCpotrsBatched", "cusolverDnZpotrsBatched"))]
    #[track_caller]
    pub fn potrs_batched<'a, T: Float>(
        &self,
        a: impl Into<Triangular<Members<'a, T>>>,
        b: impl Into<MembersMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, potrs_batched(a, b))
    }

    /// [`potrf_batched`](Self::potrf_batched) and then [`potrs_batched`](Self::potrs_batched): A's
    /// triangle is overwritten with its factor, and B ← A⁻¹·B.
    ///
    /// Up to 32 rows and right-hand sides it is one kernel, which reads A once.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let (mut a, mut b) = (stream.upload(&[4.0, 2.0, 2.0, 17.0])?, stream.upload(&[8.0, 36.0])?);
    /// let mut info = Info::new(&stream, 1)?;
    /// let matrices = a.row_major_batch_mut(1, 2, 2)?.hermitian(Upper);
    /// blas.posv_batched(matrices, b.col_major_batch_mut(1, 2, 1)?, &mut info)?.check()?;
    /// assert_eq!(b.to_vec()?, [1.0, 2.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of the two routines.
    #[track_caller]
    pub fn posv_batched<'a, 'i, T: Float>(
        &self,
        a: impl Into<Hermitian<MembersMut<'a, T>>>,
        b: impl Into<MembersMut<'a, T>>,
        info: &'i mut Info,
    ) -> Result<Verdict<'i>> {
        routine!(self, posv_batched(a, b, info))
    }
}

fn potrf_batched<'i, T: Float>(
    blas: &Handle,
    a: Hermitian<MembersMut<'_, T>>,
    info: &'i mut Info,
) -> Result<Verdict<'i>> {
    let (lower, a) = (a.triangle == Lower, a.matrix);
    let [n, count] = order(a.view())?;
    let verdict = info.record(NotPositiveDefinite, count, a.is_empty(), |info| {
        if n <= MAX_SIZE {
            return kernels::cholesky(blas.stream(), a, lower, None, &mut info.codes);
        }
        // Uᵀ is the lower factor of Aᵀ.
        let mut a = if lower { a } else { a.t() };
        if Matrix::direct(a.view()).is_some()
            && let Some(strided) = a.view_mut().strided()
        {
            return blocked(blas, strided, info);
        }
        blas.through_copy(a, |copy| blocked(blas, copy, info))
    });
    blas.routes_to_kernel::<T>(Work::PotrfBatched { n, count });
    verdict
}

/// Factors one block column after another, each first updated from all those to its left. The kernel
/// updates the diagonal block itself, since gemm would write above the diagonal. A is stored by
/// rows or by columns, so no step needs a copy.
fn blocked<T: Float>(blas: &Handle, mut a: BatchMut<'_, T>, info: &mut Info) -> Result<()> {
    let ([n, _, count], one) = (a.layout().shape(), Scalar::Host(T::ONE));
    let by_rows = is_row_major(Members::from(&a));
    // In strips, the solve runs on our kernel. That takes a launch each, which few members don't repay.
    let strip = if count >= STRIP_MEMBERS { MAX_SIZE } else { n };
    let largest_solve = Work::SolveBatched {
        n: MAX_SIZE,
        sides: strip.min(n - MAX_SIZE),
        count,
    };
    if blas.plan::<T>(largest_solve).route == Route::Cublas {
        blas.require_room_for_tables(count)?;
    }
    require_in_reach(Members::from(&a))?;

    for first in (0..n).step_by(MAX_SIZE) {
        let width = MAX_SIZE.min(n - first);
        let (finished, column) = a
            .view_mut()
            .block(first.., ..first + width)?
            .split_cols(first)?;
        let (beside, beneath) = finished.into_view().split_rows(width)?;
        let (mut diagonal, mut below) = column.split_rows(width)?;
        let block = diagonal.view_mut().into();
        kernels::cholesky_block(blas.stream(), beside.into(), block, &mut info.codes)?;
        if first > 0 {
            let (left, right, target) = match by_rows {
                true => (beside.conj(), beneath.t(), below.view_mut().t()),
                false => (beneath, beside.adjoint(), below.view_mut()),
            };
            let minus_one = Scalar::Host(-T::ONE);
            gemm_batched(
                blas,
                minus_one,
                left.into(),
                right.into(),
                one,
                target.into(),
            )?;
        }
        for top in (0..below.nrows()).step_by(strip) {
            let rows = top..below.nrows().min(top + strip);
            let factors = Sided {
                side: Side::Right,
                structured: Members::from(&diagonal).triangular(Lower).adjoint(),
                general: below.view_mut().rows(rows)?.into(),
            };
            trsm_batched(blas, one, factors)?;
        }
    }
    Ok(())
}

fn potrs_batched<T: Float>(
    blas: &Handle,
    a: Triangular<Members<'_, T>>,
    b: MembersMut<'_, T>,
) -> Result<()> {
    if a.unit {
        let problem = "has a unit diagonal, but a Cholesky factor has its own; use `triangular`";
        return Err(Error::invalid("a", problem));
    }
    let l = if a.triangle == Lower { a } else { a.adjoint() };
    let ([n, count], sides) = (order(a.matrix)?, sides(a.matrix, "b", b.view())?);
    if blas.routes_to_kernel::<T>(Work::SolveBatched { n, sides, count }) {
        return kernels::solve(blas.stream(), System::CHOLESKY, None, l.matrix, None, b);
    }
    let solve = |mut b: MembersMut<'_, T>| {
        [l, l.adjoint()].into_iter().try_for_each(|factor| {
            trsm_batched(blas, Scalar::Host(T::ONE), on_left(factor, b.view_mut()))
        })
    };
    match solves_need_copies(l, b.view())? {
        true => blas.through_copy(b, |copy| solve(copy.into())),
        false => solve(b),
    }
}

fn on_left<S, G>(structured: S, general: G) -> Sided<S, G> {
    let side = Side::Left;
    Sided {
        side,
        structured,
        general,
    }
}

/// Whether cuBLAS's solve with `factor`, or that with its adjoint, needs a temporary copy. A want of
/// room for it must not leave an operand half-written.
fn solves_need_copies<T: Float>(
    factor: Triangular<Members<'_, T>>,
    b: Members<'_, T>,
) -> Result<bool> {
    let needs_copy = |factor| {
        let call = lowering::trsm(on_left(factor, b));
        call.map(|call| {
            Matrix::direct_col_major(call.a)
                .and(Matrix::direct_col_major(call.c))
                .is_none()
        })
    };
    Ok(!b.is_empty() && (needs_copy(factor)? || needs_copy(factor.adjoint())?))
}

fn posv_batched<'i, T: Float>(
    blas: &Handle,
    a: Hermitian<MembersMut<'_, T>>,
    b: MembersMut<'_, T>,
    info: &'i mut Info,
) -> Result<Verdict<'i>> {
    let (triangle, a) = (a.triangle, a.matrix);
    let ([n, count], sides) = (order(a.view())?, sides(a.view(), "b", b.view())?);
    if blas.routes_to_kernel::<T>(Work::SolveBatched { n, sides, count }) {
        return info.record(NotPositiveDefinite, count, false, |info| {
            kernels::cholesky(
                blas.stream(),
                a,
                triangle == Lower,
                Some(b),
                &mut info.codes,
            )
        });
    }
    blas.require_on_device(b.memory())?;
    let steps = |mut a: MembersMut<'_, T>, b: MembersMut<'_, T>, info: &mut Info| {
        require_in_reach(a.view()).and(require_in_reach(b.view()))?;
        blas.require_room_for_tables(count)?;
        potrf_batched(blas, a.view_mut().hermitian(triangle), info)?.defer();
        potrs_batched(blas, a.view().triangular(triangle), b)
    };
    info.record(NotPositiveDefinite, count, false, |info| {
        if !solves_need_copies(a.view().triangular(triangle), b.view())? {
            return steps(a, b, info);
        }
        blas.through_copy(b, |b| {
            blas.through_copy(a, |a| steps(a.into(), b.into(), info))
        })
    })
}

//! A status for each member of a batch.

use crate::call::operand::Storage;
use crate::{Buffer, Cause, Result, Stream, VecRef, same, try_collect};

/// For each member of a batch, whether its factorization failed, and at which pivot.
///
/// It lives on the device and can be used again and again; only reading it waits. A member that
/// fails doesn't disturb the others.
///
/// ```no_run
/// # use cublas::prelude::*;
/// # fn main() -> cublas::Result<()> {
/// # let stream = Device::open(0)?.stream()?;
/// # let blas = Handle::new(&stream)?;
/// let mut a = stream.upload(&[4.0f32, -1.0, 9.0])?;
/// let mut info = Info::new(&stream, 3)?;
/// let verdict = blas.potrf_batched(a.col_major_batch_mut(3, 1, 1)?.hermitian(Lower), &mut info)?;
/// assert_eq!(verdict.to_vec()?, [None, Some(0), None]);
/// assert!(info.check().is_err());
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Info {
    pub(super) codes: Buffer<i32>,
    failure: Failure,
}

/// What a status other than 0 means.
#[derive(Clone, Copy, Debug)]
pub(super) enum Failure {
    Singular,
    NotPositiveDefinite,
}

/// The statuses of a call that has been queued. Leaving it unused is a compiler warning.
///
/// ```compile_fail
/// #![deny(unused_must_use)]
/// # use cublas::prelude::*;
/// fn overlooked(blas: &Handle, a: BatchMut<f32>, info: &mut Info) -> cublas::Result<()> {
///     blas.potrf_batched(a.hermitian(Lower), info)?;
///     Ok(())
/// }
/// ```
#[derive(Debug)]
#[must_use = "a member may have failed: call `.check()?`, or `.defer()` and read the `Info` later"]
pub struct Verdict<'a>(&'a Info);

impl Info {
    /// Room for `count` statuses, which start as successes.
    #[track_caller]
    pub fn new(stream: &Stream, count: usize) -> Result<Self> {
        stream.routine("Info::new", || {
            let (codes, failure) = (stream.zeros(count)?, Failure::Singular);
            Ok(Self { codes, failure })
        })
    }

    /// The number of members.
    #[inline]
    pub fn count(&self) -> usize {
        self.codes.len()
    }

    /// Waits for the statuses.
    ///
    /// # Errors
    /// [`Cause::Singular`] or [`Cause::NotPositiveDefinite`] for the first member that failed.
    #[track_caller]
    pub fn check(&self) -> Result<()> {
        self.codes.stream().routine("Info::check", || {
            let mut statuses = self.codes.to_vec()?.into_iter().enumerate();
            let first = statuses.find_map(|(member, code)| Some((member, failed_pivot(code)?)));
            let Some((member, pivot)) = first else {
                return Ok(());
            };
            Err(match self.failure {
                Failure::Singular => Cause::Singular { member, pivot }.into(),
                Failure::NotPositiveDefinite => Cause::NotPositiveDefinite { member, pivot }.into(),
            })
        })
    }

    /// Waits, and returns for each member the pivot that failed, counted from 0. Of several, it is the
    /// first on our route, and any on cuBLAS's.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<Option<usize>>> {
        self.codes.stream().routine("Info::to_vec", || {
            try_collect(self.codes.to_vec()?.into_iter().map(failed_pivot))
        })
    }

    /// The statuses on the device, as LAPACK has them: 0, or the pivot counted from 1.
    #[inline]
    pub fn one_based(&self) -> VecRef<'_, i32> {
        self.codes.view()
    }

    /// Has `work` write the statuses of `count` members, or clears them if there is `nothing_to_do`.
    #[inline]
    pub(super) fn record(
        &mut self,
        failure: Failure,
        count: usize,
        nothing_to_do: bool,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Verdict<'_>> {
        same(("info", "members", self.count()), ("a", "members", count))?;
        match nothing_to_do {
            true => self.codes.fill(0)?,
            false => work(self)?,
        }
        self.failure = failure;
        Ok(Verdict(self))
    }

    /// The argument for cuBLAS, which writes it.
    #[inline]
    pub(super) fn storage(&mut self) -> Storage<'_, i32> {
        Storage::of(self.codes.view())
    }
}

fn failed_pivot(code: i32) -> Option<usize> {
    (code.unsigned_abs() as usize).checked_sub(1)
}

impl Verdict<'_> {
    /// [`Info::check`]: waits, and fails if any member did.
    #[track_caller]
    pub fn check(self) -> Result<()> {
        self.0.check()
    }

    /// [`Info::to_vec`]: waits, and returns each member's status.
    #[track_caller]
    pub fn to_vec(self) -> Result<Vec<Option<usize>>> {
        self.0.to_vec()
    }

    /// Goes on without waiting, as a capture must. The statuses stay in the [`Info`].
    #[inline]
    pub fn defer(self) {}
}

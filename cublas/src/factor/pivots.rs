//! The row swaps of a batch of LU factorizations.

use std::ffi::c_int;

use crate::call::argument::{Address, Argument, Call, Needs};
use crate::{
    Buffer, Cause, Error, Layout, Memory, Result, Stream, VecMut, VecRef, same, try_collect,
};

/// The row swaps of `count` matrices of `n` rows: step k exchanged row k with a row from k to n − 1.
///
/// They live on the device and are always in range, so no solve can be steered out of bounds. In safe
/// code only [`getrf_batched`](crate::Handle::getrf_batched) and [`gesv_batched`](crate::Handle::gesv_batched)
/// write them. They are the same on our route and cuBLAS's.
///
/// ```no_run
/// # use cublas::prelude::*;
/// # fn main() -> cublas::Result<()> {
/// # let stream = Device::open(0)?.stream()?;
/// let pivots = Pivots::from_swaps(&stream, 1, 3, &[2, 2, 2])?;
/// assert_eq!(pivots.permutations()?, [2, 0, 1]);
/// assert!(Pivots::from_swaps(&stream, 1, 3, &[3, 2, 2]).is_err());
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Pivots {
    /// LAPACK's numbers, which count from 1.
    pub(super) swaps: Buffer<i32>,
    count: usize,
    n: usize,
}

impl Pivots {
    /// Room for the swaps, which start as none at all.
    #[track_caller]
    pub fn new(stream: &Stream, count: usize, n: usize) -> Result<Self> {
        stream.routine("Pivots::new", || {
            let mut pivots = Self::unwritten(stream, count, n)?;
            stream.outside_capture(|| pivots.set_to_identity(stream))?;
            Ok(pivots)
        })
    }

    /// Swaps from elsewhere, counted from 0: `n` for each member in turn.
    ///
    /// # Errors
    /// Unless there are `count`·`n` of them, and each member's k-th is from k to n − 1.
    #[track_caller]
    pub fn from_swaps(stream: &Stream, count: usize, n: usize, swaps: &[usize]) -> Result<Self> {
        stream.routine("Pivots::from_swaps", || {
            let len = Self::len(count, n)?;
            same(
                ("swaps", "elements", swaps.len()),
                ("count * n", "elements", len),
            )?;
            let swaps = stream.upload(&one_based(swaps, n)?)?;
            Ok(Self { swaps, count, n })
        })
    }

    /// The number of members.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of rows in each member.
    #[inline]
    pub fn nrows(&self) -> usize {
        self.n
    }

    /// Waits, and returns the swaps of each member in turn, counted from 0.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<usize>> {
        self.swaps.stream().routine("Pivots::to_vec", || {
            try_collect(self.swaps.to_vec()?.into_iter().map(|row| row as usize - 1))
        })
    }

    /// Waits, and returns for each member in turn the row of A that each row of L·U equals.
    #[track_caller]
    pub fn permutations(&self) -> Result<Vec<usize>> {
        self.swaps.stream().routine("Pivots::permutations", || {
            let swaps = self.to_vec()?;
            let mut rows = try_collect((0..swaps.len()).map(|at| at % self.n))?;
            for (at, other) in swaps.into_iter().enumerate() {
                rows.swap(at, at - at % self.n + other);
            }
            Ok(rows)
        })
    }

    /// The swaps on the device, as LAPACK has them: counted from 1.
    #[inline]
    pub fn one_based(&self) -> VecRef<'_, i32> {
        self.swaps.view()
    }

    /// [`one_based`](Self::one_based), to be written by a factorization of your own.
    ///
    /// # Safety
    /// Whenever a routine next reads these pivots, each member's k-th number is from k to n, with k
    /// counted from 1 too.
    #[inline]
    pub unsafe fn one_based_mut(&mut self) -> VecMut<'_, i32> {
        self.swaps.view_mut()
    }

    /// Arbitrary numbers, which must be overwritten before anything reads them.
    pub(super) fn unwritten(stream: &Stream, count: usize, n: usize) -> Result<Self> {
        let swaps = stream.alloc(Self::len(count, n)?)?;
        Ok(Self { swaps, count, n })
    }

    #[inline]
    pub(super) fn require(&self, [n, count]: [usize; 2]) -> Result<()> {
        same(("pivots", "members", self.count), ("a", "members", count))?;
        same(("pivots", "rows", self.n), ("a", "rows", n))
    }

    fn len(count: usize, n: usize) -> Result<usize> {
        let (size, limit) = (n as u128, c_int::MAX as usize);
        if n > limit {
            let what = "the number of rows";
            return Err(Cause::TooLarge { what, size, limit }.into());
        }
        Ok(Layout::packed([n, count])?.len())
    }

    /// Uploads one member's swaps, and doubles them on the device.
    fn set_to_identity(&mut self, stream: &Stream) -> Result<()> {
        let len = self.swaps.len();
        let mut done = self.n.min(len);
        let first = try_collect(1..=done as i32)?;
        self.swaps.slice_mut(..done)?.copy_from(&first)?;
        while done < len {
            let (filled, rest) = self.swaps.view_mut().split_at(done)?;
            let step = done.min(len - done);
            stream.copy(filled.slice(..step)?, rest.slice(..step)?)?;
            done += step;
        }
        Ok(())
    }
}

/// Checks swaps that count from 0, and makes LAPACK's numbers of them.
fn one_based(swaps: &[usize], n: usize) -> Result<Vec<i32>> {
    for (at, row) in swaps.iter().enumerate() {
        let (member, step) = (at / n, at % n);
        if !(step..n).contains(row) {
            let problem =
                format!("has {row} at step {step} of member {member}; it must be in {step}..{n}");
            return Err(Error::invalid("swaps", problem));
        }
    }
    try_collect(swaps.iter().map(|&row| row as i32 + 1))
}

/// cuBLAS takes a null pointer for no pivoting.
impl Argument for Option<&Pivots> {
    type Lowered = Address;

    /// cuBLAS's factorizations count in 32 bits, so the number of swaps must fit them too.
    #[inline]
    fn needs(&self) -> Needs {
        self.map_or(0, |pivots| pivots.swaps.len()).needs()
    }

    #[inline]
    fn memory(&self) -> Memory<'_> {
        self.map(|pivots| pivots.swaps.memory()).unwrap_or_default()
    }

    #[inline]
    fn lower(&self, _: &mut Call<'_>) -> Result<Address> {
        Ok(Address(
            self.map_or(0, |pivots| pivots.swaps.as_ptr() as u64),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_must_name_its_own_row_or_a_later_one() {
        assert_eq!(one_based(&[1, 1, 0, 1], 2).unwrap(), [2, 2, 1, 2]);
        for (swaps, place) in [
            ([0, 1, 2, 1], "step 0 of member 1"),
            ([0, 0, 0, 1], "step 1 of member 0"),
        ] {
            assert!(
                one_based(&swaps, 2)
                    .unwrap_err()
                    .to_string()
                    .contains(place)
            );
        }
    }
}

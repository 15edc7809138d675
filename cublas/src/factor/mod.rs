//! Batched factorizations, inverses and solves.

mod cholesky;
mod info;
mod inverse;
mod lu;
mod pivots;
mod qr;
mod triangular;

pub use info::{Info, Verdict};
pub use lu::Lu;
pub use pivots::Pivots;

use crate::call::argument::Needs;
use crate::{Element, Handle, Members, Memory, Result, same};

impl Handle {
    /// For a routine of several steps: refuses now an operand that only a later step would.
    fn require_on_device(&self, operand: Memory<'_>) -> Result<()> {
        self.stream().enqueue(&[operand], |_| Ok(()))
    }

    /// Refuses now a want of room for a later step's two tables. The pool keeps the room for it.
    fn require_room_for_tables(&self, count: usize) -> Result<()> {
        let table = || self.stream().alloc::<u64>(count);
        let _tables = (table()?, table()?);
        Ok(())
    }
}

/// Refuses now a batch that is too large for this cuBLAS to take in a later step.
fn require_in_reach<T: Element>(batch: Members<'_, T>) -> Result<()> {
    Needs::span(batch.layout().span().len()).require_in_reach()
}

/// The rows and the number of `a`'s members, which must be square.
#[inline]
fn order<T: Element>(a: Members<'_, T>) -> Result<[usize; 2]> {
    same(("a", "columns", a.ncols()), ("a", "rows", a.nrows()))?;
    Ok([a.nrows(), a.count()])
}

/// The columns of `b`, which must have `a`'s rows and number of members.
#[inline]
fn sides<T: Element>(a: Members<'_, T>, name: &'static str, b: Members<'_, T>) -> Result<usize> {
    same((name, "members", b.count()), ("a", "members", a.count()))?;
    same((name, "rows", b.nrows()), ("a", "rows", a.nrows()))?;
    Ok(b.ncols())
}

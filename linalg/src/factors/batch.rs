//! Cholesky or LU factors of each member of a batch.

use std::fmt;

use cublas::{Cause, Complex64, Result, View, ViewMut, same};

use super::Determinant;
use crate::array::host_full;
use crate::backend::{Backend, BatchedFactors, Method};
use crate::{Location, Number, routine};

/// A member of a batch that could not be factored. Both indices start at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Which member.
    pub member: usize,
    /// Its first pivot that is zero or not finite or, for Cholesky, not positive. On the CPU, so is
    /// one whose reciprocal is out of range.
    pub pivot: usize,
}

/// The factors of a batch, made by [`potrf_batched`](crate::Engine::potrf_batched) or
/// [`getrf_batched`](crate::Engine::getrf_batched). A member that failed doesn't affect the others.
pub struct BatchFactors<T, P: Location> {
    factors: Box<dyn BatchedFactors<T, P>>,
    method: Method,
    order: usize,
    count: usize,
}

impl<T: Number, P: Location> BatchFactors<T, P> {
    pub(crate) fn new(
        backend: &dyn Backend<T, P>,
        method: Method,
        a: View<'_, T, 3, P>,
    ) -> Result<Self> {
        Ok(Self {
            factors: backend.factor_batch(method, a)?,
            method,
            order: a.nrows(),
            count: a.count(),
        })
    }

    /// The members that failed, in order.
    pub fn failures(&self) -> &[Failure] {
        self.factors.failures()
    }

    /// Bᵢ ← Aᵢ⁻¹·Bᵢ for each member.
    ///
    /// # Errors
    /// If a member [failed](Self::failures), the error names the first. The others are solved all the
    /// same, and what is left in place of the failed ones has no meaning.
    pub fn solve<'a>(&self, b: impl Into<ViewMut<'a, T, 3, P>>) -> Result<()> {
        let b = b.into();
        routine("BatchFactors::solve", || {
            same(("b", "rows", b.nrows()), ("a", "rows", self.order))?;
            same(("b", "members", b.count()), ("a", "members", self.count))?;
            self.factors.solve(b)?;
            self.failures()
                .first()
                .map_or(Ok(()), |&Failure { member, pivot }| match self.method {
                    Method::Cholesky => Err(Cause::NotPositiveDefinite { member, pivot }.into()),
                    _ => Err(Cause::Singular { member, pivot }.into()),
                })
        })
    }

    /// The factors: L in the lower triangle and, for LU, U in the upper, with L's unit diagonal left out.
    pub fn packed(&self) -> Result<View<'_, T, 3, P>> {
        routine("BatchFactors::packed", || self.factors.packed())
    }

    /// For LU, each member's [row permutation](crate::Lu::permutation) in turn. Empty for Cholesky.
    pub fn permutations(&self) -> Result<Vec<usize>> {
        routine("BatchFactors::permutations", || self.factors.permutations())
    }

    /// Each member's determinant, or `None` if it failed.
    pub fn determinants(&self) -> Result<Vec<Option<Determinant<T>>>> {
        routine("BatchFactors::determinants", || {
            let diagonals = P::to_vec(self.packed()?.diagonal())?;
            let diagonals: Vec<Complex64> = diagonals.into_iter().map(T::widen).collect();
            let permutations = self.permutations()?;
            let of_member = |member| {
                let range = member * self.order..(member + 1) * self.order;
                let permutation = permutations.get(range.clone()).unwrap_or_default();
                Some(Determinant::of_triangles(
                    self.method,
                    &diagonals[range],
                    permutation,
                ))
            };
            let mut determinants = Vec::new();
            let bytes = self
                .count
                .saturating_mul(size_of::<Option<Determinant<T>>>());
            determinants
                .try_reserve_exact(self.count)
                .map_err(|_| host_full(bytes))?;
            determinants.extend((0..self.count).map(of_member));
            for failure in self.failures() {
                determinants[failure.member] = None;
            }
            Ok(determinants)
        })
    }
}

impl<T: Number, P: Location> fmt::Debug for BatchFactors<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            method,
            order,
            count,
            ..
        } = self;
        write!(
            f,
            "{count} {method:?} factors of order {order}, {} failed",
            self.failures().len()
        )
    }
}

//! QR with column pivoting.

use std::fmt;

use cublas::Triangle::Upper;
use cublas::{Result, Structure, Triangular, View, same};

use crate::backend::{Backend, Orthogonal, Summary};
use crate::recipe::not_finite;
use crate::sparse::{LIMIT, too_large};
use crate::{Location, Matrix, Number, routine};

/// A·P = Q·R, made by [`geqp3`](crate::Engine::geqp3).
pub struct Qr<T: Number, P: Location> {
    factors: Box<dyn Orthogonal<T, P>>,
    summary: Summary,
    shape: [usize; 2],
    rank: usize,
}

impl<T: Number, P: Location> Qr<T, P> {
    pub(crate) fn new(backend: &dyn Backend<T, P>, a: View<'_, T, 2, P>) -> Result<Self> {
        // A matrix with no rows takes no memory, but its permutation does.
        if a.ncols() > LIMIT {
            return Err(too_large("the number of columns", a.ncols()));
        }
        let (factors, summary) = backend.qr(a)?;
        if !summary.diagonal.iter().all(|pivot| pivot.is_finite()) {
            return Err(not_finite("a"));
        }
        let shape = a.layout().shape();
        let rank = super::rank::<T>(summary.diagonal.iter().map(|pivot| pivot.norm()), shape);
        Ok(Self {
            factors,
            summary,
            shape,
            rank,
        })
    }

    /// The number of diagonal entries of R above the tolerance times the first. The tolerance starts
    /// as the machine epsilon times 8·√(A's longer side), kept between the lengths of A's two sides.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Sets the relative tolerance for [`rank`](Self::rank) and [`least_squares`](Self::least_squares).
    pub fn set_tolerance(&mut self, tolerance: f64) {
        self.rank = super::count_above(
            self.summary.diagonal.iter().map(|pivot| pivot.norm()),
            tolerance,
        );
    }

    /// Column `j` of Q·R is column `permutation()[j]` of A.
    pub fn permutation(&self) -> &[usize] {
        &self.summary.permutation
    }

    /// The orthonormal columns of Q, as many as the shorter side of A.
    pub fn q(&self) -> Result<Matrix<T, P>> {
        routine("Qr::q", || self.factors.thin_q())
    }

    /// R, with as many rows as Q has columns. It is a trapezoid if A is wide.
    pub fn r(&self) -> Result<Triangular<View<'_, T, 2, P>>> {
        let rows = self.summary.diagonal.len();
        routine("Qr::r", || {
            Ok(self.factors.packed()?.rows(..rows)?.triangular(Upper))
        })
    }

    /// An X that minimises ‖A·X − B‖ column by column. If the rank is below the number of columns of
    /// A, it is the basic solution: zero for the columns that pivoting put last.
    pub fn least_squares<'a>(&self, b: impl Into<View<'a, T, 2, P>>) -> Result<Matrix<T, P>> {
        let b = b.into();
        routine("Qr::least_squares", || {
            same(("b", "rows", b.nrows()), ("a", "rows", self.shape[0]))?;
            self.factors.least_squares(self.rank, b)
        })
    }
}

impl<T: Number, P: Location> fmt::Debug for Qr<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Qr of shape {:?} and rank {}", self.shape, self.rank)
    }
}

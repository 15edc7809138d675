//! Eigenvalues and singular values.

use std::fmt;

use crate::number::widen_real;
use crate::{Location, Matrix, Number};

/// Made by [`syev`](crate::Engine::syev) or [`sygvd`](crate::Engine::sygvd).
#[non_exhaustive]
pub struct Eigen<T: Number, P: Location> {
    /// The eigenvalues, ascending.
    pub values: Vec<T::Real>,
    /// One eigenvector in each column.
    pub vectors: Matrix<T, P>,
}

/// A = U·Σ·Vᴴ, made by [`gesvd`](crate::Engine::gesvd).
#[non_exhaustive]
pub struct Svd<T: Number, P: Location> {
    /// The left singular vectors, one in each column.
    pub u: Matrix<T, P>,
    /// The singular values, descending.
    pub values: Vec<T::Real>,
    /// The right singular vectors, one in each column.
    pub v: Matrix<T, P>,
}

impl<T: Number, P: Location> Svd<T, P> {
    /// The number of singular values above the first times the tolerance that [`Qr::rank`](crate::Qr::rank) starts with.
    pub fn rank(&self) -> usize {
        let shape = [self.u.shape()[0], self.v.shape()[0]];
        super::rank::<T>(
            self.values.iter().map(|&value| widen_real::<T>(value)),
            shape,
        )
    }
}

impl<T: Number, P: Location> fmt::Debug for Eigen<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "eigenvalues {:?}", self.values)
    }
}

impl<T: Number, P: Location> fmt::Debug for Svd<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "singular values {:?}", self.values)
    }
}

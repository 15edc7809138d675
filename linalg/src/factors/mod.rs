//! What the factorizations return.

mod batch;
mod determinant;
mod qr;
mod spectral;
mod square;

pub use batch::{BatchFactors, Failure};
pub use determinant::Determinant;
pub use qr::Qr;
pub use spectral::{Eigen, Svd};
pub(crate) use square::Square;
pub use square::{Cholesky, Inertia, Ldlt, Lu};

use crate::Number;

/// How many of `magnitudes`, which fall, are above rounding error in a matrix of this shape.
fn rank<T: Number>(magnitudes: impl Iterator<Item = f64>, [rows, cols]: [usize; 2]) -> usize {
    // The usual tolerance, ε times the longer side, would leave a very tall matrix no rank at all.
    let (short, long) = (rows.min(cols) as f64, rows.max(cols) as f64);
    let epsilons = (8.0 * long.sqrt()).clamp(short, long);
    count_above(magnitudes, epsilons * crate::number::epsilon::<T>())
}

/// How many of `magnitudes`, which fall, are above `tolerance` times the first.
fn count_above(magnitudes: impl Iterator<Item = f64>, tolerance: f64) -> usize {
    let mut magnitudes = magnitudes.peekable();
    let limit = magnitudes
        .peek()
        .map_or(0.0, |first| first * tolerance.max(0.0));
    magnitudes
        .take_while(|&magnitude| magnitude > limit)
        .count()
}

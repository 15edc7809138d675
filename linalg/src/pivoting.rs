//! How pivoted QR chooses its columns, on the CPU and the GPU alike: each column's norm is shrunk by
//! its entry in the row just finished, and computed anew once cancellation has spoiled it.

use cublas::{Complex64, Result, try_collect};

use crate::Number;
use crate::number::{epsilon, smallest};
use crate::recipe::not_finite;

/// What is known of a remaining column.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    /// Its place in the given matrix.
    pub index: usize,
    /// The norm when it was last computed, and its reciprocal.
    computed: f64,
    reciprocal: f64,
    /// The share of that norm's square that is left. So no step takes a division or a root.
    left: f64,
}

impl Column {
    /// Columns whose norms are still to be [`set`](Self::set_norm).
    pub fn all(count: usize) -> Result<Vec<Self>> {
        try_collect((0..count).map(|index| Self::new(index, 0.0)))
    }

    fn new(index: usize, norm: f64) -> Self {
        Self {
            index,
            computed: norm,
            reciprocal: norm.recip(),
            left: 1.0,
        }
    }

    pub fn set_norm(&mut self, norm: f64) {
        *self = Self::new(self.index, norm);
    }

    /// Takes `entry` out of the norm, and says whether the norm must be computed anew.
    #[inline]
    pub fn shrink<T: Number>(&mut self, entry: Complex64) -> bool {
        if self.computed == 0.0 {
            return false;
        }
        self.left -= entry.scale(self.reciprocal).norm_sqr();
        // The reciprocal of a subnormal norm is infinite, which can give NaN.
        self.left.is_nan() || self.left <= epsilon::<T>().sqrt()
    }

    /// It goes by the ratio of the norms, since their squares could overflow or underflow.
    fn is_larger_than(&self, other: &Self) -> bool {
        (self.computed * other.reciprocal).powi(2) * self.left > other.left
    }
}

/// The first of the columns with the largest norm.
pub(crate) fn largest(columns: &[Column]) -> usize {
    let mut best = 0;
    while let Some(offset) =
        (columns.iter().skip(best + 1)).position(|next| next.is_larger_than(&columns[best]))
    {
        best += 1 + offset;
    }
    best
}

/// Refuses a matrix whose reflections would overflow, or whose rounding errors would underflow.
pub(crate) fn check_scale<T: Number>(columns: &[Column]) -> Result<()> {
    let fits = |column: &Column| {
        T::narrow((4.0 * column.computed).into())
            .widen()
            .is_finite()
    };
    let most = columns
        .get(largest(columns))
        .map_or(0.0, |column| column.computed);
    let too_small = most > 0.0 && most < smallest::<T>() / epsilon::<T>();
    match columns.iter().all(fits) && !too_small {
        true => Ok(()),
        false => Err(not_finite("a")),
    }
}

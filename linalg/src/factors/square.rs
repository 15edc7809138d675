//! Cholesky, LU and LDLᵀ factors of one square matrix.

use std::fmt;

use cublas::Triangle::{Lower, Upper};
use cublas::{Cause, Complex64, Result, Structure, Triangular, View, ViewMut, same};

use super::Determinant;
use crate::backend::{Backend, Factors, Method, Summary};
use crate::number::can_divide;
use crate::recipe::not_finite;
use crate::{Location, Number, RealNumber, routine};

/// Factors whose pivots are all finite and nonzero.
pub(crate) struct Square<T, P: Location> {
    factors: Box<dyn Factors<T, P>>,
    summary: Summary,
}

/// A diagonal block of the middle factor.
enum Block {
    Single(Complex64),
    /// The determinant of a 2×2 block is `off`²·`ratio`, where `off` is its off-diagonal entry.
    Double {
        off: Complex64,
        ratio: Complex64,
    },
}

impl<T: Number, P: Location> Square<T, P> {
    pub fn new(backend: &dyn Backend<T, P>, method: Method, a: View<'_, T, 2, P>) -> Result<Self> {
        let (factors, summary) = backend.factor(method, a)?;
        let square = Self { factors, summary };
        for (pivot, block) in square.blocks() {
            let (Block::Single(value) | Block::Double { ratio: value, .. }) = block;
            let (Block::Single(divisor) | Block::Double { off: divisor, .. }) = block;
            if value == Complex64::ZERO {
                return Err(Cause::Singular { member: 0, pivot }.into());
            } else if !value.is_finite() || !can_divide::<T>(divisor) {
                return Err(not_finite("a"));
            }
        }
        Ok(square)
    }

    /// Each block, with its first index.
    fn blocks(&self) -> impl Iterator<Item = (usize, Block)> {
        let Summary {
            diagonal,
            subdiagonal,
            ..
        } = &self.summary;
        let mut indices = 0..diagonal.len();
        std::iter::from_fn(move || {
            let first = indices.next()?;
            let block = match subdiagonal
                .get(first)
                .filter(|&&off| off != Complex64::ZERO)
            {
                Some(&off) => {
                    let ratio =
                        diagonal[first].fdiv(off) * diagonal[indices.next()?].fdiv(off) - 1.0;
                    Block::Double { off, ratio }
                }
                None => Block::Single(diagonal[first]),
            };
            Some((first, block))
        })
    }

    fn packed(&self, name: &'static str) -> Result<View<'_, T, 2, P>> {
        routine(name, || self.factors.packed()?.member(0))
    }
}

/// A = L·Lᴴ, made by [`potrf`](crate::Engine::potrf).
pub struct Cholesky<T, P: Location>(pub(crate) Square<T, P>);

/// P·A = L·U, made by [`getrf`](crate::Engine::getrf).
pub struct Lu<T, P: Location>(pub(crate) Square<T, P>);

/// P·A·Pᵀ = L·D·Lᵀ, where D has 1×1 and 2×2 blocks. Made by [`sytrf`](crate::Engine::sytrf).
pub struct Ldlt<T, P: Location>(pub(crate) Square<T, P>);

macro_rules! solvers {
    ($($factors:ident),*) => {$(
        impl<T: Number, P: Location> $factors<T, P> {
            /// The number of rows and columns of A.
            pub fn order(&self) -> usize {
                self.0.summary.diagonal.len()
            }

            /// B ← A⁻¹·B. For a vector, pass `x.as_col()`.
            pub fn solve<'a>(&self, b: impl Into<ViewMut<'a, T, 2, P>>) -> Result<()> {
                let b = b.into();
                routine(concat!(stringify!($factors), "::solve"), || {
                    same(("b", "rows", b.nrows()), ("a", "rows", self.order()))?;
                    if b.is_empty() {
                        return Ok(());
                    }
                    self.0.factors.solve(b.as_batch())
                })
            }
        }

        impl<T: Number, P: Location> fmt::Debug for $factors<T, P> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} of order {}", stringify!($factors), self.order())
            }
        }
    )*};
}

solvers!(Cholesky, Lu, Ldlt);

impl<T: Number, P: Location> Cholesky<T, P> {
    /// L.
    pub fn l(&self) -> Result<Triangular<View<'_, T, 2, P>>> {
        Ok(self.0.packed("Cholesky::l")?.triangular(Lower))
    }

    /// The determinant of A.
    pub fn determinant(&self) -> Determinant<T> {
        Determinant::of_triangles(Method::Cholesky, &self.0.summary.diagonal, &[])
    }
}

impl<T: Number, P: Location> Lu<T, P> {
    /// L, whose diagonal is 1.
    pub fn l(&self) -> Result<Triangular<View<'_, T, 2, P>>> {
        Ok(self.0.packed("Lu::l")?.unit_triangular(Lower))
    }

    /// U.
    pub fn u(&self) -> Result<Triangular<View<'_, T, 2, P>>> {
        Ok(self.0.packed("Lu::u")?.triangular(Upper))
    }

    /// Row `i` of L·U is row `permutation()[i]` of A.
    pub fn permutation(&self) -> &[usize] {
        &self.0.summary.permutation
    }

    /// The determinant of A.
    pub fn determinant(&self) -> Determinant<T> {
        Determinant::of_triangles(Method::Lu, &self.0.summary.diagonal, self.permutation())
    }
}

impl<T: Number, P: Location> Ldlt<T, P> {
    /// L, whose diagonal is 1.
    pub fn l(&self) -> Result<Triangular<View<'_, T, 2, P>>> {
        Ok(self.0.packed("Ldlt::l")?.unit_triangular(Lower))
    }

    /// The diagonal of D, and what lies below each of its entries: zero unless a 2×2 block starts there.
    pub fn d(&self) -> (Vec<T>, Vec<T>) {
        let narrow = |values: &[Complex64]| values.iter().map(|&value| T::narrow(value)).collect();
        (
            narrow(&self.0.summary.diagonal),
            narrow(&self.0.summary.subdiagonal),
        )
    }

    /// Row and column `i` of L·D·Lᵀ are row and column `permutation()[i]` of A.
    pub fn permutation(&self) -> &[usize] {
        &self.0.summary.permutation
    }

    /// The determinant of A.
    pub fn determinant(&self) -> Determinant<T> {
        let factors = self.0.blocks().flat_map(|(_, block)| match block {
            Block::Single(pivot) => [pivot, Complex64::ONE, Complex64::ONE],
            Block::Double { off, ratio } => [off, off, ratio],
        });
        Determinant::product(factors, false)
    }
}

/// How many eigenvalues of a nonsingular matrix have each sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inertia {
    /// Those above zero.
    pub positive: usize,
    /// Those below zero.
    pub negative: usize,
}

impl<T: RealNumber, P: Location> Ldlt<T, P> {
    /// How many eigenvalues of A have each sign.
    pub fn inertia(&self) -> Inertia {
        // A 2×2 block is chosen only when its determinant is negative, so it has one of each.
        let has_negative =
            |(_, block): &(_, Block)| !matches!(block, Block::Single(pivot) if pivot.re > 0.0);
        let negative = self.0.blocks().filter(has_negative).count();
        let positive = self.order() - negative;
        Inertia { positive, negative }
    }
}

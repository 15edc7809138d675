//! Algorithms that are the same on the CPU and the GPU, written over a few primitives of each.

use cublas::Triangle::Lower;
use cublas::{Error, Result, Structure, View, ViewMut};
use num_traits::Float as _;

use crate::backend::{Action, Backend, Method, Singular, Spectrum};
use crate::number::{epsilon, narrow_real, widen_real};
use crate::{Batch, Location, Matrix, Number};

/// A back end that computes where its data is.
pub(crate) trait Native<T: Number, P: Location>: Backend<T, P> {
    /// A packed copy.
    fn duplicate(&self, a: View<'_, T, 3, P>) -> Result<Batch<T, P>>;

    /// The whole symmetric or Hermitian matrix whose lower triangle is in `a`.
    fn mirrored(&self, a: View<'_, T, 2, P>, hermitian: bool) -> Result<Matrix<T, P>>;

    /// For a whole Hermitian matrix that is not empty, and its Frobenius norm: 0, or from √ε to 1/ε.
    fn plain_eigen(&self, a: Matrix<T, P>, norm: f64) -> Result<Spectrum<T, P>>;

    /// For a finite, well-scaled matrix that is not empty, and at least as tall as it is wide.
    fn plain_svd(&self, a: Matrix<T, P>) -> Result<Singular<T, P>>;

    fn duplicate_matrix(&self, a: View<'_, T, 2, P>) -> Result<Matrix<T, P>> {
        self.duplicate(a.as_batch())?.reshaped(a.layout().shape())
    }

    fn zero_matrix(&self, rows: usize, cols: usize) -> Result<Matrix<T, P>> {
        Matrix::new([rows, cols], |len| self.zeros(len))
    }
}

pub(crate) fn not_finite(argument: &'static str) -> Error {
    let problem = "has an entry that is NaN or infinite, or so large or small that the result is; \
                   mend or rescale it";
    Error::invalid(argument, problem)
}

/// The Frobenius norm, which must be finite: iterative methods may otherwise never end.
pub(crate) fn finite_norm<T: Number, P: Location>(
    native: &impl Native<T, P>,
    a: &Matrix<T, P>,
) -> Result<f64> {
    let norm = widen_real::<T>(native.nrm2(a.flat())?);
    norm.is_finite()
        .then_some(norm)
        .ok_or_else(|| not_finite("a"))
}

/// Divides `a` by a power of two if its squares could overflow or underflow, and returns that power
/// and the norm that is left.
fn normalise<T: Number, P: Location>(
    native: &impl Native<T, P>,
    a: &mut Matrix<T, P>,
) -> Result<(f64, f64)> {
    let norm = finite_norm(native, a)?;
    let safe = epsilon::<T>().sqrt()..=epsilon::<T>().recip();
    if norm == 0.0 || safe.contains(&norm) {
        return Ok((1.0, norm));
    }
    // In two steps, since the reciprocal of a subnormal norm overflows.
    let half = (norm.log2() / 2.0).floor().exp2();
    for _ in 0..2 {
        native.scal(T::from_real(narrow_real::<T>(half.recip())), a.flat_mut())?;
    }
    Ok((half * half, norm / half / half))
}

fn rescale<T: Number>(values: &mut [T::Real], scale: f64) -> Result<()> {
    for value in values.iter_mut() {
        *value = narrow_real::<T>(widen_real::<T>(*value) * scale);
    }
    values
        .iter()
        .all(|value| value.is_finite())
        .then_some(())
        .ok_or_else(|| not_finite("a"))
}

/// With B = L·Lᴴ, the generalized problem is the plain one for L⁻¹·A·L⁻ᴴ, and x = L⁻ᴴ·y.
pub(crate) fn eigen<T: Number, P: Location>(
    native: &impl Native<T, P>,
    a: View<'_, T, 2, P>,
    b: Option<View<'_, T, 2, P>>,
) -> Result<Spectrum<T, P>> {
    let mut a = native.mirrored(a, true)?;
    if a.view().is_empty() {
        return Ok((Vec::new(), a));
    }
    let factor = b.map(|b| native.factor(Method::Cholesky, b)).transpose()?;
    let mut l = None;
    if let Some((factor, summary)) = &factor {
        if !summary.diagonal.iter().all(|pivot| pivot.is_finite()) {
            return Err(not_finite("b"));
        }
        l = Some(factor.packed()?.member(0)?.triangular(Lower));
    }
    if let Some(l) = l {
        native.triangular(Action::Solve, T::ONE, l, a.view_mut())?;
        a = native.duplicate_matrix(a.view().adjoint())?;
        native.triangular(Action::Solve, T::ONE, l, a.view_mut())?;
        // Rounding has left the triangles unlike each other.
        a = native.mirrored(a.view(), true)?;
    }
    let (scale, norm) = normalise(native, &mut a)?;
    let (mut values, mut vectors) = native.plain_eigen(a, norm)?;
    rescale::<T>(&mut values, scale)?;
    if let Some(l) = l {
        native.triangular(Action::Solve, T::ONE, l.adjoint(), vectors.view_mut())?;
    }
    Ok((values, vectors))
}

/// A wide matrix is decomposed as its adjoint, with U and V exchanged.
pub(crate) fn svd<T: Number, P: Location>(
    native: &impl Native<T, P>,
    a: View<'_, T, 2, P>,
) -> Result<Singular<T, P>> {
    let wide = a.nrows() < a.ncols();
    let mut tall = native.duplicate_matrix(if wide { a.adjoint() } else { a })?;
    let (u, values, v) = if a.is_empty() {
        (tall, Vec::new(), native.zero_matrix(0, 0)?)
    } else {
        let (scale, _) = normalise(native, &mut tall)?;
        let (u, mut values, v) = native.plain_svd(tall)?;
        rescale::<T>(&mut values, scale)?;
        (u, values, v)
    };
    Ok(if wide { (v, values, u) } else { (u, values, v) })
}

/// A dense matrix kept for products.
pub(crate) struct Kept<B, T: Number, P: Location> {
    pub backend: B,
    pub matrix: Matrix<T, P>,
}

impl<B: Backend<T, P> + Send, T: Number, P: Location> crate::backend::Operator<T, P>
    for Kept<B, T, P>
{
    fn apply(
        &self,
        alpha: T,
        x: View<'_, T, 2, P>,
        beta: T,
        y: ViewMut<'_, T, 2, P>,
    ) -> Result<()> {
        let a = self.matrix.view().as_batch();
        self.backend
            .product(alpha, a, x.as_batch(), beta, y.as_batch())
    }
}

/// The permutation made by exchanging each index in turn with its entry in `swaps`.
pub(crate) fn permutation_of(swaps: impl ExactSizeIterator<Item = usize>) -> Result<Vec<usize>> {
    let mut permutation: Vec<_> = (0..swaps.len()).collect();
    for (index, other) in swaps.enumerate() {
        if other >= permutation.len() {
            return Err(not_finite("a"));
        }
        permutation.swap(index, other);
    }
    Ok(permutation)
}

pub(crate) fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    for (to, &from) in permutation.iter().enumerate() {
        inverse[from] = to;
    }
    inverse
}

//! Problems to factor, and how the results are judged: by residuals, as LAPACK's testers do.

use conformance::Format;
use cublas::View;
use linalg::{Determinant, Location};

use super::prelude::*;

/// A view's entries as reference values.
pub fn fetch<T: Element, const N: usize, P: Location>(view: View<'_, T, N, P>) -> Outcome<Matrix> {
    let mut shape = [1; 3];
    shape[..N].copy_from_slice(&view.layout().shape());
    Ok(listed(shape, &P::to_vec(view)?))
}

pub fn listed<T: conformance::Number>(shape: [usize; 3], values: &[T]) -> Matrix {
    Matrix::from_values(shape, values.iter().map(|value| value.widened()))
}

/// Checks that `found` is finite, and within 4·`order`·epsilon of `due`, relative to the largest
/// magnitude of a member. LAPACK's testers allow 30 in place of 4.
pub fn near(name: &str, format: Format, order: usize, found: &Matrix, due: &Matrix) -> Outcome {
    let shapes = [found.shape(), due.shape()];
    ensure!(shapes[0] == shapes[1], "{name} has the shapes {shapes:?}");
    for member in 0..shapes[0][2] {
        let (mut error, mut size) = (0.0, 0.0);
        for (found, due) in (found.member(member).entries()).zip(due.member(member).entries()) {
            ensure!(found.value().is_finite(), "{name} holds {found:?}");
            error = (found - due).value().norm().max(error);
            size = found.magnitude().max(due.magnitude()).max(size);
        }
        let allowed = 4.0 * order.max(4) as f64 * format.epsilon * size;
        ensure!(
            error <= allowed,
            "{name} is off by {error:e}; {allowed:e} is allowed"
        );
    }
    Ok(())
}

/// Checks A·X = B.
pub fn solves(format: Format, a: &Matrix, x: &Matrix, b: &Matrix) -> Outcome {
    near("A·X", format, a.shape()[0], &a.times(x), b)
}

pub fn orthonormal(name: &str, format: Format, q: &Matrix) -> Outcome {
    let [rows, cols, _] = q.shape();
    near(
        name,
        format,
        rows,
        &q.adjoint().times(q),
        &Matrix::identity(cols, 1),
    )
}

/// Row `i` of member `m` is row `order[m·rows + i]` of `a`'s.
pub fn permuted(a: &Matrix, order: &[usize]) -> Outcome<Matrix> {
    let ([rows, _, count], order) = (a.shape(), order.to_vec());
    let whole = |order: &[usize]| (0..rows).all(|row| order.contains(&row));
    ensure!(
        order.len() == rows * count && order.chunks(rows.max(1)).all(whole),
        "{order:?} is no permutation"
    );
    Ok(a.remap(a.shape(), move |a, [i, j, m]| {
        a.at([order[m * rows + i], j, m])
    }))
}

/// Holds a determinant against Gaussian elimination in `f64`.
pub fn check_determinant<T: Element>(found: Determinant<T>, a: &Matrix) -> Outcome {
    let (sign, log_abs) = determinant(a);
    let error = (found.sign.widen() - sign).norm() + (found.log_abs - log_abs).abs();
    ensure!(
        error <= T::FORMAT.epsilon.cbrt(),
        "the determinant is {}·e^{}, but {sign}·e^{log_abs} is due",
        found.sign.widen(),
        found.log_abs
    );
    Ok(())
}

fn determinant(a: &Matrix) -> (Complex64, f64) {
    let n = a.shape()[0];
    let row = |i| (0..n).map(|j| a.at([i, j, 0]).value()).collect();
    let mut rows: Vec<Vec<Complex64>> = (0..n).map(row).collect();
    let (mut sign, mut log_abs) = (Complex64::ONE, 0.0);
    for k in 0..n {
        let size = |i: &usize| rows[*i][k].l1_norm();
        let best = (k..n)
            .max_by(|i, j| size(i).total_cmp(&size(j)))
            .unwrap_or(k);
        rows.swap(k, best);
        let (done, rest) = rows.split_at_mut(k + 1);
        let (top, magnitude) = (&done[k], done[k][k].norm());
        sign *= top[k].unscale(magnitude) * if best == k { 1.0 } else { -1.0 };
        log_abs += magnitude.ln();
        for row in rest {
            let factor = row[k].fdiv(top[k]);
            (k..n).for_each(|j| row[j] -= factor * top[j]);
        }
    }
    (sign, log_abs)
}

/// An order: mostly small, and now and then past the panels of blocked algorithms.
pub fn order(case: &Choices, name: &str, large: usize) -> usize {
    match case.size(name, 24) {
        24 => case.pick("large", &[large, large / 2 + 1]),
        small => small,
    }
}

/// 1, or a power of two: one whose square overflows or underflows, or one that is merely far from 1.
pub fn scale(case: &Choices, format: Format) -> Exact {
    let [far, large, small] = match format.epsilon > f64::EPSILON {
        true => [80, 16, -12],
        false => [700, 45, -27],
    };
    let powers = [0, 0, far, -far, large, small];
    2f64.powi(case.pick("scale, as a power of 2", &powers))
        .into()
}

/// A positive definite matrix, whichever triangle is read.
pub fn definite<T: Element>(case: &Choices, n: usize, count: usize) -> Matrix {
    case.random::<T>([n, n, count]).dominant()
}

/// Whole numbers, with a rank of exactly `rank` and no singular value that is small but not zero.
pub fn of_rank<T: Element>(case: &Choices, [rows, cols]: [usize; 2], rank: usize) -> Matrix {
    let factor = |len| {
        let digits = case.random::<T>([len, rank, 1]);
        digits.remap([len, rank, 1], move |a, index @ [i, j, _]| match i < rank {
            true => Exact::from(if i == j { 4.0 } else { 0.0 }),
            false => {
                let value = a.at(index).value();
                Complex64::new(value.re.round(), value.im.round()).into()
            }
        })
    };
    let product = factor(rows).times(&factor(cols).t());
    product.remap([rows, cols, 1], move |a, [i, j, _]| {
        a.at([rows - 1 - i, cols - 1 - j, 0])
    })
}

/// `a`, with `value` wherever `chosen` says.
pub fn spoiled(a: &Matrix, value: f64, chosen: impl Fn([usize; 3]) -> bool + 'static) -> Matrix {
    a.remap(a.shape(), move |a, index| match chosen(index) {
        true => value.into(),
        false => a.at(index),
    })
}

//! Cutting the long sums of a rank update into pieces.
//!
//! cuBLAS adds each element's k terms one after another, so its error grows with k. Each piece is a
//! call of its own, which sums from zero and only then adds to C.

use std::ops::Range;

use super::lowering::RankUpdate;
use super::rank::{Lent, lend};
use crate::call::lower::NO_TRANSPOSE;
use crate::call::operand::{single, single_mut};
use crate::level1::scale::axpy;
use crate::sys::cublasFillMode_t;
use crate::{Float, Handle, MatMut, MatRef, Result, Scalar};

/// Sums are whole up to twice C's order, within these limits. They are then as accurate as gemm's.
const WHOLE_TERMS: [usize; 2] = [1 << 11, 1 << 14];
/// Under this order, cuBLAS shares out double-precision sums itself, and a call costs the same for
/// few terms as for many. So they are whole for longer.
const SHARED_ORDER: usize = 1 << 10;
const WHOLE_SHARED_TERMS: usize = 1 << 15;

/// The pieces' errors average out, so a piece can have this many terms for each piece that there is.
/// It has a multiple of it, which keeps every piece as aligned as the first.
const TERMS_PER_PIECE: usize = 256;
/// Past this length, single precision drops small terms, and that doesn't average out.
const LONGEST_SINGLE_PIECE: usize = 1 << 12;
/// The most pieces that are added straight to C. More are summed in runs.
const MOST_PIECES: usize = 256;

fn is_double<T: Float>() -> bool {
    size_of::<T::Real>() == 8
}

/// Whether an update of order `n` with `k` terms in each sum is for [`update`].
#[inline(always)]
pub(super) fn are_needed<T: Float>(n: usize, k: usize) -> bool {
    let [fewest, most] = WHOLE_TERMS;
    k > match is_double::<T>() && n < SHARED_ORDER {
        true => WHOLE_SHARED_TERMS,
        false => n.saturating_mul(2).clamp(fewest, most),
    }
}

/// The terms in a piece, and in a run of pieces.
fn lengths<T: Float>(k: usize) -> [usize; 2] {
    let piece = (k / TERMS_PER_PIECE).isqrt() * TERMS_PER_PIECE;
    let piece = if is_double::<T>() {
        piece
    } else {
        piece.min(LONGEST_SINGLE_PIECE)
    };
    [piece, piece * (k / piece).isqrt().max(MOST_PIECES)]
}

fn cut(terms: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = terms.end;
    terms
        .step_by(len)
        .map(move |first| first..end.min(first + len))
}

/// Makes the update with one `call` for each piece. The first piece is the longest, so what is
/// refused is refused before C is written.
#[inline(never)]
pub(super) fn update<'a, T: Float, S: Float>(
    blas: &Handle,
    whole: RankUpdate<MatRef<'a, T>, MatMut<'_, T>>,
    beta: Scalar<'_, S>,
    call: impl Fn(Lent<'_, T>, Scalar<'_, S>) -> Result<()>,
) -> Result<()> {
    let RankUpdate {
        fill,
        op,
        n,
        k,
        a,
        b,
        mut c,
    } = whole;
    let [piece, run] = lengths::<T>(k);
    let sum = |terms, mut beta, mut target: MatMut<'_, T>| {
        cut(terms, piece).try_for_each(|terms| {
            let part = |x: MatRef<'a, T>| match op == NO_TRANSPOSE {
                true => x.cols(terms.clone()),
                false => x.rows(terms.clone()),
            };
            let (k, a, b, c) = (
                terms.len(),
                part(a)?,
                b.map(part).transpose()?,
                target.view_mut(),
            );
            let beta = std::mem::replace(&mut beta, Scalar::Host(S::ONE));
            lend(
                blas,
                RankUpdate {
                    fill,
                    op,
                    n,
                    k,
                    a,
                    b,
                    c,
                },
                |lent| call(lent, beta),
            )
        })
    };
    if k <= run {
        return sum(0..k, beta, c);
    }

    let plan = blas.last_plan();
    let (mut total, mut subtotal) = (blas.packed(single(c.view()))?, blas.stream().zeros(n * n)?);
    sum(0..run, beta, total.col_major_mut(n, n)?)?;
    for terms in cut(run..k, run) {
        sum(terms, Scalar::Host(S::ZERO), subtotal.col_major_mut(n, n)?)?;
        axpy(
            blas,
            Scalar::Host(T::ONE),
            subtotal.view(),
            total.view_mut(),
        )?;
    }
    blas.last_plan.set(plan);
    // Adding zeros has changed the bits of NaNs in the other triangle, so only ours goes back.
    let is_lower = fill == cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;
    (0..n).try_for_each(|col| {
        let rows = if is_lower { col..n } else { 0..col + 1 };
        let from = total.col_major(n, n)?.block(rows.clone(), col..=col)?;
        blas.rearrange(
            single(from),
            single_mut(c.view_mut().block(rows, col..=col)?),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_shapes_stay_whole() {
        for (n, k) in [(1, 2048), (700, 700), (4096, 8192), (16384, 16384)] {
            assert!(!are_needed::<f32>(n, k) && !are_needed::<f64>(n, k));
        }
        assert!(are_needed::<f32>(300, 2049) && are_needed::<f32>(usize::MAX, 16385));
        assert!(!are_needed::<f64>(300, 1 << 15) && are_needed::<f64>(1024, 2049));
    }

    /// A diagonal element, whose terms never cancel, with each piece summed in sequence.
    #[test]
    fn pieces_keep_a_sum_of_squares_within_netlibs_bound() {
        let mut rng = fastrand::Rng::with_seed(7);
        for (k, rounds) in [(2049, 200), (16385, 40), (1 << 20, 2), ((1 << 22) + 5, 1)] {
            let [piece, run] = lengths::<f32>(k);
            for _ in 0..rounds {
                let x = Vec::from_iter((0..k).map(|_| rng.f32()));
                let in_sequence = |terms: Range<usize>| x[terms].iter().map(|x| x * x).sum::<f32>();
                let in_pieces = |terms| cut(terms, piece).map(in_sequence).sum::<f32>();
                let due: f64 = x.iter().map(|&x| f64::from(x).powi(2)).sum();
                let is_near =
                    |sum: f32| (f64::from(sum) - due).abs() < 16.0 * f64::from(f32::EPSILON) * due;
                assert!(is_near(cut(0..k, run).map(in_pieces).sum()), "{k} terms");
                assert!(k < 1 << 20 || !is_near(in_sequence(0..k)));
            }
        }
    }
}

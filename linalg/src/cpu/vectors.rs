//! Operations on vectors.

use faer::linalg::matmul::dot::inner_prod;
use faer::{ColMut, ColRef, Conj, unzip, zip};
use num_traits::Float as _;

use super::sharing::{FETCH, work};
use super::views::{conj_if, matrix, matrix_mut};
use super::{ALONE, Cpu, Field, In, Out, Real};
use crate::number::{epsilon, narrow_real};

/// The elements that one thread takes at a time.
const GRAIN: usize = 1 << 14;

fn for_length<T: Field>(cpu: Cpu, len: usize) -> Cpu {
    cpu.for_work(work::<T, 2>([2 * FETCH, len]))
}

fn column<T: Field>(x: In<'_, T, 1>) -> (ColRef<'_, T>, Conj) {
    let (stored, conj) = matrix(x.as_col());
    (stored.col(0), conj)
}

fn column_mut<T: Field>(x: Out<'_, T, 1>) -> ColMut<'_, T> {
    matrix_mut(x.as_col()).col_mut(0)
}

/// Runs a loop compiled for the widest vector instructions that this processor has.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// |re| + |im|
#[inline(always)]
pub fn abs1<T: Field>(value: T) -> f64 {
    let wide = value.widen();
    wide.re.abs() + wide.im.abs()
}

pub fn scal<T: Field>(cpu: Cpu, alpha: T, x: Out<'_, T, 1>) {
    let leaf = |x: ColMut<'_, T>| vectorised(|| zip!(x).for_each(|unzip!(x)| *x = alpha * *x));
    for_length::<T>(cpu, x.len()).divide(
        (x.len(), GRAIN),
        column_mut(x),
        &ColMut::split_at_row_mut,
        &leaf,
        &|(), ()| (),
    );
}

/// yᵢ ← rule(xᵢ, yᵢ)
pub fn combine<T: Field>(
    cpu: Cpu,
    x: In<'_, T, 1>,
    y: Out<'_, T, 1>,
    rule: impl Fn(T, T) -> T + Sync,
) {
    let (x, conj) = column(x);
    for_length::<T>(cpu, x.nrows()).divide(
        (x.nrows(), GRAIN),
        (x, column_mut(y)),
        &|(x, y), at| pairs(x.split_at_row(at), y.split_at_row_mut(at)),
        &|(x, y)| {
            vectorised(|| zip!(x, y).for_each(|unzip!(x, y)| *y = rule(conj_if(conj, *x), *y)))
        },
        &|(), ()| (),
    );
}

pub fn swap<T: Field>(cpu: Cpu, x: Out<'_, T, 1>, y: Out<'_, T, 1>) {
    for_length::<T>(cpu, x.len()).divide(
        (x.len(), GRAIN),
        (column_mut(x), column_mut(y)),
        &|(x, y), at| pairs(x.split_at_row_mut(at), y.split_at_row_mut(at)),
        &|(x, y)| zip!(x, y).for_each(|unzip!(x, y)| std::mem::swap(x, y)),
        &|(), ()| (),
    );
}

pub fn dot<T: Field>(cpu: Cpu, x: In<'_, T, 1>, y: In<'_, T, 1>) -> T {
    sum_of_products(cpu, column(x), column(y))
}

fn sum_of_products<T: Field>(
    cpu: Cpu,
    (x, conj_x): (ColRef<'_, T>, Conj),
    (y, conj_y): (ColRef<'_, T>, Conj),
) -> T {
    for_length::<T>(cpu, x.nrows()).divide(
        (x.nrows(), GRAIN),
        (x, y),
        &|(x, y), at| pairs(x.split_at_row(at), y.split_at_row(at)),
        &|(x, y)| inner_prod(x.transpose(), conj_x, y, conj_y),
        &|left, right| left + right,
    )
}

pub fn asum<T: Field>(cpu: Cpu, x: In<'_, T, 1>) -> Real<T> {
    let leaf = |x: ColRef<'_, T>| x.norm_l1();
    for_length::<T>(cpu, x.len()).divide(
        (x.len(), GRAIN),
        column(x).0,
        &ColRef::split_at_row,
        &leaf,
        &|left, right| left + right,
    )
}

pub fn nrm2<T: Field>(cpu: Cpu, x: In<'_, T, 1>) -> Real<T> {
    // `hypot` of an infinity and a NaN is infinite, but the norm must be NaN.
    let join = |left: Real<T>, right: Real<T>| {
        if (left + right).is_nan() {
            left + right
        } else {
            left.hypot(right)
        }
    };
    for_length::<T>(cpu, x.len()).divide(
        (x.len(), GRAIN),
        column(x).0,
        &ColRef::split_at_row,
        &norm,
        &join,
    )
}

/// faer's sums subnormal squares beside the plain ones, which is slow on Intel's processors. On strided
/// vectors it overflows and underflows, and it loses subnormal and infinite entries.
pub fn norm<T: Field>(x: ColRef<'_, T>) -> Real<T> {
    let plain = match x.row_stride() {
        1 => T::real_part_impl(&sum_of_products(ALONE, (x, Conj::Yes), (x, Conj::No))).sqrt(),
        _ => x.norm_l2(),
    };
    match plain {
        norm if norm.is_finite() && norm > narrow_real::<T>(epsilon::<T>().powi(2)) => norm,
        _ => narrow_real::<T>(scaled_norm(x)),
    }
}

fn scaled_norm<T: Field>(x: ColRef<'_, T>) -> f64 {
    let parts = || {
        x.iter()
            .flat_map(|value| [value.widen().re, value.widen().im])
    };
    let largest = parts().fold(0.0, |largest, part| part.abs().max(largest));
    let unit = largest.clamp(f64::MIN_POSITIVE, f64::MAX);
    unit * parts()
        .map(|part| (part / unit).powi(2))
        .sum::<f64>()
        .sqrt()
}

/// The first entry with the largest [`abs1`], and that size. NaN counts for less than any number, and
/// if there is none the size is negative.
pub fn largest<T: Field>(x: ColRef<'_, T>) -> (usize, f64) {
    const LANES: usize = 8;
    let Some(x) = x.try_as_col_major().filter(|x| x.nrows() >= LANES) else {
        return (x.iter().map(|&value| abs1(value)).enumerate()).fold((0, -1.0), larger);
    };
    let x = x.as_slice();
    vectorised(
        #[inline(always)]
        || {
            let (mut starts, mut sizes) = ([0; LANES], [-1.0; LANES]);
            for run in 0..x.len().div_ceil(LANES) {
                // The last run overlaps the one before.
                let start = (run * LANES).min(x.len() - LANES);
                for (lane, &value) in x[start..][..LANES].iter().enumerate() {
                    (starts[lane], sizes[lane]) =
                        larger((starts[lane], sizes[lane]), (start, abs1(value)));
                }
            }
            let most =
                (sizes.iter()).fold(-1.0, |most, &size| if size > most { size } else { most });
            let place = |lane: usize| {
                if sizes[lane] == most {
                    starts[lane] + lane
                } else {
                    usize::MAX
                }
            };
            ((0..LANES).map(place).fold(usize::MAX, usize::min), most)
        },
    )
}

/// The one with the larger size, and else the first.
#[inline(always)]
fn larger(best: (usize, f64), next: (usize, f64)) -> (usize, f64) {
    if next.1 > best.1 { next } else { best }
}

pub fn iamax<T: Field>(cpu: Cpu, x: In<'_, T, 1>) -> Option<usize> {
    (!x.is_empty()).then(|| {
        let leaf = |(x, start)| {
            let (index, size) = largest(x);
            (start + index, size)
        };
        let (index, _) = for_length::<T>(cpu, x.len()).divide(
            (x.len(), GRAIN),
            (column(x).0, 0),
            &|(x, start), at| pairs(x.split_at_row(at), (start, start + at)),
            &leaf,
            &larger,
        );
        index
    })
}

/// The first halves of two things, and the second halves.
#[inline]
pub fn pairs<A, B>(a: (A, A), b: (B, B)) -> ((A, B), (A, B)) {
    ((a.0, b.0), (a.1, b.1))
}

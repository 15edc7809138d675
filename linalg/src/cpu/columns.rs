//! Kernels for a matrix with contiguous columns, and vectors. Most pass over several columns at once,
//! so that the vectors are read only once for them all.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{ColRef, MatMut, MatRef};
use pulp::Simd;

use super::Field;
use super::lanes::{Lanes, kernel};
use super::views::{slice, slice_mut};

/// Runs the block on groups of `$size` of `$count` columns from `$first` on, the widest groups first.
macro_rules! in_groups {
    (for $first:ident in $count:expr, $size:ident in [$($width:literal),+] $body:block) => {
        let (mut $first, count) = (0, $count);
        $(for _ in 0..(count - $first).div_euclid($width) {
            const $size: usize = $width;
            $body
            $first += $size;
        })+
    };
}

/// An array of `entry(0)`, `entry(1)` and so on. Unlike `array::from_fn` it is always inlined, and so
/// compiled for the kernel's instruction set.
#[inline(always)]
fn array<V: Default, const N: usize>(mut entry: impl FnMut(usize) -> V) -> [V; N] {
    let mut entries: [V; N] = std::array::from_fn(|_| V::default());
    for (index, place) in entries.iter_mut().enumerate() {
        *place = entry(index);
    }
    entries
}

#[inline(always)]
fn group<T, const N: usize>(a: MatMut<'_, T>, first: usize) -> [&mut [T]; N] {
    let mut columns = a.subcols_mut(first, N).col_iter_mut();
    array(
        #[inline(always)]
        |_| columns.next().map(slice_mut).unwrap_or_default(),
    )
}

kernel! {
    /// y += α·A·x
    pub fn add_product(simd, alpha: T, a: MatRef<'a, T>, x: ColRef<'a, T>, y: &'a mut [T]) {
        let lanes = Lanes::<T, _>::new(simd, y.len());
        let (math, alpha) = (lanes.math(), lanes.math().splat(alpha));
        let has_room = T::IS_REAL && S::REGISTER_COUNT >= 32;
        match lanes.overlapping() {
            Some(2) => return in_registers::<T, _, 2>(lanes, alpha, a, x, y),
            Some(3) => return in_registers::<T, _, 3>(lanes, alpha, a, x, y),
            Some(4) => return in_registers::<T, _, 4>(lanes, alpha, a, x, y),
            Some(5 | 6) => return in_registers::<T, _, 6>(lanes, alpha, a, x, y),
            Some(7 | 8) => return in_registers::<T, _, 8>(lanes, alpha, a, x, y),
            Some(9..=12) if has_room => return in_registers::<T, _, 12>(lanes, alpha, a, x, y),
            Some(13..=16) if has_room => return in_registers::<T, _, 16>(lanes, alpha, a, x, y),
            _ => {}
        }
        in_groups!(for first in a.ncols(), N in [8, 4, 2, 1] {
            let columns: [_; N] = array(#[inline(always)] |j| slice(a.col(first + j)));
            let mut weights = [math.zero(); N];
            for j in 0..N {
                weights[j] = math.splat(x[first + j]);
            }
            lanes.add_to(y, #[inline(always)] |span| {
                let mut sum = math.zero();
                for j in 0..N {
                    sum = math.mul_add(weights[j], span.read(columns[j]), sum);
                }
                math.mul(alpha, sum)
            });
        });
    }
}

/// [`add_product`] for a y that `N` registers cover. It reads A in the order in which that is stored.
#[inline(always)]
fn in_registers<T: Field, S: Simd, const N: usize>(
    lanes: Lanes<T, S>,
    alpha: T::SimdVec<S>,
    a: MatRef<'_, T>,
    x: ColRef<'_, T>,
    y: &mut [T],
) {
    /// The terms that are summed before they are added to y.
    const RUN: usize = 128;
    let math = lanes.math();
    for first in (0..a.ncols()).step_by(RUN) {
        let mut sums = [math.zero(); N];
        for j in first..a.ncols().min(first + RUN) {
            let (column, weight) = (slice(a.col(j)), math.splat(x[j]));
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = math.mul_add(weight, lanes.overlapping_span(index).read(column), *sum);
            }
        }
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum = math.mul_add(alpha, *sum, lanes.overlapping_span(index).read(y));
        }
        for (index, &sum) in sums.iter().enumerate() {
            lanes.overlapping_span(index).write(y, sum);
        }
    }
}

kernel! {
    /// A += α·x·yᵀ
    pub fn add_outer(simd, alpha: T, x: &'a [T], y: ColRef<'a, T>, a: MatMut<'a, T>) {
        let lanes = Lanes::<T, _>::new(simd, x.len());
        let math = lanes.math();
        for (column, &y) in a.col_iter_mut().zip(y.iter()) {
            let weight = math.splat(alpha * y);
            lanes.add_to(slice_mut(column), #[inline(always)] |span| math.mul(weight, span.read(x)));
        }
    }
}

kernel! {
    /// A ← (I − scale·v·vᴴ)·A
    pub fn reflect(simd, scale: T, v: &'a [T], a: MatMut<'a, T>) {
        let (lanes, mut a) = (Lanes::<T, _>::new(simd, v.len()), a);
        let math = lanes.math();
        in_groups!(for first in a.ncols(), N in [8, 4, 2, 1] {
            let (columns, mut sums) = (group::<T, N>(a.rb_mut(), first), [math.zero(); N]);
            lanes.for_each(#[inline(always)] |span| {
                let v = span.read(v);
                for j in 0..N {
                    sums[j] = math.conj_mul_add(v, span.read(columns[j]), sums[j]);
                }
            });
            for sum in &mut sums {
                *sum = math.splat(-scale * math.reduce_sum(*sum));
            }
            lanes.for_each(#[inline(always)] |span| {
                let v = span.read(v);
                for j in 0..N {
                    span.write(columns[j], math.mul_add(sums[j], v, span.read(columns[j])));
                }
            });
        });
    }
}

kernel! {
    /// A −= v·wᴴ + w·vᴴ, and then y ← Aᴴ·x, for the columns of a square matrix from `start` on.
    pub fn update_and_multiply(
        simd,
        pair: [&'a [T]; 2],
        start: usize,
        a: MatMut<'a, T>,
        x: &'a [T],
        y: &'a mut [T],
    ) {
        let (lanes, [v, w], mut a) = (Lanes::<T, _>::new(simd, a.rb().nrows()), pair, a);
        let math = lanes.math();
        in_groups!(for first in a.ncols(), N in [4, 1] {
            let (columns, mut sums) = (group::<T, N>(a.rb_mut(), first), [math.zero(); N]);
            let mut weights = [[math.zero(); 2]; N];
            for (at, pair) in (start + first..).zip(&mut weights) {
                *pair = [math.splat(-w[at].conjugate()), math.splat(-v[at].conjugate())];
            }
            lanes.for_each(#[inline(always)] |span| {
                let (v, w, x) = (span.read(v), span.read(w), span.read(x));
                for j in 0..N {
                    let entry = math.mul_add(weights[j][0], v, span.read(columns[j]));
                    let entry = math.mul_add(weights[j][1], w, entry);
                    span.write(columns[j], entry);
                    sums[j] = math.conj_mul_add(entry, x, sums[j]);
                }
            });
            for j in 0..N {
                y[first + j] = math.reduce_sum(sums[j]);
            }
        });
    }
}

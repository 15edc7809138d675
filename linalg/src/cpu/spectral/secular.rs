//! The eigenvalues and eigenvectors of a diagonal matrix plus z·zᵀ.
//!
//! The eigenvalues are the roots of 1 + Σ zᵢ²/(pᵢ − λ), one after each pole pᵢ. The vectors are made
//! from the z for which the computed roots are exact, which keeps them orthogonal (Gu and Eisenstat).

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use crate::cpu::vectors::vectorised;

/// The poles are distinct and ascend, and no entry of z is 0.
pub struct Equation {
    pub poles: Vec<f64>,
    pub z: Vec<f64>,
    /// Whether `poles` holds the square roots of the poles, as for singular values.
    pub is_squared: bool,
    pub epsilon: f64,
}

/// A root as its offset from the nearest pole, so that its distance from every pole is accurate.
#[derive(Clone, Copy)]
pub struct Root {
    base: f64,
    offset: f64,
}

impl Equation {
    /// The distance between the poles that two entries of `poles` stand for.
    #[inline(always)]
    fn gap(&self, to: f64, from: f64) -> f64 {
        (to - from) * if self.is_squared { to + from } else { 1.0 }
    }

    /// pole − root
    #[inline(always)]
    fn distance(&self, pole: f64, root: Root) -> f64 {
        self.gap(pole, root.base) - root.offset
    }

    /// The eigenvalue, or the singular value.
    pub fn value(&self, Root { base, offset }: Root) -> f64 {
        match self.is_squared {
            true => (base * base + offset).sqrt(),
            false => base + offset,
        }
    }

    /// The sum of some terms at `root`, and its derivative.
    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, terms: Range<usize>, root: Root) -> [f64; 2] {
        let (poles, last_poles) = S::as_simd_f64s(&self.poles[terms.clone()]);
        let (z, last_z) = S::as_simd_f64s(&self.z[terms]);
        let (mut value, mut slope) = (0.0, 0.0);
        if !poles.is_empty() {
            let (base, offset) = (simd.splat_f64s(root.base), simd.splat_f64s(root.offset));
            let [mut values, mut slopes] = [simd.splat_f64s(0.0); 2];
            for (&poles, &z) in poles.iter().zip(z) {
                let mut gaps = simd.sub_f64s(poles, base);
                if self.is_squared {
                    gaps = simd.mul_f64s(gaps, simd.add_f64s(poles, base));
                }
                let ratios = simd.div_f64s(z, simd.sub_f64s(gaps, offset));
                values = simd.mul_add_e_f64s(z, ratios, values);
                slopes = simd.mul_add_e_f64s(ratios, ratios, slopes);
            }
            (value, slope) = (simd.reduce_sum_f64s(values), simd.reduce_sum_f64s(slopes));
        }
        for (&pole, &z) in last_poles.iter().zip(last_z) {
            let ratio = z / self.distance(pole, root);
            (value, slope) = (value + z * ratio, slope + ratio * ratio);
        }
        [value, slope]
    }

    /// The root after pole `index`.
    pub fn root(&self, index: usize) -> Root {
        struct Search<'a>(&'a Equation, usize);
        impl WithSimd for Search<'_> {
            type Output = Root;

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) -> Root {
                self.0.search(simd, self.1)
            }
        }
        Arch::new().dispatch(Search(self, index))
    }

    /// Each step takes the root of a function with only the two nearest poles, and the same value and
    /// slopes. One that leaves the bracket, or comes late, is a bisection instead.
    #[inline(always)]
    fn search<S: Simd>(&self, simd: S, index: usize) -> Root {
        const PATIENCE: usize = 40;
        // Bisection alone reaches any `f64` within this many.
        const MOST_STEPS: usize = 400;
        let (base, next_pole) = (self.poles[index], self.poles.get(index + 1).copied());
        let mut other = next_pole.map(|next| self.gap(next, base));
        let offset = other.map_or_else(|| self.z.iter().map(|z| z * z).sum(), |gap| gap / 2.0);
        let (mut root, mut low, mut high) = (Root { base, offset }, 0.0, offset);
        let last_step = self.epsilon.sqrt() / 4.0;
        for step in 0..MOST_STEPS {
            let [before, slope_before] = self.sum(simd, 0..index + 1, root);
            let [after, slope_after] = self.sum(simd, index + 1..self.z.len(), root);
            let value = 1.0 + before + after;
            if let Some(base) = next_pole.filter(|_| step == 0 && value < 0.0) {
                (root.base, root.offset, other, high) = (base, -offset, Some(-2.0 * offset), 0.0);
            }
            let x = root.offset;
            if value.abs() <= 2.0 * self.epsilon * (1.0 + after - before) {
                break;
            }
            (low, high) = if value < 0.0 { (x, high) } else { (low, x) };
            let slopes = match x > 0.0 {
                true => [slope_before, slope_after],
                false => [slope_after, slope_before],
            };
            let guess = two_pole_root(x, value, slopes, other);
            // No pole is nearer than x, so a step's relative error is about the square of its length.
            let step_length = (guess - x).abs();
            if step_length <= last_step * x.abs() {
                root.offset = guess;
                break;
            }
            root.offset = if low < guess && guess < high && step < PATIENCE {
                guess
            } else if high - low <= 4.0 * self.epsilon * x.abs() {
                break;
            } else if low == 0.0 || high == 0.0 {
                // The offset may be many orders of magnitude smaller than the bracket.
                (low + high) / 16.0
            } else {
                (low.abs().sqrt() * high.abs().sqrt()).copysign(x)
            };
        }
        root
    }

    /// These entries of the z for which `roots` are exact.
    pub fn exact_z(&self, roots: &[Root], entries: Range<usize>) -> Vec<f64> {
        let (poles, last) = (&self.poles[entries.clone()], roots[roots.len() - 1]);
        let mut squares = Vec::from_iter(poles.iter().map(|&pole| -self.distance(pole, last)));
        vectorised(
            #[inline(always)]
            || {
                // Each root is set against the pole on its far side, so no factor is above 1.
                for (&root, around) in roots.iter().zip(self.poles.windows(2)) {
                    let (below, above) = (around[0], around[1]);
                    for (square, &pole) in squares.iter_mut().zip(poles) {
                        let beyond = if pole > below { below } else { above };
                        *square *= self.distance(pole, root) / self.gap(pole, beyond);
                    }
                }
                for (square, &z) in squares.iter_mut().zip(&self.z[entries]) {
                    *square = square.sqrt().copysign(z);
                }
            },
        );
        squares
    }

    /// The eigenvector of `root`, of any length. `z` must have been made exact.
    pub fn vector(&self, root: Root, vector: &mut [f64]) {
        vectorised(
            #[inline(always)]
            || {
                for ((entry, &pole), &z) in vector.iter_mut().zip(&self.poles).zip(&self.z) {
                    *entry = z / self.distance(pole, root);
                }
            },
        );
    }
}

/// The root of c − near/x + far/(other − x) on the side of 0 where `x` is. At `x` it has this value,
/// and its two terms have these slopes.
#[inline(always)]
fn two_pole_root(x: f64, value: f64, slopes: [f64; 2], other: Option<f64>) -> f64 {
    let (near, c) = (slopes[0] * x * x, value + slopes[0] * x);
    let Some(other) = other else {
        return near / c;
    };
    let (far, c) = (slopes[1] * (other - x).powi(2), c - slopes[1] * (other - x));
    let b = c * other + near + far;
    let root = (b * b - 4.0 * c * near * other).abs().sqrt();
    match b > 0.0 {
        true => 2.0 * near * other / (b + root),
        false => (b - root) / (2.0 * c),
    }
}

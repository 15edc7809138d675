//! Joining the solved halves of a [`Part`].
//!
//! In their vectors' basis, a tridiagonal block is D + z·zᵀ. A bidiagonal one is D with z for its middle
//! row, so its Gram matrix is D² + z·zᵀ.

use std::ops::Range;

use cublas::Result;
use faer::reborrow::ReborrowMut;
use faer::{ColRef, Conj, MatMut, MatRef, unzip, zip};

use super::divide::Part;
use super::secular::{Equation, Root};
use crate::array::host_zeros;
use crate::cpu::products::one_product;
use crate::cpu::sharing::strips;
use crate::cpu::vectors::norm;
use crate::cpu::{ALONE, Cpu};

/// Less than this counts for nothing. The solver's squares and ratios of the rest are all in range.
const FLOOR: f64 = f64::EPSILON * f64::EPSILON * f64::EPSILON;
/// The work, in `f32` multiplications, that each term of the secular equation takes for each root.
const TERM: usize = 400;
/// The most new vectors that a thread makes at once.
const WIDEST: usize = 256;

struct Merge<'a> {
    part: Part<'a>,
    z: Vec<f64>,
    /// Whether each column of the vectors has entries in the first half's rows, and in the second's.
    reach: Vec<[bool; 2]>,
}

pub fn merge(cpu: Cpu, part: Part<'_>) -> Result<()> {
    let mut merge = Merge::new(part);
    let kept = merge.deflate();
    let (count, is_squared) = (kept.len(), merge.part.u.is_some());
    if count == 0 {
        return Ok(());
    }
    let pick = |values: &[f64]| Vec::from_iter(kept.iter().map(|&index| values[index]));
    let mut equation = Equation {
        poles: pick(merge.part.diagonal),
        z: pick(&merge.z),
        is_squared,
        epsilon: (merge.part.epsilon / 16.0).max(f64::EPSILON),
    };
    // The middle row's own entry can't be deflated. Without it, the least singular value is 0.
    let is_singular = is_squared && equation.z[0].abs() < FLOOR;
    if is_singular {
        equation.z[0] = FLOOR;
    }

    let cpu = cpu.for_work(count.saturating_pow(2).saturating_mul(TERM));
    let roots = by_ranges(cpu, count, |range| {
        range.map(|index| equation.root(index)).collect()
    });
    equation.z = by_ranges(cpu, count, |range| equation.exact_z(&roots, range));
    merge.renew_vectors(cpu, &kept, &equation, &roots)?;
    for (value, &root) in merge.part.diagonal.iter_mut().zip(&roots) {
        *value = equation.value(root);
    }
    if is_singular {
        merge.part.diagonal[0] = 0.0;
    }
    Ok(())
}

/// What `work` gives for the ranges that make up `0..len`, joined.
fn by_ranges<R: Send + Clone>(
    cpu: Cpu,
    len: usize,
    work: impl Fn(Range<usize>) -> Vec<R> + Sync,
) -> Vec<R> {
    let width = cpu.strip_width(len);
    if width >= len {
        return work(0..len);
    }
    let ranges = (0..len)
        .step_by(width)
        .map(|start| start..len.min(start + width));
    cpu.map(ranges, work).concat()
}

impl<'a> Merge<'a> {
    fn new(part: Part<'a>) -> Self {
        let (cut, cols) = (part.cut(), part.v.ncols());
        let off = part.off.get(cut - 1).copied().unwrap_or(0.0);
        let [first, second] = match part.u {
            Some(_) => [std::mem::take(&mut part.diagonal[cut - 1]), off],
            None => [off.sqrt(); 2],
        };
        let entry = |col| match col < cut {
            true => first * part.v[(cut - 1, col)],
            false => second * part.v[(cut, col)],
        };
        Self {
            z: (0..cols).map(entry).collect(),
            reach: (0..cols).map(|col| [col < cut, col >= cut]).collect(),
            part,
        }
    }

    /// The columns that the secular equation is for, by ascending value. Any other keeps its value and
    /// its vectors: its entry of z is negligible, or can be moved to a column with the same value.
    fn deflate(&mut self) -> Vec<usize> {
        let (n, middle) = (
            self.part.diagonal.len(),
            self.part.u.as_ref().map(|_| self.part.cut() - 1),
        );
        if let Some(middle) = middle.filter(|_| self.z.len() > n) {
            self.rotate(n, middle, false);
        }
        let length = norm(ColRef::from_slice(&self.z));
        let weight = if middle.is_some() { 1.0 } else { length };
        let size =
            (self.part.diagonal.iter()).fold(length * weight, |most, value| most.max(value.abs()));
        let tolerance = FLOOR.max(size * self.part.epsilon);

        let counts =
            |&index: &usize| Some(index) != middle && self.z[index].abs() * weight > tolerance;
        let mut kept = Vec::with_capacity(n);
        kept.extend(middle.into_iter().chain((0..n).filter(counts)));
        kept.sort_by(|&a, &b| self.part.diagonal[a].total_cmp(&self.part.diagonal[b]));
        kept.dedup_by(|&mut next, &mut last| {
            let is_same = self.part.diagonal[next] - self.part.diagonal[last] <= tolerance;
            if is_same {
                self.rotate(next, last, Some(last) != middle);
            }
            is_same
        });
        kept
    }

    /// Turns two columns of the vectors so that z has a 0 at `from`.
    fn rotate(&mut self, from: usize, to: usize, left_too: bool) {
        if self.z[from].abs() < FLOOR {
            return;
        }
        let length = self.z[from].hypot(self.z[to]);
        let (cos, sin) = (self.z[to] / length, self.z[from] / length);
        (self.z[to], self.z[from]) = (length, 0.0);
        self.reach[to] = [0, 1].map(|half| self.reach[to][half] || self.reach[from][half]);
        let left = self.part.u.rb_mut().filter(|_| left_too);
        for vectors in left.into_iter().chain([self.part.v.rb_mut()]) {
            let (x, y) = vectors.two_cols_mut(to, from);
            zip!(x, y)
                .for_each(|unzip!(x, y)| (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x));
        }
    }

    /// Puts each root's vectors in the first columns, and moves the deflated ones behind them.
    fn renew_vectors(
        &mut self,
        cpu: Cpu,
        kept: &[usize],
        equation: &Equation,
        roots: &[Root],
    ) -> Result<()> {
        let (count, cut, Part { diagonal, v, u, .. }) =
            (kept.len(), self.part.cut(), &mut self.part);
        let reaching =
            [0, 1].map(|half| Vec::from_iter((0..count).filter(|&at| self.reach[kept[at]][half])));
        let old = |vectors: &MatMut<'_, f64>| Old::new(vectors.as_ref(), cut, kept, &reaching);
        let (old_v, old_u) = (old(v)?, u.as_ref().map(old).transpose()?);

        let mut is_kept = vec![false; diagonal.len()];
        kept.iter().for_each(|&index| is_kept[index] = true);
        let freed = kept.iter().filter(|&&index| index >= count);
        for (from, &to) in (0..count).filter(|&index| !is_kept[index]).zip(freed) {
            diagonal[to] = diagonal[from];
            for vectors in u.rb_mut().into_iter().chain([v.rb_mut()]) {
                let (from, mut to) = vectors.two_cols_mut(from, to);
                to.copy_from(from);
            }
        }

        let width = cpu.strip_width(count).min(WIDEST);
        let mut left = u.rb_mut().map(|u| strips(u.get_mut(.., ..count), width));
        let pieces = strips(v.rb_mut().get_mut(.., ..count), width)
            .map(|strip| (strip, left.as_mut().and_then(Iterator::next)));
        cpu.map(pieces, |((v, first), u)| {
            let mut new = vec![0.0; count * v.ncols()];
            (new.chunks_mut(count).zip(&roots[first..]))
                .for_each(|(new, &root)| equation.vector(root, new));
            old_v.times(&new, v);
            if let Some(((u, _), old_u)) = u.zip(old_u.as_ref()) {
                // A left vector is the matrix times the right one. The equation says that z·v is −1.
                for new in new.chunks_mut(count) {
                    (new.iter_mut().zip(&equation.poles)).for_each(|(entry, pole)| *entry *= pole);
                    new[0] = -1.0;
                }
                old_u.times(&new, u);
            }
        });
        Ok(())
    }
}

/// The kept columns of the halves' vectors, without their blocks of zeros.
struct Old<'a> {
    cut: usize,
    /// For each half's rows, which of the kept columns reach them.
    reaching: &'a [Vec<usize>; 2],
    entries: Vec<f64>,
}

impl<'a> Old<'a> {
    fn new(
        vectors: MatRef<'_, f64>,
        cut: usize,
        kept: &[usize],
        reaching: &'a [Vec<usize>; 2],
    ) -> Result<Self> {
        let (first, second) = vectors.split_at_row(cut);
        let mut entries = host_zeros(cut * reaching[0].len() + second.nrows() * reaching[1].len())?;
        let mut rest = &mut entries[..];
        for (half, reaching) in [first, second].into_iter().zip(reaching) {
            for &at in reaching {
                let column;
                (column, rest) = rest.split_at_mut(half.nrows());
                faer::ColMut::from_slice_mut(column).copy_from(half.col(kept[at]));
            }
        }
        Ok(Self {
            cut,
            reaching,
            entries,
        })
    }

    /// `out` ← these vectors times the columns in `new`, each scaled to length 1.
    fn times(&self, new: &[f64], out: MatMut<'_, f64>) {
        let (cols, [first, second]) = (out.ncols(), self.reaching);
        let depth = first.len() + second.len();
        let mut weights = Vec::with_capacity(depth * cols);
        for new in new.chunks(new.len() / cols) {
            let scale = norm(ColRef::from_slice(new)).recip();
            for reaching in self.reaching {
                weights.extend(reaching.iter().map(|&at| new[at] * scale));
            }
        }
        let weights =
            MatRef::from_column_major_slice(&weights, depth, cols).split_at_row(first.len());
        let (out, entries) = (
            out.split_at_row_mut(self.cut),
            self.entries.split_at(self.cut * first.len()),
        );
        for (out, entries, weights) in
            [(out.0, entries.0, weights.0), (out.1, entries.1, weights.1)]
        {
            let old = MatRef::from_column_major_slice(entries, out.nrows(), weights.nrows());
            one_product(ALONE, 1.0, (old, Conj::No), (weights, Conj::No), 0.0, out);
        }
    }
}

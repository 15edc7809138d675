//! LDLᵀ with Bunch and Kaufman's pivoting.
//!
//! faer factors only Hermitian matrices and cuSOLVER only symmetric ones. For complex types those
//! differ, so the CPU has its own symmetric factorization, blocked over faer's products.

use cublas::Triangle::Lower;
use cublas::{OnHost, Result, Structure};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, unzip, zip};

use super::lanes::round_length;
use super::structured::{add_to_triangle, substitute};
use super::vectors::{abs1, largest};
use super::views::{matrix_mut, permute_rows, slice_mut};
use super::{Cpu, Field, In, Out, columns};
use crate::array::host_zeros;
use crate::backend::{Factors, Solve, Summary};
use crate::recipe::{Native, inverse};
use crate::{Matrix, Number};

/// The columns that are factored between updates of the rest.
const PANEL: usize = 32;
/// (1 + √17) / 8, which gives the least bound on the growth of the entries.
const THRESHOLD: f64 = 0.640_388_203_202_207_6;

struct Ldlt<T: Number> {
    cpu: Cpu,
    /// L below the diagonal, and the diagonal of D on it.
    packed: Matrix<T, OnHost>,
    subdiagonal: Vec<T>,
    permutation: Vec<usize>,
}

pub fn factor<T: Field>(
    cpu: Cpu,
    a: In<'_, T, 2>,
) -> Result<(Box<dyn Factors<T, OnHost>>, Summary)> {
    let (n, mut packed) = (a.nrows(), cpu.duplicate_matrix(a)?);
    let mut products = cpu.zero_matrix(n, PANEL + 1)?;
    let (mut subdiagonal, mut permutation) = (host_zeros(n)?, (0..n).collect::<Vec<_>>());
    let mut work = Elimination {
        a: matrix_mut(packed.view_mut()),
        w: matrix_mut(products.view_mut()),
        start: 0,
        next: 0,
    };
    let (mut exchanges, mut panels) = (Vec::with_capacity(n), Vec::new());
    while work.next < n {
        while work.next < n.min(work.start + PANEL) {
            let (row, size) = work.choose_pivot();
            let last = work.next + size - 1;
            work.exchange(last, row, size);
            permutation.swap(last, row);
            exchanges.extend((last != row).then_some((last, row)));
            subdiagonal[last + 1 - size] = work.eliminate(size);
        }
        panels.push((work.next - work.start, exchanges.len()));
        work.update_rest(cpu);
    }
    // Each panel of L still lacks the exchanges that came after it.
    let mut rest = Some(work.a);
    let panels = panels.into_iter().filter_map(|(width, later)| {
        let (panel, others) = rest.take()?.split_at_col_mut(width);
        rest = Some(others);
        Some((panel, &exchanges[later..]))
    });
    cpu.for_pass::<T>(n * n / 2)
        .map(panels, |(panel, exchanges)| {
            for column in panel.col_iter_mut().map(slice_mut) {
                exchanges.iter().for_each(|&(i, j)| column.swap(i, j));
            }
        });
    let diagonal = packed.view().diagonal().to_vec()?;
    let summary = Summary::new(&diagonal, &subdiagonal, &permutation);
    Ok((
        Box::new(Ldlt {
            cpu,
            packed,
            subdiagonal,
            permutation,
        }),
        summary,
    ))
}

/// A factorization under way. Columns before `next` are done. Those from `next` on still lack the
/// update from the panel `start..next`, whose columns of L·D are in `w`.
struct Elimination<'a, T> {
    a: MatMut<'a, T>,
    w: MatMut<'a, T>,
    start: usize,
    next: usize,
}

impl<T: Field> Elimination<'_, T> {
    fn done(&self) -> usize {
        self.next - self.start
    }

    /// Puts the up-to-date column `col` into the free column `slot` of `w`. Returns the row and the
    /// magnitude of its largest entry off the diagonal.
    fn fetch(&mut self, col: usize, slot: usize) -> (usize, f64) {
        let (done, k) = (self.done(), self.next);
        let (panel, free) = self.w.rb_mut().split_at_col_mut(done);
        // A short column takes in rows above it, which are not used, to fill a register.
        let top = k.min(self.a.nrows().saturating_sub(round_length::<T>(1)));
        let mut column = free.get_mut(top.., slot);
        let (above, below) = column.rb_mut().get_mut(k - top..).split_at_row_mut(col - k);
        { above }.copy_from(self.a.rb().get(col, k..col).transpose());
        { below }.copy_from(self.a.rb().get(col.., col));
        let (l, weights) = (self.a.rb().get(top.., self.start..k), panel.rb().row(col));
        columns::add_product(-T::ONE, l, weights.transpose(), slice_mut(column.rb_mut()));
        let mut column = column.get_mut(k - top..);
        let diagonal = std::mem::replace(&mut column[col - k], T::ZERO);
        let (row, size) = largest(column.rb());
        column[col - k] = diagonal;
        (if size > 0.0 { k + row } else { col }, size)
    }

    /// The row to bring in and the size of the block, whose columns are left in `w`.
    fn choose_pivot(&mut self) -> (usize, usize) {
        let (done, k) = (self.done(), self.next);
        let (row, in_column) = self.fetch(k, 0);
        let diagonal = abs1(self.w[(k, done)]);
        if diagonal >= THRESHOLD * in_column || row == k {
            return (k, 1);
        }
        let (_, in_row) = self.fetch(row, 1);
        if diagonal >= THRESHOLD * in_column * (in_column / in_row) {
            (k, 1)
        } else if abs1(self.w[(row, done + 1)]) >= THRESHOLD * in_row {
            faer::perm::swap_cols_idx(self.w.rb_mut(), done, done + 1);
            (row, 1)
        } else {
            (row, 2)
        }
    }

    /// Exchanges row and column `last`, the block's last, with the later `row`. The block's own columns
    /// of `a` are about to be overwritten, so they are only read.
    fn exchange(&mut self, last: usize, row: usize, size: usize) {
        if row == last {
            return;
        }
        self.a[(row, row)] = self.a[(last, last)];
        let (left, right) = self.a.rb_mut().split_at_col_mut(last + 1);
        let (from, (between, mut after)) =
            (left.rb().col(last), right.split_at_col_mut(row - last - 1));
        between
            .row_mut(row)
            .transpose_mut()
            .copy_from(from.get(last + 1..row));
        after
            .rb_mut()
            .get_mut(row + 1.., 0)
            .copy_from(from.get(row + 1..));
        let in_use = self.done() + size;
        faer::perm::swap_rows_idx(
            self.a.rb_mut().get_mut(.., self.start..self.next),
            last,
            row,
        );
        faer::perm::swap_rows_idx(self.w.rb_mut().get_mut(.., ..in_use), last, row);
    }

    /// Writes the block's columns of L and its diagonal, and returns its off-diagonal entry.
    fn eliminate(&mut self, size: usize) -> T {
        let (at, k) = (self.done(), self.next);
        self.next += size;
        self.a[(k, k)] = self.w[(k, at)];
        if size == 1 {
            // A zero pivot has only zeros below it.
            let scale = if self.a[(k, k)] == T::ZERO {
                T::ONE
            } else {
                T::recip_impl(&self.a[(k, k)])
            };
            let below = zip!(
                self.a.rb_mut().get_mut(k + 1.., k),
                self.w.rb().get(k + 1.., at)
            );
            below.for_each(|unzip!(l, w)| *l = *w * scale);
            return T::ZERO;
        }
        let off = self.w[(k + 1, at)];
        (self.a[(k + 1, k)], self.a[(k + 1, k + 1)]) = (T::ZERO, self.w[(k + 1, at + 1)]);
        let solve = block_solver(self.a[(k, k)], off, self.a[(k + 1, k + 1)]);
        let (first, second) = self.a.rb_mut().get_mut(k + 2.., ..).two_cols_mut(k, k + 1);
        let w = self.w.rb().get(k + 2.., ..);
        zip!(first, second, w.col(at), w.col(at + 1))
            .for_each(|unzip!(l, m, x, y)| (*l, *m) = solve(*x, *y));
        off
    }

    /// Applies the panel to the rest of the matrix, and starts a new one.
    fn update_rest(&mut self, cpu: Cpu) {
        let (done, k) = (self.done(), self.next);
        let (left, rest) = self.a.rb_mut().get_mut(k.., ..).split_at_col_mut(k);
        let l = (left.rb().get(.., self.start..), Conj::No);
        let weights = (self.w.rb().get(k.., ..done).transpose(), Conj::No);
        add_to_triangle(cpu, (rest, Lower), -T::ONE, l, weights);
        self.start = k;
    }
}

/// Solves with the block [[first, off], [off, second]], scaled by `off` so that nothing overflows.
fn block_solver<T: Field>(first: T, off: T, second: T) -> impl Fn(T, T) -> (T, T) {
    let unit = T::recip_impl(&off);
    let (first, second) = (first * unit, second * unit);
    let scale = T::recip_impl(&(first * second - T::ONE));
    move |x, y| {
        let (x, y) = (x * unit, y * unit);
        ((second * x - y) * scale, (first * y - x) * scale)
    }
}

impl<T: Field> Solve<T, OnHost> for Ldlt<T> {
    fn solve(&self, b: Out<'_, T, 3>) -> Result<()> {
        let (mut b, mut spare) = (matrix_mut(b.member(0)?), Vec::new());
        let (l, d) = (
            self.packed.view().unit_triangular(Lower),
            self.packed.view().diagonal().to_vec()?,
        );
        permute_rows(b.rb_mut(), &self.permutation, &mut spare);
        substitute(self.cpu, l, b.rb_mut());
        let mut k = 0;
        while k < d.len() {
            if self.subdiagonal[k] == T::ZERO {
                let scale = T::recip_impl(&d[k]);
                b.rb_mut()
                    .row_mut(k)
                    .iter_mut()
                    .for_each(|value| *value *= scale);
                k += 1;
            } else {
                let solve = block_solver(d[k], self.subdiagonal[k], d[k + 1]);
                for j in 0..b.ncols() {
                    (b[(k, j)], b[(k + 1, j)]) = solve(b[(k, j)], b[(k + 1, j)]);
                }
                k += 2;
            }
        }
        substitute(self.cpu, l.t(), b.rb_mut());
        permute_rows(b, &inverse(&self.permutation), &mut spare);
        Ok(())
    }
}

impl<T: Field> Factors<T, OnHost> for Ldlt<T> {
    fn packed(&self) -> Result<In<'_, T, 3>> {
        Ok(self.packed.view().as_batch())
    }
}

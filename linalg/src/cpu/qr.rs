//! QR with column pivoting.
//!
//! faer's own lets rounding error in a column's norm outrank a faint column, which gives a wrong rank.
//! This one gathers reflectors into blocks while the matrix is too large for the caches, and then
//! applies each at once.

use cublas::Triangle::Upper;
use cublas::{OnHost, Result, Structure, try_collect};
use faer::perm::{swap_cols_idx, swap_rows_idx};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Col, ColRef, Conj, Mat, MatMut, MatRef, unzip, zip};

use super::lanes::round_length;
use super::products::one_product;
use super::reflectors::{self, BLOCK as PANEL};
use super::sharing::strips;
use super::structured::substitute;
use super::vectors::norm;
use super::views::{matrix, matrix_mut, slice};
use super::{Cpu, Field, In, columns};
use crate::backend::{Orthogonal, Summary};
use crate::number::{smallest, widen_real};
use crate::pivoting::{Column, check_scale, largest};
use crate::recipe::Native;
use crate::{Matrix, Number};

struct Qr<T: Number> {
    cpu: Cpu,
    packed: Matrix<T, OnHost>,
    /// The triangular factor of each block of reflectors, side by side.
    blocks: Matrix<T, OnHost>,
    permutation: Vec<usize>,
}

pub fn factor<T: Field>(
    cpu: Cpu,
    a: In<'_, T, 2>,
) -> Result<(Box<dyn Orthogonal<T, OnHost>>, Summary)> {
    let mut packed = cpu.duplicate_matrix(a)?;
    let (blocks, permutation) = in_place(cpu, matrix_mut(packed.view_mut()))?;
    let summary = Summary::new(&packed.view().diagonal().to_vec()?, &[], &permutation);
    let factors = Qr {
        cpu,
        packed,
        blocks,
        permutation,
    };
    Ok((Box::new(factors), summary))
}

/// Leaves R and the reflectors in `a`, and returns their triangular factors and the order of the columns.
pub fn in_place<T: Field>(
    cpu: Cpu,
    mut a: MatMut<'_, T>,
) -> Result<(Matrix<T, OnHost>, Vec<usize>)> {
    /// Past this length, adding a column's terms one after another loses too many digits.
    const LONGEST: usize = 1 << 12;
    let ((m, n), cpu) = (a.shape(), cpu.for_pass::<T>(a.nrows() * a.ncols()));
    let (mut columns, mut taus) = (Column::all(n)?, Vec::with_capacity(m.min(n)));
    (columns.iter_mut().zip(a.rb().col_iter())).for_each(|(known, column)| measure(known, column));
    check_scale::<T>(&columns)?;

    let fits = |k: usize| {
        m - k <= LONGEST && cpu.caches_hold::<T>(round_length::<T>(m - k).saturating_mul(n - k))
    };
    if !fits(0) {
        let mut weights = cpu.zero_matrix(n, PANEL.min(m) + 1)?;
        let mut work = Blocked {
            cpu,
            a: a.rb_mut(),
            weights: matrix_mut(weights.view_mut()),
            columns: &mut columns,
            start: 0,
        };
        for k in 0..m.min(n) {
            if work.start == k && fits(k) {
                break;
            }
            taus.push(work.step(k));
        }
    }
    finish_in_cache(cpu, a.rb_mut(), &mut columns, &mut taus);
    let permutation = try_collect(columns.iter().map(|column| column.index))?;
    Ok((reflectors::factors(cpu, a.rb(), &taus)?, permutation))
}

fn measure<T: Field>(known: &mut Column, column: ColRef<'_, T>) {
    known.set_norm(widen_real::<T>(norm(column)));
}

/// Applies each further reflector at once, with whole columns for each thread. It works on a copy
/// whose columns are padded with zeros to whole, aligned registers.
fn finish_in_cache<T: Field>(
    cpu: Cpu,
    a: MatMut<'_, T>,
    columns: &mut [Column],
    taus: &mut Vec<T>,
) {
    let done = taus.len();
    let (mut above, mut a) = a.get_mut(.., done..).split_at_row_mut(done);
    let ((m, n), columns) = (a.shape(), &mut columns[done..]);
    if m.min(n) == 0 {
        return;
    }
    let mut padded = Mat::<T>::zeros(round_length::<T>(m), n);
    padded.get_mut(..m, ..).copy_from(a.rb());
    let mut v = Col::<T>::zeros(padded.nrows());
    for k in 0..m.min(n) {
        let pivot = k + largest(&columns[k..]);
        swap_cols_idx(above.rb_mut(), k, pivot);
        swap_cols_idx(padded.as_mut(), k, pivot);
        columns.swap(k, pivot);

        let made = reflectors::make(padded.get_mut(k.., k), smallest::<T>());
        v.get_mut(k..).copy_from(padded.get(k.., k));
        padded[(k, k)] = made.head;
        taus.push(made.tau);

        // v is zero in the finished rows of its first register.
        let top = k - k % round_length::<T>(1);
        let (rest, scale) = (padded.get_mut(top.., k + 1..), made.scale());
        let cpu = cpu.for_pass::<T>(rest.nrows() * rest.ncols());
        let width = rest.ncols().div_ceil(cpu.threads()).max(1);
        let pieces = strips(rest, width).zip(columns[k + 1..].chunks_mut(width));
        cpu.map(pieces, |((mut strip, _), known)| {
            columns::reflect(scale, slice(v.get(top..)), strip.rb_mut());
            for (column, known) in strip.rb().get(k - top.., ..).col_iter().zip(known) {
                if known.shrink::<T>(column[0].widen()) {
                    measure(known, column.get(1..));
                }
            }
        });
        v[k] = T::ZERO;
    }
    a.copy_from(padded.get(..m, ..));
}

/// A factorization under way. Below the finished rows, the unfinished columns still lack the reflectors
/// from column `start` on: the update is A ← A − V·`weights`ᵀ.
struct Blocked<'a, T> {
    cpu: Cpu,
    a: MatMut<'a, T>,
    /// Its last column is spare room.
    weights: MatMut<'a, T>,
    columns: &'a mut [Column],
    start: usize,
}

/// C ← α·A·B + β·C
fn multiply<T: Field>(
    cpu: Cpu,
    [alpha, beta]: [T; 2],
    a: MatRef<'_, T>,
    b: (MatRef<'_, T>, Conj),
    c: MatMut<'_, T>,
) {
    one_product(cpu, alpha, (a, Conj::No), b, beta, c);
}

impl<T: Field> Blocked<'_, T> {
    /// Finishes column and row `k` with a reflector, and returns its τ.
    fn step(&mut self, k: usize) -> T {
        let pivot = k + largest(&self.columns[k..]);
        swap_cols_idx(self.a.rb_mut(), k, pivot);
        self.columns.swap(k, pivot);
        swap_rows_idx(self.weights.rb_mut(), k, pivot);
        let tau = self.reflect(k);
        let row = |j: &usize| self.columns[*j].shrink::<T>(self.a[(k, *j)].widen());
        let stale = Vec::from_iter((k + 1..self.a.ncols()).filter(row));
        if !stale.is_empty() || k + 1 - self.start == PANEL {
            let (v, rest) = self.a.rb_mut().get_mut(k + 1.., ..).split_at_col_mut(k + 1);
            let weights = self.weights.rb().get(k + 1.., ..k + 1 - self.start);
            let (v, weights) = (
                v.rb().get(.., self.start..),
                (weights.transpose(), Conj::No),
            );
            multiply(self.cpu, [-T::ONE, T::ONE], v, weights, rest);
            self.start = k + 1;
            for j in stale {
                measure(&mut self.columns[j], self.a.rb().get(k + 1.., j));
            }
        }
        tau
    }

    /// Finishes only column and row `k`, and leaves the rest of the reflection in `weights`.
    fn reflect(&mut self, k: usize) -> T {
        let (cpu, done, [one, zero]) = (self.cpu, k - self.start, [T::ONE, T::ZERO]);
        let (panel, rest) = self
            .a
            .rb_mut()
            .get_mut(k.., self.start..)
            .split_at_col_mut(done);
        let (mut v, mut rest) = rest.split_at_col_mut(1);
        let last = self.weights.ncols() - 1;
        let (weights, mut spare) = self.weights.rb_mut().split_at_col_mut(last);
        let own = weights.rb().get(k..k + 1, ..done).transpose();
        multiply(cpu, [-one, one], panel.rb(), (own, Conj::No), v.rb_mut());

        let made = reflectors::make(v.rb_mut().col_mut(0), smallest::<T>());
        let (scale, conjugate) = (made.scale(), (v.rb(), Conj::Yes));
        let mut weights = weights.get_mut(k + 1.., ..done + 1);
        let (earlier, mut new) = weights.rb_mut().split_at_col_mut(done);
        let mut overlaps = spare.rb_mut().get_mut(..done, ..);
        multiply(
            cpu,
            [scale, zero],
            rest.rb().transpose(),
            conjugate,
            new.rb_mut(),
        );
        multiply(
            cpu,
            [one, zero],
            panel.rb().transpose(),
            conjugate,
            overlaps.rb_mut(),
        );
        multiply(
            cpu,
            [-scale, one],
            earlier.rb(),
            (overlaps.rb(), Conj::No),
            new.rb_mut(),
        );

        let mut change = spare.get_mut(k + 1.., ..);
        change.copy_from(new.rb());
        let level = panel.rb().get(..1, ..).transpose();
        multiply(
            cpu,
            [one, one],
            earlier.rb(),
            (level, Conj::No),
            change.rb_mut(),
        );
        zip!(rest.rb_mut().row_mut(0).transpose_mut(), change.rb().col(0))
            .for_each(|unzip!(a, change)| *a -= *change);
        v[(0, 0)] = made.head;
        made.tau
    }
}

impl<T: Field> Qr<T> {
    /// B ← Q·B, or Qᴴ·B.
    fn reflect(&self, b: &mut Matrix<T, OnHost>, adjoint: bool) -> Result<()> {
        let (basis, b) = (matrix(self.packed.view()).0, matrix_mut(b.view_mut()));
        reflectors::apply(self.cpu, basis, &self.blocks, adjoint, b)
    }
}

impl<T: Field> Orthogonal<T, OnHost> for Qr<T> {
    fn packed(&self) -> Result<In<'_, T, 2>> {
        Ok(self.packed.view())
    }

    fn thin_q(&self) -> Result<Matrix<T, OnHost>> {
        let mut q = self
            .cpu
            .zero_matrix(self.packed.shape()[0], self.blocks.shape()[1])?;
        matrix_mut(q.view_mut()).diagonal_mut().fill(T::ONE);
        self.reflect(&mut q, false)?;
        Ok(q)
    }

    fn least_squares(&self, rank: usize, b: In<'_, T, 2>) -> Result<Matrix<T, OnHost>> {
        let mut y = self.cpu.duplicate_matrix(b)?;
        self.reflect(&mut y, true)?;
        let r = self.packed.view().block(..rank, ..rank)?.triangular(Upper);
        substitute(self.cpu, r, matrix_mut(y.view_mut().rows(..rank)?));
        let mut x = self.cpu.zero_matrix(self.permutation.len(), b.ncols())?;
        for (from, &to) in self.permutation[..rank].iter().enumerate() {
            matrix_mut(x.view_mut())
                .row_mut(to)
                .copy_from(matrix(y.view()).0.row(from));
        }
        Ok(x)
    }
}

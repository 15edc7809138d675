//! Cholesky and LU of a large matrix on all the threads.
//!
//! faer's threads wait for each other at every panel. Here one factors the next panel while the others
//! are still applying the last to the rest of the matrix.

use cublas::Triangle::Lower;
use faer::linalg::triangular_solve as solve;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef, Par};

use super::products::one_product;
use super::sharing::strips;
use super::structured::add_to_triangle;
use super::{ALONE, Cpu, Field};

/// The least order that repays the threads.
pub const LEAST_ORDER: usize = 256;

fn width(order: usize) -> usize {
    (order / 64).next_multiple_of(16).clamp(32, 256)
}

/// Runs `factor` on each panel, given its first column, after `update` has applied all the earlier
/// ones to it. `update` gets a factored panel and its record, and a later panel with its distance.
/// Each is passed from the factored panel's diagonal down.
fn sweep<T: Field, R: Send + Sync, E: Send>(
    cpu: Cpu,
    mut rest: MatMut<'_, T>,
    mut factor: impl FnMut(MatMut<'_, T>, usize) -> Result<R, E> + Send,
    update: impl Fn(MatRef<'_, T>, &R, MatMut<'_, T>, usize) + Sync,
) -> Result<Vec<R>, E> {
    let (n, width) = (rest.nrows(), width(rest.nrows()));
    let mut records = vec![factor(rest.rb_mut().get_mut(.., ..width), 0)?];
    for (step, start) in (width..n).step_by(width).enumerate() {
        let (done, mut later) = rest.split_at_col_mut(width);
        let (done, record, mut next) = (done.rb(), &records[step], Some(&mut factor));
        let panels = strips(later.rb_mut(), width).map(|panel| (panel, next.take()));
        let factored = cpu.map(panels, |((mut panel, first), factor)| {
            update(done, record, panel.rb_mut(), width + first);
            factor.map(|factor| factor(panel.get_mut(width.., ..), start))
        });
        for record in factored.into_iter().flatten() {
            records.push(record?);
        }
        rest = later.get_mut(width.., ..);
    }
    Ok(records)
}

/// `small` factors a diagonal block. The error is the first bad pivot.
pub fn cholesky<T: Field>(
    cpu: Cpu,
    a: MatMut<'_, T>,
    mut small: impl FnMut(MatMut<'_, T>) -> Result<(), usize> + Send,
) -> Result<(), usize> {
    let factor = |panel: MatMut<'_, T>, start| {
        let width = panel.ncols();
        let (mut top, below) = panel.split_at_row_mut(width);
        small(top.rb_mut()).map_err(|pivot| start + pivot)?;
        solve::solve_lower_triangular_in_place_with_conj(
            top.rb(),
            Conj::Yes,
            below.transpose_mut(),
            Par::Seq,
        );
        Ok(())
    };
    let update = |l: MatRef<'_, T>, _: &(), panel: MatMut<'_, T>, distance| {
        let width = panel.ncols();
        let (top, below) = panel.get_mut(distance.., ..).split_at_row_mut(width);
        let (level, lower) = l.get(distance.., ..).split_at_row(width);
        let right = (level.transpose(), Conj::Yes);
        add_to_triangle(ALONE, (top, Lower), -T::ONE, (level, Conj::No), right);
        one_product(ALONE, -T::ONE, (lower, Conj::No), right, T::ONE, below);
    };
    sweep(cpu, a, factor, update).map(drop)
}

/// The rows that a panel's pivoting moves: each goes to the first index from the second.
type Moves = Vec<(usize, usize)>;

fn move_rows<T: Field>(panel: MatMut<'_, T>, moves: &Moves) {
    let mut spare = vec![T::ZERO; moves.len()];
    for mut column in panel.col_iter_mut() {
        spare
            .iter_mut()
            .zip(moves)
            .for_each(|(spare, &(_, from))| *spare = column[from]);
        spare
            .iter()
            .zip(moves)
            .for_each(|(&value, &(to, _))| column[to] = value);
    }
}

/// `tall` factors a panel and gives the order of its rows, as this does for `a` in `order`.
pub fn lu<T: Field>(
    cpu: Cpu,
    mut a: MatMut<'_, T>,
    order: &mut [usize],
    mut tall: impl FnMut(MatMut<'_, T>, &mut [usize]) + Send,
) {
    let (width, mut local) = (width(a.nrows()), order.to_vec());
    order
        .iter_mut()
        .enumerate()
        .for_each(|(row, entry)| *entry = row);
    let factor = |panel: MatMut<'_, T>, start: usize| {
        let (local, order) = (&mut local[start..], &mut order[start..]);
        tall(panel, local);
        let moves: Moves = local
            .iter()
            .copied()
            .enumerate()
            .filter(|(to, from)| to != from)
            .collect();
        for (to, row) in Vec::from_iter(moves.iter().map(|&(to, from)| (to, order[from]))) {
            order[to] = row;
        }
        Ok::<_, std::convert::Infallible>(moves)
    };
    let update = |l: MatRef<'_, T>, moves: &Moves, mut panel: MatMut<'_, T>, _| {
        move_rows(panel.rb_mut(), moves);
        let ((level, lower), (mut top, below)) =
            (l.split_at_row(width), panel.split_at_row_mut(width));
        solve::solve_unit_lower_triangular_in_place_with_conj(
            level,
            Conj::No,
            top.rb_mut(),
            Par::Seq,
        );
        one_product(
            ALONE,
            -T::ONE,
            (lower, Conj::No),
            (top.rb(), Conj::No),
            T::ONE,
            below,
        );
    };
    let Ok(steps) = sweep(cpu, a.rb_mut(), factor, update);
    cpu.map(strips(a, width / 4), |(mut columns, first)| {
        for (step, moves) in steps.iter().enumerate().skip(first / width + 1) {
            move_rows(columns.rb_mut().get_mut(step * width.., ..), moves);
        }
    });
}

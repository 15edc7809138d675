//! Reducing a matrix to upper bidiagonal form, by reflections from the left and the right in turn.

use cublas::{OnHost, Result};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Col, ColRef, MatMut};

use super::negligible;
use crate::Matrix;
use crate::cpu::sharing::strips;
use crate::cpu::views::{matrix, matrix_mut, slice, slice_mut};
use crate::cpu::{Cpu, Field, columns, reflectors};
use crate::recipe::Native;

/// The columns that stay in the nearest cache through all of a step's kernels.
const GROUP: usize = 8;

pub struct Reduced<T: Field> {
    /// The triangular factors of the left reflectors.
    pub left_factors: Matrix<T, OnHost>,
    /// The basis of the right reflectors, which leave the first row alone. Its diagonal is the conjugate
    /// of the superdiagonal.
    pub right: Matrix<T, OnHost>,
    pub right_factors: Matrix<T, OnHost>,
}

/// Leaves the diagonal and the left reflectors in `a`, which is at least as tall as it is wide.
///
/// A step takes one pass over the matrix. It finishes the last right reflection, A −= y·wᵀ, makes the
/// left one, and multiplies by the row that this leaves, from which the next y follows.
pub fn reduce<T: Field>(cpu: Cpu, mut a: MatMut<'_, T>) -> Result<Reduced<T>> {
    let (m, n) = a.shape();
    let mut right = cpu.zero_matrix(n - 1, n - 1)?;
    let (mut y, mut w) = (Col::<T>::zeros(m), Col::<T>::zeros(n));
    let (mut left_taus, mut right_taus) = (Vec::with_capacity(n), Vec::with_capacity(n));
    for k in 0..n {
        let (mut column, mut rest) = a.rb_mut().get_mut(k.., k..).split_at_col_mut(1);
        let finish = |first, part: MatMut<'_, T>| {
            columns::add_outer(
                -T::ONE,
                slice(y.get(k..)),
                w.subrows(first, part.ncols()),
                part,
            );
        };
        finish(k, column.rb_mut());
        let left = reflectors::make(column.rb_mut().col_mut(0), negligible::<T>());
        let (u, cpu) = (
            slice(column.rb().col(0)),
            cpu.for_pass::<T>(rest.nrows() * rest.ncols()),
        );
        let width = rest.ncols().div_ceil(cpu.threads());
        let results = cpu.map(strips(rest.rb_mut(), width), |(strip, start)| {
            let (mut row, mut sum) = (Vec::with_capacity(width), vec![T::ZERO; m - k - 1]);
            for (mut group, first) in strips(strip, GROUP) {
                finish(k + 1 + start + first, group.rb_mut());
                columns::reflect(left.scale(), u, group.rb_mut());
                row.extend(group.rb().row(0).iter().map(|entry| entry.conjugate()));
                // The reflector starts with a 1, and not with a multiple of the row's first entry.
                let skip = usize::from(start + first == 0);
                let weights = ColRef::from_slice(&row[first + skip..]);
                columns::add_product(T::ONE, group.rb().get(1.., skip..), weights, &mut sum);
            }
            (row, sum)
        });
        column[(0, 0)] = left.head;
        left_taus.push(left.tau);
        if results.is_empty() {
            break;
        }

        let mut v = matrix_mut(right.view_mut()).get_mut(k.., k);
        let row = results.iter().flat_map(|(row, _)| row);
        (v.rb_mut().iter_mut().zip(row)).for_each(|(to, &from)| *to = from);
        let made = reflectors::make(v.rb_mut(), negligible::<T>());
        let scale = made.scale();
        (w.get_mut(k + 1..).iter_mut().zip(v.rb().iter()))
            .for_each(|(w, v)| *w = scale * v.conjugate());
        v[0] = made.head;
        right_taus.push(made.tau);
        y.get_mut(k + 1..).copy_from(rest.rb().get(1.., 0));
        for (_, sum) in &results {
            let (sum, factor) = (
                ColRef::from_slice(sum).as_mat(),
                ColRef::from_ref(&made.factor),
            );
            columns::add_product(T::ONE, sum, factor, slice_mut(y.get_mut(k + 1..)));
        }
    }
    Ok(Reduced {
        left_factors: reflectors::factors(cpu, a.rb(), &left_taus)?,
        right_factors: reflectors::factors(cpu, matrix(right.view()).0, &right_taus)?,
        right,
    })
}

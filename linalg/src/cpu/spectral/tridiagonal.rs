//! Reducing a Hermitian matrix to tridiagonal form, by reflections from both sides.

use cublas::{OnHost, Result};
use faer::dyn_stack::MemStack;
use faer::linalg::evd;
use faer::linalg::matmul::dot::inner_prod;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{ColRef, Conj, MatMut};

use super::negligible;
use crate::Matrix;
use crate::cpu::sharing::strips;
use crate::cpu::views::{matrix_mut, slice, slice_mut};
use crate::cpu::{Cpu, Field, columns, reflectors, workspace};

/// Leaves the tridiagonal matrix on and just below the diagonal of `a`, and the reflectors below that.
/// Returns their triangular factors.
///
/// faer passes over one triangle at each step, and its threads' sums must be added up. Passing over
/// whole columns is twice the work, but is sooner done if they are short, or several cores share them
/// and their own caches hold a quarter of the matrix.
pub fn reduce<T: Field>(cpu: Cpu, mut a: MatMut<'_, T>) -> Result<Matrix<T, OnHost>> {
    let n = a.nrows();
    if (n <= 128 || cpu.threads() >= 4) && cpu.caches_hold::<T>(n * n / 4) {
        let taus = by_whole_columns(cpu, a.rb_mut());
        return reflectors::factors(cpu, a.rb().get(1.., ..), &taus);
    }
    // faer reflects a column however small it is, and its reflection is then not orthogonal.
    let least = negligible::<T>().powi(2);
    for entry in a.rb_mut().col_iter_mut().flat_map(slice_mut) {
        if entry.widen().norm_sqr() < least {
            *entry = T::ZERO;
        }
    }
    let mut factors = reflectors::room(cpu, n - 1)?;
    cpu.inside(|par| {
        let needed = evd::tridiag::tridiag_in_place_scratch::<T>(n, par, Default::default());
        let (mut memory, factors) = (workspace(needed)?, matrix_mut(factors.view_mut()));
        let stack = MemStack::new(&mut memory);
        evd::tridiag::tridiag_in_place(a, factors, par, stack, Default::default());
        Ok::<_, cublas::Error>(())
    })?;
    Ok(factors)
}

/// Returns the τs. A reflection is A −= v·wᴴ + w·vᴴ, and shares its pass with finding the next w.
fn by_whole_columns<T: Field>(cpu: Cpu, mut a: MatMut<'_, T>) -> Vec<T> {
    let n = a.nrows();
    let [mut v, mut w, mut next_v, mut next_w] = [(); 4].map(|()| vec![T::ZERO; n]);
    let mut taus = Vec::with_capacity(n);
    for k in 0..n {
        let (mut column, rest) = a.rb_mut().get_mut(k.., k..).split_at_col_mut(1);
        let unused = (&v[k..], &mut [T::ZERO]);
        columns::update_and_multiply([&v[k..], &w[k..]], 0, column.rb_mut(), unused.0, unused.1);
        let Some(len) = (n - k).checked_sub(1).filter(|&len| len > 0) else {
            break;
        };
        let mut column = column.get_mut(1.., 0);
        let made = reflectors::make(column.rb_mut(), negligible::<T>());
        let (x, y) = (&mut next_v[k + 1..], &mut next_w[k + 1..]);
        x.copy_from_slice(slice(column.rb()));
        column[0] = made.head;
        taus.push(made.tau);

        let (cpu, pair) = (cpu.for_pass::<T>(len * len), [&v[k + 1..], &w[k + 1..]]);
        let width = len.div_ceil(cpu.threads());
        let pieces = strips(rest.get_mut(1.., ..), width).zip(y.chunks_mut(width));
        cpu.map(pieces, |((strip, first), y)| {
            // Neighbouring threads' parts of y share a cache line, so each is written at once.
            let mut own = vec![T::ZERO; y.len()];
            columns::update_and_multiply(pair, first, strip, x, &mut own);
            y.copy_from_slice(&own);
        });

        let scale = made.scale();
        let [along, across] = [&*x, &*y].map(ColRef::from_slice);
        let overlap = inner_prod(along.transpose(), Conj::Yes, across, Conj::No);
        let excess = overlap * scale * T::from_f64_impl(0.5);
        (y.iter_mut().zip(&*x)).for_each(|(y, &x)| *y = (*y - excess * x) * scale);
        (v, next_v, w, next_w) = (next_v, v, next_w, w);
    }
    taus
}

//! Products of Householder reflectors I − v·vᴴ/τ, in faer's form: each v lies below the diagonal of a
//! *basis*, and each block of them has a triangular factor with their τs on its diagonal.

use cublas::{Complex64, OnHost, Result};
use faer::dyn_stack::MemStack;
use faer::linalg::householder;
use faer::reborrow::Reborrow;
use faer::{ColMut, Conj, MatMut, MatRef, Par};

use super::sharing::{strips, work};
use super::vectors::{norm, vectorised};
use super::views::{matrix, matrix_mut, slice_mut};
use super::{Cpu, Field, workspace};
use crate::Matrix;
use crate::number::{smallest, widen_real};
use crate::recipe::Native;

/// The most reflectors that are applied as one block.
pub const BLOCK: usize = 32;

/// What is known of a reflector besides its v.
pub struct Reflector<T> {
    /// Where on the first axis its column lands.
    pub head: T,
    /// Infinite if the column needs no reflection.
    pub tau: T,
    /// The rest of v is the rest of the column times this.
    pub factor: T,
}

impl<T: Field> Reflector<T> {
    /// 1/τ
    pub fn scale(&self) -> T {
        T::from_real(num_traits::Float::recip(T::real_part_impl(&self.tau)))
    }
}

/// Turns `column` into the v, with its leading 1, that reflects it onto the first axis. It counts as
/// being there if the norm of the rest is under `negligible`, which must be a normal number.
pub fn make<T: Field>(mut column: ColMut<'_, T>, negligible: f64) -> Reflector<T> {
    let head = std::mem::replace(&mut column[0], T::ONE);
    let tail = column.get_mut(1..);
    let (size, rest) = (head.widen().norm(), widen_real::<T>(norm(tail.rb())));
    if rest < negligible {
        let (tau, factor) = (T::infinity_impl(), T::ZERO);
        return Reflector { head, tau, factor };
    }
    let sign = match size < smallest::<T>() {
        true => Complex64::ONE,
        false => head.widen().unscale(size),
    };
    let length = size.hypot(rest);
    let factor = T::narrow(sign.conj().unscale(size + length));
    vectorised(
        #[inline(always)]
        || {
            slice_mut(tail)
                .iter_mut()
                .for_each(|entry| *entry *= factor)
        },
    );
    let tau = (1.0 + (rest / (size + length)).powi(2)) / 2.0;
    let [head, tau] = [-sign * length, tau.into()].map(T::narrow);
    Reflector { head, tau, factor }
}

/// Room for the triangular factors of `count` reflectors, side by side.
pub fn room<T: Field>(cpu: Cpu, count: usize) -> Result<Matrix<T, OnHost>> {
    cpu.zero_matrix(BLOCK.min(count).max(1), count)
}

/// The triangular factors of the reflectors with these τs.
pub fn factors<T: Field>(cpu: Cpu, basis: MatRef<'_, T>, taus: &[T]) -> Result<Matrix<T, OnHost>> {
    let mut factors = room(cpu, taus.len())?;
    let cpu = cpu.for_work(work::<T, 3>([basis.nrows(), taus.len(), BLOCK]));
    cpu.map(
        strips(matrix_mut(factors.view_mut()), BLOCK),
        |(block, first)| {
            let len = block.ncols();
            let mut block = block.get_mut(..len, ..);
            (0..len).for_each(|k| block[(k, k)] = taus[first + k]);
            let v = basis.get(first.., first..first + len);
            householder::upgrade_householder_factor(block, v, len, 1, Par::Seq);
        },
    );
    Ok(factors)
}

/// B ← Q·B, or Qᴴ·B.
pub fn apply<T: Field>(
    cpu: Cpu,
    basis: MatRef<'_, T>,
    factors: &Matrix<T, OnHost>,
    adjoint: bool,
    b: MatMut<'_, T>,
) -> Result<()> {
    let (factors, (rows, cols)) = (matrix(factors.view()).0, b.shape());
    let (block, count) = factors.shape();
    if count == 0 {
        return Ok(());
    }
    let (basis, work) = (basis.get(.., ..count), work::<T, 4>([2, rows, count, cols]));
    let cpu = cpu.for_work(work);
    let each = cpu.map(strips(b, cpu.strip_width(cols)), |(b, _)| {
        let mut memory = workspace(
            householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<T>(rows, block, b.ncols()),
        )?;
        let stack = MemStack::new(&mut memory);
        match adjoint {
            true => householder::apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj(
                basis, factors, Conj::Yes, b, Par::Seq, stack,
            ),
            false => householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
                basis, factors, Conj::No, b, Par::Seq, stack,
            ),
        }
        Ok(())
    });
    each.into_iter().collect()
}

//! Divide and conquer, for the eigenvalues of a real tridiagonal matrix and the singular values of a
//! real bidiagonal one. It works in `f64` for every type.
//!
//! faer has both, but they solve each secular equation on one thread, and the first is wrong for norms
//! far from 1.

use cublas::Result;
use faer::MatMut;
use faer::reborrow::ReborrowMut;

use super::merge::merge;
use crate::cpu::{ALONE, Cpu};

/// A diagonal block of the problem, whose entries are at most about 1. None off the diagonal is
/// negative. The vectors start as the identity; the values end up on the diagonal, in no order.
pub struct Part<'a> {
    pub diagonal: &'a mut [f64],
    /// One fewer than `v` has columns.
    pub off: &'a [f64],
    /// The eigenvectors, or the right singular vectors. An upper bidiagonal block may have one more
    /// column than rows, and then the last of these is its null vector.
    pub v: MatMut<'a, f64>,
    /// The left singular vectors.
    pub u: Option<MatMut<'a, f64>>,
    /// That of the caller's type.
    pub epsilon: f64,
}

impl<'a> Part<'a> {
    pub fn solve(mut self, cpu: Cpu) -> Result<()> {
        if self.u.is_none() {
            // Each entry off the diagonal comes back in a merge, as a 2×2 block filled with it.
            for (index, off) in self.off.iter().enumerate() {
                (self.diagonal[index..][..2].iter_mut()).for_each(|entry| *entry -= off);
            }
        }
        // The threads take whole parts while there are enough, and then share each merge.
        let threads = cpu.threads().min(self.diagonal.len() / 16).max(1);
        let deepest = threads.next_power_of_two().ilog2();
        for depth in (0..=deepest).rev() {
            let mut parts = vec![self.reborrow()];
            for _ in 0..depth {
                parts = parts.into_iter().flat_map(Part::halves).collect();
            }
            let (outer, inner) = match depth == deepest || 2 * parts.len() >= threads.max(4) {
                true => (cpu, ALONE),
                false => (ALONE, cpu),
            };
            let results = outer.map(parts.into_iter(), |part| match depth == deepest {
                true => part.solve_alone(),
                false => merge(inner, part),
            });
            results.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    fn solve_alone(mut self) -> Result<()> {
        if self.diagonal.len() <= usize::from(self.u.is_none()) {
            return Ok(());
        }
        (self.reborrow().halves().into_iter()).try_for_each(Part::solve_alone)?;
        merge(ALONE, self)
    }

    fn reborrow(&mut self) -> Part<'_> {
        Part {
            diagonal: self.diagonal,
            v: self.v.rb_mut(),
            u: self.u.rb_mut(),
            ..*self
        }
    }

    /// How many of the columns belong to the first half. A bidiagonal block's middle row belongs to
    /// neither half, and has an entry in the last of these columns and in the next.
    pub fn cut(&self) -> usize {
        self.diagonal.len() / 2 + usize::from(self.u.is_some())
    }

    fn halves(self) -> [Part<'a>; 2] {
        let (cut, rows, epsilon) = (self.cut(), self.diagonal.len() / 2, self.epsilon);
        let (first, second) = self.diagonal.split_at_mut(cut);
        let (first_v, _, _, second_v) = self.v.split_at_mut(cut, cut);
        let (first_u, second_u) = (self.u.map(|u| u.split_at_mut(cut, cut)))
            .map(|(first, _, _, second)| (first.get_mut(..rows, ..rows), second))
            .unzip();
        let part = |diagonal, off, v, u| Part {
            diagonal,
            off,
            v,
            u,
            epsilon,
        };
        [
            part(&mut first[..rows], &self.off[..cut - 1], first_v, first_u),
            part(
                second,
                self.off.get(cut..).unwrap_or(&[]),
                second_v,
                second_u,
            ),
        ]
    }
}

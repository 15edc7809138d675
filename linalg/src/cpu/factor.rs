//! Cholesky and LU, of one matrix or of each member of a batch.

use cublas::Triangle::{Lower, Upper};
use cublas::{Cause, OnHost, Result, Structure};
use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::factor as lu;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, Par};

use super::products::share;
use super::sharing::work;
use super::structured::{real_part, substitute};
use super::vectors::pairs;
use super::views::{inside, matrix_mut, permute_rows};
use super::{Cpu, Field, In, Out, panels, workspace};
use crate::array::host_zeros;
use crate::backend::{BatchedFactors, Factors, Method, Solve, Summary};
use crate::number::can_divide;
use crate::recipe::Native;
use crate::{Batch, Failure, Number};

/// The triangular factors of each member.
pub struct Triangles<T: Number> {
    cpu: Cpu,
    method: Method,
    packed: Batch<T, OnHost>,
    /// Each member's row order in turn. Empty for Cholesky.
    permutations: Vec<usize>,
    failures: Vec<Failure>,
}

pub fn single<T: Field>(
    cpu: Cpu,
    method: Method,
    a: In<'_, T, 2>,
) -> Result<(Box<dyn Factors<T, OnHost>>, Summary)> {
    let factors = Triangles::new(cpu, method, a.as_batch())?;
    if let (Method::Cholesky, Some(&Failure { member, pivot })) = (method, factors.failures.first())
    {
        return Err(Cause::NotPositiveDefinite { member, pivot }.into());
    }
    let diagonal = factors.packed.view().diagonal().to_vec()?;
    let summary = Summary::new(&diagonal, &[], &factors.permutations);
    Ok((Box::new(factors), summary))
}

impl<T: Field> Triangles<T> {
    pub fn new(cpu: Cpu, method: Method, a: In<'_, T, 3>) -> Result<Self> {
        let (n, mut packed) = (a.nrows(), cpu.duplicate(a)?);
        let pivots_each = if method == Method::Lu { n } else { 0 };
        let mut permutations = host_zeros(pivots_each * a.count())?;
        let (outer, inner, grain) = share(cpu, a.count(), work::<T, 3>([n, n, n.max(32)]));
        let failures = outer.divide(
            (if n == 0 { 0 } else { a.count() }, grain),
            ((packed.view_mut(), &mut permutations[..]), 0),
            &|((members, orders), first), at| {
                let halves = pairs(
                    inside(members.split_members(at)),
                    orders.split_at_mut(at * pivots_each),
                );
                pairs(halves, (first, first + at))
            },
            &|((members, orders), first)| factor_members(inner, method, members, orders, first),
            &|left, right| Ok([left?, right?].concat()),
        )?;
        Ok(Self {
            cpu,
            method,
            packed,
            permutations,
            failures,
        })
    }
}

/// Factors `members` in place. They start at index `first` of the whole batch.
fn factor_members<T: Field>(
    cpu: Cpu,
    method: Method,
    mut members: Out<'_, T, 3>,
    orders: &mut [usize],
    first: usize,
) -> Result<Vec<Failure>> {
    let (n, par, mut failures) = (members.nrows(), Par::Seq, Vec::new());
    let by_panels = n >= panels::LEAST_ORDER && cpu.threads() > 1;
    if n == 0 {
        return Ok(failures);
    }
    let mut memory = workspace(match method {
        Method::Lu => lu::lu_in_place_scratch::<usize, T>(n, n, par, Default::default()),
        _ => llt::cholesky_in_place_scratch::<T>(n, par, Default::default()),
    })?;
    let (stack, mut inverse) = (MemStack::new(&mut memory), host_zeros(n)?);
    for index in 0..members.count() {
        let mut a = matrix_mut(members.view_mut().member(index)?);
        let refused = if method == Method::Lu {
            let mut whole = |a: MatMut<'_, T>, order: &mut [usize]| {
                let inverse = &mut inverse[..order.len()];
                lu::lu_in_place(a, order, inverse, par, stack, Default::default());
            };
            match (by_panels, &mut orders[index * n..][..n]) {
                (true, order) => panels::lu(cpu, a.rb_mut(), order, whole),
                (false, order) => whole(a.rb_mut(), order),
            }
            None
        } else {
            let mut whole = |mut a: MatMut<'_, T>| {
                // faer reads the imaginary part of the diagonal.
                (0..a.nrows()).for_each(|k| a[(k, k)] = real_part(a[(k, k)]));
                match llt::cholesky_in_place(a, Default::default(), par, stack, Default::default())
                {
                    Ok(_) => Ok(()),
                    Err(llt::LltError::NonPositivePivot { index }) => Err(index),
                }
            };
            match by_panels {
                true => panels::cholesky(cpu, a.rb_mut(), whole).err(),
                false => whole(a.rb_mut()).err(),
            }
        };
        let is_bad = |&pivot: &T| !can_divide::<T>(pivot.widen());
        let pivot = refused.or_else(|| a.rb().diagonal().column_vector().iter().position(is_bad));
        failures.extend(pivot.map(|pivot| Failure {
            member: first + index,
            pivot,
        }));
    }
    Ok(failures)
}

impl<T: Field> Solve<T, OnHost> for Triangles<T> {
    fn solve(&self, b: Out<'_, T, 3>) -> Result<()> {
        if b.is_empty() {
            return Ok(());
        }
        let n = b.nrows();
        let (outer, inner, grain) =
            share(self.cpu, b.count(), work::<T, 3>([n, n, b.ncols().max(8)]));
        let solve_members = |(mut b, first): (Out<'_, T, 3>, usize)| {
            let mut spare = Vec::new();
            for index in 0..b.count() {
                let (member, mut b) = (first + index, matrix_mut(b.view_mut().member(index)?));
                let a = self.packed.view().member(member)?;
                let triangles = if self.method == Method::Lu {
                    permute_rows(
                        b.rb_mut(),
                        &self.permutations[member * n..][..n],
                        &mut spare,
                    );
                    [a.unit_triangular(Lower), a.triangular(Upper)]
                } else {
                    [a.triangular(Lower), a.triangular(Lower).adjoint()]
                };
                for triangle in triangles {
                    substitute(inner, triangle, b.rb_mut());
                }
            }
            Ok(())
        };
        outer.divide(
            (b.count(), grain),
            (b, 0),
            &|(b, first), at| pairs(inside(b.split_members(at)), (first, first + at)),
            &solve_members,
            &Result::and,
        )
    }
}

impl<T: Field> Factors<T, OnHost> for Triangles<T> {
    fn packed(&self) -> Result<In<'_, T, 3>> {
        Ok(self.packed.view())
    }
}

impl<T: Field> BatchedFactors<T, OnHost> for Triangles<T> {
    fn failures(&self) -> &[Failure] {
        &self.failures
    }

    fn permutations(&self) -> Result<Vec<usize>> {
        Ok(self.permutations.clone())
    }
}

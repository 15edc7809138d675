//! Cholesky and LU of one matrix, by cuSOLVER.
//!
//! The engine's own arrays live on its stream and are never captured, so only the caller's views are
//! named as operands.

use std::cmp::Ordering::Greater;

use cublas::Triangle::Lower;
use cublas::sys::cublasOperation_t;
use cublas::{Buffer, Cause, Complex64, OnDevice, Result, Structure, data_type};

use super::spectral::LOWER;
use super::{Gpu, In, Out};
use crate::backend::{Action, Backend, Factors, Solve, Summary};
use crate::recipe::{Native, not_finite, permutation_of};
use crate::{Matrix, Number};

type Factored<T> = (Box<dyn Factors<T, OnDevice>>, Summary);

struct Triangles<T: Number> {
    gpu: Gpu,
    packed: Matrix<T, OnDevice>,
    /// LU's row exchanges, counted from 1. They have been checked to be in range.
    pivots: Option<Buffer<i64>>,
}

pub fn cholesky<T: Number>(gpu: &Gpu, a: In<'_, T, 2>) -> Result<Factored<T>> {
    let mut packed = match T::TYPE.is_complex() {
        // This drops the imaginary parts of the diagonal, which a Hermitian view doesn't read.
        true => gpu.mirrored(a, true)?,
        false => gpu.duplicate_matrix(a)?,
    };
    // The diagonal and then cuSOLVER's `info`, so that one copy fetches both.
    let mut report = gpu.stream().alloc::<T>(a.nrows() + 1)?;
    let info = report.at_mut(a.nrows())?.as_mut_ptr().cast();
    if !a.is_empty() {
        let (n, kind, entries) = (
            a.nrows() as i64,
            data_type::<T>(),
            packed.view_mut().as_mut_ptr().cast(),
        );
        // SAFETY: the copy is n×n, packed, and ours alone, as is the room for `info`.
        unsafe {
            sized_solver!(gpu, &[], |s| [cusolverDnXpotrf_bufferSize cusolverDnXpotrf](
                s.handle, s.params, LOWER, n, kind, entries, n, kind
            ), info)?
        };
    }
    gpu.copy(packed.view().diagonal(), report.slice_mut(..a.nrows())?)?;
    let report = report.to_vec()?;
    let (diagonal, info) = report.split_at(a.nrows());
    // cuSOLVER overlooks a bad pivot that ends one of its blocks, and leaves a NaN there.
    let has_failed = |entry: &T| entry.widen().re.partial_cmp(&0.0) != Some(Greater);
    let named = (bytemuck::cast_slice::<T, u32>(info)[0] as usize).checked_sub(1);
    let failed = |&pivot: &usize| Some(pivot) == named || has_failed(&diagonal[pivot]);
    if let Some(pivot) = (0..diagonal.len()).find(failed) {
        return Err(Cause::NotPositiveDefinite { member: 0, pivot }.into());
    }
    let diagonal = diagonal.iter().map(|pivot| pivot.widen()).collect();
    Ok(finish(gpu, packed, None, diagonal, Vec::new()))
}

pub fn lu<T: Number>(gpu: &Gpu, a: In<'_, T, 2>) -> Result<Factored<T>> {
    let (mut packed, mut pivots) = (
        gpu.duplicate_matrix(a)?,
        gpu.stream().alloc::<i64>(a.nrows())?,
    );
    // cuSOLVER can return finite factors of a matrix that holds a NaN.
    let mut norm = gpu.stream().alloc::<T::Real>(1)?;
    gpu.blas().nrm2_into(packed.flat(), norm.at_mut(0)?)?;
    if !a.is_empty() {
        let (n, kind, entries) = (
            a.nrows() as i64,
            data_type::<T>(),
            packed.view_mut().as_mut_ptr().cast(),
        );
        let swaps = pivots.as_mut_ptr();
        // SAFETY: the copy is n×n and packed, there are n pivots, and both are ours alone.
        unsafe {
            sized_solver!(gpu, &[], |s| [cusolverDnXgetrf_bufferSize cusolverDnXgetrf](
                s.handle, s.params, n, n, kind, entries, n; swaps; kind
            ), s.info)?
        };
    }
    let diagonal = gpu.download(packed.view().diagonal())?;
    if !num_traits::Float::is_finite(norm.to_vec()?[0]) {
        return Err(not_finite("a"));
    }
    let permutation = permutation_of(
        pivots
            .to_vec()?
            .into_iter()
            .map(|row| row.wrapping_sub(1) as usize),
    )?;
    Ok(finish(gpu, packed, Some(pivots), diagonal, permutation))
}

fn finish<T: Number>(
    gpu: &Gpu,
    packed: Matrix<T, OnDevice>,
    pivots: Option<Buffer<i64>>,
    diagonal: Vec<Complex64>,
    permutation: Vec<usize>,
) -> Factored<T> {
    let summary = Summary {
        diagonal,
        subdiagonal: Vec::new(),
        permutation,
    };
    (
        Box::new(Triangles {
            gpu: gpu.clone(),
            packed,
            pivots,
        }),
        summary,
    )
}

impl<T: Number> Solve<T, OnDevice> for Triangles<T> {
    fn solve(&self, b: Out<'_, T, 3>) -> Result<()> {
        let (a, mut b) = (self.packed.view(), b.member(0)?);
        let Some(pivots) = self.pivots.as_ref().filter(|_| !b.is_empty()) else {
            let l = a.triangular(Lower);
            self.gpu
                .triangular(Action::Solve, T::ONE, l, b.view_mut())?;
            return self.gpu.triangular(Action::Solve, T::ONE, l.adjoint(), b);
        };
        let (n, columns, kind, plain) = (
            a.nrows() as i64,
            b.ncols() as i64,
            data_type::<T>(),
            cublasOperation_t::CUBLAS_OP_N,
        );
        self.gpu.with_columns(b, |b, ld| {
            // SAFETY: A is n×n, its pivots are in range, and B has n rows and is exclusive.
            let run = |s: &super::libraries::Solver| unsafe {
                solver!(cusolverDnXgetrs(
                    s.handle,
                    s.params,
                    plain,
                    n,
                    columns,
                    kind,
                    a.as_ptr().cast(),
                    n,
                    pivots.as_ptr(),
                    kind,
                    b.as_mut_ptr().cast(),
                    ld as i64,
                    s.info
                ))
            };
            self.gpu
                .solver_call(&[b.memory()], |_| Ok(()), run)
                .map(drop)
        })
    }
}

impl<T: Number> Factors<T, OnDevice> for Triangles<T> {
    fn packed(&self) -> Result<In<'_, T, 3>> {
        Ok(self.packed.view().as_batch())
    }
}

//! LDLᵀ by cuSOLVER.

use std::sync::OnceLock;

use cublas::{Buffer, Complex64, OnDevice, Result, data_type};

use super::libraries::narrow;
use super::spectral::LOWER;
use super::{Gpu, In, Out};
use crate::backend::{Backend, Factors, Solve, Summary};
use crate::recipe::{Native, finite_norm, not_finite, permutation_of};
use crate::{Matrix, Number};

struct Ldlt<T: Number> {
    gpu: Gpu,
    /// As LAPACK leaves it: each column of L has had only the exchanges made before it.
    lapack: Matrix<T, OnDevice>,
    /// LAPACK's pivots, which have been checked.
    pivots: Buffer<i64>,
    steps: Vec<Step>,
    /// L with every exchange applied, made when first asked for.
    explicit: OnceLock<Matrix<T, OnDevice>>,
}

/// One block of D: its columns are `first..=last`, and `last` was exchanged with `row`.
struct Step {
    first: usize,
    last: usize,
    row: usize,
}

/// Reads LAPACK's pivots: they count from 1, and a 2×2 block has the same negative one twice.
fn steps(pivots: &[i32]) -> Option<Vec<Step>> {
    let (mut steps, mut first) = (Vec::new(), 0);
    while let Some(&pivot) = pivots.get(first) {
        let (last, row) = (
            first + usize::from(pivot < 0),
            (pivot.unsigned_abs() as usize).checked_sub(1)?,
        );
        (pivots.get(last) == Some(&pivot) && (last..pivots.len()).contains(&row)).then_some(())?;
        steps.push(Step { first, last, row });
        first = last + 1;
    }
    Some(steps)
}

pub fn factor<T: Number>(
    gpu: &Gpu,
    a: In<'_, T, 2>,
) -> Result<(Box<dyn Factors<T, OnDevice>>, Summary)> {
    let (mut lapack, mut pivots) = (
        gpu.mirrored(a, false)?,
        gpu.stream().alloc::<i32>(a.nrows())?,
    );
    finite_norm(gpu, &lapack)?;
    if !a.is_empty() {
        let (n, entries, swaps) = (
            narrow(a.nrows())?,
            lapack.view_mut().as_mut_ptr(),
            pivots.as_mut_ptr(),
        );
        // SAFETY: the copy is n×n and packed, there are n pivots, and both are ours alone.
        unsafe {
            gpu.solver_call(
                &[],
                |s| {
                    let mut len = 0;
                    typed_solver!(T: [
                        cusolverDnSsytrf_bufferSize cusolverDnDsytrf_bufferSize cusolverDnCsytrf_bufferSize cusolverDnZsytrf_bufferSize
                    ](s.handle, n, entries.cast(), n, &mut len))?;
                    s.device_bytes = len as usize * size_of::<T>();
                    Ok(())
                },
                |s| typed_solver!(T: [cusolverDnSsytrf cusolverDnDsytrf cusolverDnCsytrf cusolverDnZsytrf](
                    s.handle, LOWER, n, entries.cast(), n, swaps, s.device.cast(), (s.device_bytes / size_of::<T>()) as _, s.info
                )),
            )?
        };
    }
    let pivots = pivots.to_vec()?;
    let steps = steps(&pivots).ok_or_else(|| not_finite("a"))?;

    let below = gpu.download(lapack.view().rows(a.nrows().min(1)..)?.diagonal())?;
    let (mut subdiagonal, mut swaps) = (
        vec![Complex64::ZERO; a.nrows()],
        (0..a.nrows()).collect::<Vec<_>>(),
    );
    for &Step { first, last, row } in &steps {
        swaps[last] = row;
        subdiagonal[first..last].copy_from_slice(&below[first..last]);
    }
    let diagonal = gpu.download(lapack.view().diagonal())?;
    let summary = Summary {
        diagonal,
        subdiagonal,
        permutation: permutation_of(swaps.into_iter())?,
    };
    let pivots = gpu
        .stream()
        .upload(&pivots.into_iter().map(i64::from).collect::<Vec<_>>())?;
    Ok((
        Box::new(Ldlt {
            gpu: gpu.clone(),
            lapack,
            pivots,
            steps,
            explicit: OnceLock::new(),
        }),
        summary,
    ))
}

impl<T: Number> Solve<T, OnDevice> for Ldlt<T> {
    fn solve(&self, b: Out<'_, T, 3>) -> Result<()> {
        if b.is_empty() {
            return Ok(());
        }
        let (n, columns, kind) = (b.nrows() as i64, b.ncols() as i64, data_type::<T>());
        let (a, pivots) = (self.lapack.view().as_ptr().cast(), self.pivots.as_ptr());
        self.gpu.with_columns(b.member(0)?, |b, ld| {
            let (x, ld) = (b.as_mut_ptr().cast(), ld as i64);
            // SAFETY: A is n×n, its pivots are in range, and B has n rows and is exclusive.
            let solved = unsafe {
                sized_solver!(self.gpu, &[b.memory()], |s| [cusolverDnXsytrs_bufferSize cusolverDnXsytrs](
                    s.handle, LOWER, n, columns, kind, a, n, pivots, kind, x, ld
                ), s.info)
            };
            solved.map(drop)
        })
    }
}

impl<T: Number> Factors<T, OnDevice> for Ldlt<T> {
    fn packed(&self) -> Result<In<'_, T, 3>> {
        if let Some(explicit) = self.explicit.get() {
            return Ok(explicit.view().as_batch());
        }
        let rearrange = || {
            let mut l = self.gpu.duplicate_matrix(self.lapack.view())?;
            for &Step { first, last, row } in &self.steps {
                if row != last {
                    let (above, below) = l.view_mut().cols(..first)?.split_rows(row)?;
                    self.gpu.swap(above.row(last)?, below.row(0)?)?;
                }
                if first != last {
                    l.view_mut().at(last, first)?.set(T::ZERO)?;
                }
            }
            Ok::<_, cublas::Error>(l)
        };
        let explicit = self.gpu.stream().outside_capture(rearrange)?;
        Ok(self.explicit.get_or_init(|| explicit).view().as_batch())
    }
}

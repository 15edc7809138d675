//! QR with column pivoting, which cuSOLVER lacks.
//!
//! Each step applies one Householder reflector with gemv and ger. The host only chooses the pivots.

use cublas::Triangle::Upper;
use cublas::sys::{cublasOperation_t, cublasSideMode_t};
use cublas::{Buffer, Complex64, OnDevice, Result, Structure};
use vec_kernels::reorder::RowOrder;

use super::libraries::narrow;
use super::{Gpu, In, Out};
use crate::backend::{Action, Backend, Orthogonal, Summary};
use crate::number::{smallest, widen_real};
use crate::pivoting::{Column, check_scale, largest};
use crate::recipe::{Native, inverse};
use crate::{Matrix, Number};

struct Qr<T: Number> {
    gpu: Gpu,
    /// R, and the reflectors below it, as in LAPACK.
    packed: Matrix<T, OnDevice>,
    scales: Buffer<T>,
    /// Takes the solution's rows from pivot order back to A's.
    unpivot: RowOrder,
}

pub fn factor<T: Number>(
    gpu: &Gpu,
    a: In<'_, T, 2>,
) -> Result<(Box<dyn Orthogonal<T, OnDevice>>, Summary)> {
    let (mut packed, steps) = (gpu.duplicate_matrix(a)?, a.nrows().min(a.ncols()));
    let mut columns = Column::all(a.ncols())?;
    measure(gpu, packed.view(), &mut columns, (0..a.ncols()).collect())?;
    check_scale::<T>(&columns)?;

    let (mut diagonal, mut scales, mut work) =
        (Vec::new(), Vec::new(), gpu.stream().alloc(a.ncols())?);
    for k in 0..steps {
        let pivot = k + largest(&columns[k..]);
        if pivot != k {
            let (left, right) = packed.view_mut().split_cols(pivot)?;
            gpu.swap(left.col(k)?, right.col(0)?)?;
            columns.swap(k, pivot);
        }
        let (pivot, scale) = reflect(gpu, packed.view_mut().block(k.., k..)?, &mut work)?;
        diagonal.push(pivot.widen());
        scales.push(scale);
        if k + 1 < steps {
            shrink(
                gpu,
                packed.view().block(k.., k + 1..)?,
                &mut columns[k + 1..],
            )?;
        }
    }
    let permutation: Vec<_> = columns.iter().map(|column| column.index).collect();
    let factors = Qr {
        gpu: gpu.clone(),
        packed,
        scales: gpu.stream().upload(&scales)?,
        unpivot: RowOrder::new(gpu.stream(), &inverse(&permutation))?,
    };
    Ok((
        Box::new(factors),
        Summary {
            diagonal,
            subdiagonal: Vec::new(),
            permutation,
        },
    ))
}

/// Computes the norms of the `stale` columns of `a`, with one wait for them all.
fn measure<T: Number>(
    gpu: &Gpu,
    a: In<'_, T, 2>,
    columns: &mut [Column],
    stale: Vec<usize>,
) -> Result<()> {
    if stale.is_empty() {
        return Ok(());
    }
    let mut norms = gpu.stream().alloc::<T::Real>(stale.len())?;
    for (slot, &j) in stale.iter().enumerate() {
        gpu.blas().nrm2_into(a.col(j)?, norms.at_mut(slot)?)?;
    }
    for (j, norm) in stale.into_iter().zip(norms.to_vec()?) {
        columns[j].set_norm(widen_real::<T>(norm));
    }
    Ok(())
}

/// Takes the first row of `a` out of its columns' norms, and recomputes those that cancellation spoils.
fn shrink<T: Number>(gpu: &Gpu, a: In<'_, T, 2>, columns: &mut [Column]) -> Result<()> {
    let mut stale = Vec::new();
    for (j, (column, entry)) in columns.iter_mut().zip(gpu.download(a.row(0)?)?).enumerate() {
        stale.extend(column.shrink::<T>(entry).then_some(j));
    }
    measure(gpu, a.rows(1..)?, columns, stale)
}

/// Zeroes the first column of `a` below its head with I − τ·v·vᴴ, applies that to the other columns and
/// stores v there. Returns the new head and τ.
fn reflect<T: Number>(gpu: &Gpu, a: Out<'_, T, 2>, work: &mut Buffer<T>) -> Result<(T, T)> {
    let (v, mut rest) = a.split_cols(1)?;
    let (mut v, blas) = (v.col(0)?, gpu.blas());
    let (norm, head) = (widen_real::<T>(blas.nrm2(&v)?), v.view().at(0)?.get()?);
    if norm < smallest::<T>() {
        return Ok((head, T::ZERO));
    }
    let pivot = Complex64::from(-norm.copysign(head.widen().re));
    let gap = head.widen() - pivot;
    let scale = T::narrow(gap.unscale(-pivot.re));
    blas.scal(T::narrow(gap.finv()), &mut v)?;
    v.view_mut().at(0)?.set(T::ONE)?;
    let mut w = work.slice_mut(..rest.ncols())?;
    blas.gemv(T::ONE, rest.view().adjoint(), &v, T::ZERO, &mut w)?;
    blas.ger(-scale.conjugate(), &v, w.view().conj(), &mut rest)?;
    v.at(0)?.set(T::narrow(pivot))?;
    Ok((T::narrow(pivot), scale))
}

impl<T: Number> Qr<T> {
    /// B ← Q·B, or Qᴴ·B.
    fn apply(&self, b: &mut Matrix<T, OnDevice>, adjoint: bool) -> Result<()> {
        if b.view().is_empty() || self.scales.is_empty() {
            return Ok(());
        }
        let op = match (adjoint, T::TYPE.is_complex()) {
            (false, _) => cublasOperation_t::CUBLAS_OP_N,
            (true, false) => cublasOperation_t::CUBLAS_OP_T,
            (true, true) => cublasOperation_t::CUBLAS_OP_C,
        };
        let (m, n, k) = (
            narrow(b.shape()[0])?,
            narrow(b.shape()[1])?,
            narrow(self.scales.len())?,
        );
        let (a, tau, c) = (
            self.packed.view().as_ptr(),
            self.scales.as_ptr(),
            b.view_mut().as_mut_ptr(),
        );
        let left = cublasSideMode_t::CUBLAS_SIDE_LEFT;
        // SAFETY: A has m rows and k reflectors, B is m×n, both are packed, and B is ours alone.
        let applied = unsafe {
            self.gpu.solver_call(
                &[],
                |s| {
                    let mut len = 0;
                    typed_solver!(T: [
                        cusolverDnSormqr_bufferSize cusolverDnDormqr_bufferSize cusolverDnCunmqr_bufferSize cusolverDnZunmqr_bufferSize
                    ](s.handle, left, op, m, n, k, a.cast(), m, tau.cast(), c.cast(), m, &mut len))?;
                    s.device_bytes = len as usize * size_of::<T>();
                    Ok(())
                },
                |s| typed_solver!(T: [cusolverDnSormqr cusolverDnDormqr cusolverDnCunmqr cusolverDnZunmqr](
                    s.handle, left, op, m, n, k, a.cast(), m, tau.cast(), c.cast(), m,
                    s.device.cast(), (s.device_bytes / size_of::<T>()) as _, s.info
                )),
            )
        };
        applied.map(drop)
    }
}

impl<T: Number> Orthogonal<T, OnDevice> for Qr<T> {
    fn packed(&self) -> Result<In<'_, T, 2>> {
        Ok(self.packed.view())
    }

    fn thin_q(&self) -> Result<Matrix<T, OnDevice>> {
        let mut q = self
            .gpu
            .zero_matrix(self.packed.shape()[0], self.scales.len())?;
        let ones = self.gpu.stream().filled(self.scales.len(), T::ONE)?;
        self.gpu.copy(ones.view(), q.view_mut().diagonal())?;
        self.apply(&mut q, false)?;
        Ok(q)
    }

    fn least_squares(&self, rank: usize, b: In<'_, T, 2>) -> Result<Matrix<T, OnDevice>> {
        let (gpu, unknowns) = (&self.gpu, self.packed.shape()[1]);
        let mut y = gpu.duplicate_matrix(b)?;
        self.apply(&mut y, true)?;
        let (mut pivoted, mut x) = (
            gpu.zero_matrix(unknowns, b.ncols())?,
            gpu.blank([unknowns, b.ncols()])?,
        );
        let mut basic = pivoted.view_mut().rows(..rank)?;
        gpu.assign(
            y.view().rows(..rank)?.as_batch(),
            basic.view_mut().as_batch(),
        )?;
        let r = self.packed.view().block(..rank, ..rank)?.triangular(Upper);
        gpu.triangular(Action::Solve, T::ONE, r, basic)?;
        self.unpivot.take(pivoted.view(), x.view_mut())?;
        Ok(x)
    }
}

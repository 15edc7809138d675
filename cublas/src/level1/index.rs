//! Finding the largest and the smallest element, and using the index on the device.

use super::element::mixed;
use crate::call::argument::Argument;
use crate::call::result::Destination;
use crate::{
    Float, Handle, MatMut, MatRef, Plan, Result, Scalar, ScalarMut, ScalarRef, VecMut, VecRef,
    VectorFloat, Work,
};

impl Handle {
    /// The first index, from 0, at which |xᵢ| is greatest, or `None` if x is empty. Waits for it.
    ///
    /// |z| of a complex number is |re| + |im|. A NaN counts as 0. On cuBLAS's route, a temporary
    /// copy is made of a vector whose stride is not positive.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let x = stream.upload(&[1.0f32, -7.0, 3.0])?;
    /// assert_eq!(blas.iamax(&x)?, Some(1));
    /// assert_eq!(blas.iamax(x.slice(..0)?)?, None);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If a graph is being captured.
    #[doc(alias("cublasIsamax", "cublasIdamax", "cublasIcamax", "cublasIzamax"))]
    #[doc(alias = "cublasIamaxEx")]
    #[track_caller]
    pub fn iamax<'a, T: VectorFloat>(&self, x: impl Into<VecRef<'a, T>>) -> Result<Option<usize>> {
        routine!(self, iamax(x))
    }

    /// [`iamax`](Self::iamax) for the least |xᵢ|, where a NaN counts as infinite.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let x = stream.upload(&[4.0f32, -2.0, 2.0])?;
    /// assert_eq!(blas.iamin(&x)?, Some(1));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If a graph is being captured.
    #[doc(alias("cublasIsamin", "cublasIdamin", "cublasIcamin", "cublasIzamin"))]
    #[doc(alias = "cublasIaminEx")]
    #[track_caller]
    pub fn iamin<'a, T: VectorFloat>(&self, x: impl Into<VecRef<'a, T>>) -> Result<Option<usize>> {
        routine!(self, iamin(x))
    }

    /// [`iamax`](Self::iamax) with the index left on the device, or −1 if x is empty. Doesn't wait.
    ///
    /// The index counts from 0 there too, ready for [`copy_indexed`](Self::copy_indexed),
    /// [`swap_indexed`](Self::swap_indexed) or a kernel of your own.
    ///
    /// # Errors
    /// If an operand is on another device.
    #[doc(alias("cublasIsamax", "cublasIdamax", "cublasIcamax", "cublasIzamax"))]
    #[doc(alias = "cublasIamaxEx")]
    #[track_caller]
    pub fn iamax_into<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecRef<'a, T>>,
        index: impl Into<ScalarMut<'a, i64>>,
    ) -> Result<()> {
        routine!(self, iamax_into(x, index))
    }

    /// [`iamax_into`](Self::iamax_into) for the least |xᵢ|.
    ///
    /// # Errors
    /// If an operand is on another device.
    #[doc(alias("cublasIsamin", "cublasIdamin", "cublasIcamin", "cublasIzamin"))]
    #[doc(alias = "cublasIaminEx")]
    #[track_caller]
    pub fn iamin_into<'a, T: VectorFloat>(
        &self,
        x: impl Into<VecRef<'a, T>>,
        index: impl Into<ScalarMut<'a, i64>>,
    ) -> Result<()> {
        routine!(self, iamin_into(x, index))
    }

    /// y ← column `index` of A, for an index on the device. Doesn't wait.
    ///
    /// Pass `a.t()` for a row, or `x.as_row()` for one element of a vector. An index out of range
    /// leaves y as it is. cuBLAS has no such routine, so it always runs our kernel.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let x = stream.upload(&[1.0f32, -7.0, 3.0])?;
    /// let (mut index, mut largest) = (stream.scalar(0)?, stream.scalar(0.0)?);
    /// blas.iamax_into(&x, &mut index)?;
    /// blas.copy_indexed(x.view().as_row(), &index, &mut largest)?;
    /// assert_eq!(largest.get()?, -7.0);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless y has an element for each row of A.
    #[track_caller]
    pub fn copy_indexed<'a, T: Float>(
        &self,
        a: impl Into<MatRef<'a, T>>,
        index: impl Into<ScalarRef<'a, i64>>,
        y: impl Into<VecMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, copy_indexed(a, index, y))
    }

    /// Swaps columns `index` and `col` of A, for an index on the device. Doesn't wait.
    ///
    /// Pass `a.t()` to swap rows. An `index` out of range changes nothing. cuBLAS has no such
    /// routine, so it always runs our kernel.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// // Bring the pivot of the first column to the top.
    /// let mut data = stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
    /// let (a, mut pivot) = (data.row_major_mut(2, 2)?, stream.scalar(0)?);
    /// blas.iamax_into(a.view().col(0)?, &mut pivot)?;
    /// blas.swap_indexed(a.t(), &pivot, 0)?;
    /// assert_eq!(data.to_vec()?, [3.0, 4.0, 1.0, 2.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If A has no column `col`.
    #[track_caller]
    pub fn swap_indexed<'a, T: Float>(
        &self,
        a: impl Into<MatMut<'a, T>>,
        index: impl Into<ScalarRef<'a, i64>>,
        col: usize,
    ) -> Result<()> {
        routine!(self, swap_indexed(a, index, col))
    }
}

#[derive(Clone, Copy)]
enum Extreme {
    Greatest,
    Least,
}

fn iamax<T: VectorFloat>(blas: &Handle, x: VecRef<'_, T>) -> Result<Option<usize>> {
    let index = Destination::on_host(|index| find(blas, Extreme::Greatest, x, index))?;
    Ok(index.try_into().ok())
}

fn iamin<T: VectorFloat>(blas: &Handle, x: VecRef<'_, T>) -> Result<Option<usize>> {
    let index = Destination::on_host(|index| find(blas, Extreme::Least, x, index))?;
    Ok(index.try_into().ok())
}

fn iamax_into<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    index: ScalarMut<'_, i64>,
) -> Result<()> {
    find(blas, Extreme::Greatest, x, Destination::Device(index))
}

fn iamin_into<T: VectorFloat>(
    blas: &Handle,
    x: VecRef<'_, T>,
    index: ScalarMut<'_, i64>,
) -> Result<()> {
    find(blas, Extreme::Least, x, Destination::Device(index))
}

fn find<T: VectorFloat>(
    blas: &Handle,
    extreme: Extreme,
    x: VecRef<'_, T>,
    mut index: Destination<'_, i64>,
) -> Result<()> {
    let (n, x) = (x.len(), x.stored());
    if n == 0 {
        return index.set(blas, -1);
    }
    match extreme {
        Extreme::Greatest if blas.routes_to_kernel::<T>(Work::Iamax { n }) => {
            vec_kernels::level1::iamax(&blas.scratch, x, index.output(blas))
        }
        Extreme::Least if blas.routes_to_kernel::<T>(Work::Iamin { n }) => {
            vec_kernels::level1::iamin(&blas.scratch, x, index.output(blas))
        }
        _ => {
            find_from_one(blas, extreme, x, &mut index)?;
            count_from_zero(blas, index)
        }
    }
}

fn find_from_one<T: VectorFloat>(
    blas: &Handle,
    extreme: Extreme,
    x: VecRef<'_, T>,
    index: &mut Destination<'_, i64>,
) -> Result<()> {
    let n = x.len();
    // cuBLAS ignores a negative increment, and reading backwards would break ties the wrong way.
    let x = &match x.stride() {
        1.. => blas.vector(x)?,
        _ => blas.packed_vector(x)?,
    };
    // The 32-bit functions write only the lower half.
    blas.stream()
        .enqueue(&[x.memory()], |_| index.set(blas, 0))?;
    let index = &*index;
    // SAFETY: the vector has `n` elements, and the index is exclusive and has room for either width.
    unsafe {
        match (extreme, mixed::<T>()) {
            (Extreme::Greatest, Some([stored, _])) => {
                blas!(blas, cublasIamaxEx(n, x, stored, x.inc, index))
            }
            (Extreme::Least, Some([stored, _])) => {
                blas!(blas, cublasIaminEx(n, x, stored, x.inc, index))
            }
            (Extreme::Greatest, None) => {
                blas!(blas, T::Compute: [cublasIsamax cublasIdamax cublasIcamax cublasIzamax](n, x, x.inc, index))
            }
            (Extreme::Least, None) => {
                blas!(blas, T::Compute: [cublasIsamin cublasIdamin cublasIcamin cublasIzamin](n, x, x.inc, index))
            }
        }
    }
}

/// Takes 1 from an index, with cuBLAS alone.
fn count_from_zero(blas: &Handle, mut index: Destination<'_, i64>) -> Result<()> {
    if let Destination::Host(index) = &mut index {
        *index.get_mut() -= 1;
        return Ok(());
    }
    // Read as an `f64`, a small integer is that multiple of the least subnormal, and those subtract
    // exactly.
    let [alpha, unit] = [-1.0, f64::from_bits(1)].map(Scalar::Host);
    // SAFETY: the index is on the device, so `unit` goes to a slot there; each is one element of 8 bytes.
    unsafe {
        blas!(
            blas,
            cublasDaxpy(1usize, alpha, unit, 1usize, &index, 1usize)
        )
    }
}

const ONLY_OURS: Plan = Plan::kernel("cuBLAS has no such routine");

fn copy_indexed<T: Float>(
    blas: &Handle,
    a: MatRef<'_, T>,
    index: ScalarRef<'_, i64>,
    y: VecMut<'_, T>,
) -> Result<()> {
    blas.last_plan.set(ONLY_OURS);
    vec_kernels::level1::copy_indexed(blas.stream(), a, index, y)
}

fn swap_indexed<T: Float>(
    blas: &Handle,
    a: MatMut<'_, T>,
    index: ScalarRef<'_, i64>,
    col: usize,
) -> Result<()> {
    blas.last_plan.set(ONLY_OURS);
    vec_kernels::level1::swap_indexed(blas.stream(), a, index, col)
}

//! Copying between any two layouts: with our kernel, or else with the copy engine and cuBLAS.

use super::argument::{Address, Argument, Call, Needs};
use super::operand::{Storage, ascending};
use crate::{
    BatchMut, BatchRef, Element, ElementType, Handle, Members, MembersMut, Result, Scalar, VecMut,
    VecRef,
};

impl Handle {
    /// Copies between any two layouts. It is exact, so it doesn't count as a route.
    pub(crate) fn rearrange<T: Element>(
        &self,
        from: Members<'_, T>,
        mut to: MembersMut<'_, T>,
    ) -> Result<()> {
        // The kernel's launcher refuses a conjugated complex integer, whether or not it can run.
        let refused = from.is_conjugated() && size_of::<T>() < 8;
        if refused || vec_kernels::gather::available(self.stream().device()) {
            return vec_kernels::gather::copy(self.stream(), from, to);
        }
        to.layout().require_shape("to", ("from", &from.layout()))?;
        if from.is_conjugated() {
            // The imaginary parts are negated last, as real numbers.
            Needs::span(2 * to.layout().span().len()).require_in_reach()?;
        }
        // Enclosing the pieces finds a foreign operand before the first is queued.
        self.stream().enqueue(&[from.memory(), to.memory()], |_| {
            if let (Some(from), Some(to)) = (from.strided(), to.view_mut().strided()) {
                return self.rearrange_without_kernels(from, to);
            }
            (0..from.count()).try_for_each(|index| {
                let (from, to) = (from.member(index)?, to.view_mut().member(index)?);
                self.rearrange_without_kernels(from.as_batch(), to.as_batch())
            })
        })
    }

    fn rearrange_without_kernels<T: Element>(
        &self,
        from: BatchRef<'_, T>,
        mut to: BatchMut<'_, T>,
    ) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        match from.layout().shape() {
            // The copy engine would take a reversed or repeating vector one element at a time.
            [_, 1, 1] if size_of::<T>() >= 4 => {
                self.copy_bits(from.member(0)?.col(0)?, to.view_mut().member(0)?.col(0)?)?
            }
            _ => self.stream().copy(from.stored(), &mut to)?,
        }
        match from.is_conjugated() {
            true => self.conjugate(to),
            false => Ok(()),
        }
    }

    /// Copies what `x` stores, as the BLAS type of the same size.
    fn copy_bits<T: Element>(&self, x: VecRef<'_, T>, y: VecMut<'_, T>) -> Result<()> {
        let (n, x_inc, y_inc) = (x.len(), x.stride(), y.stride());
        let [x, y] = &[x, y.view()].map(|vector| Storage::of(ascending(vector)));
        // SAFETY: both have `n` elements, of the function's size and aligned to it, and y is exclusive.
        unsafe {
            match size_of::<T>() {
                4 => blas!(self, cublasScopy(n, x, x_inc, y, y_inc)),
                8 => blas!(self, cublasDcopy(n, x, x_inc, y, y_inc)),
                _ => blas!(self, cublasZcopy(n, x, x_inc, y, y_inc)),
            }
        }
    }

    /// Conjugates in place: all at once if there are no gaps, and otherwise column by column.
    fn conjugate<T: Element>(&self, a: BatchMut<'_, T>) -> Result<()> {
        self.enter(&[self.scratch.memory(), a.memory()], |queue| {
            let mut call = Call::begin(self, queue, Needs::default())?;
            if a.layout().is_packed() {
                // SAFETY: a packed batch is one run of elements, and this one is exclusive.
                return unsafe { call.conjugate(a.as_mut_ptr(), a.layout().len(), 1) };
            }
            for member in 0..a.count() {
                for col in 0..a.ncols() {
                    let x = ascending(a.view().member(member)?.col(col)?);
                    // SAFETY: the column is part of the exclusive batch.
                    unsafe { call.conjugate(x.as_ptr().cast_mut(), x.len(), x.stride() as usize)? };
                }
            }
            Ok(())
        })
    }
}

impl Call<'_> {
    /// Queues negating the imaginary parts of `n` complex numbers that lie `stride` apart.
    ///
    /// # Safety
    /// They are `Complex32` or `Complex64`, in an operand of this call, and borrowed exclusively.
    pub(super) unsafe fn conjugate<T: Element>(
        &mut self,
        first: *mut T,
        n: usize,
        stride: usize,
    ) -> Result<()> {
        let (blas, parts) = (self.blas, Address(first as u64 + size_of::<T>() as u64 / 2));
        let inc = 2 * stride;
        let needs = n.needs().and(inc.needs()).and(Needs::span(n * inc));
        let (n, inc) = (n.lower(self)?, inc.lower(self)?);
        // SAFETY: these are the second halves of the elements that the caller vouches for.
        unsafe {
            if T::TYPE == ElementType::C32 {
                let factor = Scalar::Host(-1f32).lower(self)?;
                blas!(@pick cublasSscal (twin blas needs [n factor parts inc]))
            } else {
                let factor = Scalar::Host(-1f64).lower(self)?;
                blas!(@pick cublasDscal (twin blas needs [n factor parts inc]))
            }
        }
    }
}

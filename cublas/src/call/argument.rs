//! What [`blas!`] takes, and how each kind of argument becomes a C value.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::marker::PhantomData;

use cublas_sys::Library;

use crate::settings::Math;
use crate::{Cause, Element, Handle, Memory, Queue, Result, Scalar, ScalarMut, Scratch};

/// What a call's arguments ask of it, taken together.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// The largest magnitude among the sizes, increments and leading dimensions.
    largest: usize,
    /// Whether an operand is in a buffer so large that an index into it may not fit 32 bits.
    vast: bool,
    /// The most elements from an operand's first to its last.
    span: usize,
    device_scalars: bool,
    /// Whether a table lists members that tensor-core kernels would fault on.
    unaligned_table: bool,
}

/// The bytes that tensor-core kernels load at once.
pub(crate) const VECTOR_BYTES: usize = 16;

pub(super) const LIMIT_32: usize = i32::MAX as usize;

impl Needs {
    /// For an operand that spans `span` elements of `memory`.
    #[inline(always)]
    pub fn operand<T>(memory: Memory<'_>, span: usize) -> Self {
        Self {
            vast: memory.exceeds(LIMIT_32.saturating_mul(size_of::<T>())),
            span,
            ..Self::default()
        }
    }

    /// For an operand that spans `span` elements.
    #[inline]
    pub fn span(span: usize) -> Self {
        Self {
            vast: span > LIMIT_32,
            span,
            ..Self::default()
        }
    }

    #[inline]
    pub fn scalars(on_device: bool) -> Self {
        Self {
            device_scalars: on_device,
            ..Self::default()
        }
    }

    /// For a table whose members are aligned to `alignment` bytes.
    #[inline]
    pub fn table(alignment: usize) -> Self {
        Self {
            unaligned_table: alignment < VECTOR_BYTES,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        Self {
            largest: self.largest.max(other.largest),
            vast: self.vast | other.vast,
            span: self.span.max(other.span),
            device_scalars: self.device_scalars | other.device_scalars,
            unaligned_table: self.unaligned_table | other.unaligned_table,
        }
    }

    /// A size past 32 bits needs the `_64` twin. Operands that may reach that far get it too, so that
    /// no index inside cuBLAS overflows.
    #[inline(always)]
    pub fn wants_64_bits(self) -> Result<bool> {
        match self.largest > LIMIT_32 || self.vast {
            true => takes_twin(self.largest.max(self.span), has_twins()),
            false => Ok(false),
        }
    }

    /// Refuses what [`wants_64_bits`](Self::wants_64_bits) would.
    #[inline]
    pub fn require_in_reach(self) -> Result<()> {
        self.wants_64_bits().map(drop)
    }

    #[inline]
    pub fn require_32_bits(self) -> Result<()> {
        require_32_bits("a size or stride", self.largest)
    }
}

#[inline]
fn require_32_bits(what: &'static str, size: usize) -> Result<()> {
    if size > LIMIT_32 {
        let (size, limit) = (size as u128, LIMIT_32);
        return Err(Cause::TooLarge { what, size, limit }.into());
    }
    Ok(())
}

#[cold]
fn has_twins() -> bool {
    let loaded = Library::Cublas.load();
    loaded.is_ok_and(|loaded| loaded.version().major >= 12)
}

/// For a call that may index past 32 bits. Without twins, it is refused if it really does.
#[cold]
fn takes_twin(reach: usize, has_twins: bool) -> Result<bool> {
    if !has_twins {
        let what = "cuBLAS before version 12 counts in 32 bits, and an operand's size or span";
        require_32_bits(what, reach)?;
    }
    Ok(has_twins)
}

/// A call whose arguments are being lowered.
pub(crate) struct Call<'a> {
    pub(super) blas: &'a Handle,
    pub queue: &'a Queue<'a>,
    device_scalars: bool,
    slots_used: usize,
    fast_math_suspended: bool,
}

impl Drop for Call<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.fast_math_suspended {
            // If this fails, later calls are only more exact than was asked.
            let _ = self.blas.apply_math(self.blas.math);
        }
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn begin(blas: &'a Handle, queue: &'a Queue<'a>, needs: Needs) -> Result<Self> {
        blas.set_pointer_mode(needs.device_scalars)?;
        // cuBLAS can't see into a table, and in its fast modes takes the members to be aligned.
        let fast_math_suspended = needs.unaligned_table && blas.math.is_fast();
        if fast_math_suspended {
            blas.apply_math(Math::default())?;
        }
        Ok(Self {
            blas,
            queue,
            device_scalars: needs.device_scalars,
            slots_used: 0,
            fast_math_suspended,
        })
    }

    /// Room on the device for one of this call's scalars.
    fn slot<T>(&mut self) -> *mut T {
        assert!(
            self.slots_used < Scratch::SLOTS,
            "no C function has that many scalars"
        );
        self.slots_used += 1;
        self.blas.scratch.slot(self.slots_used - 1)
    }
}

/// An argument of [`blas!`].
pub(crate) trait Argument {
    type Lowered;

    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// The device memory that the argument refers to.
    fn memory(&self) -> Memory<'_> {
        Memory::default()
    }

    fn lower(&self, call: &mut Call<'_>) -> Result<Self::Lowered>;
}

/// A lowered argument as the C type of its parameter. It must outlive the call.
pub(crate) trait ToC<C> {
    fn to_c(&self) -> C;
}

/// A size, an increment or a leading dimension: `int`, or `int64_t` in a `_64` function.
pub(crate) struct Int(i64);

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            type Lowered = Int;

            #[inline(always)]
            fn needs(&self) -> Needs {
                Needs { largest: self.abs_diff(0), ..Needs::default() }
            }

            #[inline(always)]
            fn lower(&self, _: &mut Call<'_>) -> Result<Int> {
                Ok(Int(*self as i64))
            }
        }
    )*};
}

integers!(usize, isize);

impl ToC<c_int> for Int {
    #[inline]
    fn to_c(&self) -> c_int {
        self.0 as c_int
    }
}

impl ToC<i64> for Int {
    #[inline]
    fn to_c(&self) -> i64 {
        self.0
    }
}

/// A C value that is passed as it is: an enum, a batch stride, a host pointer.
#[derive(Clone, Copy)]
pub(crate) struct Plain<C>(pub C);

impl<C: Copy> Argument for Plain<C> {
    type Lowered = Self;

    #[inline(always)]
    fn lower(&self, _: &mut Call<'_>) -> Result<Self> {
        Ok(*self)
    }
}

impl<C: Copy> ToC<C> for Plain<C> {
    #[inline]
    fn to_c(&self) -> C {
        self.0
    }
}

macro_rules! enums {
    ($($type:ident),*) => {$(
        impl Argument for cublas_sys::$type {
            type Lowered = Plain<Self>;

            #[inline(always)]
            fn lower(&self, _: &mut Call<'_>) -> Result<Plain<Self>> {
                Ok(Plain(*self))
            }
        }
    )*};
}

enums!(
    cublasOperation_t,
    cublasFillMode_t,
    cublasDiagType_t,
    cublasSideMode_t,
    cublasComputeType_t,
    cublasGemmAlgo_t,
    cudaDataType
);

/// An address, as whichever pointer type the function takes.
pub(crate) struct Address(pub u64);

impl<C> ToC<*const C> for Address {
    #[inline]
    fn to_c(&self) -> *const C {
        self.0 as *const C
    }
}

impl<C> ToC<*mut C> for Address {
    #[inline]
    fn to_c(&self) -> *mut C {
        self.0 as *mut C
    }
}

/// A scalar on the host, aligned as C's complex types are. As an argument, `&scalar` receives a
/// result, which makes the call wait.
#[repr(C, align(16))]
pub(crate) struct HostScalar<T>(UnsafeCell<[u8; 16]>, PhantomData<T>);

impl<T: Element> HostScalar<T> {
    #[inline]
    pub fn new(value: T) -> Self {
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self(UnsafeCell::new(bytes), PhantomData)
    }

    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        bytemuck::from_bytes_mut(&mut self.0.get_mut()[..size_of::<T>()])
    }

    #[inline]
    pub fn into_inner(self) -> T {
        bytemuck::pod_read_unaligned(&self.0.into_inner()[..size_of::<T>()])
    }
}

impl<T: Element> Argument for &HostScalar<T> {
    type Lowered = Address;

    #[inline(always)]
    fn lower(&self, call: &mut Call<'_>) -> Result<Address> {
        assert!(
            !call.device_scalars,
            "no routine has device scalars and a host result"
        );
        call.queue
            .refuse_capture("a result that is returned to the host (use the `_into` form)")?;
        Ok(Address(self.0.get() as u64))
    }
}

/// A result that stays on the device.
impl<T: Element> Argument for &ScalarMut<'_, T> {
    type Lowered = Address;

    #[inline(always)]
    fn needs(&self) -> Needs {
        Needs::scalars(true)
    }

    #[inline(always)]
    fn memory(&self) -> Memory<'_> {
        ScalarMut::memory(self)
    }

    #[inline(always)]
    fn lower(&self, _: &mut Call<'_>) -> Result<Address> {
        Ok(Address(self.as_mut_ptr() as u64))
    }
}

/// A scalar input, where the pointer mode says it is.
pub(crate) enum Located<T> {
    Host(HostScalar<T>),
    Device(*const T),
}

impl<T: Element> Argument for Scalar<'_, T> {
    type Lowered = Located<T>;

    #[inline(always)]
    fn needs(&self) -> Needs {
        Needs::scalars(matches!(self, Self::Device(_)))
    }

    #[inline(always)]
    fn memory(&self) -> Memory<'_> {
        Scalar::memory(self)
    }

    #[inline(always)]
    fn lower(&self, call: &mut Call<'_>) -> Result<Located<T>> {
        Ok(match *self {
            Self::Host(value) if !call.device_scalars => Located::Host(HostScalar::new(value)),
            Self::Device(view) if !view.is_conjugated() => Located::Device(view.as_ptr()),
            _ => Located::Device(call.put_in_slot(*self)?),
        })
    }
}

impl Call<'_> {
    /// Queues writing a host scalar, or the conjugate of a device scalar, to a slot.
    #[cold]
    pub fn put_in_slot<T: Element>(&mut self, scalar: Scalar<'_, T>) -> Result<*const T> {
        let slot = self.slot::<T>();
        // SAFETY: the slot is in the handle's scratch, an operand that only this call is using.
        unsafe {
            match scalar {
                Scalar::Host(value) => self.queue.fill(slot, 1, value)?,
                Scalar::Device(view) => {
                    let stream = self.queue.stream();
                    let mut place = crate::Buffer::from_raw(stream, slot, 1)?;
                    let from = view.as_vector().as_col().as_batch();
                    let to = place.col_major_batch_mut(1, 1, 1)?;
                    if vec_kernels::gather::available(stream.device()) {
                        vec_kernels::gather::copy(stream, from.into(), to.into())?;
                    } else {
                        stream.copy(from.stored(), to)?;
                        if view.is_conjugated() {
                            self.conjugate(slot, 1, 1)?;
                        }
                    }
                }
            }
        }
        Ok(slot)
    }
}

impl<T, C> ToC<*const C> for Located<T> {
    #[inline]
    fn to_c(&self) -> *const C {
        match self {
            Self::Host(value) => value.0.get().cast_const().cast(),
            Self::Device(pointer) => pointer.cast(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cublas_11_is_refused_only_what_is_past_32_bits() {
        assert!(!takes_twin(LIMIT_32, false).unwrap());
        let error = takes_twin(LIMIT_32 + 1, false).unwrap_err().to_string();
        assert!(error.contains("before version 12") && error.contains("2147483648"));
        assert!(takes_twin(1, true).unwrap() && takes_twin(usize::MAX, true).unwrap());
    }

    #[test]
    fn one_far_operand_counts_for_the_whole_call() {
        let near = 7usize.needs().and(Needs::span(LIMIT_32));
        assert!(!near.wants_64_bits().unwrap());
        let far = near.and(Needs::span(LIMIT_32 + 1)).and(near);
        assert!(far.vast && far.span == LIMIT_32 + 1);
        assert!(!matches!(far.wants_64_bits(), Ok(false)));
    }
}

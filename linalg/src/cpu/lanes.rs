//! Vector registers of any element type, and loops over slices with them.

use faer::traits::{IndexCore, SimdCtx};
use pulp::Simd;

use super::{Field, Real};

/// Defines a function whose first argument is the widest instruction set that this processor has.
/// Its callers leave that argument out.
macro_rules! kernel {
    ($(#[$doc:meta])* pub fn $name:ident($simd:ident, $($argument:ident: $type:ty),* $(,)?) $body:block) => {
        $(#[$doc])*
        pub fn $name<'a, T: Field>($($argument: $type),*) {
            struct Call<'a, T> {
                $($argument: $type),*
            }
            impl<'a, T: Field> pulp::WithSimd for Call<'a, T> {
                type Output = ();

                #[inline(always)]
                fn with_simd<S: pulp::Simd>(self, $simd: S) {
                    let Self { $($argument),* } = self;
                    $body
                }
            }
            pulp::Arch::new().dispatch(Call { $($argument),* })
        }
    };
}
pub(super) use kernel;

/// A length that fills whole registers on any processor.
pub const fn round_length<T: Field>(len: usize) -> usize {
    len.next_multiple_of(64 / size_of::<Real<T>>())
}

/// The registers that cover a slice of one length.
#[derive(Clone, Copy)]
pub struct Lanes<T: Field, S: Simd> {
    context: T::SimdCtx<S>,
    len: usize,
    tail: T::SimdMemMask<S>,
}

/// One register's part of such a slice. Lanes past the slice's end read as zero.
#[derive(Clone, Copy)]
pub struct Span<T: Field, S: Simd> {
    lanes: Lanes<T, S>,
    start: usize,
    is_whole: bool,
}

impl<T: Field, S: Simd> Lanes<T, S> {
    const WIDTH: usize = size_of::<T::SimdVec<S>>() / size_of::<T>();

    #[inline(always)]
    pub fn new(simd: S, len: usize) -> Self {
        let context = T::simd_ctx(simd);
        let (start, end) = (T::Index::truncate(0), T::Index::truncate(len % Self::WIDTH));
        let tail = T::simd_mem_mask_between(&context, start, end);
        Self { context, len, tail }
    }

    /// The arithmetic of registers.
    #[inline(always)]
    pub fn math(&self) -> &SimdCtx<T, S> {
        SimdCtx::new(&self.context)
    }

    #[inline(always)]
    fn span(self, start: usize, is_whole: bool) -> Span<T, S> {
        Span {
            lanes: self,
            start,
            is_whole,
        }
    }

    /// Adds `term` to each entry of `y`. The last register overlaps the one before, where there is
    /// one, since that is much faster than a mask.
    #[inline(always)]
    pub fn add_to(self, y: &mut [T], term: impl Fn(Span<T, S>) -> T::SimdVec<S>) {
        let math = self.math();
        let Some(count) = self.overlapping() else {
            let only = self.span(0, false);
            return only.write(y, math.add(only.read(y), term(only)));
        };
        let last = self.overlapping_span(count - 1);
        let end = math.add(last.read(y), term(last));
        for index in 0..count - 1 {
            let span = self.span(index * Self::WIDTH, true);
            span.write(y, math.add(span.read(y), term(span)));
        }
        last.write(y, end);
    }

    /// How many whole registers cover the slice, if the last may overlap the one before.
    #[inline(always)]
    pub fn overlapping(self) -> Option<usize> {
        (self.len >= Self::WIDTH).then(|| self.len.div_ceil(Self::WIDTH))
    }

    /// One of those.
    #[inline(always)]
    pub fn overlapping_span(self, index: usize) -> Span<T, S> {
        let last = self.len.checked_sub(Self::WIDTH).expect("a register fits");
        self.span(last.min(index * Self::WIDTH), true)
    }

    #[inline(always)]
    pub fn for_each(self, mut work: impl FnMut(Span<T, S>)) {
        let whole = self.len / Self::WIDTH;
        for index in 0..whole {
            work(self.span(index * Self::WIDTH, true));
        }
        if whole * Self::WIDTH < self.len {
            work(self.span(whole * Self::WIDTH, false));
        }
    }
}

impl<T: Field, S: Simd> Span<T, S> {
    #[inline(always)]
    pub fn read(self, from: &[T]) -> T::SimdVec<S> {
        let Lanes { context, len, tail } = self.lanes;
        let first = from[..len]
            .as_ptr()
            .wrapping_add(self.start)
            .cast::<T::SimdVec<S>>();
        // SAFETY: a whole span ends within `len` elements, and the mask ends the last one there.
        unsafe {
            match self.is_whole {
                true => T::simd_load(&context, &first.read_unaligned()),
                false => T::simd_mask_load(&context, tail, first),
            }
        }
    }

    #[inline(always)]
    pub fn write(self, to: &mut [T], value: T::SimdVec<S>) {
        let Lanes { context, len, tail } = self.lanes;
        let first = to[..len]
            .as_mut_ptr()
            .wrapping_add(self.start)
            .cast::<T::SimdVec<S>>();
        let mut stored = value;
        T::simd_store(&context, &mut stored, value);
        // SAFETY: as in `read`.
        unsafe {
            match self.is_whole {
                true => first.write_unaligned(stored),
                false => T::simd_mask_store(&context, tail, first, value),
            }
        }
    }
}

//! Batches whose members lie anywhere, and the argument type that takes either kind of batch.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{BatchMut, BatchRef, MatMut, MatRef, View, ViewMut};
use crate::memory::Allocation;
use crate::{Buffer, Element, Error, Layout, Memory, Result, Stream, try_collect, try_extend};

/// Matrices with one layout, anywhere in device memory, listed in a table on the device.
///
/// Build it once and pass `&batch` to any batched routine. It borrows its members for its life:
///
/// ```compile_fail,E0505
/// # use gpu_runtime::{Buffer, PointerBatch, Result, Stream};
/// fn dangling(stream: &Stream, a: Buffer<f32>) -> Result<usize> {
///     let batch = PointerBatch::new(stream, [a.row_major(2, 2)?])?;
///     drop(a);
///     Ok(batch.count())
/// }
/// ```
pub struct PointerBatch<'a, T> {
    table: Buffer<u64>,
    members: Vec<(u64, &'a Arc<Allocation>)>,
    /// The table's allocation, and each member's once.
    allocations: Vec<Arc<Allocation>>,
    layout: Layout<3>,
    conjugated: bool,
    alignment: usize,
    _borrow: PhantomData<&'a [T]>,
}

/// A [`PointerBatch`] for writing. Pass `&mut batch` to a batched routine.
pub struct PointerBatchMut<'a, T>(PointerBatch<'a, T>, PhantomData<&'a mut [T]>);

impl<'a, T: Element> PointerBatch<'a, T> {
    /// Lists `members` in a table that lives on `stream`.
    ///
    /// # Errors
    /// If they differ in shape, strides or conjugation, or one is on another device.
    #[track_caller]
    pub fn new(stream: &Stream, members: impl IntoIterator<Item = MatRef<'a, T>>) -> Result<Self> {
        // The program's iterator runs outside the routine, so that its errors stay its own.
        let members = try_collect(members);
        stream.routine("PointerBatch::new", || Self::list(stream, &members?))
    }

    fn list(stream: &Stream, members: &[MatRef<'a, T>]) -> Result<Self> {
        let form = |member: &MatRef<'a, T>| (member.layout, member.conjugated);
        let (layout, conjugated) = members
            .first()
            .map_or((Layout::packed([0, 0])?, false), form);
        let (mut allocations, mut seen) = (Vec::new(), HashSet::new());
        for (index, member) in members.iter().enumerate() {
            if form(member) != (layout, conjugated) {
                let problem = format!(
                    "differ: member {index} is {member:?}, but the first is {:?}; \
                     give all the same shape and strides",
                    members[0]
                );
                return Err(Error::invalid("members", problem));
            }
            if seen.insert(Arc::as_ptr(member.owner)) {
                stream.device().require(member.stream().device())?;
                try_extend(&mut allocations, [member.owner.clone()])?;
            }
        }
        let addresses = try_collect(members.iter().map(|member| member.first as u64))?;
        let table = stream.outside_capture(|| stream.upload(&addresses))?;
        try_extend(&mut allocations, [table.allocation.clone()])?;
        let [rows, cols] = layout.shape();
        let [down, across] = layout.strides();
        Ok(Self {
            table,
            members: try_collect(
                members
                    .iter()
                    .map(|member| (member.first as u64, member.owner)),
            )?,
            allocations,
            layout: Layout::new([rows, cols, members.len()], [down, across, 0])?,
            conjugated,
            alignment: alignment(addresses.iter().fold(0, |bits, address| bits | address)),
            _borrow: PhantomData,
        })
    }

    /// The number of members.
    pub fn count(&self) -> usize {
        self.members.len()
    }

    /// One member.
    #[track_caller]
    pub fn member(&self, index: usize) -> Result<MatRef<'a, T>> {
        let stream = self.table.stream();
        let (_, layout) = stream.routine("member", || self.layout.index(2, index))?;
        let (first, owner) = self.members[index];
        Ok(View {
            first: first as *mut T,
            layout,
            conjugated: self.conjugated,
            owner,
            _borrow: PhantomData,
        })
    }

    /// The batch as an argument, which can be transposed or conjugated.
    pub fn view(&self) -> Members<'_, T> {
        Members {
            source: Source::Table(self.table.as_ptr().cast()),
            layout: self.layout,
            conjugated: self.conjugated,
            alignment: self.alignment,
            memory: Memory::of(&self.allocations),
            listed: &self.members,
        }
    }
}

impl<'a, T: Element> PointerBatchMut<'a, T> {
    /// See [`PointerBatch::new`].
    #[track_caller]
    pub fn new(stream: &Stream, members: impl IntoIterator<Item = MatMut<'a, T>>) -> Result<Self> {
        let members = members.into_iter().map(ViewMut::into_view);
        Ok(Self(PointerBatch::new(stream, members)?, PhantomData))
    }

    /// The number of members.
    pub fn count(&self) -> usize {
        self.0.count()
    }

    /// One member.
    #[track_caller]
    pub fn member(&self, index: usize) -> Result<MatRef<'_, T>> {
        self.0.member(index)
    }

    /// One member, for writing.
    #[track_caller]
    pub fn member_mut(&mut self, index: usize) -> Result<MatMut<'_, T>> {
        // SAFETY: the member was given as an exclusive view, and `self` is borrowed exclusively.
        Ok(unsafe { ViewMut::new(self.0.member(index)?) })
    }

    /// The batch as an input.
    pub fn view(&self) -> Members<'_, T> {
        self.0.view()
    }

    /// The batch as an output, which can be transposed.
    pub fn view_mut(&mut self) -> MembersMut<'_, T> {
        MembersMut(self.0.view())
    }
}

/// The largest power of two, up to 256, that divides every number or-ed into `bits`.
#[inline]
fn alignment(bits: u64) -> usize {
    1 << (bits | 256).trailing_zeros()
}

/// How a batched routine finds each member's first element.
#[derive(Clone, Copy, Debug)]
pub enum Source<T> {
    /// The first member is here, and the rest follow at the layout's last stride.
    Strided(*mut T),
    /// This device table lists them. The layout's last stride means nothing.
    Table(*const *mut T),
}

/// The input of a batched routine: made from a [`BatchRef`] or a `&`[`PointerBatch`].
#[derive(Clone, Copy)]
pub struct Members<'a, T> {
    source: Source<T>,
    layout: Layout<3>,
    conjugated: bool,
    alignment: usize,
    memory: Memory<'a>,
    /// The host's copy of the table, if there is one.
    listed: &'a [(u64, &'a Arc<Allocation>)],
}

/// The output of a batched routine: made from a [`BatchMut`] or a `&mut `[`PointerBatchMut`].
pub struct MembersMut<'a, T>(Members<'a, T>);

// SAFETY: the pointers are device addresses, which the host never follows.
unsafe impl<T: Element> Send for Members<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Element> Sync for Members<'_, T> {}

macro_rules! both_kinds {
    ($($members:ident $(.$inner:tt)?),*) => {$(
        impl<'a, T: Element> $members<'a, T> {
            /// The shape and strides: rows, columns, members.
            #[inline]
            pub fn layout(&self) -> Layout<3> {
                self$(.$inner)?.layout
            }

            /// The number of rows in each member.
            #[inline]
            pub fn nrows(&self) -> usize {
                self.layout().shape()[0]
            }

            /// The number of columns in each member.
            #[inline]
            pub fn ncols(&self) -> usize {
                self.layout().shape()[1]
            }

            /// The number of members.
            #[inline]
            pub fn count(&self) -> usize {
                self.layout().shape()[2]
            }

            /// Whether there are no elements.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.layout().is_empty()
            }

            /// The transpose of each member.
            #[inline]
            pub fn t(mut self) -> Self {
                self$(.$inner)?.layout = self.layout().transposed();
                self
            }

            /// Where the members are.
            #[inline]
            pub fn source(&self) -> Source<T> {
                self$(.$inner)?.source
            }

            /// The bytes, up to 256, that every member's first element is aligned to.
            #[inline]
            pub fn alignment(&self) -> usize {
                self$(.$inner)?.alignment
            }

            /// The members and their table, as an operand of [`Stream::enqueue`].
            #[inline]
            pub fn memory(&self) -> Memory<'a> {
                self$(.$inner)?.memory
            }
        }

        impl<T: Element> fmt::Debug for $members<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let conjugated = if self$(.$inner)?.conjugated { "conjugated " } else { "" };
                write!(f, "{conjugated}{}{:?} {:?}", T::TYPE, self.layout(), self.source())
            }
        }
    )*};
}

both_kinds!(Members, MembersMut.0);

impl<'a, T: Element> Members<'a, T> {
    /// The batch as a view, unless its members are listed in a table.
    #[inline]
    pub fn strided(self) -> Option<BatchRef<'a, T>> {
        let Source::Strided(first) = self.source else {
            return None;
        };
        Some(self.view_at(first, self.layout, &self.memory.allocations()[0]))
    }

    /// One member.
    #[track_caller]
    pub fn member(self, index: usize) -> Result<MatRef<'a, T>> {
        if let Some(batch) = self.strided() {
            return batch.member(index);
        }
        let stream = &self.memory.allocations()[0].home;
        let (_, layout) = stream.routine("member", || self.layout.index(2, index))?;
        let (first, owner) = self.listed[index];
        Ok(self.view_at(first as *mut T, layout, owner))
    }

    #[inline]
    fn view_at<const N: usize>(
        self,
        first: *mut T,
        layout: Layout<N>,
        owner: &'a Arc<Allocation>,
    ) -> View<'a, T, N> {
        View {
            first,
            layout,
            conjugated: self.conjugated,
            owner,
            _borrow: PhantomData,
        }
    }

    /// The complex conjugate of each member.
    #[inline]
    pub fn conj(mut self) -> Self {
        self.conjugated ^= T::TYPE.is_complex();
        self
    }

    /// The conjugate transpose of each member.
    #[inline]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// Whether the members read as the conjugate of what is stored. Never true for a real type.
    #[inline]
    pub fn is_conjugated(&self) -> bool {
        T::TYPE.is_complex() && self.conjugated
    }
}

impl<'a, T: Element> MembersMut<'a, T> {
    /// The batch as a view, unless its members are listed in a table.
    #[inline]
    pub fn strided(self) -> Option<BatchMut<'a, T>> {
        // SAFETY: the same elements as the consumed `self`, which are distinct and exclusive.
        self.0.strided().map(|view| unsafe { ViewMut::new(view) })
    }

    /// One member.
    #[track_caller]
    pub fn member(self, index: usize) -> Result<MatMut<'a, T>> {
        // SAFETY: some of the elements of the consumed `self`.
        Ok(unsafe { ViewMut::new(self.0.member(index)?) })
    }

    /// The same members, for reading while `self` is borrowed.
    #[inline]
    pub fn view(&self) -> Members<'_, T> {
        self.0
    }

    /// The same members, for writing while `self` is borrowed.
    #[inline]
    pub fn view_mut(&mut self) -> MembersMut<'_, T> {
        MembersMut(self.0)
    }
}

impl<'a, T: Element> From<BatchRef<'a, T>> for Members<'a, T> {
    #[inline]
    fn from(batch: BatchRef<'a, T>) -> Self {
        let step = if batch.count() > 1 {
            batch.layout.strides()[2]
        } else {
            0
        };
        Self {
            source: Source::Strided(batch.first),
            layout: batch.layout,
            conjugated: batch.conjugated,
            alignment: alignment(
                batch.first as u64 | (step as u64).wrapping_mul(size_of::<T>() as u64),
            ),
            memory: batch.memory(),
            listed: &[],
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $to:ident, |$batch:ident| $value:expr;)*) => {$(
        impl<'a, T: Element> From<$from> for $to<'a, T> {
            #[inline]
            fn from($batch: $from) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    &'a BatchMut<'_, T> => Members, |batch| batch.view().into();
    &'a MembersMut<'_, T> => Members, |batch| batch.view();
    &'a PointerBatch<'_, T> => Members, |batch| batch.view();
    &'a PointerBatchMut<'_, T> => Members, |batch| batch.view();
    BatchMut<'a, T> => MembersMut, |batch| MembersMut(batch.into_view().into());
    &'a mut BatchMut<'_, T> => MembersMut, |batch| batch.view_mut().into();
    &'a mut MembersMut<'_, T> => MembersMut, |batch| batch.view_mut();
    &'a mut PointerBatchMut<'_, T> => MembersMut, |batch| batch.view_mut();
}

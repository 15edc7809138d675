//! Views as cuBLAS takes them, through a temporary copy where it can't take them as they are.

use cublas_sys::cublasOperation_t;

use super::argument::{Address, Argument, Call, LIMIT_32, Needs, Plain};
use super::lower;
use crate::{
    BatchMut, Buffer, Element, Handle, MatMut, MatRef, Members, MembersMut, Memory, Result, Source,
    VecMut, VecRef, View,
};

/// Device memory that a C function is given. `&storage` is an argument of [`blas!`].
pub(crate) struct Storage<'a, T> {
    address: u64,
    /// The elements from the first to the last; for a table, those of one member.
    span: usize,
    memory: Memory<'a>,
    /// The copy that `address` is in, if one was needed.
    temporary: Option<Buffer<T>>,
}

impl<'a, T: Element> Storage<'a, T> {
    /// A view's first element, for a parameter whose layout the routine has checked itself.
    #[inline(always)]
    pub fn of<const N: usize>(view: View<'a, T, N>) -> Self {
        Self {
            address: view.as_ptr() as u64,
            span: view.layout().span().len(),
            memory: view.memory(),
            temporary: None,
        }
    }

    #[inline(always)]
    fn owning(temporary: Buffer<T>) -> Self {
        Self {
            address: temporary.as_ptr() as u64,
            span: temporary.len(),
            memory: Memory::default(),
            temporary: Some(temporary),
        }
    }

    #[inline(always)]
    fn memory(&self) -> Memory<'_> {
        self.temporary.as_ref().map_or(self.memory, Buffer::memory)
    }
}

/// A vector argument: pass `&x, x.inc`.
pub(crate) struct Vector<'a, T> {
    storage: Storage<'a, T>,
    pub inc: isize,
}

/// A matrix or batch argument: pass `a.op`, and `&a, a.ld`, then `a.stride` for a strided batch.
pub(crate) struct Matrix<'a, T> {
    storage: Storage<'a, T>,
    pub op: cublasOperation_t,
    pub ld: usize,
    pub stride: Plain<i64>,
    /// Whether the address is that of a table of members.
    pub is_table: bool,
    count: usize,
    /// The bytes that every member is aligned to.
    alignment: usize,
}

/// A batch as the table of pointers that a `Batched` function takes: pass `&table`.
pub(crate) struct Table<'a, T> {
    matrix: &'a Matrix<'a, T>,
    pub ld: usize,
    /// Made for the call, if the batch is strided.
    listing: Option<Buffer<u64>>,
}

macro_rules! arguments {
    ($($type:ident $(.$storage:ident)?),*) => {$(
        impl<T: Element> Argument for &$type<'_, T> {
            type Lowered = Address;

            #[inline(always)]
            fn needs(&self) -> Needs {
                Needs::operand::<T>(Argument::memory(self), self$(.$storage)?.span)
            }

            #[inline(always)]
            fn memory(&self) -> Memory<'_> {
                Storage::memory(&(**self)$(.$storage)?)
            }

            #[inline]
            fn lower(&self, _: &mut Call<'_>) -> Result<Address> {
                Ok(Address(self$(.$storage)?.address))
            }
        }
    )*};
}

arguments!(Storage, Vector.storage, Matrix.storage);

impl<T: Element> Argument for &Table<'_, T> {
    type Lowered = Address;

    fn needs(&self) -> Needs {
        self.matrix.needs().and(Needs::table(self.matrix.alignment))
    }

    /// The members. A listing lives on the handle's stream, so only a graph needs to be told of it.
    fn memory(&self) -> Memory<'_> {
        self.matrix.storage.memory()
    }

    fn lower(&self, call: &mut Call<'_>) -> Result<Address> {
        let Some(listing) = &self.listing else {
            return Ok(Address(self.matrix.storage.address));
        };
        call.queue.stream().enqueue(&[listing.memory()], |_| {
            Ok(Address(listing.as_ptr() as u64))
        })
    }
}

impl<'a, T: Element> Vector<'a, T> {
    /// `x` as it is stored, if BLAS can take its stride.
    #[inline(always)]
    pub fn direct(x: VecRef<'a, T>) -> Option<Self> {
        let (offset, inc) = lower::increment(x.layout())?;
        let mut storage = Storage::of(x);
        storage.address = x.as_ptr().wrapping_offset(offset) as u64;
        Some(Self { storage, inc })
    }
}

impl<'a, T: Element> Matrix<'a, T> {
    /// `a` with no copy, if BLAS can take it under some operation.
    #[inline(always)]
    pub fn direct(a: Members<'a, T>) -> Option<Self> {
        let (op, ld) = lower::operation(a.layout().member(), a.is_conjugated())?;
        let (address, is_table) = match a.source() {
            Source::Strided(first) => (first as u64, false),
            Source::Table(table) => (table as u64, true),
        };
        let storage = Storage {
            address,
            span: a.layout().span().len(),
            memory: a.memory(),
            temporary: None,
        };
        Some(Self {
            storage,
            op,
            ld,
            stride: Plain(lower::batch_stride(a.layout())?),
            is_table,
            count: a.count(),
            alignment: a.alignment(),
        })
    }

    /// `a` with no copy, if it is column-major and not conjugated.
    #[inline(always)]
    pub fn direct_col_major(a: Members<'a, T>) -> Option<Self> {
        Self::direct(a).filter(|a| a.op == lower::NO_TRANSPOSE)
    }

    /// A buffer of column-major members of this shape, with no gaps.
    #[inline(always)]
    fn owning(packed: Buffer<T>, [rows, cols, count]: [usize; 3]) -> Self {
        Self {
            storage: Storage::owning(packed),
            op: lower::NO_TRANSPOSE,
            ld: rows.max(1),
            stride: Plain((rows * cols) as i64),
            is_table: false,
            count,
            alignment: 1 << ((rows * cols * size_of::<T>()) | 256).trailing_zeros(),
        }
    }
}

/// What `x` stores, by rising address. cuBLAS ignores a lone vector whose increment is negative.
#[inline]
pub(crate) fn ascending<T: Element>(x: VecRef<'_, T>) -> VecRef<'_, T> {
    if x.stride() < 0 { x.rev() } else { x }.stored()
}

/// One matrix as a batch, which is how this module handles both.
#[inline(always)]
pub(crate) fn single<T: Element>(a: MatRef<'_, T>) -> Members<'_, T> {
    a.as_batch().into()
}

/// [`single`] for an output.
#[inline(always)]
pub(crate) fn single_mut<T: Element>(a: MatMut<'_, T>) -> MembersMut<'_, T> {
    a.as_batch().into()
}

/// Whether an output is better handled as its transpose, which is then column-major.
#[inline(always)]
pub(crate) fn is_row_major<T: Element>(a: Members<'_, T>) -> bool {
    let layout = a.layout().member();
    lower::leading_dimension(layout).is_none()
        && lower::leading_dimension(layout.transposed()).is_some()
}

impl Handle {
    /// An input vector: copied if it is conjugated or repeats one element.
    #[inline(always)]
    pub(crate) fn vector<'a, T: Element>(&self, x: VecRef<'a, T>) -> Result<Vector<'a, T>> {
        match Vector::direct(x).filter(|_| !x.is_conjugated()) {
            Some(direct) => Ok(direct),
            None => self.packed_vector(x),
        }
    }

    /// A copy with adjacent elements, as an argument.
    #[inline(always)]
    pub(crate) fn packed_vector<'a, T: Element>(&self, x: VecRef<'_, T>) -> Result<Vector<'a, T>> {
        let storage = Storage::owning(self.packed(single(x.as_col()))?);
        Ok(Vector { storage, inc: 1 })
    }

    /// An output vector, which never needs a copy.
    #[inline(always)]
    pub(crate) fn vector_mut<'a, T: Element>(&self, y: VecMut<'a, T>) -> Result<Vector<'a, T>> {
        self.vector(y.into_view())
    }

    /// An input matrix or batch under whichever operation fits it, else a copy.
    #[inline(always)]
    pub(crate) fn matrix<'a, T: Element>(&self, a: Members<'a, T>) -> Result<Matrix<'a, T>> {
        match Matrix::direct(a) {
            Some(direct) => Ok(direct),
            None => self.copied(a),
        }
    }

    /// An input for a parameter that has no operation: itself if column-major, else a copy.
    #[inline(always)]
    pub(crate) fn col_major<'a, T: Element>(&self, a: Members<'a, T>) -> Result<Matrix<'a, T>> {
        match Matrix::direct_col_major(a) {
            Some(direct) => Ok(direct),
            None => self.copied(a),
        }
    }

    /// Lends an output to `call` as column-major: itself, or a copy that is then written back.
    #[inline(always)]
    pub(crate) fn with_col_major<T: Element, R>(
        &self,
        c: MembersMut<'_, T>,
        call: impl FnOnce(&Matrix<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let lent = self.col_major(c.view())?;
        let result = call(&lent)?;
        let copy = lent.storage.temporary;
        self.write_back(copy, c).map(|()| result)
    }

    /// [`col_major`](Self::col_major) for a function that counts within a member in 32 bits:
    /// members whose columns lie further apart than that are copied too.
    pub(crate) fn compact<'a, T: Element>(&self, a: Members<'a, T>) -> Result<Matrix<'a, T>> {
        let member = a.layout().member();
        member.len().needs().require_32_bits()?;
        match lower::leading_dimension(member) {
            Some(ld) if ld.saturating_mul(a.ncols()) > LIMIT_32 => self.copied(a),
            _ => self.col_major(a),
        }
    }

    /// [`with_col_major`](Self::with_col_major) for an output that must be [`compact`](Self::compact).
    pub(crate) fn with_compact<T: Element, R>(
        &self,
        c: MembersMut<'_, T>,
        call: impl FnOnce(&Matrix<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let lent = self.compact(c.view())?;
        let result = call(&lent)?;
        let copy = lent.storage.temporary;
        self.write_back(copy, c).map(|()| result)
    }

    /// Lends `steps` a column-major copy of an output, and writes it back only if they all succeed.
    #[cold]
    pub(crate) fn through_copy<T: Element>(
        &self,
        c: MembersMut<'_, T>,
        steps: impl FnOnce(BatchMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let (mut copy, [rows, cols, count]) = (self.packed(c.view())?, c.layout().shape());
        steps(copy.col_major_batch_mut(count, rows, cols)?)?;
        self.write_back(Some(copy), c)
    }

    #[inline(always)]
    fn write_back<T: Element>(&self, copy: Option<Buffer<T>>, c: MembersMut<'_, T>) -> Result<()> {
        if let Some(copy) = copy {
            let [rows, cols, count] = c.layout().shape();
            self.rearrange(copy.col_major_batch(count, rows, cols)?.into(), c)?;
        }
        Ok(())
    }

    /// The table of a batch's members: its own, or one made for the call.
    pub(crate) fn table<'a, T: Element>(&self, matrix: &'a Matrix<'a, T>) -> Result<Table<'a, T>> {
        let (first, step) = (
            matrix.storage.address,
            matrix.stride.0 * size_of::<T>() as i64,
        );
        let list = || vec_kernels::gather::addresses(self.stream(), first, step, matrix.count);
        let listing = (!matrix.is_table).then(list).transpose()?;
        Ok(Table {
            matrix,
            ld: matrix.ld,
            listing,
        })
    }

    /// Refuses what a batched call on these operands would, without making it.
    pub(crate) fn rehearse<T: Element, U: Element>(
        &self,
        a: &Matrix<'_, T>,
        b: &Matrix<'_, T>,
        c: &Matrix<'_, U>,
    ) -> Result<()> {
        if a.is_table || b.is_table || c.is_table {
            let _tables = (self.table(a)?, self.table(b)?, self.table(c)?);
        }
        a.needs().and(b.needs()).and(c.needs()).require_in_reach()
    }

    /// A column-major copy, as an argument.
    #[inline(always)]
    pub(crate) fn copied<'a, T: Element>(&self, a: Members<'_, T>) -> Result<Matrix<'a, T>> {
        Ok(Matrix::owning(self.packed(a)?, a.layout().shape()))
    }

    /// A copy with column-major members and no gaps, conjugated if `a` is.
    #[cold]
    pub(crate) fn packed<T: Element>(&self, a: Members<'_, T>) -> Result<Buffer<T>> {
        let [rows, cols, count] = a.layout().shape();
        let mut copy = self.stream().alloc(a.layout().len())?;
        self.rearrange(a, copy.col_major_batch_mut(count, rows, cols)?.into())?;
        Ok(copy)
    }
}

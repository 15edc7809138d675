//! Batches of products that differ in shape from one group to the next.

use std::ffi::c_int;

use super::gemm::{Product, gemm_batched};
use super::lowering::{self, General};
use crate::call::argument::{Address, Argument, Call, Plain, VECTOR_BYTES};
use crate::call::operand::{Matrix, Storage};
use crate::sys::cublasOperation_t;
use crate::{
    Buffer, Element, Handle, Members, MembersMut, Memory, RealFloat, Result, Route, Scalar, Source,
    Stream, Work, try_collect, try_extend,
};

/// Cᵢ ← α·Aᵢ·Bᵢ + β·Cᵢ for each member of three batches: one of the [`Groups`] of a grouped product.
///
/// `T` is the type of A and B, `U` that of C, and `S` that of the scalars, which are on the host.
#[derive(Debug)]
pub struct Group<'a, T: Element, U: Element = T, S = U> {
    pub(crate) alpha: S,
    pub(crate) a: Members<'a, T>,
    pub(crate) b: Members<'a, T>,
    pub(crate) beta: S,
    pub(crate) c: MembersMut<'a, U>,
}

impl<'a, T: Element, U: Element, S> Group<'a, T, U, S> {
    /// Takes the arguments of [`gemm_batched`](Handle::gemm_batched). For a single product, pass
    /// each matrix [`as_batch`](crate::MatRef::as_batch).
    pub fn new(
        alpha: S,
        a: impl Into<Members<'a, T>>,
        b: impl Into<Members<'a, T>>,
        beta: S,
        c: impl Into<MembersMut<'a, U>>,
    ) -> Self {
        let (a, b, c) = (a.into(), b.into(), c.into());
        Self {
            alpha,
            a,
            b,
            beta,
            c,
        }
    }
}

/// Checked [`Group`]s with a table of all their members, for [`gemm_grouped`](Handle::gemm_grouped).
///
/// It borrows the operands for its life, and can be used many times.
pub struct Groups<'a, T: Element, U: Element = T, S = U> {
    /// Each group, and whether it is in `arrays`.
    groups: Vec<(Group<'a, T, U, S>, bool)>,
    arrays: Arrays<S>,
    /// The members of every listed A, then B, then C.
    table: Buffer<u64>,
    memory: Vec<Memory<'a>>,
    /// Whether every listed member is aligned as tensor-core kernels assume.
    pub(crate) aligned: bool,
}

/// The host arrays of a grouped call, with one entry for each group.
pub(crate) struct Arrays<S> {
    pub ops: [Vec<cublasOperation_t>; 2],
    /// m, n and k; the three leading dimensions; the number of members.
    pub sizes: [Vec<c_int>; 7],
    pub scalars: [Vec<S>; 2],
}

impl<'a, T: Element, U: Element, S: Element> Groups<'a, T, U, S> {
    /// Checks `groups` and lists their members in a table that lives on `stream`.
    ///
    /// # Errors
    /// If the shapes of a group don't fit, or an operand is on another device.
    #[track_caller]
    pub fn new(
        stream: &Stream,
        groups: impl IntoIterator<Item = Group<'a, T, U, S>>,
    ) -> Result<Self> {
        // The program's iterator runs outside the routine, so that its errors stay its own.
        let groups = try_collect(groups.into_iter().map(|group| (group, false)));
        stream.routine("Groups::new", || {
            stream.outside_capture(|| Self::list(stream, groups?))
        })
    }

    /// The outputs of one group, as the input of another routine.
    pub fn c(&self, group: usize) -> Option<Members<'_, U>> {
        self.groups.get(group).map(|(group, _)| group.c.view())
    }

    fn list(stream: &Stream, mut groups: Vec<(Group<'a, T, U, S>, bool)>) -> Result<Self> {
        let operands = |(group, _): &(Group<'a, T, U, S>, _)| {
            [group.a.memory(), group.b.memory(), group.c.memory()]
        };
        let memory = try_collect(groups.iter().flat_map(operands))?;
        let mut arrays = Arrays {
            ops: Default::default(),
            sizes: Default::default(),
            scalars: Default::default(),
        };
        let mut tables: [Vec<u64>; 3] = Default::default();
        stream.enqueue(&memory, |_| {
            groups.iter_mut().try_for_each(|(group, listed)| {
                let call = lowering::gemm(group.a, group.b, group.c.view())?;
                let Some(sizes) = direct_sizes(&call).filter(|_| group.alpha != S::zeroed()) else {
                    return Ok(());
                };
                append(&mut arrays.ops, [call.a_op, call.b_op])?;
                append(&mut arrays.sizes, sizes)?;
                append(&mut arrays.scalars, [group.alpha, group.beta])?;
                list_members(&mut tables[0], stream, call.a)?;
                list_members(&mut tables[1], stream, call.b)?;
                list_members(&mut tables[2], stream, call.c)?;
                *listed = true;
                Ok(())
            })
        })?;
        let [mut tables, b, c] = tables;
        try_extend(&mut tables, b.into_iter().chain(c))?;
        let table = stream.upload(&tables)?;
        Ok(Self {
            aligned: tables
                .iter()
                .all(|address| address.is_multiple_of(VECTOR_BYTES as u64)),
            groups,
            arrays,
            table,
            memory,
        })
    }

    /// Hands the listed groups to `together`, with the tables of A, B and C, and each other one to
    /// `alone`. A graph would keep pointers to the host arrays, so in a capture all go alone, as
    /// they do without `together`.
    ///
    /// Before anything is written, `rehearse` gets each product that will go alone, and refuses what
    /// `alone` would.
    pub(crate) fn run(
        &mut self,
        blas: &Handle,
        together: Option<impl FnOnce(&Arrays<S>, [Storage<'_, u64>; 3]) -> Result<()>>,
        rehearse: impl Fn(Product<'_, T, U>) -> Result<()>,
        mut alone: impl FnMut(&mut Group<'a, T, U, S>) -> Result<()>,
    ) -> Result<()> {
        blas.stream().enqueue(&self.memory, |queue| {
            let together = together.filter(|_| !queue.is_capturing() && !self.table.is_empty());
            let grouped = together.is_some();
            let goes_alone = |(_, listed): &&mut (_, bool)| !(grouped && *listed);
            if self.groups.len() > 1 && !queue.is_capturing() {
                for (group, _) in self.groups.iter_mut().filter(goes_alone) {
                    let alpha = Scalar::Host(group.alpha);
                    rehearse(Product::new(alpha, group.a, group.b, group.c.view_mut())?)?;
                }
            }
            if let Some(together) = together {
                let tables = self.table.col_major(self.table.len() / 3, 3)?;
                let tables = [tables.col(0)?, tables.col(1)?, tables.col(2)?];
                together(&self.arrays, tables.map(Storage::of))?;
            }
            let mut rest = self.groups.iter_mut().filter(goes_alone);
            rest.try_for_each(|(group, _)| alone(group))
        })
    }
}

impl<T: Element, U: Element, S> std::fmt::Debug for Groups<'_, T, U, S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} groups of {}", self.groups.len(), T::TYPE)
    }
}

fn append<X, const N: usize>(lists: &mut [Vec<X>; N], entries: [X; N]) -> Result<()> {
    lists
        .iter_mut()
        .zip(entries)
        .try_for_each(|(list, entry)| try_extend(list, [entry]))
}

/// A group's [`sizes`](Arrays::sizes), if it needs no copy and they are from 1 to `c_int::MAX`.
fn direct_sizes<T: Element, U: Element>(
    call: &General<Members<'_, T>, Members<'_, U>>,
) -> Option<[c_int; 7]> {
    let [a, b] = [call.a, call.b].map(Matrix::direct_col_major);
    let c = Matrix::direct_col_major(call.c)?;
    let sizes = [call.m, call.n, call.k, a?.ld, b?.ld, c.ld, call.c.count()];
    let reach = [call.a.layout(), call.b.layout(), call.c.layout()]
        .map(|layout| layout.member().span().len());
    let fits = |size: &usize| (1..=c_int::MAX as usize).contains(size);
    // Every kernel for a narrow type takes its members to be aligned.
    let alignment = call
        .a
        .alignment()
        .min(call.b.alignment())
        .min(call.c.alignment());
    let aligned = size_of::<T>() >= 4 || alignment >= VECTOR_BYTES;
    (aligned && sizes.iter().chain(&reach).all(fits)).then(|| sizes.map(|size| size as c_int))
}

/// Appends where each member starts. The caller has ordered `stream` after the batch's memory.
fn list_members<T: Element>(
    list: &mut Vec<u64>,
    stream: &Stream,
    batch: Members<'_, T>,
) -> Result<()> {
    let (count, step) = (batch.count(), batch.layout().strides()[2]);
    match batch.source() {
        Source::Strided(first) => {
            let address = |member| first.wrapping_offset(member as isize * step) as u64;
            try_extend(list, (0..count).map(address))
        }
        Source::Table(table) => {
            // SAFETY: the table has an entry for each member, is borrowed with them, and is only read.
            let table = unsafe { Buffer::from_raw(stream, table as *mut u64, count) }?;
            try_extend(list, table.to_vec()?)
        }
    }
}

impl Handle {
    /// Cᵢ ← α·Aᵢ·Bᵢ + β·Cᵢ for each member of each group, in one call. Each group has its own shapes,
    /// layouts and scalars.
    ///
    /// The rules are those of [`gemm`](Self::gemm). A group that needs a temporary copy is computed
    /// by a [`gemm_batched`](Self::gemm_batched) of its own, as is every group in a graph.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// use cublas::{Group, Groups};
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    ///
    /// let x = stream.upload(&[1.0f32, 2.0])?;
    /// let (mut inner, mut outer) = (stream.zeros(1)?, stream.zeros(4)?);
    /// let column = x.col_major_batch(1, 2, 1)?;
    /// let groups = [
    ///     Group::new(1.0, column.t(), column, 0.0, inner.row_major_batch_mut(1, 1, 1)?),
    ///     Group::new(10.0, column, column.t(), 0.0, outer.row_major_batch_mut(1, 2, 2)?),
    /// ];
    /// blas.gemm_grouped(&mut Groups::new(&stream, groups)?)?;
    /// assert_eq!(inner.to_vec()?, [5.0]);
    /// assert_eq!(outer.to_vec()?, [10.0, 20.0, 20.0, 40.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If cuBLAS is older than 12.4.
    #[doc(alias("cublasSgemmGroupedBatched", "cublasDgemmGroupedBatched"))]
    #[track_caller]
    pub fn gemm_grouped<T: RealFloat>(&self, groups: &mut Groups<'_, T>) -> Result<()> {
        routine!(self, gemm_grouped(groups))
    }
}

fn gemm_grouped<T: RealFloat>(blas: &Handle, groups: &mut Groups<'_, T>) -> Result<()> {
    let together = |arrays: &Arrays<T>, [a, b, c]: [Storage<'_, u64>; 3]| {
        let [a_ops, b_ops] = arrays.ops.each_ref().map(|list| Plain(list.as_ptr()));
        let [m, n, k, lda, ldb, ldc, counts] =
            arrays.sizes.each_ref().map(|list| Plain(list.as_ptr()));
        let [alpha, beta] = arrays.scalars.each_ref().map(|list| HostArray(list));
        // SAFETY: `Groups::new` checked each group and listed its members; each C is exclusive.
        unsafe {
            blas!(narrow blas, T: [cublasSgemmGroupedBatched cublasDgemmGroupedBatched _ _](
                a_ops, b_ops, m, n, k, alpha, &a, lda, &b, ldb, beta, &c, ldc, arrays.ops[0].len(), counts
            ))
        }
    };
    let together = (groups.aligned || !blas.math.is_fast()).then_some(together);
    let rehearse = |product: Product<'_, T>| {
        let Product { m, n, k, count, .. } = product;
        match blas.plan::<T>(Work::GemmBatched { m, n, k, count }).route {
            Route::Kernel => Ok(()),
            Route::Cublas => product.lower(blas, |a, b, c| blas.rehearse(a, b, c)),
        }
    };
    groups.run(
        blas,
        together,
        rehearse,
        |Group {
             alpha,
             a,
             b,
             beta,
             c,
         }| { gemm_batched(blas, (*alpha).into(), *a, *b, (*beta).into(), c.view_mut()) },
    )
}

/// Scalars on the host, as whichever pointer type the function takes.
pub(crate) struct HostArray<'a, S>(pub &'a [S]);

impl<S> Argument for HostArray<'_, S> {
    type Lowered = Address;

    fn lower(&self, _: &mut Call<'_>) -> Result<Address> {
        Ok(Address(self.0.as_ptr() as u64))
    }
}

//! Inverses of general matrices.

use vec_kernels::factor as kernels;

use super::info::Failure::Singular;
use super::lu::getrf_batched;
use super::{Info, Lu, Pivots, Verdict, order, sides};
use crate::call::operand::is_row_major;
use crate::{Float, Handle, Members, MembersMut, Result, Work, same};

/// The most rows that cuBLAS's matinv takes.
const MATINV_ROWS: usize = 32;

impl Handle {
    /// Writes each member's inverse, from its factors.
    ///
    /// A member's status is a zero on U's diagonal, and then its inverse is meaningless.
    /// Temporaries are made as in [`getrf_batched`](Self::getrf_batched).
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let factors = stream.upload(&[2.0, 4.0, 0.5, 1.0])?;
    /// let pivots = Pivots::from_swaps(&stream, 1, 2, &[1, 1])?;
    /// let (mut inverse, mut info) = (stream.zeros(4)?, Info::new(&stream, 1)?);
    /// let a = Lu::new(factors.row_major_batch(1, 2, 2)?, &pivots);
    /// blas.getri_batched(a, inverse.row_major_batch_mut(1, 2, 2)?, &mut info)?.check()?;
    /// assert_eq!(inverse.to_vec()?, [-2.0, 1.5, 1.0, -0.5]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless the factors are square, and all the other arguments have their size and number.
    #[doc(alias("cublasSgetriBatched", "cublasDgetriBatched"))]
    #[doc(alias("cublasCgetriBatched", "cublasZgetriBatched"))]
    #[track_caller]
    pub fn getri_batched<'a, 'i, T: Float>(
        &self,
        a: Lu<'a, T>,
        inverse: impl Into<MembersMut<'a, T>>,
        info: &'i mut Info,
    ) -> Result<Verdict<'i>> {
        routine!(self, getri_batched(a, inverse, info))
    }

    /// Writes each member's inverse, by partial pivoting, and leaves A as it is.
    ///
    /// A member's status is a pivot that is exactly zero, and then its inverse is meaningless.
    /// Above 32 rows, a temporary copy of A is factored. To solve a system,
    /// [`gesv_batched`](Self::gesv_batched) is faster and more accurate.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let a = stream.upload(&[1.0, 3.0, 2.0, 4.0])?;
    /// let (mut inverse, mut info) = (stream.zeros(4)?, Info::new(&stream, 1)?);
    /// let (from, to) = (a.row_major_batch(1, 2, 2)?, inverse.row_major_batch_mut(1, 2, 2)?);
    /// blas.matinv_batched(from, to, &mut info)?.check()?;
    /// assert_eq!(inverse.to_vec()?, [-2.0, 1.5, 1.0, -0.5]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A's members are square, and the other arguments have their size and number.
    #[doc(alias("cublasSmatinvBatched", "cublasDmatinvBatched"))]
    #[doc(alias("cublasCmatinvBatched", "cublasZmatinvBatched"))]
    #[track_caller]
    pub fn matinv_batched<'a, 'i, T: Float>(
        &self,
        a: impl Into<Members<'a, T>>,
        inverse: impl Into<MembersMut<'a, T>>,
        info: &'i mut Info,
    ) -> Result<Verdict<'i>> {
        routine!(self, matinv_batched(a, inverse, info))
    }
}

#[inline]
fn require_room<T: Float>(a: Members<'_, T>, inverse: Members<'_, T>) -> Result<()> {
    let columns = sides(a, "inverse", inverse)?;
    same(("inverse", "columns", columns), ("a", "columns", a.ncols()))
}

fn getri_batched<'i, T: Float>(
    blas: &Handle,
    a: Lu<'_, T>,
    inverse: MembersMut<'_, T>,
    info: &'i mut Info,
) -> Result<Verdict<'i>> {
    let [n, count] = a.order()?;
    require_room(a.factors, inverse.view())?;
    let Lu {
        factors,
        pivots,
        transposed,
    } = a;
    let inverse = if transposed { inverse.t() } else { inverse };
    let ours = blas.routes_to_kernel::<T>(Work::InverseBatched { n, count });
    info.record(Singular, count, inverse.is_empty(), |info| {
        if ours {
            let swaps = pivots.map(|pivots| &pivots.swaps);
            return kernels::invert_factored(blas.stream(), factors, swaps, inverse, &mut info.codes);
        }
        let a = blas.compact(factors)?;
        // SAFETY: the sizes agree, pivots are always in range, and the outputs are exclusive.
        blas.with_compact(inverse, |c| unsafe {
            let (a_table, c_table) = (blas.table(&a)?, blas.table(c)?);
            blas!(narrow blas, T: [cublasSgetriBatched cublasDgetriBatched cublasCgetriBatched cublasZgetriBatched](
                n, &a_table, a.ld, pivots, &c_table, c.ld, &info.storage(), count
            ))
        })
    })
}

fn matinv_batched<'i, T: Float>(
    blas: &Handle,
    a: Members<'_, T>,
    inverse: MembersMut<'_, T>,
    info: &'i mut Info,
) -> Result<Verdict<'i>> {
    let [n, count] = order(a)?;
    require_room(a, inverse.view())?;
    let ours = blas.routes_to_kernel::<T>(Work::InverseBatched { n, count });
    info.record(Singular, count, a.is_empty(), |info| {
        if ours {
            return kernels::invert(blas.stream(), a, inverse, &mut info.codes);
        }
        let (a, inverse) = match is_row_major(inverse.view()) {
            true => (a.t(), inverse.t()),
            false => (a, inverse),
        };
        if n > MATINV_ROWS {
            return invert_copy(blas, a, inverse, info);
        }
        let a = blas.compact(a)?;
        // SAFETY: the sizes agree, and the outputs are exclusive.
        blas.with_compact(inverse, |c| unsafe {
            let (a_table, c_table) = (blas.table(&a)?, blas.table(c)?);
            blas!(narrow blas, T: [cublasSmatinvBatched cublasDmatinvBatched cublasCmatinvBatched cublasZmatinvBatched](
                n, &a_table, a.ld, &c_table, c.ld, &info.storage(), count
            ))
        })
    })
}

fn invert_copy<T: Float>(
    blas: &Handle,
    a: Members<'_, T>,
    inverse: MembersMut<'_, T>,
    info: &mut Info,
) -> Result<()> {
    let [n, _, count] = a.layout().shape();
    blas.require_on_device(inverse.memory())?;
    let (mut copy, mut pivots) = (blas.packed(a)?, Pivots::unwritten(blas.stream(), count, n)?);
    let mut factors = copy.col_major_batch_mut(count, n, n)?;
    // The second step finds the same failures, and alone writes the caller's statuses.
    let mut unused = Info::new(blas.stream(), count)?;
    getrf_batched(
        blas,
        factors.view_mut().into(),
        Some(&mut pivots),
        &mut unused,
    )?
    .defer();
    getri_batched(blas, Lu::new(&factors, &pivots), inverse, info).map(Verdict::defer)
}

//! A sparse matrix times a dense or a sparse one.

use std::ptr;
use std::sync::Mutex;

use cublas::sys::sparse::{cusparseSpGEMMAlg_t, cusparseSpMMAlg_t, cusparseSpMVAlg_t};
use cublas::{Buffer, OnDevice, Result, data_type, leading_dimension};

use super::PLAIN;
use super::descriptors::{self, DeviceCsr};
use crate::backend::{Backend, Operator};
use crate::gpu::{Gpu, In, Out, lock};
use crate::recipe::Native;
use crate::{Csr, RealNumber};

pub struct Rows<T> {
    gpu: Gpu,
    a: DeviceCsr<T>,
    /// cuSPARSE's working memory, which holds its division of the work for the latest form of product.
    division: Mutex<Option<(Form, Buffer<u8>)>>,
}

/// Whether X and Y are column-major, their columns, and their leading dimensions.
type Form = (bool, [usize; 3]);

impl<T: RealNumber> Rows<T> {
    pub fn new(gpu: &Gpu, a: &Csr<T>) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            a: DeviceCsr::upload(gpu.stream(), a)?,
            division: Mutex::new(None),
        })
    }

    /// X and Y are both column-major or both row-major, with these leading dimensions.
    fn multiply(
        &self,
        scalars: [T; 2],
        by_columns: bool,
        (x, ldx): (In<'_, T, 2>, usize),
        (y, ldy): (Out<'_, T, 2>, usize),
    ) -> Result<()> {
        let (a, kind, [alpha, beta]) = (
            self.a.raw(),
            data_type::<T>(),
            scalars
                .each_ref()
                .map(|scalar| ptr::from_ref(scalar).cast()),
        );
        let form = (by_columns, [y.ncols(), ldx, ldy]);
        // The three stages of a product differ only in their last argument.
        macro_rules! stages {
            ($measure:ident $divide:ident $run:ident($($argument:expr),*)) => {{
                let mut division = lock(&self.division);
                let (_, mut work) = match division.take() {
                    Some(kept) if kept.0 == form => kept,
                    _ => {
                        let mut bytes = 0;
                        sparse!($measure($($argument),*, &mut bytes))?;
                        let mut work = self.gpu.stream().alloc::<u8>(bytes)?;
                        sparse!($divide($($argument),*, work.as_mut_ptr().cast()))?;
                        (form, work)
                    }
                };
                let result = sparse!($run($($argument),*, work.as_mut_ptr().cast()));
                *division = Some((form, work));
                result
            }};
        }
        // SAFETY: the shapes have been checked, A's indices are in range, and Y is exclusive.
        self.gpu
            .sparse_call(&[x.memory(), y.memory()], |handle| unsafe {
                if by_columns && y.ncols() == 1 {
                    let method = cusparseSpMVAlg_t::CUSPARSE_SPMV_CSR_ALG2;
                    let x = descriptors::vector(x.as_ptr(), x.nrows())?;
                    let y = descriptors::vector(y.as_ptr(), y.nrows())?;
                    stages!(cusparseSpMV_bufferSize cusparseSpMV_preprocess cusparseSpMV(
                        handle, PLAIN, alpha, a, x.raw(), beta, y.raw(), kind, method
                    ))
                } else {
                    let method = cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG3;
                    let x = descriptors::matrix(x, by_columns, ldx)?;
                    let y = descriptors::matrix(y.view(), by_columns, ldy)?;
                    stages!(cusparseSpMM_bufferSize cusparseSpMM_preprocess cusparseSpMM(
                        handle, PLAIN, PLAIN, alpha, a, x.raw(), beta, y.raw(), kind, method
                    ))
                }
            })
    }
}

impl<T: RealNumber> Operator<T, OnDevice> for Rows<T> {
    fn apply(&self, alpha: T, x: In<'_, T, 2>, beta: T, y: Out<'_, T, 2>) -> Result<()> {
        if alpha == T::ZERO || self.a.values.is_empty() || y.is_empty() {
            let nothing = self.gpu.blank([y.nrows(), 0, 1])?;
            return self.gpu.product(
                alpha,
                nothing.view(),
                x.rows(..0)?.as_batch(),
                beta,
                y.as_batch(),
            );
        }
        if let (Some(ldx), Some(ldy), true) = (
            leading_dimension(x.t().layout()),
            leading_dimension(y.view().t().layout()),
            y.ncols() > 1,
        ) {
            return self.multiply([alpha, beta], false, (x, ldx), (y, ldy));
        }
        let copy;
        let x = match leading_dimension(x.layout()) {
            Some(ld) => (x, ld),
            None => {
                copy = self.gpu.duplicate_matrix(x)?;
                (copy.view(), x.nrows())
            }
        };
        self.gpu
            .with_columns(y, |y, ld| self.multiply([alpha, beta], true, x, (y, ld)))
    }
}

pub fn sparse_by_sparse<T: RealNumber>(gpu: &Gpu, a: &Csr<T>, b: &Csr<T>) -> Result<Csr<T>> {
    let (stream, rows, cols) = (gpu.stream(), a.nrows(), b.ncols());
    if a.nonzeros() == 0 || b.nonzeros() == 0 {
        return Csr::from_triplets(rows, cols, []);
    }
    let (left, right) = (DeviceCsr::upload(stream, a)?, DeviceCsr::upload(stream, b)?);
    let mut product = DeviceCsr::<T>::new(
        cols,
        stream.zeros(rows + 1)?,
        stream.alloc(0)?,
        stream.alloc(0)?,
    )?;
    let (a, b, c, kind) = (left.raw(), right.raw(), product.raw(), data_type::<T>());
    let (scalars, method) = (
        [T::ONE, T::ZERO],
        cusparseSpGEMMAlg_t::CUSPARSE_SPGEMM_DEFAULT,
    );
    let [one, zero] = scalars
        .each_ref()
        .map(|scalar| ptr::from_ref(scalar).cast());
    // SAFETY: the shapes fit, the indices are in range, and C is given the room that cuSPARSE asks for.
    gpu.sparse_call(&[], |handle| unsafe {
        let state = descriptors::product_state()?;
        let state = state.raw();
        macro_rules! spgemm {
            ($function:ident($($more:expr),*)) => {
                sparse!($function(
                    handle, PLAIN, PLAIN, one, a, b, zero, c, kind, method, state, $($more),*
                ))
            };
        }
        // Each stage is called twice: for the size of its memory, and then with it.
        let stage = |call: &dyn Fn(&mut usize, *mut u8) -> Result<()>| {
            let mut bytes = 0;
            call(&mut bytes, ptr::null_mut())?;
            let mut work = stream.alloc::<u8>(bytes)?;
            call(&mut bytes, work.as_mut_ptr()).map(|()| work)
        };
        let _estimates =
            stage(&|bytes, work| spgemm!(cusparseSpGEMM_workEstimation(bytes, work.cast())))?;
        let _entries = stage(&|bytes, work| spgemm!(cusparseSpGEMM_compute(bytes, work.cast())))?;
        let mut len = 0;
        sparse!(cusparseSpMatGetSize(c, &mut 0, &mut 0, &mut len))?;
        (product.columns, product.values) =
            (stream.alloc(len as usize)?, stream.alloc(len as usize)?);
        let DeviceCsr {
            offsets,
            columns,
            values,
            ..
        } = &mut product;
        sparse!(cusparseCsrSetPointers(
            c,
            offsets.as_mut_ptr().cast(),
            columns.as_mut_ptr().cast(),
            values.as_mut_ptr().cast()
        ))?;
        spgemm!(cusparseSpGEMM_copy())
    })?;
    Csr::new(
        rows,
        cols,
        product.offsets.to_vec()?,
        product.columns.to_vec()?,
        product.values.to_vec()?,
    )
}

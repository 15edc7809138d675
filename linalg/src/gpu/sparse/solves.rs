//! Solves with a sparse triangular matrix, analysed once.

use std::ptr;
use std::sync::Mutex;

use cublas::sys::sparse::{
    cusparseDnVecDescr, cusparseFillMode_t, cusparseOperation_t, cusparseSpMatAttribute_t,
    cusparseSpSVAlg_t, cusparseSpSVDescr,
};
use cublas::{Buffer, OnDevice, Result, Triangle, data_type};
use vec_kernels::reorder::RowOrder;

use super::descriptors::{self, Descriptor, DeviceCsr};
use crate::backend::{Backend, Solve};
use crate::gpu::{Gpu, Out, lock};
use crate::recipe::inverse;
use crate::{Csr, RealNumber};

const METHOD: cusparseSpSVAlg_t = cusparseSpSVAlg_t::CUSPARSE_SPSV_ALG_DEFAULT;

/// Solves with a matrix, or its transpose, once for each pass.
pub struct Substitution<T> {
    gpu: Gpu,
    passes: Vec<Pass>,
    /// Pass `i` reads vector `i` and writes the next. An analysis is tied to its vectors.
    vectors: Mutex<Vec<(Buffer<T>, Descriptor<cusparseDnVecDescr>)>>,
    /// Into the matrix's order, and back.
    orders: Option<[RowOrder; 2]>,
    a: DeviceCsr<T>,
}

struct Pass {
    operation: cusparseOperation_t,
    state: Descriptor<cusparseSpSVDescr>,
    _analysis: Buffer<u8>,
}

impl<T: RealNumber> Substitution<T> {
    pub fn new(
        gpu: &Gpu,
        a: &Csr<T>,
        triangle: Triangle,
        operations: &[cusparseOperation_t],
        order: Option<&[usize]>,
    ) -> Result<Self> {
        let (stream, n) = (gpu.stream(), a.nrows());
        let (a, operations) = (
            DeviceCsr::upload(stream, a)?,
            if n == 0 { &[] } else { operations },
        );
        let vector = |_| {
            stream
                .zeros::<T>(n)
                .and_then(|x| descriptors::vector(x.as_ptr(), n).map(|described| (x, described)))
        };
        let vectors = (0..=operations.len())
            .map(vector)
            .collect::<Result<Vec<_>>>()?;
        let mut fill = match triangle {
            Triangle::Lower => cusparseFillMode_t::CUSPARSE_FILL_MODE_LOWER,
            Triangle::Upper => cusparseFillMode_t::CUSPARSE_FILL_MODE_UPPER,
        };
        let (one, kind, attribute) = (
            T::ONE,
            data_type::<T>(),
            cusparseSpMatAttribute_t::CUSPARSE_SPMAT_FILL_MODE,
        );
        // SAFETY: A is n×n with indices in range, the vectors have n elements, and all are ours alone.
        let passes = gpu.sparse_call(&[], |handle| unsafe {
            sparse!(cusparseSpMatSetAttribute(
                a.raw(),
                attribute,
                (&raw mut fill).cast(),
                size_of_val(&fill)
            ))?;
            let analyse = |(&operation, pair): (_, &[(_, Descriptor<_>)])| {
                let (state, x, y, alpha) = (
                    descriptors::solve_state()?,
                    pair[0].1.raw(),
                    pair[1].1.raw(),
                    ptr::from_ref(&one).cast(),
                );
                macro_rules! spsv {
                    ($function:ident($last:expr)) => {
                        sparse!($function(
                            handle,
                            operation,
                            alpha,
                            a.raw(),
                            x,
                            y,
                            kind,
                            METHOD,
                            state.raw(),
                            $last
                        ))
                    };
                }
                let mut bytes = 0;
                spsv!(cusparseSpSV_bufferSize(&mut bytes))?;
                let mut analysis = stream.alloc::<u8>(bytes)?;
                spsv!(cusparseSpSV_analysis(analysis.as_mut_ptr().cast()))?;
                Ok(Pass {
                    operation,
                    state,
                    _analysis: analysis,
                })
            };
            operations
                .iter()
                .zip(vectors.windows(2))
                .map(analyse)
                .collect()
        })?;
        let both = |order| {
            Ok::<_, cublas::Error>([
                RowOrder::new(stream, order)?,
                RowOrder::new(stream, &inverse(order))?,
            ])
        };
        Ok(Self {
            gpu: gpu.clone(),
            passes,
            vectors: vectors.into(),
            orders: order.map(both).transpose()?,
            a,
        })
    }

    /// Copies a vector, into the matrix's order (`way` 0) or out of it (1).
    fn carry(&self, way: usize, from: cublas::VecRef<'_, T>, to: Out<'_, T, 1>) -> Result<()> {
        match &self.orders {
            Some(orders) => orders[way].take(from.as_col(), to.as_col()),
            None => self.gpu.copy(from, to),
        }
    }
}

impl<T: RealNumber> Solve<T, OnDevice> for Substitution<T> {
    fn solve(&self, b: Out<'_, T, 3>) -> Result<()> {
        let (mut b, mut vectors, one) = (b.member(0)?, lock(&self.vectors), T::ONE);
        // The copies take the engine's lock on cuBLAS. Inside a call on memory that a graph holds,
        // that could deadlock with a launch, so this call only refuses a capture or a foreign B.
        self.gpu.sparse_call(&[b.memory()], |_| Ok(()))?;
        for j in 0..b.ncols() {
            self.carry(0, b.view().col(j)?, vectors[0].0.view_mut())?;
            self.gpu.sparse_call(&[], |handle| {
                for (pass, pair) in self.passes.iter().zip(vectors.windows(2)) {
                    let (x, y, alpha) =
                        (pair[0].1.raw(), pair[1].1.raw(), ptr::from_ref(&one).cast());
                    // SAFETY: these are the matrix and vectors that were analysed, and the lock is held.
                    unsafe {
                        sparse!(cusparseSpSV_solve(
                            handle,
                            pass.operation,
                            alpha,
                            self.a.raw(),
                            x,
                            y,
                            data_type::<T>(),
                            METHOD,
                            pass.state.raw()
                        ))?;
                    }
                }
                Ok(())
            })?;
            self.carry(1, vectors[self.passes.len()].0.view(), b.view_mut().col(j)?)?;
        }
        Ok(())
    }
}

//! GemmEx: the general matrix product with a chosen compute type.

use cublas_sys::cublasComputeType_t as ComputeType;

use super::operands::loads_vectors;
use crate::call::argument::Plain;
use crate::call::operand::{Storage, single, single_mut};
use crate::compute::Multiplies;
use crate::data_type::data_type;
use crate::level3::gemm::Product;
use crate::level3::grouped::{Arrays, HostArray};
use crate::{
    Element, ElementType, Groups, Handle, MatMut, MatRef, Members, MembersMut, Result, Scalar,
};

impl Handle {
    /// C ← α·A·B + β·C in the arithmetic of `compute`, under the rules of [`gemm`](Self::gemm).
    ///
    /// [`compute`](crate::compute) has the table of types. `i8` inputs of an `i32` product are copied
    /// unless k is a multiple of 4 and each row of A and column of B is adjacent elements that start
    /// at a multiple of 4 bytes.
    ///
    /// ```no_run
    /// # use cublas::{compute, prelude::*};
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let a = stream.upload(&[256.0, 1.0].map(bf16::from_f32))?;
    /// let mut c = stream.zeros::<f32>(1)?;
    /// let row = a.row_major(1, 2)?;
    /// blas.gemm_ex(compute::F32, 1.0, row, row.t(), 0.0, c.row_major_mut(1, 1)?)?;
    /// assert_eq!(c.to_vec()?, [65537.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Unless A is m×k, B is k×n and C is m×n. If the card or cuBLAS is too old for the types.
    #[doc(alias = "cublasGemmEx")]
    #[track_caller]
    pub fn gemm_ex<'a, K: Multiplies<A, C>, A: Element, C: Element>(
        &self,
        compute: K,
        alpha: impl Into<Scalar<'a, K::Scalar>>,
        a: impl Into<MatRef<'a, A>>,
        b: impl Into<MatRef<'a, A>>,
        beta: impl Into<Scalar<'a, K::Scalar>>,
        c: impl Into<MatMut<'a, C>>,
    ) -> Result<()> {
        routine!(self, gemm_ex(alpha, a, b, beta, c; compute))
    }

    /// [`gemm_ex`](Self::gemm_ex) for each member, with the operands of [`gemm_batched`](Self::gemm_batched).
    ///
    /// When an operand is a pointer batch and tensor cores may be used, any operand whose members are
    /// not aligned to 16 bytes is copied.
    ///
    /// ```no_run
    /// # use cublas::{compute, prelude::*};
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let a = stream.upload(&[100i8, 100, 100, 100, 1, 2, 3, 4])?;
    /// let mut c = stream.zeros::<i32>(2)?;
    /// let rows = a.row_major_batch(2, 1, 4)?;
    /// blas.gemm_batched_ex(compute::I32, 1, rows, rows.t(), 0, c.row_major_batch_mut(2, 1, 1)?)?;
    /// assert_eq!(c.to_vec()?, [40_000, 30]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As for `gemm_ex`, and if the numbers of members differ.
    #[doc(alias("cublasGemmBatchedEx", "cublasGemmStridedBatchedEx"))]
    #[track_caller]
    pub fn gemm_batched_ex<'a, K: Multiplies<A, C>, A: Element, C: Element>(
        &self,
        compute: K,
        alpha: impl Into<Scalar<'a, K::Scalar>>,
        a: impl Into<Members<'a, A>>,
        b: impl Into<Members<'a, A>>,
        beta: impl Into<Scalar<'a, K::Scalar>>,
        c: impl Into<MembersMut<'a, C>>,
    ) -> Result<()> {
        routine!(self, gemm_batched_ex(alpha, a, b, beta, c; compute))
    }

    /// [`gemm_grouped`](Self::gemm_grouped) in the arithmetic of `compute`.
    ///
    /// cuBLAS makes one call of it when A, B and C have one real type and `compute` is `F32`, `Tf32`
    /// or `F64`. With other types each group is a [`gemm_batched_ex`](Self::gemm_batched_ex) of its
    /// own, as is a group whose members are less aligned than tensor cores need.
    ///
    /// ```no_run
    /// # use cublas::{compute, prelude::*};
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// use cublas::{Group, Groups};
    ///
    /// let x = stream.upload(&[f16::ONE; 8])?;
    /// let mut sum = stream.zeros::<f16>(1)?;
    /// let column = x.col_major_batch(1, 8, 1)?;
    /// let group = Group::new(0.5, column.t(), column, 0.0, sum.col_major_batch_mut(1, 1, 1)?);
    /// blas.gemm_grouped_ex(compute::F32, &mut Groups::new(&stream, [group])?)?;
    /// assert_eq!(sum.to_vec()?, [f16::from_f32(4.0)]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If cuBLAS is older than 12.5.
    #[doc(alias = "cublasGemmGroupedBatchedEx")]
    #[track_caller]
    pub fn gemm_grouped_ex<K: Multiplies<A, C>, A: Element, C: Element>(
        &self,
        compute: K,
        groups: &mut Groups<'_, A, C, K::Scalar>,
    ) -> Result<()> {
        routine!(self, gemm_grouped_ex(groups; compute))
    }
}

fn gemm_ex<K: Multiplies<A, C>, A: Element, C: Element>(
    blas: &Handle,
    alpha: Scalar<'_, K::Scalar>,
    a: MatRef<'_, A>,
    b: MatRef<'_, A>,
    beta: Scalar<'_, K::Scalar>,
    c: MatMut<'_, C>,
    compute: K,
) -> Result<()> {
    let product = Product::new(alpha, single(a), single(b), single_mut(c))?;
    let Product { m, n, .. } = product;
    let (input, output, algorithm) = (
        data_type::<A>(),
        data_type::<C>(),
        compute.algorithm().to_c()?,
    );
    // SAFETY: `Product::new` checked the shapes, C is exclusive, and `K` gives the scalars' type.
    product.lower_mixed(blas, K::TYPE, |k, a, b, c| unsafe {
        blas! {blas, cublasGemmEx(
            a.op, b.op, m, n, k, alpha, a, input, a.ld, b, input, b.ld, beta, c, output, c.ld,
            K::TYPE, algorithm
        )}
    })
}

pub(super) fn gemm_batched_ex<K: Multiplies<A, C>, A: Element, C: Element>(
    blas: &Handle,
    alpha: Scalar<'_, K::Scalar>,
    a: Members<'_, A>,
    b: Members<'_, A>,
    beta: Scalar<'_, K::Scalar>,
    c: MembersMut<'_, C>,
    compute: K,
) -> Result<()> {
    let product = Product::new(alpha, a, b, c)?;
    let Product { m, n, count, .. } = product;
    let (input, output, algorithm) = (
        data_type::<A>(),
        data_type::<C>(),
        compute.algorithm().to_c()?,
    );
    // SAFETY: as in `gemm_ex`; C's members are distinct, and `lower_mixed` aligned those in tables.
    product.lower_mixed(blas, K::TYPE, |k, a, b, c| unsafe {
        if a.is_table || b.is_table || c.is_table {
            let (a_table, b_table, c_table) = (blas.table(a)?, blas.table(b)?, blas.table(c)?);
            blas! {blas, cublasGemmBatchedEx(
                a.op, b.op, m, n, k, alpha, &a_table, input, a.ld, &b_table, input, b.ld,
                beta, &c_table, output, c.ld, count, K::TYPE, algorithm
            )}
        } else {
            blas! {blas, cublasGemmStridedBatchedEx(
                a.op, b.op, m, n, k, alpha, a, input, a.ld, a.stride, b, input, b.ld, b.stride,
                beta, c, output, c.ld, c.stride, count, K::TYPE, algorithm
            )}
        }
    })
}

/// Whether cuBLAS has a grouped kernel for these types.
fn has_grouped_kernel(compute: ComputeType, a: ElementType, c: ElementType) -> bool {
    use ElementType::{Bf16, F16, F32, F64};
    a == c
        && matches!(
            (compute, a),
            (ComputeType::CUBLAS_COMPUTE_32F, F16 | Bf16 | F32)
                | (ComputeType::CUBLAS_COMPUTE_32F_FAST_TF32, F32)
                | (ComputeType::CUBLAS_COMPUTE_64F, F64)
        )
}

fn gemm_grouped_ex<K: Multiplies<A, C>, A: Element, C: Element>(
    blas: &Handle,
    groups: &mut Groups<'_, A, C, K::Scalar>,
    compute: K,
) -> Result<()> {
    compute.algorithm().to_c()?;
    let (input, output) = (data_type::<A>(), data_type::<C>());
    let together = |arrays: &Arrays<K::Scalar>, [a, b, c]: [Storage<'_, u64>; 3]| {
        let [a_ops, b_ops] = arrays.ops.each_ref().map(|list| Plain(list.as_ptr()));
        let [m, n, k, lda, ldb, ldc, counts] =
            arrays.sizes.each_ref().map(|list| Plain(list.as_ptr()));
        let [alpha, beta] = arrays.scalars.each_ref().map(|list| HostArray(list));
        // SAFETY: `Groups::new` checked each group and listed its members, whose alignment was
        // checked below; each C is exclusive.
        unsafe {
            blas! {narrow blas, cublasGemmGroupedBatchedEx(
                a_ops, b_ops, m, n, k, alpha, &a, input, lda, &b, input, ldb, beta, &c, output, ldc,
                arrays.ops[0].len(), counts, K::TYPE
            )}
        }
    };
    let grouped = has_grouped_kernel(K::TYPE, A::TYPE, C::TYPE)
        && (groups.aligned || !(loads_vectors::<A>(K::TYPE) || blas.math.is_fast()));
    let rehearse = |product: Product<'_, A, C>| {
        product.lower_mixed(blas, K::TYPE, |_, a, b, c| blas.rehearse(a, b, c))
    };
    groups.run(blas, grouped.then_some(together), rehearse, |group| {
        let (alpha, beta) = (group.alpha.into(), group.beta.into());
        gemm_batched_ex(
            blas,
            alpha,
            group.a,
            group.b,
            beta,
            group.c.view_mut(),
            compute,
        )
    })
}

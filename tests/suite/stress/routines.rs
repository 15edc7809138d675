//! The routines of `cublas` that are called on random operands.
//!
//! A row must not make a NaN of its [operands](super::operands), and must end whatever their shapes.
//! So every size that no operand bounds, such as a band's rows, is one of m, n and k.

use conformance::prelude::*;
use cublas::compute::{F16, F32, I32, Tf32};
use cublas::lt::{self, Fuses, Matmul};
use cublas::vec::Per;
use cublas::{ComplexFloat, ComplexI8, Group, Groups, OnDevice, Quantization, RealFloat, Result};
use fastrand::Rng;

use super::calls::{Subject, routines};
use super::operands::Operands;

type Routine = super::calls::Routine<Handle>;

impl Subject for Handle {
    type Side = OnDevice;

    fn open() -> Result<Self> {
        Self::new(&Device::open(0)?.stream()?)
    }

    fn stream(&self) -> Option<&Stream> {
        Some(self.stream())
    }

    fn vary(&mut self, rng: &mut Rng) -> &'static str {
        let (routing, name) = [
            (Routing::Fastest, "Fastest"),
            (Routing::CublasOnly, "CublasOnly"),
        ][rng.usize(..2)];
        self.set_routing(routing);
        name
    }
}

pub fn all() -> Vec<Routine> {
    type Table = (&'static str, fn() -> Vec<Routine>);
    let tables: [&[Table]; 9] = [
        floats!(level1),
        floats!(level2),
        floats!(level3),
        floats!(batched),
        for_types!(copies: f32, f64, Complex32, Complex64, f16, u8),
        reals!(real),
        complexes!(complex),
        for_types!(vector_math: f32, f64, f16),
        &[("", mixed)],
    ];
    let tables = tables.into_iter().flatten();
    tables.flat_map(|(_, table)| table()).collect()
}

fn level1<T: TestFloat>() -> Vec<Routine> {
    routines! { |blas: Handle, x: T, [m, n, _]|
        blas.copy(x.vec(m)?, x.vec_mut(m)?);
        blas.swap(x.vec_mut(m)?, x.vec_mut(m)?);
        blas.scal(x.scalar()?, x.vec_mut(m)?);
        blas.scal_real(x.real().scalar()?, x.vec_mut(m)?);
        blas.axpy(x.scalar()?, x.vec(m)?, x.vec_mut(m)?);
        blas.dot_into(x.vec(m)?, x.vec(m)?, x.slot_mut()?);
        blas.dotc_into(x.mat(n, m)?.row(0)?, x.vec(m)?, x.slot_mut()?);
        blas.nrm2_into(x.mat(m, n)?.diagonal(), x.real().slot_mut()?);
        blas.asum_into(x.vec(m)?, x.real().slot_mut()?);
        blas.iamax_into(x.vec(m)?, x.of::<i64>().slot_mut()?);
        blas.iamin_into(x.vec(m)?, x.of::<i64>().slot_mut()?);
        x.returned(blas.dot(x.vec(m)?, x.vec(m)?)?);
        x.returned(blas.dotc(x.vec(m)?, x.vec(m)?)?);
        x.real().returned(blas.nrm2(x.vec(m)?)?);
        x.real().returned(blas.asum(x.vec(m)?)?);
        blas.iamax(x.vec(m)?);
        blas.iamin(x.vec(m)?);
        blas.copy_indexed(x.mat(m, n)?, x.of::<i64>().slot()?, x.vec_mut(m)?);
        blas.swap_indexed(x.mat_mut(m, n)?, x.of::<i64>().slot()?, n / 2);
        blas.rot(x.vec_mut(m)?, x.vec_mut(m)?, x.real().scalar()?, x.scalar()?);
        blas.rot_real(x.vec_mut(m)?, x.vec_mut(m)?, x.real().scalar()?, x.real().scalar()?);
        blas.rotg_into(x.slot_mut()?, x.slot_mut()?, x.real().slot_mut()?, x.slot_mut()?);
    }
}

fn level2<T: TestFloat>() -> Vec<Routine> {
    routines! { |blas: Handle, x: T, [m, n, _]|
        blas.gemv(x.scalar()?, x.mat(m, n)?, x.vec(n)?, x.scalar()?, x.vec_mut(m)?);
        blas.gbmv(x.scalar()?, x.band(m, n)?, x.vec(n)?, x.scalar()?, x.vec_mut(m)?);
        blas.symv(x.scalar()?, x.mat(m, m)?.symmetric(x.half()), x.vec(m)?, x.scalar()?, x.vec_mut(m)?);
        blas.hemv(x.scalar()?, x.mat(m, m)?.hermitian(x.half()), x.vec(m)?, x.scalar()?, x.vec_mut(m)?);
        blas.hbmv(x.scalar()?, x.band(m, m)?.hermitian(x.half()), x.vec(m)?, x.scalar()?, x.vec_mut(m)?);
        blas.hpmv(x.scalar()?, x.packed(m)?.hermitian(x.half()), x.vec(m)?, x.scalar()?, x.vec_mut(m)?);
        blas.trmv(x.triangle(x.mat(m, m)?), x.vec_mut(m)?);
        blas.tbmv(x.triangle(x.band(m, m)?), x.vec_mut(m)?);
        blas.tpmv(x.triangle(x.packed(m)?), x.vec_mut(m)?);
        blas.trsv(x.triangle(x.mat(m, m)?), x.vec_mut(m)?);
        blas.tbsv(x.triangle(x.band(m, m)?), x.vec_mut(m)?);
        blas.tpsv(x.triangle(x.packed(m)?), x.vec_mut(m)?);
        blas.ger(x.scalar()?, x.vec(m)?, x.vec(n)?, x.mat_mut(m, n)?);
        blas.gerc(x.scalar()?, x.vec(m)?, x.vec(n)?, x.mat_mut(m, n)?);
        blas.syr(x.scalar()?, x.vec(m)?, x.mat_mut(m, m)?.symmetric(x.half()));
        blas.her(x.real().scalar()?, x.vec(m)?, x.mat_mut(m, m)?.hermitian(x.half()));
        blas.hpr(x.real().scalar()?, x.vec(m)?, x.packed_mut(m)?.hermitian(x.half()));
        blas.syr2(x.scalar()?, x.vec(m)?, x.vec(m)?, x.mat_mut(m, m)?.symmetric(x.half()));
        blas.her2(x.scalar()?, x.vec(m)?, x.vec(m)?, x.mat_mut(m, m)?.hermitian(x.half()));
        blas.hpr2(x.scalar()?, x.vec(m)?, x.vec(m)?, x.packed_mut(m)?.hermitian(x.half()));
        blas.tpttr(x.packed(m)?.triangular(x.half()), x.mat_mut(m, m)?);
        blas.trttp(x.mat(m, m)?.triangular(x.half()), x.packed_mut(m)?);
    }
}

fn level3<T: TestFloat>() -> Vec<Routine>
where
    lt::Exact: Fuses<T, T, T, Scalar = T, Addend = T>,
{
    routines! { |blas: Handle, x: T, [m, n, k]|
        blas.gemm(x.scalar()?, x.mat(m, k)?, x.mat(k, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.symm(x.scalar()?, x.mat(m, m)?.symmetric(x.half()), x.mat(m, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.hemm(x.scalar()?, x.mat(m, n)?, x.mat(n, n)?.hermitian(x.half()), x.scalar()?, x.mat_mut(m, n)?);
        blas.syrk(x.scalar()?, x.mat(m, k)?, x.scalar()?, x.mat_mut(m, m)?.symmetric(x.half()));
        blas.herk(x.real().scalar()?, x.mat(m, k)?, x.real().scalar()?, x.mat_mut(m, m)?.hermitian(x.half()));
        blas.syr2k(x.scalar()?, x.mat(m, k)?, x.mat(m, k)?, x.scalar()?, x.mat_mut(m, m)?.symmetric(x.half()));
        blas.her2k(x.scalar()?, x.mat(m, k)?, x.mat(m, k)?, x.real().scalar()?, x.mat_mut(m, m)?.hermitian(x.half()));
        blas.syrkx(x.scalar()?, x.mat(m, k)?, x.mat(m, k)?, x.scalar()?, x.mat_mut(m, m)?.symmetric(x.half()));
        blas.herkx(x.scalar()?, x.mat(m, k)?, x.mat(m, k)?, x.real().scalar()?, x.mat_mut(m, m)?.hermitian(x.half()));
        blas.trmm(x.scalar()?, x.triangle(x.mat(m, m)?), x.mat_mut(m, n)?);
        blas.trmm_into(x.scalar()?, x.mat(m, n)?, x.triangle(x.mat(n, n)?), x.mat_mut(m, n)?);
        blas.trsm(x.scalar()?, x.triangle(x.mat(m, m)?), x.mat_mut(m, n)?);
        blas.trsm(x.scalar()?, x.mat_mut(m, n)?, x.triangle(x.mat(n, n)?));
        blas.geam(x.scalar()?, x.mat(m, n)?, x.scalar()?, x.mat(m, n)?, x.mat_mut(m, n)?);
        blas.geam_in_place(x.scalar()?, x.mat(m, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.dgmm(Diagonal(x.vec(m)?), x.mat(m, n)?, x.mat_mut(m, n)?);
        blas.dgmm_in_place(x.mat_mut(m, n)?, Diagonal(x.vec(n)?));
        blas.matmul(Matmul::new(x.batch(m, k)?, x.batch(k, n)?, x.batch_mut(m, n)?).accumulate(x.scalar()?));
        blas.matmul(Matmul::new(x.mat(m, k)?, x.mat(k, n)?, x.mat_mut(m, n)?).plus(x.scalar()?, x.mat(m, n)?));
    }
}

fn batched<T: TestFloat>() -> Vec<Routine> {
    routines! { |blas: Handle, x: T, [m, n, k]|
        blas.gemm_batched(x.scalar()?, x.batch(m, k)?, x.batch(k, n)?, x.scalar()?, x.batch_mut(m, n)?);
        blas.gemm_batched(x.scalar()?, &x.table(m, k)?, x.batch(k, n)?, x.scalar()?, &mut x.table_mut(m, n)?);
        blas.gemv_batched(x.scalar()?, x.batch(m, n)?, x.batch(n, 1)?, x.scalar()?, x.batch_mut(m, 1)?);
        blas.gemv_batched(x.scalar()?, &x.table(m, n)?, &x.table(n, 1)?, x.scalar()?, x.batch_mut(m, 1)?);
        blas.ger_batched(x.scalar()?, x.batch(m, 1)?, x.batch(n, 1)?, x.batch_mut(m, n)?);
        blas.gerc_batched(x.scalar()?, x.batch(m, 1)?, x.batch(n, 1)?, &mut x.table_mut(m, n)?);
        blas.trsm_batched(x.scalar()?, x.triangle(x.batch(m, m)?), x.batch_mut(m, n)?);
        blas.trsm_batched(x.scalar()?, &mut x.table_mut(m, n)?, x.triangle(x.batch(n, n)?));
        blas.getrf_batched(x.batch_mut(m, m)?, &mut x.pivots(m)?, &mut x.info()?);
        blas.getrf_batched(&mut x.table_mut(m, m)?, None, &mut x.info()?);
        blas.getrs_batched(Lu::new(x.batch(m, m)?, &x.pivots(m)?), x.batch_mut(m, n)?);
        blas.getrs_batched(Lu::new(&x.table(m, m)?, None).t(), x.batch_mut(m, n)?);
        blas.gesv_batched(x.batch_mut(m, m)?, &mut x.pivots(m)?, x.batch_mut(m, n)?, &mut x.info()?);
        blas.getri_batched(Lu::new(x.batch(m, m)?, &x.pivots(m)?), x.batch_mut(m, m)?, &mut x.info()?);
        // An input, being all ones, would be singular.
        blas.matinv_batched(&x.batch_mut(m, m)?, x.batch_mut(m, m)?, &mut x.info()?);
        blas.potrf_batched(x.batch_mut(m, m)?.hermitian(x.half()), &mut x.info()?);
        blas.potrf_batched(x.table_mut(m, m)?.view_mut().hermitian(x.half()), &mut x.info()?);
        blas.potrs_batched(x.batch(m, m)?.triangular(x.half()), x.batch_mut(m, n)?);
        blas.posv_batched(x.batch_mut(m, m)?.hermitian(x.half()), x.batch_mut(m, n)?, &mut x.info()?);
        blas.geqrf_batched(x.batch_mut(m, n)?, x.batch_mut(m.min(n), 1)?);
        blas.gels_batched(x.batch_mut(m, m.min(k))?, x.batch_mut(m, n)?, &mut x.info()?);
    }
}

fn copies<T: Number>() -> Vec<Routine> {
    routines! { |blas: Handle, x: T, [m, n, _]|
        blas.stream().copy(x.batch(m, n)?, x.batch_mut(m, n)?);
        x.batch(m, n)?.copy_to(x.on_host().batch_mut(m, n)?);
        x.batch_mut(m, n)?.copy_from(x.on_host().batch(m, n)?);
        x.on_host().batch_mut(m, n)?.assign(x.on_host().batch(m, n)?);
    }
}

fn real<T: TestFloat + RealFloat>() -> Vec<Routine> {
    routines! { |blas: Handle, x: T, [m, n, k]|
        blas.rotm(x.vec_mut(m)?, x.vec_mut(m)?, x.vec(5)?);
        blas.rotmg_into(x.slot_mut()?, x.slot_mut()?, x.slot_mut()?, x.scalar()?, x.vec_mut(5)?);
        blas.sbmv(x.scalar()?, x.band(m, m)?.symmetric(x.half()), x.vec(m)?, x.scalar()?, x.vec_mut(m)?);
        blas.spmv(x.scalar()?, x.packed(m)?.symmetric(x.half()), x.vec(m)?, x.scalar()?, x.vec_mut(m)?);
        blas.spr(x.scalar()?, x.vec(m)?, x.packed_mut(m)?.symmetric(x.half()));
        blas.spr2(x.scalar()?, x.vec(m)?, x.vec(m)?, x.packed_mut(m)?.symmetric(x.half()));
        blas.gemm_grouped(&mut Groups::new(blas.stream(), [group(x, [m, n, k])?, group(x, [k, m, n])?])?);
    }
}

fn group<T: Number, U: Number, S: Number>(
    x: Operands<'_, T>,
    [m, n, k]: [usize; 3],
) -> Result<Group<'_, T, U, S>> {
    let (a, b, c) = (x.batch(m, k)?, x.batch(k, n)?, x.of().batch_mut(m, n)?);
    Ok(Group::new(S::nearest(2.0), a, b, S::nearest(1.0), c))
}

fn complex<T: TestFloat + ComplexFloat>() -> Vec<Routine> {
    routines! { |blas: Handle, x: T, [m, n, k]|
        blas.geru(x.scalar()?, x.vec(m)?, x.vec(n)?, x.mat_mut(m, n)?);
        blas.gemm3m(x.scalar()?, x.mat(m, k)?, x.mat(k, n)?, x.scalar()?, x.mat_mut(m, n)?);
    }
}

fn vector_math<T: Number + vec::Real>() -> Vec<Routine> {
    routines! { |blas: Handle, x: T, [m, n, _]|
        vec::set(x.scalar()?, x.batch_mut(m, n)?);
        vec::sqrt(x.vec(m)?, x.vec_mut(m)?);
        vec::add(x.batch(m, n)?, x.batch(m, n)?, x.batch_mut(m, n)?);
        vec::in_place::mul(x.mat_mut(m, n)?, x.mat(m, 1)?);
        vec::eval(expr(x.batch(m, n)?) * x.scalar()? + x.mat(1, n)?, x.batch_mut(m, n)?);
        vec::convert(x.mat(m, n)?, x.of::<f32>().mat_mut(m, n)?);
        vec::sum_into(x.batch(m, n)?, x.slot_mut()?);
        vec::sum_per_into(Per::Row, expr(x.mat(m, n)?) * x.mat(m, n)?, x.vec_mut(m)?);
        vec::max_per_into(Per::Column, x.mat(m, n)?, x.vec_mut(n)?);
        vec::min_per_into(Per::Position, x.batch(m, n)?, x.mat_mut(m, n)?);
        vec::argmax_per_into(Per::Row, x.mat(m, n)?, x.of::<u64>().vec_mut(m)?);
    }
}

fn mixed() -> Vec<Routine> {
    const SCHEME: Quantization = Quantization {
        a_zero: 0,
        b_zero: 0,
        offset: 1,
        multiplier: 1,
        shift: 1,
    };
    let halves = routines! { |blas: Handle, x: f16, [m, n, k]|
        blas.axpy(x.of::<f32>().scalar()?, x.vec(m)?, x.vec_mut(m)?);
        blas.dot_into(x.vec(m)?, x.vec(m)?, x.slot_mut()?);
        blas.hgemm(x.scalar()?, x.mat(m, k)?, x.mat(k, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.hgemm_batched(x.scalar()?, x.batch(m, k)?, x.batch(k, n)?, x.scalar()?, x.batch_mut(m, n)?);
        blas.gemm_batched_ex(F16, x.scalar()?, &x.table(m, k)?, x.batch(k, n)?, x.scalar()?, &mut x.table_mut(m, n)?);
        blas.gemm_grouped_ex(F32, &mut Groups::<_, f16, _>::new(blas.stream(), [group(x, [m, n, k])?])?);
        blas.matmul(Matmul::new(x.mat(m, k)?, x.mat(k, n)?, x.mat_mut(m, n)?).bias(x.vec(n)?).relu());
    };
    let singles = routines! { |blas: Handle, x: f32, [m, n, k]|
        blas.gemm_ex(Tf32, x.scalar()?, x.mat(m, k)?, x.mat(k, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.gemm_ex(F32, x.scalar()?, x.of::<bf16>().mat(m, k)?, x.of().mat(k, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.sgemm_ex(x.scalar()?, x.of::<i8>().mat(m, k)?, x.of().mat(k, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.gemv_batched_ex(x.scalar()?, x.of::<f16>().batch(m, n)?, x.of().batch(n, 1)?, x.scalar()?, x.batch_mut(m, 1)?);
        blas.matmul(Matmul::new(x.mat(m, k)?, x.mat(k, n)?, x.mat_mut(m, n)?).gelu_saving(x.mat_mut(m, n)?));
        blas.transform(x.scalar()?, x.mat(m, n)?, x.of::<bf16>().mat_mut(m, n)?);
    };
    let complexes = routines! { |blas: Handle, x: Complex32, [m, n, k]|
        blas.gemm3m_batched(x.scalar()?, x.batch(m, k)?, x.batch(k, n)?, x.scalar()?, x.batch_mut(m, n)?);
        blas.cgemm_ex(x.scalar()?, x.of::<ComplexI8>().mat(m, k)?, x.of().mat(k, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.cgemm3m_ex(x.scalar()?, x.mat(m, k)?, x.mat(k, n)?, x.scalar()?, x.mat_mut(m, n)?);
        blas.syrk_ex(x.scalar()?, x.of::<ComplexI8>().mat(m, k)?, x.scalar()?, x.mat_mut(m, m)?.symmetric(x.half()));
        blas.syrk3m_ex(x.scalar()?, x.mat(m, k)?, x.scalar()?, x.mat_mut(m, m)?.symmetric(x.half()));
        blas.herk_ex(x.real().scalar()?, x.mat(m, k)?, x.real().scalar()?, x.mat_mut(m, m)?.hermitian(x.half()));
        blas.herk3m_ex(x.real().scalar()?, x.mat(m, k)?, x.real().scalar()?, x.mat_mut(m, m)?.hermitian(x.half()));
    };
    let integers = routines! { |blas: Handle, x: i8, [m, n, k]|
        blas.gemm_batched_ex(I32, 2, x.batch(m, k)?, x.batch(k, n)?, 1, x.of::<i32>().batch_mut(m, n)?);
        blas.uint8_gemm_bias(SCHEME, x.of().mat(m, k)?, x.of().mat(k, n)?, x.of().mat_mut(m, n)?);
    };
    let tables = [halves, singles, complexes, integers];
    tables.into_iter().flatten().collect()
}

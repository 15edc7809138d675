//! Every Level 1 routine on a handle pinned to cuBLAS.

use conformance::bench::prelude::*;
use cublas::sys::cudaDataType;

use super::calls::{self, Shape, locate, reduce};

const HALF: cudaDataType = cudaDataType::CUDA_R_16F;
const SINGLE: cudaDataType = cudaDataType::CUDA_R_32F;

pub fn rows(bench: &mut Bench) {
    for lengths in [100..=4000, 1 << 23..=1 << 24] {
        let shape = Shape::new(bench.draw(lengths)).back_to_back();
        for with_kernels in [calls::updates::<f32>, calls::updates::<Complex64>] {
            with_kernels(bench, shape);
        }
        for with_kernels in [calls::reductions::<f64>, calls::reductions::<Complex32>] {
            with_kernels(bench, shape.to_host());
        }
        others(bench, shape);
        mixed_updates(bench, shape);
        mixed_reductions(bench, shape.to_host());
    }
    rotg(bench);
}

fn others(bench: &mut Bench, shape @ Shape { n, .. }: Shape) {
    type C = Complex32;
    shape.row::<C>(bench, "dot_into", 2, &|row| {
        let (x, y, blas) = (
            shape.input::<C>(row, 1)?,
            shape.input::<C>(row, 2)?,
            row.blas,
        );
        reduce(
            row,
            shape,
            || blas.dot(x, y),
            |sum| blas.dot_into(x, y, sum),
            |sum| raw!(row, Cdotu(n, x, 1, y, 1, sum)),
        )
    });
    shape.row::<C>(bench, "scal_real", 2, &|row| {
        row.compare(
            shape.output::<C>(row, 1)?,
            |x| row.blas.scal_real(-1.0, x),
            |x| raw!(row, Csscal(n, -1f32, x, 1)),
        )
    });
    shape.row::<C>(bench, "rot_real", 4, &|row| {
        row.compare(
            shape.outputs::<C>(row)?,
            |(x, y)| row.blas.rot_real(x, y, 0.6, 0.8),
            |(x, y)| raw!(row, Csrot(n, x, 1, y, 1, 0.6f32, 0.8f32)),
        )
    });
    shape.row::<f64>(bench, "rotm", 4, &|row| {
        let param = [-1.0, 0.6, -0.8, 0.8, 0.6];
        row.compare(
            shape.outputs::<f64>(row)?,
            |(x, y)| row.blas.rotm(x, y, param),
            |(x, y)| raw!(row, Drotm(n, x, 1, y, 1, param.as_ptr())),
        )
    });
}

fn mixed_updates(bench: &mut Bench, shape @ Shape { n, .. }: Shape) {
    let param @ [_, c, _, s, _] = [-1.0, 0.6, -0.8, 0.8, 0.6].map(f16::from_f32);
    shape.row::<f16>(bench, "copy", 2, &|row| {
        let x = shape.input::<f16>(row, 1)?;
        row.compare(
            shape.output::<f16>(row, 2)?,
            |y| row.blas.copy(x, y),
            |y| raw!(row, CopyEx(n, x, HALF, 1, y, HALF, 1)),
        )
    });
    shape.row::<f16>(bench, "swap", 4, &|row| {
        row.compare(
            shape.outputs::<f16>(row)?,
            |(x, y)| row.blas.swap(x, y),
            |(x, y)| raw!(row, SwapEx(n, x, HALF, 1, y, HALF, 1)),
        )
    });
    shape.row::<f16>(bench, "scal", 2, &|row| {
        row.compare(
            shape.output::<f16>(row, 1)?,
            |x| row.blas.scal(-1.0, x),
            |x| raw!(row, ScalEx(n, -1f32, SINGLE, x, HALF, 1, SINGLE)),
        )
    });
    shape.row::<f16>(bench, "axpy", 3, &|row| {
        let x = shape.input::<f16>(row, 1)?;
        row.compare(
            shape.output::<f16>(row, 2)?,
            |y| row.blas.axpy(0.5, x, y),
            |y| {
                raw!(
                    row,
                    AxpyEx(n, 0.5f32, SINGLE, x, HALF, 1, y, HALF, 1, SINGLE)
                )
            },
        )
    });
    shape.row::<f16>(bench, "rot", 4, &|row| {
        row.compare(
            shape.outputs::<f16>(row)?,
            |(x, y)| row.blas.rot(x, y, c, s),
            |(x, y)| raw!(row, RotEx(n, x, HALF, 1, y, HALF, 1, c, s, HALF, SINGLE)),
        )
    });
    shape.row::<f16>(bench, "rotm", 4, &|row| {
        row.compare(
            shape.outputs::<f16>(row)?,
            |(x, y)| row.blas.rotm(x, y, param),
            |(x, y)| {
                raw!(
                    row,
                    RotmEx(n, x, HALF, 1, y, HALF, 1, param.as_ptr(), HALF, SINGLE)
                )
            },
        )
    });
}

fn mixed_reductions(bench: &mut Bench, shape @ Shape { n, .. }: Shape) {
    shape.row::<f16>(bench, "dot", 2, &|row| {
        let (x, y, blas) = (
            shape.input::<f16>(row, 1)?,
            shape.input::<f16>(row, 2)?,
            row.blas,
        );
        reduce(
            row,
            shape,
            || blas.dot(x, y),
            |sum| blas.dot_into(x, y, sum),
            |sum| raw!(row, DotEx(n, x, HALF, 1, y, HALF, 1, sum, HALF, SINGLE)),
        )
    });
    shape.row::<f16>(bench, "nrm2", 1, &|row| {
        let (x, blas) = (shape.input::<f16>(row, 1)?, row.blas);
        reduce(
            row,
            shape,
            || blas.nrm2(x),
            |norm| blas.nrm2_into(x, norm),
            |norm| raw!(row, Nrm2Ex(n, x, HALF, 1, norm, HALF, SINGLE)),
        )
    });
    shape.row::<f16>(bench, "asum", 1, &|row| {
        let (x, blas) = (shape.input::<f16>(row, 1)?, row.blas);
        reduce(
            row,
            shape,
            || blas.asum(x),
            |sum| blas.asum_into(x, sum),
            |sum| raw!(row, AsumEx(n, x, HALF, 1, sum, SINGLE, SINGLE)),
        )
    });
    shape.row::<f16>(bench, "iamax", 1, &|row| {
        let (x, blas) = (shape.input::<f16>(row, 1)?, row.blas);
        locate(
            row,
            shape,
            || blas.iamax(x),
            |index| blas.iamax_into(x, index),
            |index| raw!(row, IamaxEx(n, x, HALF, 1, index)),
        )
    });
    shape.row::<f16>(bench, "iamin", 1, &|row| {
        let (x, blas) = (shape.input::<f16>(row, 1)?, row.blas);
        locate(
            row,
            shape,
            || blas.iamin(x),
            |index| blas.iamin_into(x, index),
            |index| raw!(row, IaminEx(n, x, HALF, 1, index)),
        )
    });
}

/// rotg on the device. With a second entry of 0, calling it again changes nothing.
fn rotg(bench: &mut Bench) {
    let shape = Shape::new(1).back_to_back();
    shape.row::<f64>(bench, "rotg_into", 0, &|row| {
        let scalar = |value: f64| Outcome::Ok(row.output_from(&[value], 1)?.at(0)?);
        row.peer_scalars_on_device()?;
        row.compare(
            [scalar(-3.0)?, scalar(0.0)?, scalar(9.0)?, scalar(9.0)?],
            |[a, b, c, s]| row.blas.rotg_into(a, b, c, s),
            |[a, b, c, s]| raw!(row, Drotg(a, b, c, s)),
        )
    });
}

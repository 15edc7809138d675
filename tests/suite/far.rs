//! cuBLAS's own routines on operands whose sizes fit 32 bits, but whose offsets don't.
//!
//! An index that wrapped would fault, so each test has a process of its own.

use conformance::prelude::*;
use cublas::Quantization;

pub fn trials(suite: &mut Suite) {
    if !sanitizing() {
        suite.own_process("factorizations", factorizations);
        suite.own_process("packed_triangles", packed);
        suite.own_process("uint8_gemm_bias", quantized);
        suite.alone("too_many_pivots_are_refused", pivots);
        suite.alone("a_refused_b_leaves_a_as_it_was", refused_sides);
    }
}

/// The leading dimension that puts the last of `n` columns past 2^31.
fn far(n: usize) -> usize {
    ((1 << 31) / (n - 1) + 1usize).next_multiple_of(16)
}

/// Two n×n matrices, one above the other, in columns that are `ld` apart.
fn stacked<T: cublas::Element>(
    room: &mut Buffer<T>,
    n: usize,
    ld: usize,
) -> cublas::Result<(MatMut<'_, T>, MatMut<'_, T>)> {
    room.strided_mut(0, Layout::new([2 * n, n], [1, ld as isize])?)?
        .split_rows(n)
}

type Routine = fn(&Handle, BatchMut<f32>, BatchMut<f32>, &mut Info) -> cublas::Result<()>;

const ROUTINES: [(&str, Routine); 6] = [
    ("gesv", |blas, a, b, info| {
        let mut pivots = Pivots::new(blas.stream(), 1, a.nrows())?;
        blas.gesv_batched(a, &mut pivots, b, info)?.check()
    }),
    ("getri", |blas, a, b, info| {
        blas.getri_batched(Lu::new(&a, None), b, info)?.check()
    }),
    ("matinv", |blas, a, b, info| {
        blas.matinv_batched(&a, b, info)?.check()
    }),
    ("geqrf", |blas, a, b, _| blas.geqrf_batched(a, b.col(0)?)),
    ("gels", |blas, a, b, info| {
        blas.gels_batched(a, b, info)?.check()
    }),
    ("trsm", |blas, a, b, _| {
        blas.trsm_batched(1.0, a.view().triangular(Upper), b)
    }),
];

fn factorizations(case: &mut Case) -> Outcome {
    case.blas.set_routing(Routing::CublasOnly);
    let (blas, stream) = (&case.blas, &case.stream);
    let (mut room, mut info) = (stream.alloc((1 << 31) + (1 << 16))?, Info::new(stream, 1)?);
    for n in [3, 20, 40, 150] {
        let entry = |at: usize| match at % (n + 1) {
            0 => 2.0,
            _ => (at % 7) as f32 / (7 * n) as f32,
        };
        let start = stream.upload(&Vec::from_iter((0..n * n).map(entry)))?;
        for (name, routine) in ROUTINES {
            let mut run = |ld| {
                let (mut a, mut b) = stacked(&mut room, n, ld)?;
                stream.copy(start.col_major(n, n)?, &mut a)?;
                stream.copy(start.row_major(n, n)?, &mut b)?;
                let (left, right) = (a.view_mut().as_batch(), b.view_mut().as_batch());
                routine(blas, left, right, &mut info)?;
                anyhow::Ok([a.view().to_vec()?, b.view().to_vec()?].concat())
            };
            let near = run(2 * n)?;
            let found = run(far(n)).with_context(|| format!("{name} of {n} rows"))?;
            ensure!(
                near.iter().zip(found).all(|(x, y)| (x - y).abs() < 1e-4),
                "{name} of {n} rows differs"
            );
        }
    }
    Ok(())
}

/// With 50,000 rows, the triangle's length fits 32 bits and n(n + 1) doesn't.
fn packed(case: &mut Case) -> Outcome {
    case.blas.set_routing(Routing::CublasOnly);
    let (n, blas, stream) = (50_000, &case.blas, &case.stream);
    let (ones, mut elements) = (stream.filled(n, 1.0f32)?, stream.zeros(n * (n + 1) / 2)?);
    for half in [Lower, Upper] {
        elements.fill(0.0)?;
        let mut a = PackedMut::col_major(&mut elements, n)?;
        let mut x = ones.try_clone()?;
        blas.spr(1.0, &ones, a.view_mut().symmetric(half))?;
        blas.spmv(1.0, a.view().symmetric(half), &ones, 0.0, &mut x)?;
        ensure!(x.to_vec()? == vec![n as f32; n], "spr and spmv, {half:?}");
        x.fill(1.0)?;
        blas.tpmv(a.view().triangular(half), &mut x)?;
        let due = (0..n).map(|i| if half == Lower { i + 1 } else { n - i } as f32);
        ensure!(x.to_vec()?.into_iter().eq(due), "tpmv, {half:?}");
    }
    Ok(())
}

fn quantized(case: &mut Case) -> Outcome {
    let (n, blas, stream) = (20, &case.blas, &case.stream);
    let mut room = stream.filled((1 << 31) + (1 << 16), 2u8)?;
    let (a, mut c) = stacked(&mut room, n, far(n))?;
    let plain = Quantization {
        a_zero: 0,
        b_zero: 0,
        offset: 0,
        multiplier: 1,
        shift: 0,
    };
    blas.uint8_gemm_bias(plain, &a, &a, &mut c)?;
    assert_eq!(c.view().to_vec()?, vec![4 * n as u8; n * n]);
    Ok(())
}

fn pivots(case: &mut Case) -> Outcome {
    case.blas.set_routing(Routing::CublasOnly);
    let (n, count, stream) = (32, 1 << 26, &case.stream);
    let (factors, mut b) = (stream.zeros::<f32>(n * n)?, stream.alloc(n * count)?);
    let pivots = Pivots::new(stream, count, n)?;
    let lu = Lu::new(factors.col_major(n, n)?.repeat(count)?, &pivots);
    let solved = case
        .blas
        .getrs_batched(lu, b.col_major_batch_mut(count, n, 1)?);
    refused(solved, &["2147483648", "split the work"])
}

/// B takes more than half of the card. It is too large for getrs, and there is no room for a copy.
fn refused_sides(case: &mut Case) -> Outcome {
    let (blas, stream, device) = (&case.blas, &case.stream, case.stream.device());
    let (values, sides) = ([4.0f32, 2.0, 2.0, 17.0], device.properties().memory / 15);
    device.synchronize()?;
    device.trim()?;
    let (mut a, mut room) = (stream.upload(&values)?, stream.alloc(2 * sides)?);
    let (mut pivots, mut info) = (Pivots::new(stream, 1, 2)?, Info::new(stream, 1)?);
    let mut matrix = a.col_major_batch_mut(1, 2, 2)?;
    let mut b = room.col_major_batch_mut(1, 2, sides)?.rev_rows();
    refused(
        blas.gesv_batched(&mut matrix, &mut pivots, &mut b, &mut info),
        &["gesv_batched", "split the work"],
    )?;
    refused(
        blas.posv_batched(matrix.hermitian(Lower), b, &mut info),
        &["posv_batched", "device memory"],
    )?;
    drop(room);
    ensure!(a.to_vec()? == values);
    Ok(device.trim()?)
}

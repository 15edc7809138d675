//! Ten thousand of each owning type leave no memory behind.

use std::time::{Duration, Instant};

use conformance::prelude::*;
use cublas::lt::{Matmul, ReluMask};
use cublas::{Group, Groups, Module, Xt};
use fastrand::Rng;

use super::{scaled, side_by_side};

/// Makes one object, uses it if that is what allocates, and drops it.
type Cycle = fn(&Handle, &mut Buffer<f32>) -> Outcome;

const PTX: &str = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry idle() { ret; }";

const CYCLES: &[(&str, Cycle)] = &[
    ("Stream", |blas, _| made(blas.stream().device().stream())),
    ("Event", |blas, _| made(blas.stream().record())),
    ("Buffer", |blas, _| {
        made(blas.stream().zeros::<f32>(1 << 16))
    }),
    ("DeviceScalar", |blas, _| made(blas.stream().scalar(1.0f32))),
    ("Frozen", |blas, x| {
        let frozen = x.try_clone()?.freeze()?;
        made(blas.stream().device().stream()?.copy(&frozen, x))
    }),
    ("Pinned, Transfer", |blas, x| {
        let host = blas.stream().device().pinned(x.len())?;
        Ok(blas.stream().upload_async(host, x).map(drop)?)
    }),
    ("PointerBatch", |blas, x| {
        made(PointerBatch::new(blas.stream(), [x.row_major(8, 8)?; 4]))
    }),
    ("Pivots, Info, ReluMask", |blas, _| {
        made(Pivots::new(blas.stream(), 4, 8))?;
        made(Info::new(blas.stream(), 4))?;
        made(ReluMask::new(blas.stream(), 8, 8))
    }),
    ("Graph", |blas, x| {
        made(blas.stream().capture(|| blas.scal(1.0f32, x))?.launch())
    }),
    ("Module, Kernel", |blas, _| {
        // SAFETY: text has no sizes for the driver to trust.
        made(unsafe { Module::load(blas.stream().device(), PTX.as_bytes())? }.kernel("idle"))
    }),
    ("Handle", |blas, x| {
        made(Handle::new(blas.stream())?.nrm2(&*x))
    }),
    ("MatmulPlan", |blas, x| {
        let (a, d) = x.row_major_mut(16, 4)?.split_rows(4)?;
        made(blas.plan_matmul(&Matmul::new(a.view(), a.view(), d.rows(..4)?)))
    }),
    ("Groups", |blas, x| {
        let (a, c) = x.row_major_mut(16, 4)?.split_rows(4)?;
        let (a, c) = (a.view().as_batch(), c.rows(..4)?.as_batch());
        made(Groups::new(
            blas.stream(),
            [Group::new(1.0f32, a, a, 0.0, c)],
        ))
    }),
    #[cfg(feature = "engine")]
    ("Gpu, Cholesky, Prepared", |blas, x| {
        use linalg::{Csr, Engine, Gpu};
        // Past the sizes of our own kernels, so that cuSOLVER is started.
        const N: usize = 200;
        let (gpu, mut a) = (Gpu::new(blas.stream())?, blas.stream().zeros::<f32>(N * N)?);
        vec::set(1.0f32, a.row_major_mut(N, N)?.diagonal())?;
        made(gpu.potrf(a.row_major(N, N)?.hermitian(Lower)))?;
        let sparse = gpu.prepare_csr(&Csr::from_triplets(N, x.len(), [(0, 0, 1.0)])?)?;
        made(sparse.mv(1.0, &*x, 0.0, a.slice_mut(..N)?))
    }),
    #[cfg(feature = "cudarc")]
    ("cudarc's Stream, Loans and Buffer", |blas, _| {
        let theirs = cudarc::driver::CudaContext::new(0)?.default_stream();
        let mut x = theirs.alloc_zeros::<f32>(64)?;
        blas.stream()
            .with_cudarc(|loans| blas.scal(2.0f32, loans.view_mut(&mut x)?))?;
        made(
            Buffer::from_cudarc(&Stream::from_cudarc(&theirs)?, x).map_err(|refused| refused.error),
        )
    }),
    ("Xt", |blas, _| {
        made(Xt::new(&[blas.stream().device().clone()]))
    }),
];

fn made<T>(object: cublas::Result<T>) -> Outcome {
    Ok(object.map(drop)?)
}

pub fn test(_: Rng, time: Duration) -> Outcome {
    // An event keeps the context alive, but not the device, so each cycle opens it anew.
    let _context = Device::open(0)?.stream()?.record()?;
    let round = |count: usize| {
        let start = Instant::now();
        (0..count).try_for_each(|_| made(Device::open(0)))?;
        let (opening, device) = (start.elapsed(), Device::open(0)?);
        let times = side_by_side(CYCLES.len(), |number| {
            let ((name, cycle), start) = (CYCLES[number], Instant::now());
            let blas = Handle::new(&device.stream()?)?;
            let mut x = blas.stream().zeros(64)?;
            (0..count)
                .try_for_each(|_| cycle(&blas, &mut x))
                .context(name)?;
            Ok((name, start.elapsed()))
        })?;
        eprintln!("{count} cycles: Device {opening:.1?}, {times:.1?}");
        Usage::of(&device)
    };
    let count = scaled(10_000, time);
    // The libraries' own caches fill in the first round.
    let (before, after) = (round(count / 5)?, round(count)?);
    eprintln!("before: {before:?}\nafter:  {after:?}");
    assert_eq!(after.in_buffers, 0);
    ensure!(after.heap <= before.heap + (1 << 20), "the heap grew");
    ensure!(
        after.resident <= before.resident + (32 << 20),
        "host memory grew"
    );
    ensure!(after.free + (8 << 20) >= before.free, "device memory grew");
    Ok(())
}

/// Bytes of memory, once all work has finished.
#[derive(Debug)]
struct Usage {
    /// From `malloc`, which NVIDIA's libraries use too.
    heap: usize,
    resident: usize,
    in_buffers: usize,
    /// On the card, or unused in our pool.
    free: usize,
}

impl Usage {
    fn of(device: &Device) -> Outcome<Self> {
        device.synchronize()?;
        let card = device.memory_use()?;
        // SAFETY: both calls only look at the allocator's own state.
        let (_, heap) = unsafe { (libc::malloc_trim(0), libc::mallinfo2()) };
        let status = std::fs::read_to_string("/proc/self/status")?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kib = resident
            .context("there is no VmRSS")?
            .trim_end_matches("kB");
        Ok(Self {
            heap: heap.uordblks + heap.hblkhd,
            resident: kib.trim().parse::<usize>()? << 10,
            in_buffers: card.in_buffers,
            free: card.free + card.in_pool - card.in_buffers,
        })
    }
}

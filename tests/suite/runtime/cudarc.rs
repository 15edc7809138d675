//! Sharing streams and slices with cudarc. Its first stream waits for the whole device, which would
//! ruin other tests' captures, so each of these runs alone.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use conformance::prelude::*;
use cublas::compute::{F32, Multiplies, Tf32};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, sys};

use super::{MATRIX, SQUARE, delay, square};

pub fn trials(suite: &mut Suite) {
    suite.alone("a_frameworks_matmul", framework);
    suite.alone("loans_are_ordered_with_its_streams", ordering);
    suite.alone("a_loan_ends_on_a_panic_and_when_forgotten", endings);
    suite.alone("only_a_slice_that_is_taken_over_is_captured", graphs);
    suite.alone("what_cannot_be_ordered_is_refused", refusals);
}

/// What a framework keeps for a device.
struct Backend {
    theirs: Arc<CudaStream>,
    blas: Mutex<Handle>,
}

/// A tensor's storage, the offset of its first element, and its layout.
type Tensor<'a> = (CudaView<'a, f32>, usize, Layout<3>);

impl Backend {
    fn matmul(
        &self,
        compute: impl Multiplies<f32, f32, Scalar = f32>,
        a: Tensor<'_>,
        b: Tensor<'_>,
    ) -> Outcome<CudaSlice<f32>> {
        let ([m, _, count], [_, n, _]) = (a.2.shape(), b.2.shape());
        // SAFETY: with a beta of 0, the product writes every element and reads none.
        let mut c = unsafe { self.theirs.alloc(count * m * n)? };
        let blas = self.blas.lock().expect("no thread panics");
        blas.stream().with_cudarc(|loans| {
            let a = loans.view(&a.0)?.strided(a.1, a.2)?;
            let b = loans.view(&b.0)?.strided(b.1, b.2)?;
            let c = loans.view_mut(&mut c)?.row_major_batch(count, m, n)?;
            blas.gemm_batched_ex(compute, 1.0f32, a, b, 0.0f32, c)
        })?;
        Ok(c)
    }
}

fn framework(case: &mut Case) -> Outcome {
    const N: usize = 256;
    let architecture = case.stream.device().properties().architecture;
    let theirs = CudaContext::new(0)?.default_stream();
    let blas = Mutex::new(Handle::new(&Stream::from_cudarc(&theirs)?)?);
    let backend = Backend { theirs, blas };
    // Transposed, the weights move each column one to the left. TF32 can't hold the inputs' halves.
    let shift = Vec::from_iter((0..N * N).map(|at| f32::from(at % N == (at / N + 1) % N)));
    let weights = backend.theirs.clone_htod(&shift)?;
    let broadcast = Layout::new([N, N, 3], [1, N as isize, 0])?;
    let rows = Layout::new([N, N, 3], [N as isize, 1, (N * N) as isize])?;

    let work = |offset: usize| {
        let values = Vec::from_iter((0..3 * N * N + 16).map(|at| 1024.5 + (at % 509) as f32));
        let input = backend.theirs.clone_htod(&values)?;
        let (a, b) = (
            || (input.slice(4..), offset, rows),
            || (weights.as_view(), 0, broadcast),
        );
        let due = |at: usize| values[4 + offset + at / N * N + (at + 1) % N];
        // What the results are then allocated from is full of NaN.
        drop(backend.theirs.clone_htod(&vec![f32::NAN; 6 * N * N])?);
        let fast = backend.matmul(Tf32, a(), b())?;
        let exact = backend.matmul(F32, a(), b())?;
        let [fast, exact] = [fast, exact].map(|c| backend.theirs.clone_dtoh(&c));
        let (fast, exact) = (fast?, exact?);
        for (c, tolerance) in [(&fast, 0.5), (&exact, 0.0)] {
            for (at, c) in c.iter().enumerate() {
                ensure!((c - due(at)).abs() <= tolerance, "{c} at {at}");
            }
        }
        // cuBLAS may ignore TF32 for operands that are not aligned, and older cards have none.
        let rounds = offset.is_multiple_of(4) && architecture >= 80;
        ensure!(!rounds || fast != exact, "the compute type had no effect");
        Ok(())
    };
    thread::scope(|scope| {
        let workers = [0, 1, 4, 7].map(|offset| scope.spawn(move || work(offset)));
        (workers.into_iter()).try_for_each(|worker| worker.join().expect("it doesn't panic"))
    })
}

fn square_lent(blas: &Handle, a: &CudaSlice<f32>, c: &mut CudaSlice<f32>) -> cublas::Result<()> {
    blas.stream().with_cudarc(|loans| {
        let a = loans.view(a)?.row_major(2, 2)?;
        blas.gemm(1.0, a, a, 0.0, loans.view_mut(c)?.row_major(2, 2)?)
    })
}

fn ordering(case: &mut Case) -> Outcome {
    let context = CudaContext::new(0)?;
    let home = context.default_stream();
    let source = home.clone_htod(&MATRIX)?;
    let check = |other: &Arc<CudaStream>, blas: &Handle| {
        let (mut a, mut c) = (home.alloc_zeros(4)?, home.alloc_zeros(4)?);
        square_lent(blas, &a, &mut c)?;
        delay(&Stream::from_cudarc(other)?)?;
        other.memcpy_dtod(&source, &mut a)?;
        delay(blas.stream())?;
        delay(blas.stream())?;
        square_lent(blas, &a, &mut c)?;
        other.memset_zeros(&mut a)?;
        assert_eq!(other.clone_dtoh(&c)?, SQUARE);
        // With nothing holding our stream back, it must still wait for the write.
        delay(&Stream::from_cudarc(other)?)?;
        other.memset_zeros(&mut c)?;
        other.memcpy_dtod(&source, &mut a)?;
        square_lent(blas, &a, &mut c)?;
        drop(a);
        assert_eq!(other.clone_dtoh(&c)?, SQUARE);
        anyhow::Ok(())
    };
    // With one stream, cudarc records no events.
    check(&home, &case.blas)?;
    let other = context.new_stream()?;
    check(&other, &case.blas)?;
    for theirs in [&home, &other, &context.new_stream()?] {
        check(&other, &Handle::new(&Stream::from_cudarc(theirs)?)?)?;
    }
    Ok(())
}

fn endings(case: &mut Case) -> Outcome {
    let (stream, context) = (&case.stream, CudaContext::new(0)?);
    let (home, other) = (context.new_stream()?, context.new_stream()?);
    let (mut x, mut empty) = (home.alloc_zeros::<f32>(4)?, home.null::<f32>()?);
    let mut host = stream.device().pinned(4)?;
    host.copy_from_slice(&MATRIX);
    delay(stream)?;
    let interrupted = catch_unwind(AssertUnwindSafe(|| {
        stream.with_cudarc::<()>(|loans| {
            case.blas.scal(2.0f32, loans.view_mut(&mut empty)?)?;
            mem::forget(stream.upload_async(host, loans.view_mut(&mut x)?)?);
            resume_unwind(Box::new(()))
        })
    }));
    ensure!(interrupted.is_err(), "{interrupted:?}");
    assert_eq!(other.clone_dtoh(&x)?, MATRIX);

    // Ours keeps their stream alive.
    let ours = Stream::from_cudarc(&context.new_stream()?)?;
    assert_eq!(ours.upload(&MATRIX)?.to_vec()?, MATRIX);
    Ok(())
}

fn graphs(case: &mut Case) -> Outcome {
    let (stream, blas, context) = (&case.stream, &case.blas, CudaContext::new(0)?);
    let (home, other) = (context.new_stream()?, context.new_stream()?);
    let (a, mut c) = (home.clone_htod(&MATRIX)?, home.alloc_zeros(4)?);
    let captured = stream.capture(|| square_lent(blas, &a, &mut c));
    refused(captured, &["borrowed cudarc slice"])?;

    let a = Buffer::from_cudarc(stream, a)?;
    let mut c = Buffer::from_cudarc(stream, c)?;
    c.move_to(stream)?;
    let mut graph = stream.capture(|| square(blas, &a, &mut c))?;
    drop(a);
    let _in_its_place = home.clone_htod(&[f32::NAN; 4])?;
    let c = c.into_cudarc().err().context("a graph holds it")?.value;
    delay(stream)?;
    graph.launch()?;
    drop(graph);
    let c = c.into_cudarc()?;
    assert_eq!(other.clone_dtoh(&c)?, SQUARE);
    Ok(())
}

fn refusals(case: &mut Case) -> Outcome {
    let context = CudaContext::new(0)?;
    let per_thread = Stream::from_cudarc(&context.per_thread_stream());
    refused(per_thread, &["per-thread"])?;
    let ours = case.stream.zeros::<f32>(4)?.into_cudarc();
    refused(ours.map_err(|refused| refused.error), &["not cudarc's"])?;

    let theirs = context.new_stream()?;
    let stream = Stream::from_cudarc(&theirs)?;
    let (blas, mut x) = (Handle::new(&stream)?, stream.upload(&MATRIX)?);
    theirs.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    let calls = [
        blas.scal(2.0f32, &mut x),
        case.blas.scal(2.0f32, &mut x),
        stream.alloc::<f32>(1).map(drop),
        x.move_to(&case.stream),
    ];
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    theirs.end_capture(flags)?;
    for call in calls {
        refused(call, &["captured by cudarc"])?;
    }
    assert_eq!(x.to_vec()?, MATRIX);
    Ok(())
}

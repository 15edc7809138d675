//! cublasXt: Level 3 on host views.

use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, thread};

use conformance::prelude::*;
use cublas::{HostPackedRef, HostVecMut, HostVecRef, Xt};
use cublas_sys::driver;

use crate::hosted;
use crate::level3::problems::{self, Form, Rank, TriangularProblem, Update, on_side};

const LARGEST: usize = 100;

pub fn trials(suite: &mut Suite) {
    suite.cases("products", floats!(products));
    suite.cases("updates", floats!(updates));
    suite.cases("triangular", floats!(triangular));
    suite.test("settings", settings);
    suite.test("pinning", pinning);
    suite.test("bad_arguments_are_refused", bad_arguments);
    suite.test("the_current_context_stays", current_context);
    suite.test("a_capture_refuses_it_and_goes_on", in_own_capture);
    suite.test("another_threads_capture_survives", beside_a_capture);
}

fn every_gpu() -> Outcome<Xt> {
    let devices = (0..Device::count()?).map(Device::open);
    Ok(Xt::new(&devices.collect::<cublas::Result<Vec<_>>>()?)?)
}

/// Runs `call` on this thread's handle, with tiles that cut the problem up or hold all of it.
fn with_xt(case: &Case, call: impl FnOnce(&mut Xt) -> cublas::Result<()>) -> Outcome {
    thread_local!(static XT: std::cell::Cell<Option<Xt>> = const { std::cell::Cell::new(None) });
    let mut xt = XT.take().map_or_else(every_gpu, Ok)?;
    xt.set_block_size(case.pick("block size", &[32, 50, 128]))?;
    call(&mut xt)?;
    XT.set(Some(xt));
    Ok(())
}

/// A triangle's elements, column after column or row after row.
fn packed<T: Number>(a: &Matrix, triangle: Triangle, by_rows: bool) -> Vec<T> {
    let (a, triangle) = if by_rows {
        (a.t(), triangle.t())
    } else {
        (a.clone(), triangle)
    };
    let rows = a.shape()[0];
    let inside = |(at, _): &(usize, T)| Part::from(triangle).contains(at % rows, at / rows);
    a.elements()
        .into_iter()
        .enumerate()
        .filter(inside)
        .map(|(_, element)| element)
        .collect()
}

fn products<T: TestFloat>(case: &mut Case) -> Outcome {
    let routines = ["gemm", "symm", "hemm", "spmm"];
    hosted::product::<T>(case, &routines, LARGEST, |drawn, (alpha, a, b, beta, c)| {
        let (side, triangle) = (drawn.side, drawn.triangle);
        let (s, h) = (a.symmetric(triangle), a.hermitian(triangle));
        let by_rows = case.flag("packed by rows");
        let elements = packed(drawn.a, triangle, by_rows);
        with_xt(case, |xt| match drawn.routine {
            "spmm" => {
                let pack = match by_rows {
                    true => HostPackedRef::row_major,
                    false => HostPackedRef::col_major,
                };
                let s = pack(&elements, a.nrows())?.symmetric(triangle);
                on_side!(side, s, b, |a, b| xt.spmm(alpha, a, b, beta, c))
            }
            "gemm" => xt.gemm(alpha, a, b, beta, c),
            "symm" => on_side!(side, s, b, |a, b| xt.symm(alpha, a, b, beta, c)),
            _ => on_side!(side, h, b, |a, b| xt.hemm(alpha, a, b, beta, c)),
        })
    })
}

fn updates<T: TestFloat>(case: &mut Case) -> Outcome {
    let mut p = Update::<T>::draw(
        case,
        case.pick("routine", Rank::ALL),
        case.sizes(["n", "k"], LARGEST),
    )?;
    let (a, b) = (p.a.on_host()?, p.b.on_host()?);
    let (a, b) = (a.view(), b.view());
    p.c.write_on_host(|c| with_xt(case, |xt| problems::update!(xt, p.get, a, b, c)))?;
    p.expect()
}

fn triangular<T: TestFloat>(case: &mut Case) -> Outcome {
    let mut p = TriangularProblem::<T>::draw(case, case.pick("form", Form::ALL), LARGEST)?;
    let (t, b) = (p.t.on_host()?, p.b.on_host()?);
    let (t, b) = (t.view(), b.view());
    p.c.write_on_host(|c| with_xt(case, |xt| problems::triangular!(xt, p.get, t, b, c)))?;
    p.expect(case)
}

/// Multiplies two n×n matrices of ones, and checks the result.
fn multiply_ones(xt: &mut Xt, n: usize, a: &[f32], b: &[f32]) -> Outcome {
    let mut c = vec![0.0; n * n];
    let (a, b) = (
        HostVecRef::from(a).row_major(n, n)?,
        HostVecRef::from(b).col_major(n, n)?,
    );
    xt.gemm(1.0, a, b, 0.0, HostVecMut::from(&mut c).row_major(n, n)?)?;
    ensure!(c.iter().all(|&sum| sum == n as f32));
    Ok(())
}

fn works(xt: &mut Xt) -> Outcome {
    multiply_ones(xt, 3, &[1.0; 9], &[1.0; 9])
}

fn settings(case: &mut Case) -> Outcome {
    let mut xt = Xt::new(&[case.stream.device().clone()])?;
    ensure!(xt.devices().len() == 1 && xt.boards()? == 1 && xt.max_boards()? >= 1);
    ensure!(xt.block_size()? > 0 && !xt.pinning());
    xt.set_block_size(2)?;
    ensure!(xt.block_size()? == 2);
    works(&mut xt)?;
    let (mut a, mut c) = ([1024.5f32], [0.0f32]);
    let (a, one) = (
        HostVecMut::from(&mut a).row_major(1, 1)?,
        HostVecRef::from(&[1.0f32]).row_major(1, 1)?,
    );
    xt.gemm(1.0, &a, one, 0.0, HostVecMut::from(&mut c).row_major(1, 1)?)?;
    ensure!(c == [1024.5]);
    Ok(())
}

fn pinning(case: &mut Case) -> Outcome {
    const N: usize = 512;
    static READ_ONLY: [f32; N * N / 16] = [1.0; N * N / 16];
    let mut xt = every_gpu()?;
    xt.set_pinning(true);
    xt.set_block_size(200)?;
    let (ordinary, mut pinned) = (
        vec![1.0; 3 * N * N],
        case.stream.device().pinned::<f32>(N * N)?,
    );
    pinned.fill(1.0);
    let [first, last, overlapping] = [0, 2 * N * N, 5].map(|start| &ordinary[start..][..N * N]);
    for (a, b) in [
        (first, last),
        (first, first),
        (first, overlapping),
        (&pinned, last),
    ] {
        multiply_ones(&mut xt, N, a, b)?;
    }
    multiply_ones(&mut xt, N / 4, &READ_ONLY, &pinned[..N * N / 16])
        .context("with read-only memory")
}

fn bad_arguments(case: &mut Case) -> Outcome {
    let device = case.stream.device();
    refused(Xt::new(&[]), &["Xt::new", "`devices` is empty"])?;
    refused(Xt::new(&[device.clone(), device.clone()]), &["twice"])?;
    let (mut xt, mut c) = (every_gpu()?, [7.0f64; 6]);
    refused(xt.set_block_size(0), &["set_block_size", "at least 1"])?;
    refused(xt.set_block_size(1 << 32), &["4294967296", "32768"])?;
    let a = HostVecRef::from(&[1.0; 6]).row_major(2, 3)?;
    let mut view = HostVecMut::from(&mut c).row_major(2, 3)?;
    refused(
        xt.gemm(1.0, a, a, 0.0, &mut view),
        &["gemm", "2 rows", "3 columns"],
    )?;
    refused(
        xt.trsm(0.0, a.triangular(Lower), &mut view),
        &["trsm", "3 columns", "2 rows"],
    )?;
    ensure!(c == [7.0; 6]);
    works(&mut xt)
}

/// On a new thread, which has no context: the CUDA runtime would give it one.
fn current_context(_: &mut Case) -> Outcome {
    let current = || {
        let mut context = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        let _ = unsafe { driver::cuCtxGetCurrent(&mut context) };
        context
    };
    let mut xt = every_gpu()?;
    let thread = thread::spawn(move || {
        works(&mut xt)?;
        ensure!(current().is_null(), "the call left a context behind");
        let device = xt.devices()[0].clone();
        device.with_context(|| Ok(()))?;
        works(&mut xt)?;
        drop(xt);
        ensure!(current() == device.as_raw());
        Ok(())
    });
    thread.join().expect("the thread doesn't panic")
}

fn in_own_capture(case: &mut Case) -> Outcome {
    let (mut xt, mut x, mut outcome) = (every_gpu()?, case.stream.zeros::<f32>(1)?, Ok(()));
    let mut graph = case.stream.capture(|| {
        outcome = works(&mut xt);
        x.fill(2.0)
    })?;
    ensure!(outcome.is_err_and(|error| error.to_string().contains("can't be captured")));
    graph.launch()?;
    ensure!(x.to_vec()? == [2.0]);
    works(&mut xt)
}

fn beside_a_capture(case: &mut Case) -> Outcome {
    let (mut xt, mut x) = (every_gpu()?, case.stream.zeros::<f32>(1)?);
    let (opened, is_open) = mpsc::channel();
    let other = thread::spawn(move || {
        is_open
            .recv()
            .map_err(Into::into)
            .and_then(|()| works(&mut xt))
    });
    let mut graph = case.stream.capture(|| {
        opened.send(()).expect("the other thread is listening");
        thread::sleep(Duration::from_millis(30));
        x.fill(2.0)
    })?;
    other.join().expect("the thread doesn't panic")?;
    graph.launch()?;
    ensure!(x.to_vec()? == [2.0]);
    Ok(())
}

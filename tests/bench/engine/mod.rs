//! `linalg`'s engines: `Gpu` beside raw cuSOLVER, `Cpu` beside OpenBLAS, and `Auto` beside both.

mod openblas;
mod problem;
pub mod solver;

use std::rc::Rc;
use std::time::Duration;

use conformance::bench::prelude::*;
use conformance::bench::{on_the_host, require_close};
use linalg::{Auto, Choice, Cpu, Engine, Operation, Route};
use openblas::OpenBlas;
use problem::{Element, Problem, Work};

/// The microseconds of one side, and a sample of its result.
type Measured = (f64, Vec<Complex64>);

fn measure<T: Element>(
    longer: u32,
    problem: &Problem<T>,
    call: &mut dyn FnMut(&mut [T]) -> Outcome,
) -> Outcome<Measured> {
    let mut output = problem.output();
    call(&mut output)?;
    let sample = output
        .iter()
        .step_by((output.len() / 500) | 1)
        .map(|x| x.widened());
    let sample = sample.collect();
    Ok((on_the_host(longer, &mut || call(&mut output))?, sample))
}

fn paired<T: Element>(ours: &Measured, peer: &Measured) -> Outcome<[f64; 2]> {
    require_close(&ours.1, &peer.1, 8.0 * T::FORMAT.epsilon.sqrt())?;
    Ok([ours.0, peer.0])
}

/// Each side is timed this often, in turn with the other, and its least median counts: a core can be
/// half as fast for seconds on end while its neighbour is busy.
const PASSES: usize = 5;

fn least(passes: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|side| {
        passes
            .iter()
            .map(|times| times[side])
            .fold(f64::INFINITY, f64::min)
    })
}

/// A row beside OpenBLAS.
struct Pending {
    work: Work,
    dtype: &'static str,
    ours: Box<dyn Fn() -> Outcome<Measured>>,
    peer: Peer,
    passes: Outcome<Vec<[f64; 2]>>,
}

/// Times the peer, and pairs it with our side.
type Peer = Box<dyn Fn(&OpenBlas, Measured) -> Outcome<[f64; 2]>>;

fn begin<T: Element>(bench: &Bench, work: Work) -> Option<Pending> {
    let (dtype, longer) = (T::FORMAT.name, bench.longer());
    let label = format!("{} {dtype} {}", work.name(), work.size());
    let problem = Rc::new(bench.selects(&label).then(|| Problem::<T>::new(work))?);
    let same = problem.clone();
    Some(Pending {
        work,
        dtype,
        ours: Box::new(move || measure(longer, &same, &mut |out| same.run(&Cpu::new(), out))),
        peer: Box::new(move |library, ours| {
            let peer = measure(longer, &problem, &mut *library.caller(&problem)?)?;
            paired::<T>(&ours, &peer)
        }),
        passes: Ok(Vec::new()),
    })
}

/// OpenBLAS's threads spin for a tenth of a second after a call, so the sides take turns at all the
/// rows and not at each.
fn finish(bench: &mut Bench, rows: Vec<Option<Pending>>) {
    let (mut rows, library) = (Vec::from_iter(rows.into_iter().flatten()), OpenBlas::load());
    let settle = || std::thread::sleep(Duration::from_millis(150));
    match &library {
        Ok(library) => {
            println!("  peer: {}", library.version);
            for _ in 0..PASSES {
                settle();
                let ours = Vec::from_iter(rows.iter().map(|row| (row.ours)()));
                for (row, ours) in rows.iter_mut().zip(ours) {
                    match (
                        ours.and_then(|ours| (row.peer)(library, ours)),
                        &mut row.passes,
                    ) {
                        (Ok(times), Ok(passes)) => passes.push(times),
                        (Err(error), passes) => *passes = Err(error),
                        (Ok(_), Err(_)) => {}
                    }
                }
            }
            settle();
        }
        Err(error) => {
            (rows.iter_mut()).for_each(|row| row.passes = Err(anyhow::anyhow!("{error:#}")))
        }
    }
    for row in rows {
        let names = [row.work.name(), row.dtype, &row.work.size()];
        bench.host_row(names, || match &row.passes {
            Ok(passes) => Ok(least(passes)),
            Err(error) => bail!("{error:#}"),
        });
    }
}

pub fn cpu_batched(bench: &mut Bench) {
    let mut rows = Vec::new();
    let drawn = [bench.draw(2..=5) * 2 + 1, bench.draw(6..=15) * 2 + 1];
    for n in [2, 3, 4, 6, 8, 12, 16, 24, 32].into_iter().chain(drawn) {
        for operation in [Operation::Gemm, Operation::Gemv, Operation::Ger] {
            let count = bench.draw(1 << 19..=1 << 20) / (n * n).max(32);
            let work = Work::new(operation, n).batched(count);
            rows.extend([begin::<f32>(bench, work), begin::<f64>(bench, work)]);
        }
    }
    finish(bench, rows);
}

/// Work of about each size.
fn drawn(bench: &mut Bench, table: &[(Operation, &[usize])]) -> Vec<Work> {
    let each = |&(operation, sizes): &(_, &[usize])| {
        Vec::from_iter(
            sizes
                .iter()
                .map(|&n| Work::new(operation, bench.draw(n..=n + n / 8))),
        )
    };
    table.iter().flat_map(each).collect()
}

pub fn cpu_dense(bench: &mut Bench) {
    use Operation::*;
    let table: &[(_, &[_])] = &[
        (Dot, &[4000, 300_000, 8_000_000]),
        (Gemv, &[100, 700, 3000]),
        (Ger, &[100, 700, 3000]),
        (Gemm, &[60, 300, 1500]),
        (Potrf, &[60, 400, 2000]),
        (Getrf, &[60, 400, 1600]),
        (Sytrf, &[60, 900]),
        (Geqp3, &[60, 600]),
        (Syev, &[60, 500]),
        (Gesvd, &[60, 350]),
    ];
    let mut rows = Vec::new();
    for work in drawn(bench, table) {
        rows.extend([begin::<f32>(bench, work), begin::<f64>(bench, work)]);
    }
    let table: &[(_, &[_])] = &[
        (Gemv, &[700]),
        (Gemm, &[500]),
        (Potrf, &[600]),
        (Getrf, &[600]),
    ];
    for work in drawn(bench, table) {
        rows.extend([
            begin::<Complex32>(bench, work),
            begin::<Complex64>(bench, work),
        ]);
    }
    finish(bench, rows);
}

/// The sizes lie on both sides of where the GPU starts to win.
pub fn routed(bench: &mut Bench) {
    use Operation::*;
    let table: &[(_, &[_])] = &[
        (Dot, &[2_000_000]),
        (Gemv, &[1500]),
        (Gemm, &[100, 300, 700, 1800]),
        (Syrk, &[400, 1600]),
        (Trsm, &[300, 1200]),
        (Potrf, &[150, 500, 1800]),
        (Getrf, &[150, 500, 1400]),
        (Sytrf, &[200, 900]),
        (Geqp3, &[100, 500]),
        (Syev, &[50, 150, 400]),
        (Gesvd, &[60, 250]),
        (PreparedDense, &[300, 2000]),
        (CsrMm, &[30_000]),
        (CsrGemm, &[500, 10_000]),
        (PreparedCsr, &[3000, 100_000]),
    ];
    let mut works = drawn(bench, table);
    for (operation, n) in [
        (Gemm, 8),
        (Gemm, 48),
        (Potrf, 8),
        (Potrf, 30),
        (Getrf, 8),
        (Getrf, 30),
    ] {
        works.push(Work::new(operation, n).batched(bench.draw(1 << 20..=1 << 21) / (n * n)));
    }
    let engines = linalg::Gpu::open(0).map(|gpu| {
        [Choice::Auto, Choice::Cpu, Choice::Gpu]
            .map(|choice| Auto::between(Cpu::new(), gpu.clone(), choice))
    });
    for work in works {
        match bench.pick(&[false, true]) {
            false => route::<f32>(bench, &engines, work),
            true => route::<f64>(bench, &engines, work),
        }
    }
}

fn route<T: Element + linalg::RealNumber>(
    bench: &mut Bench,
    engines: &cublas::Result<[Auto; 3]>,
    work: Work,
) {
    let longer = bench.longer();
    bench.host_row([work.name(), T::FORMAT.name, &work.size()], || {
        let ([auto, cpu, gpu], problem) = (engines.clone()?, Problem::<T>::new(work));
        let sparse = work
            .operation
            .is_sparse()
            .then(|| problem::scattered(work.n))
            .transpose()?;
        let time = |engine| {
            measure(longer, &problem, &mut |out| match &sparse {
                Some(sparse) => problem.run_sparse(engine, sparse, out),
                None => problem.run(engine, out),
            })
        };
        let (mut beside_cpu, mut beside_gpu) = (Vec::new(), Vec::new());
        for pass in 0..PASSES {
            // Whichever follows the GPU finds the cores' caches cold, so the other two change places.
            let is_first = pass % 2 == 1;
            let [first, last] = if is_first {
                [&auto, &cpu]
            } else {
                [&cpu, &auto]
            };
            let (first, on_gpu, last) = (time(first)?, time(&gpu)?, time(last)?);
            let [ours, on_cpu] = if is_first {
                [first, last]
            } else {
                [last, first]
            };
            beside_cpu.push(paired::<T>(&ours, &on_cpu)?);
            beside_gpu.push(paired::<T>(&ours, &on_gpu)?);
        }
        let ([ours, on_cpu], [_, on_gpu]) = (least(&beside_cpu), least(&beside_gpu));
        let (operation, shape) = work.planned();
        let sent = auto.plan(operation, T::TYPE, shape)?.route != Route::Cpu;
        let taken = if sent { "GPU" } else { "CPU" };
        println!("  CPU {on_cpu:.0} µs, GPU {on_gpu:.0} µs; takes the {taken}:");
        Ok([ours, on_cpu.min(on_gpu)])
    });
}

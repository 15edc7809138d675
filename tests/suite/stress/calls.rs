//! Every routine on random operands: each call is refused or stays inside its guard bands.

use std::collections::BTreeMap;
use std::time::Duration;

use conformance::prelude::*;
use fastrand::Rng;

use super::operands::{Call, Inputs, Output};
use super::routines::{self, Routine};
use super::shapes::size;
use super::{scaled, side_by_side};

const THREADS: usize = 8;
/// No routine has more.
const MOST_OUTPUTS: usize = 4;
/// Sizes just past those from which our kernels for long operands are chosen.
const LONG: [usize; 6] = [130, 260, 390, 520, 1030, 4100];

/// What one thread saw of each routine.
struct Tally {
    /// The calls that were accepted, and had elements to write.
    worked: Vec<usize>,
    /// The first call that failed.
    failures: BTreeMap<usize, String>,
}

pub fn test(mut rng: Rng, time: Duration) -> Outcome {
    let (device, routines) = (Device::open(0)?, routines::all());
    let (seed, count) = (rng.u64(..1 << 32), scaled(1_000_000, time));
    let tallies = side_by_side(THREADS, |number| {
        let rng = Rng::with_seed(seed + number as u64);
        random_calls(&device, &routines, rng, count.div_ceil(THREADS))
    })?;
    let failures = BTreeMap::from_iter(tallies.iter().flat_map(|tally| &tally.failures));
    let failures = Vec::from_iter(failures.into_values().cloned());
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));

    let worked = |index: usize| tallies.iter().map(|tally| tally.worked[index]).sum();
    let (indices, len) = (0..routines.len(), routines.len());
    let total: usize = indices.clone().map::<usize, _>(worked).sum();
    eprintln!("{total} of {count} calls of {len} routines were accepted and not empty");
    let idle = indices.filter(|&index| worked(index) == 0);
    let idle = Vec::from_iter(idle.map(|index| routines[index].name()));
    ensure!(idle.is_empty(), "never accepted: {idle:#?}");
    ensure!(count / 4 < total && total < count);
    Ok(())
}

fn random_calls(
    device: &Device,
    routines: &[Routine],
    mut rng: Rng,
    count: usize,
) -> Outcome<Tally> {
    let stream = device.stream()?;
    let (mut blas, inputs) = (Handle::new(&stream)?, Inputs::new(&stream)?);
    let (mut worked, mut failures) = (vec![0; routines.len()], BTreeMap::new());
    // From different starts, so that a fault finds the threads in different routines.
    let turns = routines.iter().enumerate().cycle();
    for (index, routine) in turns.skip(rng.usize(..routines.len())).take(count) {
        blas.set_routing([Routing::Fastest, Routing::CublasOnly][rng.usize(..2)]);
        match random_call(&blas, &inputs, routine, rng.fork()) {
            Ok(did_work) => worked[index] += usize::from(did_work),
            Err(error) => {
                failures.entry(index).or_insert(format!("{error:#}"));
                if stream.synchronize().is_err() {
                    break;
                }
            }
        }
    }
    Ok(Tally { worked, failures })
}

/// Returns whether the call was accepted, and had elements to write.
fn random_call(blas: &Handle, inputs: &Inputs, routine: &Routine, mut rng: Rng) -> Outcome<bool> {
    let mut sizes = [(); 3].map(|()| size(&mut rng));
    if rng.u8(..128) == 0 {
        sizes[rng.usize(..3)] = LONG[rng.usize(..LONG.len())];
    }
    let mut outputs: [Option<Box<dyn Output>>; MOST_OUTPUTS] = Default::default();
    let call = Call {
        blas,
        sizes,
        count: rng.usize(1..4),
        inputs,
        outputs: outputs.iter_mut().into(),
        rng: rng.into(),
        drawn: Default::default(),
    };
    let result = (routine.call)(&call);
    let (drawn, routing) = (call.drawn.take(), blas.routing());
    let case = || {
        let name = routine.name();
        format!("{name}, {routing:?}, with m, n and k of {sizes:?}, on {drawn:?}, gave {result:?}")
    };
    let mut did_work = result.is_ok();
    for output in outputs.iter_mut().flatten() {
        output.check(result.is_ok()).with_context(case)?;
        did_work &= !output.is_empty();
    }
    Ok(did_work)
}

//! Every routine on random operands: each call is refused or stays inside its guard bands.

use std::collections::BTreeMap;

use conformance::prelude::*;
use fastrand::Rng;

use super::operands::{Call, Inputs, Output, Side};
use super::shapes::size;
use super::side_by_side;

const THREADS: usize = 8;
/// No routine has more.
const MOST_OUTPUTS: usize = 4;
/// Sizes just past those from which our kernels for long operands are chosen.
const LONG: [usize; 6] = [130, 260, 390, 520, 1030, 4100];

/// What routines are called on. Each thread has its own.
pub trait Subject: Sized {
    type Side: Side;

    fn open() -> cublas::Result<Self>;

    fn stream(&self) -> Option<&Stream> {
        None
    }

    /// Draws its settings for the next call, and names them.
    fn vary(&mut self, _: &mut Rng) -> &'static str {
        std::any::type_name::<Self>()
    }
}

pub struct Routine<S> {
    pub element: &'static str,
    pub text: &'static str,
    pub call: for<'a> fn(&'a S, &'a Call<'a>) -> cublas::Result<()>,
}

impl<S> Routine<S> {
    fn name(&self) -> String {
        format!("{} in {}", self.text, self.element)
    }
}

/// A [`Routine`] for each row, in which `$x` makes operands of `$type`.
macro_rules! routines {
    (|$on:ident: $subject:ty, $x:ident: $type:ty, $sizes:pat_param| $($row:expr;)*) => {
        vec![$(super::calls::Routine::<$subject> {
            element: <$type>::FORMAT.name,
            text: stringify!($row),
            call: |subject, call| {
                let operands = call.operands::<$type, <$subject as Subject>::Side>();
                #[allow(unused_variables)]
                let ($on, $x, $sizes) = (subject, operands, call.sizes);
                $row.map(drop)
            },
        }),*]
    };
}
pub(super) use routines;

/// What one thread saw of each routine.
struct Tally {
    /// The calls that were accepted, and had elements to write.
    worked: Vec<usize>,
    /// The first call that failed.
    failures: BTreeMap<usize, String>,
}

/// Makes `count` calls, taking the routines in turn.
pub fn test<S: Subject>(routines: &[Routine<S>], rng: &mut Rng, count: usize) -> Outcome {
    let seed = rng.u64(..1 << 32);
    let tallies = side_by_side(THREADS, |number| {
        let rng = Rng::with_seed(seed + number as u64);
        random_calls(routines, rng, count.div_ceil(THREADS))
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

fn random_calls<S: Subject>(routines: &[Routine<S>], mut rng: Rng, count: usize) -> Outcome<Tally> {
    let mut subject = S::open()?;
    let inputs = Inputs::new(subject.stream())?;
    let (mut worked, mut failures) = (vec![0; routines.len()], BTreeMap::new());
    // From different starts, so that a fault finds the threads in different routines.
    let turns = routines.iter().enumerate().cycle();
    for (index, routine) in turns.skip(rng.usize(..routines.len())).take(count) {
        match random_call(&mut subject, &inputs, routine, rng.fork()) {
            Ok(did_work) => worked[index] += usize::from(did_work),
            Err(error) => {
                failures.entry(index).or_insert(format!("{error:#}"));
                if subject
                    .stream()
                    .is_some_and(|stream| stream.synchronize().is_err())
                {
                    break;
                }
            }
        }
    }
    Ok(Tally { worked, failures })
}

/// Returns whether the call was accepted, and had elements to write.
fn random_call<S: Subject>(
    subject: &mut S,
    inputs: &Inputs,
    routine: &Routine<S>,
    mut rng: Rng,
) -> Outcome<bool> {
    let settings = subject.vary(&mut rng);
    let mut sizes = [(); 3].map(|()| size(&mut rng));
    if rng.u8(..128) == 0 {
        sizes[rng.usize(..3)] = LONG[rng.usize(..LONG.len())];
    }
    let mut outputs: [Option<Box<dyn Output>>; MOST_OUTPUTS] = Default::default();
    let call = Call {
        stream: subject.stream(),
        sizes,
        count: rng.usize(1..4),
        inputs,
        outputs: outputs.iter_mut().into(),
        rng: rng.into(),
        drawn: Default::default(),
    };
    let result = (routine.call)(subject, &call);
    let drawn = call.drawn.take();
    let case = || {
        let name = routine.name();
        format!("{name}, {settings}, with m, n and k of {sizes:?}, on {drawn:?}, gave {result:?}")
    };
    // A factorization that reads poison refuses it.
    let met_poison = result
        .as_ref()
        .is_err_and(|error| error.to_string().contains("NaN"));
    ensure!(!met_poison, case());
    let mut did_work = result.is_ok();
    for output in outputs.iter_mut().flatten() {
        output.check(result.is_ok()).with_context(case)?;
        did_work &= !output.is_empty();
    }
    Ok(did_work)
}

//! Long runs: many threads, many cycles and many shapes.

use std::thread;
use std::time::Duration;

use conformance::prelude::*;

mod calls;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod cycles;
#[cfg(feature = "engine")]
mod engine;
mod operands;
mod routines;
mod shapes;
mod threads;

pub fn trials(suite: &mut Suite) {
    suite.long(
        "sixteen_threads_get_the_bits_of_a_serial_run",
        threads::test,
    );
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    suite.long("making_and_dropping_leaves_memory_flat", cycles::test);
    suite.long(
        "random_calls_stay_inside_their_operands",
        |mut rng, time| calls::test(&routines::all(), &mut rng, scaled(1_000_000, time)),
    );
    #[cfg(feature = "engine")]
    engine::trials(suite);
    suite.drawn("a_million_random_views_stay_inside", false, shapes::views);
}

/// `count` for a run of a minute, and in proportion for any other.
fn scaled(count: usize, time: Duration) -> usize {
    count * time.as_secs() as usize / 60
}

/// Runs `work` on `count` threads, each with its number.
fn side_by_side<R: Send>(
    count: usize,
    work: impl Fn(usize) -> Outcome<R> + Sync,
) -> Outcome<Vec<R>> {
    thread::scope(|scope| {
        let work = &work;
        let workers = Vec::from_iter((0..count).map(|number| scope.spawn(move || work(number))));
        let results = workers.into_iter().map(|worker| worker.join());
        results
            .map(|result| result.expect("no thread panics"))
            .collect()
    })
}

//! Keeps the team's threads on different cores.
//!
//! On a busy machine Linux wakes a thread on a core that another already has, and takes tens of
//! milliseconds to part them. Until then every job takes twice as long.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::thread::{
    CpuSet, SecureComputingMode, sched_getaffinity, sched_getcpu, sched_setaffinity,
    secure_computing_mode,
};

use super::team::SEATS;

const NOWHERE: usize = usize::MAX;

/// The core where each seat's thread was last seen.
static CORES: [AtomicUsize; SEATS] = [const { AtomicUsize::new(NOWHERE) }; SEATS];

/// Records this thread's core, and says whether an earlier seat has it too.
pub fn is_shared(seat: usize) -> bool {
    let core = sched_getcpu();
    if CORES[seat].load(Relaxed) != core {
        CORES[seat].store(core, Relaxed);
    }
    CORES[..seat]
        .iter()
        .any(|other| other.load(Relaxed) == core)
}

pub fn leave(seat: usize) {
    CORES[seat].store(NOWHERE, Relaxed);
}

/// Moves this thread to a core that it may use and no seat has. It is not bound to that core.
pub fn move_away() -> Option<()> {
    // A filter may kill the process for setting an affinity.
    let is_filtered = !matches!(secure_computing_mode(), Ok(SecureComputingMode::Disabled));
    if is_filtered {
        return None;
    }
    let allowed = sched_getaffinity(None).ok()?;
    let mut free = allowed;
    let taken = CORES.iter().map(|core| core.load(Relaxed));
    (taken.filter(|&core| core < CpuSet::MAX_CPU)).for_each(|core| free.unset(core));
    sched_setaffinity(None, &free).ok()?;
    sched_setaffinity(None, &allowed).ok()
}

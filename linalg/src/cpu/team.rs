//! Threads for work that may take only microseconds.
//!
//! Waking rayon's threads takes as long as a middling gemv, and its work stealing moves a matrix's
//! parts from one core's cache to another's. So some of the pool's threads take a *seat* here, stay
//! awake briefly after a job, and get the same pieces of the next. A thread that runs out takes pieces
//! from other seats, so the caller never waits for a helper to arrive.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

#[cfg(target_os = "linux")]
use super::cores;

#[cfg(not(target_os = "linux"))]
mod cores {
    pub fn is_shared(_: usize) -> bool {
        true
    }

    pub fn leave(_: usize) {}

    pub fn move_away() -> Option<()> {
        None
    }
}

/// How long a helper keeps its thread after a job.
const LINGER: Duration = Duration::from_micros(200);
/// After this long a helper leaves between two jobs, so that it can't starve the pool's other work.
const STINT: Duration = Duration::from_millis(100);
/// How long helpers have to arrive before they are called again, as their pool may be busy.
const SUMMONS: Duration = Duration::from_millis(1);
/// How often a thread looks at its own seat before it looks at the others.
const PATIENCE: usize = 48;
pub const SEATS: usize = 256;

type Task<'a> = &'a (dyn Fn(usize) + Sync);

/// Whether a caller has the team.
static HIRED: AtomicBool = AtomicBool::new(false);
/// What to do for each piece. It is valid while `UNFINISHED` is not 0.
static TASK: CachePadded<AtomicPtr<Task<'static>>> =
    CachePadded::new(AtomicPtr::new(std::ptr::null_mut()));
static UNFINISHED: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));
/// The seats of the job whose pieces have all been dealt, or 0.
static WORKING: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));
static DISMISSED: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));
static SEATED: [AtomicBool; SEATS] = [const { AtomicBool::new(false) }; SEATS];
static HANDS: [CachePadded<Hand>; SEATS] =
    [const { CachePadded::new(Hand(AtomicU64::new(0))) }; SEATS];

/// The range of pieces that a seat has yet to start: its start in the low half, its end in the high.
struct Hand(AtomicU64);

impl Hand {
    fn deal(&self, start: usize, end: usize) {
        self.0.store(start as u64 | (end as u64) << 32, Release);
    }

    /// The owner takes from the front, and others from the back.
    fn take(&self, is_owner: bool) -> Option<usize> {
        let ends = |word: u64| (word as u32 as usize, (word >> 32) as usize);
        let shorten = |word| {
            let (start, end) = ends(word);
            (start < end).then(|| if is_owner { word + 1 } else { word - (1 << 32) })
        };
        let (start, end) = ends(self.0.fetch_update(Acquire, Relaxed, shorten).ok()?);
        Some(if is_owner { start } else { end - 1 })
    }
}

/// What `work` gives for each piece, on at most `threads` threads. `work` must not use the pool.
pub fn map<W: Send, R: Send>(
    threads: usize,
    pieces: impl Iterator<Item = W>,
    work: impl Fn(W) -> R + Sync,
) -> Vec<R> {
    if threads < 2 {
        return pieces.map(work).collect();
    }
    let slots =
        Vec::from_iter(pieces.map(|piece| CachePadded::new(Mutex::new((Some(piece), None)))));
    run(threads, slots.len(), &|index| {
        let (piece, result) = &mut *slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        *result = (piece.take()).map(|piece| catch_unwind(AssertUnwindSafe(|| work(piece))));
    });
    (slots.into_iter())
        .filter_map(|slot| slot.into_inner().into_inner().ok()?.1)
        .map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
        .collect()
}

/// `task` must not unwind.
fn run(threads: usize, pieces: usize, task: Task<'_>) {
    for first in 0..pieces {
        let seats = threads.min(SEATS).min(pieces - first);
        // While another caller has the team, this one goes on alone.
        if seats > 1 && u32::try_from(pieces).is_ok() && !HIRED.swap(true, Acquire) {
            lead(seats, first, pieces, task);
            return HIRED.store(false, Release);
        }
        task(first);
    }
}

fn lead(seats: usize, first: usize, end: usize, task: Task<'_>) {
    cores::is_shared(0);
    recruit(seats);
    TASK.store((&raw const task).cast_mut().cast(), Relaxed);
    UNFINISHED.store(end - first, Relaxed);
    let start = |seat: usize| first + (seat * (end - first)).div_ceil(seats);
    for (seat, hand) in HANDS[..seats].iter().enumerate() {
        hand.deal(start(seat), start(seat + 1));
    }
    WORKING.store(seats, Release);
    let mut spins = 0;
    work_through(|| HANDS[0].take(true));
    while UNFINISHED.load(Acquire) > 0 {
        spins += 1;
        if spins % PATIENCE != 0 {
            std::hint::spin_loop();
        } else if !work_through(|| any_piece(0, seats)) && spins > 16 * PATIENCE {
            std::thread::yield_now();
        }
    }
    WORKING.store(0, Relaxed);
}

/// Starts a helper for each empty seat. One wakes the others, which spares the caller that time.
fn recruit(seats: usize) {
    if DISMISSED.load(Relaxed) {
        DISMISSED.store(false, Relaxed);
    }
    let is_empty = |&seat: &usize| !SEATED[seat].load(Relaxed);
    if !(1..seats).any(|seat| is_empty(&seat)) {
        return;
    }
    let (mut latest, now) = (latest_call(), Instant::now());
    if latest.is_some_and(|(time, called)| now - time < SUMMONS && called >= seats) {
        return;
    }
    *latest = Some((now, seats));
    rayon::spawn(move || {
        let mut empty = (1..seats).filter(is_empty);
        let own = empty.next();
        empty.for_each(|seat| rayon::spawn(move || help(seat, now)));
        own.into_iter().for_each(|seat| help(seat, now));
    });
}

/// When helpers were last called, and for how many seats, unless one has left since.
fn latest_call() -> MutexGuard<'static, Option<(Instant, usize)>> {
    static LATEST: Mutex<Option<(Instant, usize)>> = Mutex::new(None);
    LATEST.lock().unwrap_or_else(PoisonError::into_inner)
}

fn any_piece(seat: usize, seats: usize) -> Option<usize> {
    ((seat..seats).chain(0..seat)).find_map(|other| HANDS[other].take(other == seat))
}

/// Does the pieces that `next` takes from the hands, and says whether there were any.
fn work_through(next: impl FnMut() -> Option<usize>) -> bool {
    // SAFETY: a piece that was taken still counts in `UNFINISHED`, so its `lead` has not returned,
    // and `deal` published the task.
    let work = |piece| unsafe { (*TASK.load(Relaxed))(piece) };
    let done = std::iter::from_fn(next)
        .map(work)
        .fold(0, |done, ()| done + 1);
    if done > 0 {
        UNFINISHED.fetch_sub(done, Release);
    }
    done > 0
}

fn help(seat: usize, called: Instant) {
    if SEATED[seat].swap(true, AcqRel) {
        return;
    }
    let (mut needed, mut can_move, mut waits) = (called, true, 0);
    loop {
        if cores::is_shared(seat) {
            can_move = can_move && cores::move_away().is_some();
            std::thread::yield_now();
        }
        let mut worked = false;
        for _ in 0..PATIENCE {
            worked = work_through(|| HANDS[seat].take(true));
            if worked {
                break;
            }
            std::hint::spin_loop();
        }
        let (seats, now) = (WORKING.load(Acquire), Instant::now());
        waits = if worked || seat >= seats {
            0
        } else {
            waits + 1
        };
        if worked {
            needed = now;
        } else if seat < seats {
            // The caller goes first, so that an absent helper's data stays in one cache.
            if waits > 4 {
                work_through(|| any_piece(seat, seats));
            }
            needed = Instant::now();
        } else if now - needed > LINGER || now - called > STINT || DISMISSED.load(Relaxed) {
            break;
        }
    }
    cores::leave(seat);
    SEATED[seat].store(false, Release);
    *latest_call() = None;
}

/// Gives the helpers' threads back to the pool, for other work.
pub fn dismiss() {
    DISMISSED.store(true, Relaxed);
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_piece_is_done_once_whoever_else_is_calling() {
        let count_up = || {
            let mut counts = [0; 70];
            for round in 0..2000 {
                let (threads, width) = (1 + round % 7, 1 + round % 9);
                let lengths = super::map(threads, counts.chunks_mut(width), |part| {
                    part.iter_mut().for_each(|count| *count += 1);
                    part.len()
                });
                assert!(lengths.into_iter().eq(counts.chunks(width).map(<[_]>::len)));
            }
            assert_eq!(counts, [2000; 70]);
        };
        std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(count_up))));
    }

    #[test]
    fn a_piece_may_share_out_its_own_work() {
        let inner = |outer: usize| super::map(3, 0..5, |inner| outer * inner).iter().sum();
        assert_eq!(super::map::<_, usize>(3, 0..4, inner), [0, 10, 20, 30]);
    }

    #[test]
    #[should_panic(expected = "the third")]
    fn a_panic_reaches_the_caller() {
        super::map(2, 0..4, |piece| assert_ne!(piece, 2, "the third"));
    }
}

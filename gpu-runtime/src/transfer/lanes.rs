//! The threads and pinned memory that staged copies borrow. They are made when first needed, are
//! bounded, and last until the device closes.

use std::mem;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::context::lock;
use crate::{Error, Event, Pinned, Result, Stream, returning_errors};

pub(super) const CHUNK_BYTES: usize = 2 << 20;
/// This many fill the link in one direction.
const LANES_PER_COPY: usize = 8;
/// Enough for a copy each way. With two chunks each, that is 64 MiB of pinned memory for a device.
const MAX_LANES: usize = 2 * LANES_PER_COPY;
/// How long the workers' last pieces are watched for. Waking from a sleep would add as much again.
const LAST_PIECES: Duration = Duration::from_micros(300);

pub(super) struct Lane {
    /// Two chunks, as words so that any element is aligned.
    pub chunks: Pinned<u64>,
    /// Where the card finishes with each.
    pub done: [Event; 2],
    /// The chunk that was used less lately.
    pub turn: usize,
}

impl Drop for Lane {
    fn drop(&mut self) {
        for done in &self.done {
            // A wait fails only when the context is lost, and then the copy has stopped too.
            let _ = returning_errors(|| done.synchronize());
        }
    }
}

type Task<'a> = &'a (dyn Fn(&mut Lane) -> Result<()> + Sync);

/// A lane and the work that is offered to it. A thread keeps it locked while it works.
struct Desk {
    lane: Lane,
    task: Option<Task<'static>>,
    outcome: Option<thread::Result<Result<()>>>,
}

impl Desk {
    fn work(&mut self) {
        if let Some(task) = self.task.take() {
            let attempt = || returning_errors(|| task(&mut self.lane));
            self.outcome = Some(catch_unwind(AssertUnwindSafe(attempt)));
        }
    }
}

/// A lane with a thread. Starting one for each copy would cost as much as moving 16 MiB.
struct Worker {
    desk: Arc<Mutex<Desk>>,
    bell: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    fn new(stream: &Stream) -> Option<Self> {
        let lane = Lane {
            chunks: stream
                .device()
                .pinned(2 * CHUNK_BYTES / size_of::<u64>())
                .ok()?,
            done: [stream.mark().ok()?, stream.mark().ok()?],
            turn: 0,
        };
        let desk = Arc::new(Mutex::new(Desk {
            lane,
            task: None,
            outcome: None,
        }));
        let ((bell, rings), own) = (channel(), desk.clone());
        let thread = thread::Builder::new()
            .name("gpu-staging".into())
            .spawn(move || rings.iter().for_each(|()| lock(&own).work()))
            .ok()?;
        Some(Self {
            desk,
            bell: Some(bell),
            thread: Some(thread),
        })
    }

    /// Waits for the task if it has begun, and otherwise takes it back.
    fn finish(&self, sleep_after: Instant) -> Option<thread::Result<Result<()>>> {
        let mut desk = loop {
            match self.desk.try_lock() {
                Ok(desk) => break desk,
                Err(_) if Instant::now() < sleep_after => std::hint::spin_loop(),
                Err(_) => break lock(&self.desk),
            }
        };
        desk.task = None;
        desk.outcome.take()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.bell = None;
        drop(self.thread.take().map(JoinHandle::join));
    }
}

/// A device's workers.
#[derive(Default)]
struct Stock {
    idle: Vec<Worker>,
    made: usize,
}

/// The workers of one copy. Dropping it gives them back.
#[derive(Default)]
pub(super) struct Team<'a> {
    workers: Vec<Worker>,
    stock: Option<&'a Mutex<Stock>>,
}

impl<'a> Team<'a> {
    /// Up to `wanted` workers: fewer when other copies have them, or memory or threads can't be had.
    pub fn hire(stream: &'a Stream, wanted: usize) -> Self {
        let (shared, wanted) = (
            stream.device().local::<Mutex<Stock>>(),
            wanted.min(LANES_PER_COPY),
        );
        let mut stock = lock(shared);
        if stock.idle.len() < wanted && stock.made < MAX_LANES {
            let most = thread::available_parallelism()
                .map_or(1, NonZero::get)
                .min(MAX_LANES);
            while stock.idle.len() < wanted
                && stock.made < most
                && let Some(worker) = Worker::new(stream)
            {
                stock.idle.push(worker);
                stock.made += 1;
            }
        }
        let kept = stock.idle.len().saturating_sub(wanted);
        Self {
            workers: stock.idle.split_off(kept),
            stock: Some(shared),
        }
    }

    pub fn len(&self) -> usize {
        self.workers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.workers.is_empty()
    }

    /// Runs `task` on this thread in one worker's lane, and on each other worker that wakes before that
    /// ends. It waits only for those, so a slow start costs no more than working alone.
    pub fn run(&mut self, task: Task<'_>) -> Result<()> {
        let Some((own, others)) = self.workers.split_last() else {
            return Ok(());
        };
        // SAFETY: nothing unwinds until `finish` has taken the task from every desk.
        let task = unsafe { mem::transmute::<Task<'_>, Task<'static>>(task) };
        for worker in &self.workers {
            lock(&worker.desk).task = Some(task);
        }
        for bell in others.iter().filter_map(|worker| worker.bell.as_ref()) {
            let _ = bell.send(());
        }
        lock(&own.desk).work();
        let sleep_after = Instant::now() + LAST_PIECES;
        let outcomes = (self.workers.iter()).filter_map(|worker| worker.finish(sleep_after));
        let panicked = |_| Err(Error::invalid("self", "lost part of a copy to a panic"));
        (Vec::from_iter(outcomes).into_iter())
            .try_for_each(|outcome| outcome.unwrap_or_else(panicked))
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        if let Some(stock) = self.stock {
            lock(stock).idle.append(&mut self.workers);
        }
    }
}

//! Recording calls into a graph, and replaying it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, mem, ptr};

use cublas_sys::driver::{self as cu, CUgraph, CUgraphExec, CUstream};

use crate::context::{Context, Shared, driver, lock};
use crate::memory::Allocation;
use crate::queue::Gate;
use crate::report::Flag;
use crate::{Cause, Error, Memory, Result, Stream};

/// Recorded calls that one [`launch`](Self::launch) replays. Made by [`Stream::capture`].
///
/// The graph keeps alive every buffer, workspace and kernel that the calls used. Host scalars are
/// fixed at capture; device memory is read at each replay.
pub struct Graph {
    executable: Shared<CUgraphExec>,
    owned: bool,
    holdings: Holdings,
    stream: Stream,
}

/// What a graph's nodes refer to.
#[derive(Default)]
struct Holdings {
    memory: Vec<Arc<Allocation>>,
    objects: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Drop for Holdings {
    fn drop(&mut self) {
        for memory in &self.memory {
            memory.release_from_graph();
        }
    }
}

/// This thread's capture. It has a stream of its own, so other threads' work never lands in it.
struct Recording {
    private: Stream,
    holdings: Holdings,
    held: HashSet<*const ()>,
    progress: Progress,
}

thread_local! {
    static CAPTURING: Cell<bool> = const { Cell::new(false) };
    static BARRING: Cell<bool> = const { Cell::new(false) };
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

impl Stream {
    /// Records the GPU calls that `calls` makes on this thread, without running them, into a graph
    /// that launches on this stream.
    ///
    /// ```no_run
    /// # fn main() -> gpu_runtime::Result<()> {
    /// # let stream = gpu_runtime::Device::open(0)?.stream()?;
    /// let (mut x, mut y) = (stream.zeros::<f32>(2)?, stream.zeros::<f32>(2)?);
    /// let mut graph = stream.capture(|| stream.copy(&x, &mut y))?;
    /// x.copy_from(&[1.0, 2.0])?;
    /// graph.launch()?;
    /// assert_eq!(y.to_vec()?, [1.0, 2.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Whatever `calls` returns. Inside it, a call that waits, moves data to or from the host or
    /// runs on another device returns an error and records nothing. The streams stay usable.
    #[track_caller]
    pub fn capture(&self, calls: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let capture = self.routine("capture", || Capture::begin(self))?;
        calls()?;
        self.routine("capture", || capture.finish())
    }
}

impl Graph {
    /// Adopts a graph that other code instantiated and will destroy. It holds `operands` and orders
    /// its launches against them, as a captured graph does.
    ///
    /// # Errors
    /// If an operand is on another device or can't be captured, or this thread is capturing.
    ///
    /// # Safety
    /// `raw` is on `stream`'s device, and stays live until the result is dropped. A launch has no
    /// race within itself, and of our memory uses only `operands` and writes none that is frozen.
    #[track_caller]
    pub unsafe fn from_raw(
        stream: &Stream,
        raw: CUgraphExec,
        operands: &[Memory<'_>],
    ) -> Result<Self> {
        stream.routine("Graph::from_raw", || {
            let mut empty = stream.capture(|| stream.enqueue(operands, |_| Ok(())))?;
            Ok(Self {
                executable: Shared(raw),
                owned: false,
                holdings: mem::take(&mut empty.holdings),
                stream: stream.clone(),
            })
        })
    }

    /// Queues one replay, after all earlier calls on the graph's buffers and before all later ones.
    #[track_caller]
    pub fn launch(&mut self) -> Result<()> {
        self.stream.routine("Graph::launch", || {
            refuse("launching a graph")?;
            let _alone = Gate::take(self.stream.device())?;
            let operands = [Memory::of(&self.holdings.memory)];
            // SAFETY: the holdings keep alive all that the nodes use, and `enqueue` orders them.
            self.stream.enqueue(&operands, |queue| unsafe {
                driver!(cuGraphLaunch(self.executable.0, queue.as_raw()))
            })
        })
    }

    /// The stream that the graph launches on.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The driver's handle, valid while the graph lives.
    pub fn as_raw(&self) -> CUgraphExec {
        self.executable.0
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let buffers = self.holdings.memory.len();
        write!(f, "graph of {buffers} buffers on {:?}", self.stream)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if !self.owned {
            return;
        }
        let context = self.stream.context();
        // SAFETY: the graph is ours; the driver lets a running replay finish.
        context.clean_up(|| unsafe { driver!(cuGraphExecDestroy(self.executable.0)) });
    }
}

/// An open capture. Dropping it, as an error or a panic does, ends it and discards the recording.
struct Capture<'a> {
    stream: &'a Stream,
    _capturing: Flag,
    _open: OpenCapture,
}

impl<'a> Capture<'a> {
    fn begin(stream: &'a Stream) -> Result<Self> {
        if RECORDING.with_borrow(Option::is_some) {
            let what = "another capture";
            return Err(Cause::NotCapturable { what }.into());
        }
        let private = stream.device().stream()?;
        let _entered = stream.context().enter()?;
        let open = OpenCapture::count()?;
        // Relaxed, because first calls allocate and load kernels; `refuse` does the policing.
        let mode = cu::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is live and idle.
        unsafe { driver!(cuStreamBeginCapture(private.as_raw(), mode))? };
        RECORDING.set(Some(Recording {
            private,
            holdings: Holdings::default(),
            held: HashSet::new(),
            progress: open.0.clone(),
        }));
        Ok(Self {
            stream,
            _capturing: Flag::set(&CAPTURING, true),
            _open: open,
        })
    }

    fn finish(self) -> Result<Graph> {
        let _entered = self.stream.context().enter()?;
        let mut executable = ptr::null_mut();
        // SAFETY: `end` passes a live graph, and the driver writes one handle.
        let holdings = end(|graph| unsafe {
            driver!(cuGraphInstantiateWithFlags(&mut executable, graph, 0))
        })?;
        Ok(Graph {
            executable: Shared(executable),
            owned: true,
            holdings,
            stream: self.stream.clone(),
        })
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        let context = self.stream.context();
        context.clean_up(|| end(|_| Ok(())).map(drop));
    }
}

/// Ends this thread's recording, if it is still open, and lends the driver's graph to `take`.
fn end(take: impl FnOnce(CUgraph) -> Result<()>) -> Result<Holdings> {
    let Some(recording) = RECORDING.take() else {
        return Ok(Holdings::default());
    };
    let mut graph = ptr::null_mut();
    // SAFETY: the private stream is capturing, and the graph that it yields is ours to destroy.
    unsafe {
        driver!(cuStreamEndCapture(recording.private.as_raw(), &mut graph))?;
        let taken = take(graph);
        let _ = cu::cuGraphDestroy(graph);
        taken.map(|()| recording.holdings)
    }
}

#[inline]
pub(crate) fn is_capturing() -> bool {
    CAPTURING.get()
}

/// Fails while this thread is capturing.
#[inline]
pub(crate) fn refuse(what: &'static str) -> Result<()> {
    if is_capturing() {
        return Err(Cause::NotCapturable { what }.into());
    }
    Ok(())
}

impl Stream {
    /// Runs `calls` now, even while this thread is capturing a graph.
    ///
    /// It is for making what recorded calls will only read, such as a table of addresses.
    pub fn outside_capture<R>(&self, calls: impl FnOnce() -> R) -> R {
        let _paused = Flag::set(&CAPTURING, false);
        calls()
    }
}

/// Takes hold of `operands` for this thread's graph, and returns the stream that records.
#[cold]
pub(crate) fn record(stream: &Stream, operands: &[Memory<'_>]) -> Result<CUstream> {
    RECORDING.with_borrow_mut(|recording| {
        let what = "a call made while the capture closes";
        let recording = recording.as_mut().ok_or(Cause::NotCapturable { what })?;
        recording.progress.fetch_add(1, Ordering::Relaxed);
        let device = recording.private.device();
        let allocations = || operands.iter().flat_map(|memory| memory.allocations());
        device.require(stream.device())?;
        allocations().try_for_each(|memory| device.require(memory.home.device()))?;
        #[cfg(feature = "cudarc")]
        if allocations().any(|memory| matches!(memory.owner, crate::memory::Owner::Lender)) {
            let what = "a borrowed cudarc slice, unlike one given to `Buffer::from_cudarc`,";
            return Err(Cause::NotCapturable { what }.into());
        }
        for memory in allocations() {
            if recording.held.insert(Arc::as_ptr(memory).cast()) {
                memory.hold_for_graph();
                recording.holdings.memory.push(memory.clone());
            }
        }
        Ok(recording.private.as_raw())
    })
}

#[cold]
pub(crate) fn retain(object: Arc<dyn Any + Send + Sync>) {
    RECORDING.with_borrow_mut(|recording| {
        if let Some(recording) = recording
            && recording.held.insert(Arc::as_ptr(&object).cast())
        {
            recording.holdings.objects.push(object);
        }
    });
}

type Destructor = (Arc<Context>, Box<dyn FnMut() -> Result<()> + Send>);

/// The number of calls that a capture has recorded.
type Progress = Arc<AtomicUsize>;

/// The captures open in the process, and the destructors that wait for them to close.
struct Captures {
    /// The oldest comes first.
    open: Vec<Progress>,
    /// The calls in progress during which no capture may open.
    barring: usize,
    waiting: Vec<Destructor>,
}

static CAPTURES: Mutex<Captures> = Mutex::new(Captures {
    open: Vec::new(),
    barring: 0,
    waiting: Vec::new(),
});

static CAPTURES_CHANGED: Condvar = Condvar::new();

/// The ticks without a recorded call after which a capture is taken to wait for its own waiter.
/// They are counted, and not timed, so that a process that was stopped loses only one.
const STALLED_TICKS: u32 = 60;

/// Waits until no capture is open, for as long as the oldest goes on recording. `tick` gives the
/// time until the next look.
fn once_all_closed(mut tick: impl FnMut() -> Duration) -> Result<MutexGuard<'static, Captures>> {
    let (mut captures, mut silent_ticks) = (lock(&CAPTURES), 0);
    while let Some(oldest) = captures.open.first().cloned() {
        if silent_ticks == STALLED_TICKS {
            return Err(Cause::StalledCapture.into());
        }
        let recorded = oldest.load(Ordering::Relaxed);
        let is_open =
            |captures: &mut Captures| captures.open.iter().any(|open| Arc::ptr_eq(open, &oldest));
        let waited = CAPTURES_CHANGED.wait_timeout_while(captures, tick(), is_open);
        let (guard, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        let is_silent = wait.timed_out() && oldest.load(Ordering::Relaxed) == recorded;
        (captures, silent_ticks) = (guard, if is_silent { silent_ticks + 1 } else { 0 });
    }
    Ok(captures)
}

/// Runs `calls`, which may synchronise a whole device, while no thread is capturing a graph.
///
/// Synchronising would ruin an open capture. So this waits for other threads' captures to close, and
/// new ones wait for `calls` to return. `what` completes "… can't be captured in a graph".
///
/// # Errors
/// If this thread is capturing, or another thread's capture records nothing for a minute, as when its
/// closure waits for this thread.
pub fn without_captures<R>(what: &'static str, calls: impl FnOnce() -> Result<R>) -> Result<R> {
    if RECORDING.try_with(|recording| recording.borrow().is_some()) == Ok(true) {
        return Err(Cause::NotCapturable { what }.into());
    }
    let _barring = Barring::count(once_all_closed(|| Duration::from_secs(1))?);
    calls()
}

/// Keeps captures from opening until it is dropped.
struct Barring {
    _on_this_thread: Flag,
}

impl Barring {
    fn count(mut captures: MutexGuard<'_, Captures>) -> Self {
        captures.barring += 1;
        let _on_this_thread = Flag::set(&BARRING, true);
        Self { _on_this_thread }
    }
}

impl Drop for Barring {
    fn drop(&mut self) {
        lock(&CAPTURES).barring -= 1;
        CAPTURES_CHANGED.notify_all();
    }
}

struct OpenCapture(Progress);

impl OpenCapture {
    fn count() -> Result<Self> {
        if BARRING.get() {
            let problem =
                "can't capture in the middle of a call that waits for the device; capture after it";
            return Err(Error::invalid("self", problem));
        }
        let waited = CAPTURES_CHANGED.wait_while(lock(&CAPTURES), |captures| captures.barring > 0);
        let (mut captures, progress) = (
            waited.unwrap_or_else(PoisonError::into_inner),
            Progress::default(),
        );
        captures.open.push(progress.clone());
        Ok(Self(progress))
    }
}

impl Drop for OpenCapture {
    fn drop(&mut self) {
        run_destructors_after(|captures| {
            captures.open.retain(|other| !Arc::ptr_eq(other, &self.0))
        });
        CAPTURES_CHANGED.notify_all();
    }
}

pub(crate) fn destroy_outside_capture(
    context: &Arc<Context>,
    destroy: impl FnMut() -> Result<()> + Send + 'static,
) {
    run_destructors_after(|captures| captures.waiting.push((context.clone(), Box::new(destroy))));
}

fn run_destructors_after(change: impl FnOnce(&mut Captures)) {
    let mut captures = lock(&CAPTURES);
    change(&mut captures);
    if !captures.open.is_empty() {
        return;
    }
    // They run outside the lock, since a logger that they call may bring more destructors here.
    let mut due = mem::take(&mut captures.waiting);
    if due.is_empty() {
        return;
    }
    let _barring = Barring::count(captures);
    for (context, destroy) in &mut due {
        context.clean_up(destroy);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::thread;

    use super::*;

    /// One test, since the captures belong to the process.
    #[test]
    fn a_wait_for_a_capture_fails_only_once_that_has_stalled() {
        let (open, mut ticks, busy_ticks) = (OpenCapture::count().unwrap(), 0, 3 * STALLED_TICKS);
        let stalled = once_all_closed(|| {
            ticks += 1;
            if ticks <= busy_ticks && ticks % STALLED_TICKS == 0 {
                open.0.fetch_add(1, Ordering::Relaxed);
            }
            Duration::ZERO
        });
        let error = stalled.map(drop).unwrap_err();
        assert!(matches!(error.cause(), Cause::StalledCapture), "{error}");
        assert_eq!(ticks, busy_ticks + STALLED_TICKS);

        let (sender, is_waiting) = channel();
        let tick = move || sender.send(()).map(|()| Duration::MAX).unwrap();
        let waiter = thread::spawn(|| once_all_closed(tick).map(drop));
        is_waiting.recv().unwrap();
        drop(open);
        waiter.join().unwrap().unwrap();
    }
}

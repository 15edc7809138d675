//! Moving ordinary host memory at the link's speed.
//!
//! The driver copies ordinary memory through one pinned buffer on one thread, which is several times
//! slower than the link. Large copies are therefore cut into pieces, and several threads each move
//! pieces through a *lane*: two pinned chunks, one filled while the card works on the other.

use std::sync::atomic::{AtomicUsize, Ordering};

use cublas_sys::driver::{self as cu, CUresult};

use super::engine::{self, Direction};
use super::lanes::{CHUNK_BYTES, Lane, Team};
use super::region::{Pieces, Region};
use super::reserve;
use super::stores::Stores;
use crate::{Element, Queue, Result, Stream};

/// The least piece, and the bytes that a thread is worth waking for.
const LEAST_PIECE: usize = 512 << 10;
/// A smaller run is left to the driver: waking threads would cost what they gain.
const FEWEST_BYTES: usize = 2 << 20;
/// The same for a copy that has to be gathered anyway.
const FEWEST_GATHERED_BYTES: usize = 1 << 20;

/// Copies a region between the device and borrowed host memory, and has finished with the host
/// memory on return, also after an error. The end of a large upload may still be on the link.
///
/// # Safety
/// The device side is an operand of `queue`, and the side written is borrowed exclusively.
pub(super) unsafe fn exchange<T: Element>(
    queue: &Queue<'_>,
    direction: Direction,
    region: Region<T>,
    conjugate: bool,
) -> Result<()> {
    if region.len() == 0 {
        return Ok(());
    }
    let as_it_is = region.is_one_run() && !conjugate;
    let bytes = region.len().saturating_mul(size_of::<T>());
    let mut lanes = Team::default();
    let fewest = if as_it_is {
        FEWEST_BYTES
    } else {
        FEWEST_GATHERED_BYTES
    };
    if bytes >= fewest && !(as_it_is && is_pinned(region.other)) {
        // Lanes are shared, so they must not stand waiting behind this stream's earlier work.
        queue.finish()?;
        lanes = Team::hire(queue.stream(), bytes / LEAST_PIECE);
    }
    if lanes.is_empty() && as_it_is {
        // SAFETY: the caller vouches for the region, and the wait follows whatever happens.
        let queued = unsafe { engine::copy(queue.as_raw(), direction, region) };
        return queued.and(queue.finish());
    }
    // Large pieces mean few calls to the driver, and small ones that the link starts sooner.
    let piece = (bytes / (4 * lanes.len()).max(1)).clamp(LEAST_PIECE, CHUNK_BYTES);
    // A full chunk pushes itself out of the core's cache.
    let stores = match lanes.is_empty() || piece == CHUNK_BYTES {
        true => Stores::Cached,
        false => Stores::Uncached,
    };
    let job = Job {
        stream: queue.stream(),
        direction,
        pieces: region.pieces(piece / size_of::<T>()),
        next: AtomicUsize::new(0),
        conjugate,
        stores,
    };
    if lanes.is_empty() {
        return job.run_unpinned(queue, region.len());
    }
    // After an error a chunk may be in use with no event to show it.
    let result = lanes.run(&|lane| job.run_lane(lane));
    result.inspect_err(|_| drop(queue.finish()))
}

fn is_pinned<T>(host: *mut T) -> bool {
    let mut kind = 0u32;
    let attribute = cu::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    // SAFETY: the driver looks the address up without following it, and writes one integer.
    let status = unsafe { cu::cuPointerGetAttribute((&raw mut kind).cast(), attribute, host as _) };
    status == CUresult::CUDA_SUCCESS
}

/// One copy, shared by the threads that do it. Only [`exchange`] makes one, so its pieces are valid.
struct Job<'a, T> {
    stream: &'a Stream,
    direction: Direction,
    pieces: Pieces<T>,
    next: AtomicUsize,
    conjugate: bool,
    /// How an upload fills its chunks.
    stores: Stores,
}

impl<T: Element> Job<'_, T> {
    fn run_lane(&self, lane: &mut Lane) -> Result<()> {
        let _entered = self.stream.context().enter()?;
        let start = lane.chunks.as_mut_ptr().cast::<T>();
        let chunks = [start, start.wrapping_byte_add(CHUNK_BYTES)];
        let mut arriving: [Option<Region<T>>; 2] = [None, None];
        loop {
            let (turn, piece) = (lane.turn, self.take_piece());
            if piece.is_none() && arriving.iter().all(Option::is_none) {
                return Ok(());
            }
            // The chunk's last copy may belong to an earlier upload.
            lane.done[turn].synchronize()?;
            if let Some(far) = arriving[turn].take() {
                self.drain(far);
            }
            if let Some(piece) = piece {
                let far = self.send(piece, chunks[turn])?;
                lane.done[turn].move_to_end_of(self.stream)?;
                arriving[turn] = (self.direction == Direction::ToHost).then_some(far);
            }
            lane.turn = 1 - turn;
        }
    }

    /// Gathers or scatters a copy of `len` elements through one ordinary chunk.
    fn run_unpinned(&self, queue: &Queue<'_>, len: usize) -> Result<()> {
        let mut chunk = reserve::<T>(len.min(CHUNK_BYTES / size_of::<T>()))?;
        while let Some(piece) = self.take_piece() {
            let sent = self.send(piece, chunk.as_mut_ptr());
            queue.finish()?;
            self.drain(sent?);
        }
        Ok(())
    }

    fn take_piece(&self) -> Option<Region<T>> {
        self.pieces.get(self.next.fetch_add(1, Ordering::Relaxed))
    }

    /// Queues a piece's copy between the device and `chunk`, which is idle and large enough. Returns
    /// the half of the copy that the CPU does.
    fn send(&self, piece: Region<T>, chunk: *mut T) -> Result<Region<T>> {
        let (near, far) = piece.through(chunk);
        // SAFETY: no other thread has this piece or chunk, and the chunk outlives the wait.
        unsafe {
            if self.direction == Direction::FromHost {
                far.copy_on_host(false, self.conjugate, self.stores);
            }
            engine::copy(self.stream.as_raw(), self.direction, near)?;
        }
        Ok(far)
    }

    /// Finishes a piece whose queued copy has run.
    fn drain(&self, far: Region<T>) {
        if self.direction == Direction::ToHost {
            // SAFETY: the card has filled the chunk, and no other thread has this piece.
            unsafe { far.copy_on_host(true, self.conjugate, Stores::Cached) };
        }
    }
}

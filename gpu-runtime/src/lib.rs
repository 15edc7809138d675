//! CUDA devices, streams, memory, views, transfers and graphs, with no `unsafe` in the caller.
//!
//! ```no_run
//! # fn main() -> gpu_runtime::Result<()> {
//! let stream = gpu_runtime::Device::open(0)?.stream()?;
//! let a = stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
//! assert_eq!(a.row_major(2, 2)?.col(1)?.to_vec()?, [2.0, 4.0]);
//! # Ok(()) }
//! ```
//!
//! # Ordering
//!
//! Every [`Buffer`] has a *home* stream. It is allocated and freed in that stream's order, and work
//! that uses it on any other stream waits for home first and makes home wait afterwards. So calls
//! take effect in the order the program made them, and Rust's borrow rules are all that is needed to
//! rule out races on the card. To overlap streams, [move](Buffer::move_to) a buffer or
//! [freeze](Buffer::freeze) it.
//!
//! Libraries built on this crate put all their device work inside [`Stream::enqueue`], which applies
//! these rules and records into a [`Graph`] when one is being captured.

#[cfg(not(target_pointer_width = "64"))]
compile_error!("CUDA needs a 64-bit target");

mod context;
#[cfg(feature = "cudarc")]
mod cudarc;
mod device;
mod element;
mod error;
mod event;
mod graph;
#[cfg(feature = "cuda-driver-sys")]
mod interop;
mod layout;
mod list;
mod memory;
mod module;
mod queue;
mod report;
mod stream;
mod transfer;
mod view;

#[cfg(feature = "cudarc")]
pub use self::cudarc::{Lend, LendMut, Loans};
pub use device::{Device, MemoryUse, Properties};
pub use element::{ComplexI8, Element, ElementType};
pub use error::{Cause, Error, Extent, Refused, Result, Status, same};
pub use event::Event;
pub use float8::{F8E4M3, F8E5M2};
pub use graph::{Graph, without_captures};
pub use half::{bf16, f16};
pub use layout::Layout;
pub use list::{try_collect, try_extend};
pub use memory::{Buffer, DeviceScalar, Frozen, Memory, Pinned, Scratch};
pub use module::{Kernel, Launch, Module};
pub use num_complex::{Complex32, Complex64};
pub use queue::Queue;
pub use report::{ErrorMode, report, returning_errors, set_process_error_mode};
pub use stream::Stream;
pub use transfer::{Transfer, prefer_huge_pages};
pub use view::{
    BatchMut, BatchRef, HostMatMut, HostMatRef, HostVecMut, HostVecRef, MatMut, MatRef, Members,
    MembersMut, OnDevice, OnHost, Place, PointerBatch, PointerBatchMut, Scalar, ScalarMut,
    ScalarRef, Source, VecMut, VecRef, View, ViewMut,
};

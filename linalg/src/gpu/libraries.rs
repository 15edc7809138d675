//! Handles of cuSOLVER and cuSPARSE, and the one place that calls each and checks its status.

use std::ffi::{c_int, c_void};
use std::fmt::Debug;
use std::ptr;

use cublas::sys::solver::{cusolverDnHandle_t, cusolverDnParams_t};
use cublas::sys::sparse::cusparseHandle_t;
use cublas::{Cause, Device, Error, Memory, Result, Status, Stream};

use super::{Gpu, lock};

/// Calls a function of cuSOLVER and checks its status. Needs an `unsafe` block around it.
macro_rules! solver {
    ($function:ident($($argument:expr),* $(,)?)) => { checked!(solver, cusolverStatus_t, $function($($argument),*)) };
}

/// The same for cuSPARSE.
macro_rules! sparse {
    ($function:ident($($argument:expr),* $(,)?)) => { checked!(sparse, cusparseStatus_t, $function($($argument),*)) };
}

macro_rules! checked {
    ($library:ident, $status:ident, $function:ident($($argument:expr),*)) => {
        match cublas::sys::$library::$function($($argument),*) {
            cublas::sys::$library::$status(0) => Ok(()),
            cublas::sys::$library::$status::UNRESOLVED => Err(cublas::Error::unresolved(stringify!($function))),
            status => Err($crate::gpu::libraries::failure(stringify!($function), status.0.into(), &status)),
        }
    };
}

/// Calls the one of four cuSOLVER functions that is for `T`.
macro_rules! typed_solver {
    ($type:ty: [$s:ident $d:ident $c:ident $z:ident] $arguments:tt) => {
        match <$type as cublas::Float>::PRECISION {
            cublas::Precision::S => solver!($s $arguments),
            cublas::Precision::D => solver!($d $arguments),
            cublas::Precision::C => solver!($c $arguments),
            cublas::Precision::Z => solver!($z $arguments),
        }
    };
}

/// [`Gpu::solver_call`] for a function of the 64-bit interface and its `_bufferSize`, which take the
/// same arguments up to the working memory. One between semicolons is not for `_bufferSize`.
macro_rules! sized_solver {
    (
        $gpu:expr, $operands:expr,
        |$s:ident| [$measure:ident $run:ident]($($both:expr),* $(; $only:expr; $last:expr)?),
        $info:expr
    ) => {
        $gpu.solver_call(
            $operands,
            |$s| solver!($measure($($both,)* $($last,)? &mut $s.device_bytes, &mut $s.host_bytes)),
            |$s| solver!($run(
                $($both,)* $($only, $last,)? $s.device, $s.device_bytes, $s.host, $s.host_bytes, $info
            )),
        )
    };
}

#[cold]
pub fn failure(function: &'static str, code: i64, name: &dyn Debug) -> Error {
    let description =
        "see the library's manual; CUSOLVERDN_LOG_LEVEL=1 and CUSPARSE_LOG_LEVEL=1 show more"
            .into();
    let status = Status {
        code,
        name: format!("{name:?}"),
        description,
    };
    Cause::Library { function, status }.into()
}

/// A size for a function that takes `int`.
pub fn narrow(size: usize) -> Result<c_int> {
    c_int::try_from(size).map_err(|_| crate::sparse::too_large("a side of the matrix", size))
}

/// A library's handle or descriptor, which any thread may use under the engine's lock.
#[derive(Clone, Copy)]
pub struct Raw<H>(pub H);

// SAFETY: the libraries tie nothing to a thread, and the engine's locks keep calls apart.
unsafe impl<H> Send for Raw<*mut H> {}
// SAFETY: as for `Send`.
unsafe impl<H> Sync for Raw<*mut H> {}

pub struct SolverHandle {
    handle: Raw<cusolverDnHandle_t>,
    params: Raw<cusolverDnParams_t>,
    device: Device,
}

pub struct SparseHandle {
    handle: Raw<cusparseHandle_t>,
    device: Device,
}

impl SolverHandle {
    /// The context is current.
    fn new(stream: &Stream) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: each call writes one handle, and the engine keeps the stream alive.
        unsafe {
            solver!(cusolverDnCreate(&mut handle))?;
            let mut made = Self {
                handle: Raw(handle),
                params: Raw(ptr::null_mut()),
                device: stream.device().clone(),
            };
            solver!(cusolverDnCreateParams(&mut made.params.0))?;
            solver!(cusolverDnSetStream(handle, stream.as_raw()))?;
            Ok(made)
        }
    }
}

impl Drop for SolverHandle {
    fn drop(&mut self) {
        let both = (self.handle, self.params);
        self.device.destroy_outside_capture(move || {
            let (handle, params) = { both };
            // SAFETY: both are ours, and no call can follow.
            unsafe {
                solver!(cusolverDnDestroy(handle.0)).and(solver!(cusolverDnDestroyParams(params.0)))
            }
        });
    }
}

impl SparseHandle {
    /// The context is current.
    fn new(stream: &Stream) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the call writes one handle, and the engine keeps the stream alive.
        unsafe {
            sparse!(cusparseCreate(&mut handle))?;
            let made = Self {
                handle: Raw(handle),
                device: stream.device().clone(),
            };
            sparse!(cusparseSetStream(handle, stream.as_raw()))?;
            Ok(made)
        }
    }
}

impl Drop for SparseHandle {
    fn drop(&mut self) {
        let handle = self.handle;
        // SAFETY: the handle is ours, and no call can follow.
        self.device
            .destroy_outside_capture(move || unsafe { sparse!(cusparseDestroy({ handle }.0)) });
    }
}

/// cuSOLVER during one call: its handles, its working memory and the place for its `info`.
pub struct Solver {
    pub handle: cusolverDnHandle_t,
    pub params: cusolverDnParams_t,
    pub device: *mut c_void,
    pub device_bytes: usize,
    pub host: *mut c_void,
    pub host_bytes: usize,
    pub info: *mut c_int,
}

impl Gpu {
    /// Runs one cuSOLVER routine on `operands`. `measure` sets the two sizes of working memory, and
    /// `run` is given it. Returns the routine's `info`, which is on the device.
    pub(super) fn solver_call(
        &self,
        operands: &[Memory<'_>],
        measure: impl FnOnce(&mut Solver) -> Result<()>,
        run: impl FnOnce(&Solver) -> Result<()>,
    ) -> Result<cublas::Buffer<c_int>> {
        let (stream, mut slot) = (self.stream(), lock(&self.0.solver));
        stream.enqueue(operands, |queue| {
            queue.refuse_capture("a call to cuSOLVER")?;
            let SolverHandle { handle, params, .. } = match &mut *slot {
                Some(made) => made,
                empty => empty.insert(SolverHandle::new(stream)?),
            };
            let mut info = stream.alloc(1)?;
            let mut call = Solver {
                handle: handle.0,
                params: params.0,
                device: ptr::null_mut(),
                device_bytes: 0,
                host: ptr::null_mut(),
                host_bytes: 0,
                info: info.as_mut_ptr(),
            };
            measure(&mut call)?;
            let mut device = stream.alloc::<u8>(call.device_bytes)?;
            let mut host = crate::array::host_zeros::<u128>(call.host_bytes.div_ceil(16))?;
            (call.device, call.host) = (device.as_mut_ptr().cast(), host.as_mut_ptr().cast());
            let result = run(&call);
            if !host.is_empty() {
                queue.finish()?;
            }
            result.map(|()| info)
        })
    }

    /// Runs cuSPARSE calls on `operands`.
    pub(super) fn sparse_call<R>(
        &self,
        operands: &[Memory<'_>],
        run: impl FnOnce(cusparseHandle_t) -> Result<R>,
    ) -> Result<R> {
        let (stream, mut slot) = (self.stream(), lock(&self.0.sparse));
        stream.enqueue(operands, |queue| {
            queue.refuse_capture("a call to cuSPARSE")?;
            match &mut *slot {
                Some(made) => run(made.handle.0),
                empty => run(empty.insert(SparseHandle::new(stream)?).handle.0),
            }
        })
    }
}

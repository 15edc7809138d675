//! The one error type of the workspace.

use std::fmt;

use cublas_sys::LoadError;

/// The result of any fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call: the routine that the program called, and the [`Cause`].
#[derive(Clone, thiserror::Error)]
#[error("{}: {}", .0.routine, .0.cause)]
pub struct Error(Box<Failure>);

#[derive(Clone)]
struct Failure {
    routine: &'static str,
    cause: Cause,
}

impl Error {
    /// The name of the function or method that the program called, such as `gemm`.
    pub fn routine(&self) -> &'static str {
        self.0.routine
    }

    /// What went wrong.
    pub fn cause(&self) -> &Cause {
        &self.0.cause
    }

    /// The status that one of NVIDIA's libraries returned, if the error came from one.
    pub fn status(&self) -> Option<&Status> {
        match self.cause() {
            Cause::Library { status, .. } => Some(status),
            _ => None,
        }
    }

    /// An [`Invalid`](Cause::Invalid) argument. `problem` follows the argument's name in the
    /// message, and ends with the fix.
    #[cold]
    pub fn invalid(argument: &'static str, problem: impl fmt::Display) -> Self {
        let problem = problem.to_string();
        Cause::Invalid { argument, problem }.into()
    }

    /// The error behind an `UNRESOLVED` status that `function` has just returned on this thread.
    #[cold]
    pub fn unresolved(function: &'static str) -> Self {
        match cublas_sys::last_load_error() {
            Some(error) => Cause::Unavailable(error).into(),
            None => Self::invalid(function, "could not be resolved"),
        }
    }

    pub(crate) fn in_routine(mut self, routine: &'static str) -> Self {
        self.0.routine = routine;
        self
    }
}

impl From<Cause> for Error {
    #[cold]
    fn from(cause: Cause) -> Self {
        let routine = "GPU call";
        Self(Box::new(Failure { routine, cause }))
    }
}

/// Prints the message, so that `unwrap` and a `main` that returns the error are readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what the fields mean")]
pub enum Cause {
    /// The driver, a library or one of its symbols is missing.
    #[error(transparent)]
    Unavailable(LoadError),
    /// One of NVIDIA's functions failed.
    #[error("{function} returned {status}")]
    Library {
        function: &'static str,
        status: Status,
    },
    /// There is no such card.
    #[error(
        "there is no GPU number {ordinal}: the driver sees {count}; \
         check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
    )]
    NoDevice { ordinal: usize, count: usize },
    /// Two sizes that must agree don't.
    #[error("{found}, but {expected}; make the two equal")]
    Mismatch { found: Extent, expected: Extent },
    /// An index, range or layout reaches outside what it refers to.
    #[error("{start}..{end} is not a range within the {limit} {unit}; stay inside 0..{limit}")]
    OutOfRange {
        unit: &'static str,
        start: i128,
        end: i128,
        limit: usize,
    },
    /// A size is past what can be addressed or what the routine takes.
    #[error("{what} is {size}, past the limit of {limit}; split the work")]
    TooLarge {
        what: &'static str,
        size: u128,
        limit: usize,
    },
    /// An argument breaks a rule of the routine.
    #[error("`{argument}` {problem}")]
    Invalid {
        argument: &'static str,
        problem: String,
    },
    /// Memory is full.
    #[error("no room for {bytes} bytes of {place} memory; drop other buffers or split the work")]
    OutOfMemory { place: &'static str, bytes: usize },
    /// An operand is on another card.
    #[error(
        "an operand is on GPU {found}, but the call runs on GPU {expected}; copy it over first"
    )]
    ForeignDevice { found: usize, expected: usize },
    /// The call can't be recorded into a graph.
    #[error("{what} can't be captured in a graph; do it before or after the capture")]
    NotCapturable { what: &'static str },
    /// The call must wait for another thread's capture, which has stopped.
    #[error(
        "another thread's capture must close first, but has recorded nothing for a minute; \
         if it is waiting for this thread, make this call before or after the capture"
    )]
    StalledCapture,
    /// A graph still refers to the memory.
    #[error("a graph holds this memory; drop the graph first")]
    HeldByGraph,
    /// One of the project's own kernels is needed and can't be had.
    #[error("the kernel `{kernel}` is not available: {reason}")]
    NoKernel { kernel: String, reason: String },
    /// A factorization met a zero pivot. Both indices start at 0.
    #[error("matrix {member} is singular: pivot {pivot} is zero")]
    Singular { member: usize, pivot: usize },
    /// A Cholesky factorization met a pivot that is not positive. Both indices start at 0.
    #[error("matrix {member} is not positive definite: pivot {pivot} is not positive")]
    NotPositiveDefinite { member: usize, pivot: usize },
    /// An iteration for eigenvalues or singular values gave up.
    #[error("the iteration did not converge; try a wider type")]
    NoConvergence,
    /// A call on host memory failed after it had begun to write its output, which now has no meaning.
    #[error("the output is only partly written: {0}")]
    Interrupted(Box<Cause>),
}

/// A status code of one of NVIDIA's libraries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// The number, as in the C header.
    pub code: i64,
    /// The constant's name, such as `CUBLAS_STATUS_NOT_SUPPORTED`.
    pub name: String,
    /// What it means.
    pub description: String,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.name, self.code, self.description)
    }
}

/// One size of one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The argument's name.
    pub argument: &'static str,
    /// What is counted: rows, columns, elements, members.
    pub unit: &'static str,
    /// How many there are.
    pub value: usize,
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` has {} {}", self.argument, self.value, self.unit)
    }
}

/// Checks that two sizes agree. Each is `(argument, unit, value)`.
///
/// ```
/// let error = gpu_runtime::same(("b", "rows", 3), ("a", "columns", 4)).unwrap_err();
/// assert!(error.to_string().contains("`b` has 3 rows, but `a` has 4 columns"));
/// ```
#[inline]
pub fn same(
    found: (&'static str, &'static str, usize),
    expected: (&'static str, &'static str, usize),
) -> Result<()> {
    if found.2 == expected.2 {
        return Ok(());
    }
    let [found, expected] = [found, expected].map(|(argument, unit, value)| Extent {
        argument,
        unit,
        value,
    });
    Err(Cause::Mismatch { found, expected }.into())
}

/// The error of a call that takes a value: it hands the value back. `?` turns it into an [`Error`].
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Refused<T> {
    /// Why the call failed.
    pub error: Error,
    /// What the call was given.
    pub value: T,
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}

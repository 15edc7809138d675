//! cuBLAS's own log, which describes every C call and is shared by the whole process.
//!
//! This crate's tracing is separate and goes through the `log` facade: failed calls at the level
//! `Error`, and every call, with its arguments and route, at `Trace`.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::{Error, ErrorMode, Result, report};

/// A closure that receives cuBLAS's messages.
pub type Callback = Arc<dyn Fn(&str) + Send + Sync>;

/// Where cuBLAS writes its log, besides the [callback](set_callback). The default is nowhere.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outputs {
    /// Standard output.
    pub stdout: bool,
    /// Standard error.
    pub stderr: bool,
    /// A file.
    pub file: Option<PathBuf>,
}

static CALLBACK: RwLock<Option<Callback>> = RwLock::new(None);

/// Held while the logger is changed. cuBLAS can't be asked for its outputs, so they are kept here.
static OUTPUTS: Mutex<Outputs> = Mutex::new(Outputs {
    stdout: false,
    stderr: false,
    file: None,
});

thread_local! {
    /// Whether this thread is in the callback, where a message would recurse without end.
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Sends cuBLAS's log to `outputs`. Logging is on while there is an output or a callback.
///
/// # Errors
/// If the file can't be opened for writing.
#[doc(alias = "cublasLoggerConfigure")]
#[track_caller]
pub fn configure(outputs: Outputs) -> Result<()> {
    report(ErrorMode::Inherit, "logger::configure", || {
        if let Some(path) = &outputs.file {
            let opened = std::fs::File::options()
                .create(true)
                .append(true)
                .open(path);
            opened.map_err(|error| {
                Error::invalid("file", format!("{path:?} can't be written: {error}"))
            })?;
        }
        let mut current = OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner);
        apply(&outputs, installed().is_some())?;
        *current = outputs;
        Ok(())
    })
}

/// Has `callback` receive each message, and turns logging on.
///
/// cuBLAS may call it from its own threads, and in the middle of a call. A panic in it is caught and
/// goes no further. It may call cuBLAS itself, and is not told of those calls.
///
/// ```no_run
/// cublas::logger::set_callback(|message| eprint!("{message}"))?;
/// # Ok::<(), cublas::Error>(())
/// ```
#[doc(alias = "cublasSetLoggerCallback")]
#[track_caller]
pub fn set_callback(callback: impl Fn(&str) + Send + Sync + 'static) -> Result<()> {
    report(ErrorMode::Inherit, "logger::set_callback", || {
        install(Some(Arc::new(callback)))
    })
}

/// Removes the callback.
#[track_caller]
pub fn clear_callback() -> Result<()> {
    report(ErrorMode::Inherit, "logger::clear_callback", || {
        install(None)
    })
}

/// The closure that cuBLAS calls now: `None` if there is none, or other code has replaced it.
#[doc(alias = "cublasGetLoggerCallback")]
#[track_caller]
pub fn callback() -> Result<Option<Callback>> {
    report(ErrorMode::Inherit, "logger::callback", || {
        let mut current = None;
        // SAFETY: cuBLAS writes one function pointer.
        unsafe { checked!(cublasGetLoggerCallback(&mut current))? };
        let ours = current.is_some_and(|current| ptr::fn_addr_eq(current, RELAY));
        Ok(installed().filter(|_| ours))
    })
}

fn installed() -> Option<Callback> {
    CALLBACK
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
}

fn install(callback: Option<Callback>) -> Result<()> {
    let outputs = OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: `relay` is a plain function, valid for ever.
    unsafe { checked!(cublasSetLoggerCallback(callback.is_some().then_some(RELAY)))? };
    apply(&outputs, callback.is_some())?;
    let replaced = std::mem::replace(
        &mut *CALLBACK.write().unwrap_or_else(PoisonError::into_inner),
        callback,
    );
    // The old closure's destructor may use the logger.
    drop((outputs, replaced));
    Ok(())
}

fn apply(outputs: &Outputs, has_callback: bool) -> Result<()> {
    let file = outputs
        .file
        .as_ref()
        .map(|path| CString::new(path.as_os_str().as_encoded_bytes()));
    let file = file
        .transpose()
        .map_err(|error| Error::invalid("file", error))?;
    let on = has_callback || *outputs != Outputs::default();
    let name = file.as_ref().map_or(ptr::null(), |file| file.as_ptr());
    // SAFETY: the name is null or terminated, and cuBLAS opens the file during the call.
    unsafe {
        checked!(cublasLoggerConfigure(
            on.into(),
            outputs.stdout.into(),
            outputs.stderr.into(),
            name
        ))
    }
}

/// A static, so that the function has one address to compare.
static RELAY: unsafe extern "C" fn(*const c_char) = relay;

unsafe extern "C" fn relay(message: *const c_char) {
    if message.is_null() || IN_CALLBACK.replace(true) {
        return;
    }
    // SAFETY: cuBLAS passes a terminated string that lasts for the call.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        installed().map(|callback| callback(&message)).is_some()
    }));
    IN_CALLBACK.set(false);
    // Dropping a panic's payload could panic again, into C.
    std::mem::forget(outcome);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_callback_is_not_told_of_its_own_calls() {
        static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());
        // SAFETY: the message is terminated.
        let log = |message: &CStr| unsafe { relay(message.as_ptr()) };
        *CALLBACK.write().unwrap() = Some(Arc::new(move |message| {
            HEARD.lock().unwrap().push(message.into());
            log(c"inner");
            std::panic::resume_unwind(Box::new(()));
        }));
        log(c"first");
        log(c"second");
        assert_eq!(*HEARD.lock().unwrap(), ["first", "second"]);
    }
}

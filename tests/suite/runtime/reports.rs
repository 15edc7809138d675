//! Error modes, tracing, and cuBLAS's own log.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, mpsc};

use conformance::prelude::*;
use cublas::{ErrorMode, logger, returning_errors, set_process_error_mode, sys};
use log::{Level, LevelFilter, Log, Metadata};

use super::{MATRIX, SQUARE, square};

pub fn trials(suite: &mut Suite) {
    suite.alone("a_handle_panics_at_the_callers_line", handle_mode);
    suite.alone("the_process_mode_covers_all_but_who_opts_out", process_mode);
    suite.own_process("tracing_follows_the_log_level", tracing);
    suite.own_process("the_logger_calls_a_closure", logger_closure);
    suite.own_process("the_logger_may_call_cublas", logger_calls);
}

/// The message of the panic that `call` raises, and the line of this file that it names.
fn panic_of<R>(call: impl FnOnce() -> R) -> Outcome<(String, u32)> {
    let (sender, places) = mpsc::channel();
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location().filter(|place| place.file() == file!());
        let _ = sender.send(place.map(|place| place.line()));
    }));
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    panic::set_hook(usual);
    let message = outcome.err().and_then(|panic| panic.downcast().ok());
    let message = *message.context("the call didn't panic")?;
    Ok((
        message,
        places.recv()?.context("the panic names another file")?,
    ))
}

fn handle_mode(case: &mut Case) -> Outcome {
    let (a, mut c) = (case.stream.upload(&MATRIX)?, case.stream.zeros(4)?);
    let (wide, mut out) = (a.row_major(1, 4)?, c.row_major_mut(2, 2)?);
    let mut call = |blas: &Handle| blas.gemm(1.0, wide, wide, 0.0, &mut out);
    let line = line!() - 1;
    let error = call(&case.blas).err().context("the shapes don't fit")?;

    let mut strict = Handle::new(&case.stream)?;
    strict.set_error_mode(ErrorMode::Panic);
    assert_eq!(panic_of(|| call(&strict))?, (error.to_string(), line));
    refused(call(&case.blas), &["gemm"])?;
    square(&strict, &a, &mut c)?;
    assert_eq!(c.to_vec()?, SQUARE);
    Ok(())
}

fn process_mode(case: &mut Case) -> Outcome {
    struct Restore;
    impl Drop for Restore {
        fn drop(&mut self) {
            set_process_error_mode(ErrorMode::Inherit);
        }
    }
    let (mut a, mut c) = (case.stream.upload(&MATRIX)?, case.stream.zeros(4)?);
    let _restore = Restore;
    set_process_error_mode(ErrorMode::Panic);
    assert_eq!(panic_of(|| Device::open(usize::MAX))?.1, line!());
    assert_eq!(panic_of(|| case.stream.zeros::<u8>(1 << 50))?.1, line!());
    assert_eq!(panic_of(|| a.copy_from(&[0.0; 3]))?.1, line!());
    assert_eq!(panic_of(|| a.row_major(3, 3))?.1, line!());
    let short = a.slice(1..)?;
    assert_eq!(panic_of(|| vec::exp(short, &mut c))?.1, line!());
    let (wide, mut out) = (a.row_major(1, 4)?, c.row_major_mut(2, 2)?);
    let mut call = |blas: &Handle| blas.gemm(1.0, wide, wide, 0.0, &mut out);
    assert!(panic_of(|| call(&case.blas))?.0.starts_with("gemm"));

    refused(returning_errors(|| Device::open(usize::MAX)), &["no GPU"])?;
    case.stream.set_error_mode(ErrorMode::Return);
    refused(call(&case.blas), &["gemm"])?;
    refused(a.copy_from(&[0.0; 3]), &["copy_from"])
}

struct Recorder(Mutex<Vec<(Level, String)>>);

impl Log for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let line = (record.level(), record.args().to_string());
        self.0.lock().expect("nobody panics").push(line);
    }

    fn flush(&self) {}
}

fn tracing(case: &mut Case) -> Outcome {
    static RECORDER: Recorder = Recorder(Mutex::new(Vec::new()));
    log::set_logger(&RECORDER).ok().context("a logger is set")?;
    case.blas.set_routing(Routing::CublasOnly);
    let (a, mut c) = (case.stream.upload(&MATRIX)?, case.stream.zeros(4)?);
    let mut lines_at = |level| {
        log::set_max_level(level);
        square(&case.blas, &a, &mut c)?;
        refused(c.copy_from(&[0.0; 3]), &[])?;
        anyhow::Ok(std::mem::take(
            &mut *RECORDER.0.lock().expect("nobody panics"),
        ))
    };
    assert_eq!(lines_at(LevelFilter::Off)?, []);
    let errors = lines_at(LevelFilter::Error)?;
    ensure!(
        matches!(&errors[..], [(Level::Error, text)] if text.starts_with("copy_from")),
        "{errors:?}"
    );
    let all = lines_at(LevelFilter::Trace)?;
    let route = case.blas.last_plan().to_string();
    let parts = ["gemm(", "alpha", "1.0", "[2, 2]", &route];
    let describes = |text: &str| parts.iter().all(|part| text.contains(part));
    ensure!(all.iter().any(|(_, text)| describes(text)), "{all:?}");
    Ok(())
}

fn logger_closure(case: &mut Case) -> Outcome {
    case.blas.set_routing(Routing::CublasOnly);
    let (a, mut c) = (case.stream.upload(&MATRIX)?, case.stream.zeros(4)?);
    let heard = Arc::new(Mutex::new(String::new()));
    let take = || std::mem::take(&mut *heard.lock().expect("nobody panics"));
    assert!(logger::callback()?.is_none());

    let text = heard.clone();
    logger::set_callback(move |message| text.lock().expect("nobody panics").push_str(message))?;
    square(&case.blas, &a, &mut c)?;
    let log = take();
    ensure!(log.contains("cublasSgemm"), "the log is {log:?}");
    logger::callback()?.context("the closure isn't read back")?("read back");
    assert!(take().ends_with("read back"));

    logger::set_callback(|_| panic::resume_unwind(Box::new(())))?;
    c.fill(0.0)?;
    square(&case.blas, &a, &mut c)?;
    assert_eq!(c.to_vec()?, SQUARE);

    logger::clear_callback()?;
    assert!(logger::callback()?.is_none());
    assert_eq!(Arc::strong_count(&heard), 1, "the first closure is kept");
    Ok(())
}

fn logger_calls(case: &mut Case) -> Outcome {
    case.blas.set_routing(Routing::CublasOnly);
    let (a, mut c) = (case.stream.upload(&MATRIX)?, case.stream.zeros(4)?);
    let (sender, heard) = mpsc::channel();
    logger::set_callback(move |message| {
        let major = sys::libraryPropertyType::MAJOR_VERSION;
        // SAFETY: cuBLAS writes one integer.
        let status = unsafe { sys::cublasGetProperty(major, &mut 0) };
        let _ = sender.send((message.to_owned(), status));
    })?;
    square(&case.blas, &a, &mut c)?;
    logger::clear_callback()?;
    let mut log = String::new();
    for (message, status) in heard.try_iter() {
        conformance::bench::check("cublasGetProperty", status)?;
        log += &message;
    }
    ensure!(
        log.contains("cublasSgemm") && !log.contains("cublasGetProperty"),
        "the log is {log:?}"
    );
    assert_eq!(c.to_vec()?, SQUARE);
    Ok(())
}

//! Shows what this machine offers the crate, and how to get what it lacks.
//!
//! The exit status is 1 if a matrix product can't be run on every card.

use std::env;
use std::process::ExitCode;

use cublas::prelude::*;
use cublas::sys::Library;
use cublas::{ElementType, kernels};

/// Each library, and what needs it.
const LIBRARIES: [(Library, &str); 6] = [
    (Library::Driver, "everything on a GPU"),
    (Library::Cublas, "every handle"),
    (Library::CublasLt, "every handle"),
    (
        Library::Nvrtc,
        "fused expressions, and kernels that are not built in",
    ),
    (Library::Solver, "the factorizations of `linalg` on a GPU"),
    (Library::Sparse, "the sparse routines of `linalg` on a GPU"),
];

/// Each variable that can change a result, and how.
const VARIABLES: [(&str, &str); 9] = [
    (
        "NVIDIA_TF32_OVERRIDE",
        "1 has cuBLAS round f32 to TF32, and 0 forbids that even when asked",
    ),
    (
        "CUBLAS_EMULATE_SINGLE_PRECISION",
        "1 lets cuBLAS emulate f32",
    ),
    (
        "CUBLAS_EMULATE_DOUBLE_PRECISION",
        "1 lets cuBLAS emulate f64",
    ),
    ("CUBLAS_EMULATION_STRATEGY", "says when cuBLAS emulates"),
    (
        "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT",
        "fixes the precision of emulated f64",
    ),
    (
        "CUBLAS_RS_KERNELS",
        "`off` leaves only NVIDIA's kernels, which round in another order",
    ),
    ("LINALG_BACKEND", "holds `linalg` to the CPU or the GPU"),
    (
        "RAYON_NUM_THREADS",
        "can change the last bits of `linalg` on the CPU",
    ),
    ("CUDA_VISIBLE_DEVICES", "hides and renumbers cards"),
];

fn main() -> ExitCode {
    libraries();
    built_in_kernels();
    variables();
    println!("\nCards");
    match cards() {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(_) if Library::Driver.load().is_err() => item("none can be seen without the driver"),
        Err(error) => item(error),
    }
    ExitCode::FAILURE
}

fn item(text: impl ToString) {
    println!("  {}", text.to_string().replace('\n', "\n  "));
}

fn libraries() {
    println!("Libraries");
    for (library, users) in LIBRARIES {
        item(match library.load() {
            Ok(loaded) => format!(
                "{library} {}: {}",
                loaded.version(),
                loaded.path().display()
            ),
            Err(error) if error.library() != library => {
                format!("{library} needs {}", error.library())
            }
            Err(error) => format!("{error}\n  needed for: {users}"),
        });
    }
}

fn built_in_kernels() {
    println!("\nKernels");
    item(match kernels::built_in() {
        Some(build) => format!(
            "built in by nvcc {}.{}: machine code for architectures {:?}, PTX from {}",
            build.nvcc / 1000,
            build.nvcc % 1000 / 10,
            build.machine_code,
            build.ptx
        ),
        None => "none is built in, so NVRTC compiles each at its first use\n  \
                 to build them in: set NVCC or CUDA_HOME, and build again"
            .into(),
    });
}

fn variables() {
    println!("\nVariables that change results");
    let set = VARIABLES.iter().filter_map(|(name, effect)| {
        let value = env::var_os(name)?;
        Some(format!(
            "{name}={value:?}: {effect}; unset it for the default"
        ))
    });
    let set: Vec<_> = set.collect();
    item(if set.is_empty() {
        "none is set".into()
    } else {
        set.join("\n")
    });
}

/// Describes and tries each card, and says whether all work.
fn cards() -> cublas::Result<bool> {
    let count = Device::count()?;
    if count == 0 {
        item("the driver sees none; check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
    }
    let mut all_work = count > 0;
    for ordinal in 0..count {
        all_work &= card(ordinal).unwrap_or_else(|error| {
            item(format!("GPU {ordinal} doesn't work: {error}"));
            false
        });
    }
    Ok(all_work)
}

fn card(ordinal: usize) -> cublas::Result<bool> {
    let device = Device::open(ordinal)?;
    let architecture = device.properties().architecture;
    let (free, memory) = (
        device.memory_use()?.free >> 20,
        device.properties().memory >> 20,
    );
    item(format!(
        "{device:?}: sm_{architecture}, {free} of {memory} MiB free"
    ));
    let has = |element| kernels::available(&device, element);
    item(match (has(ElementType::F32), has(ElementType::C32)) {
        (_, true) => "  our kernels: all",
        (true, false) => {
            "  our kernels: those built in; for the rest, install an NVRTC that knows this card"
        }
        (false, false) => {
            "  our kernels: none; unset CUBLAS_RS_KERNELS, or install an NVRTC that knows this card"
        }
    });

    let mut blas = Handle::new(&device.stream()?)?;
    let mut all_right = true;
    for (routing, n, name) in [
        (Routing::Fastest, 2, "a small matrix product"),
        (Routing::CublasOnly, 512, "a larger one, by cuBLAS"),
    ] {
        blas.set_routing(routing);
        let right = multiplies_exactly(&blas, n)?;
        item(match right {
            true => format!("  {name}: exact"),
            false => format!("  {name}: WRONG; unset the variables above, and check the card"),
        });
        all_right &= right;
    }
    Ok(all_right)
}

/// Multiplies the identity by a matrix whose entries TF32 can't hold.
fn multiplies_exactly(blas: &Handle, n: usize) -> cublas::Result<bool> {
    let identity = Vec::from_iter((0..n * n).map(|at| f32::from(at % (n + 1) == 0)));
    let values = Vec::from_iter((0..n * n).map(|at| 1024.5 + at as f32));
    let stream = blas.stream();
    let (a, b) = (stream.upload(&identity)?, stream.upload(&values)?);
    let (a, b) = (a.row_major(n, n)?, b.row_major(n, n)?);
    let mut c = stream.zeros(n * n)?;
    blas.gemm(1.0, a, b, 0.0, c.row_major_mut(n, n)?)?;
    Ok(c.to_vec()? == values)
}

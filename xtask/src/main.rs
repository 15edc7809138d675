//! The workspace's chores, as `cargo xtask`.

mod bindings;
mod bundle;
#[path = "../../cublas-sys/src/loader/cache.rs"]
mod cache;
mod cargo;
mod config;
mod coverage;
mod netlib;
mod oldest_rust;
mod package;
mod process;
mod test;
mod toolkit;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::bindings::Headers;
use crate::config::Config;
use crate::toolkit::{Extent, Toolkit};

/// Fetches toolkits, regenerates the bindings, tests, bundles and benchmarks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Cli {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Fetch a CUDA toolkit and libclang into the cache, and print the toolkit's folder
    Toolkit {
        /// A CUDA version such as 12.9, or `installed` for the one at CUDA_HOME or CUDA_PATH
        version: Option<String>,
    },
    /// Regenerate the bindings
    Bindgen {
        /// Read cuBLAS's headers from this CUDA version, or from the `installed` one
        #[arg(long, value_name = "VERSION", conflicts_with = "include")]
        cuda: Option<String>,
        /// Read cuBLAS's headers from this folder; repeat it to search several
        #[arg(long, value_name = "DIR")]
        include: Vec<PathBuf>,
        /// Write nothing, and fail if the checked-in bindings differ
        #[arg(long)]
        check: bool,
    },
    /// Write docs/coverage.md, and fail if a C function has no safe name and no reason
    Coverage {
        /// Write nothing, and fail too if the page differs
        #[arg(long)]
        check: bool,
    },
    /// List what changed in cuBLAS, cublasLt and cublasXt between two CUDA versions
    Diff {
        /// A CUDA version, `installed`, or a folder of headers
        old: String,
        /// The same for the other side
        new: String,
    },
    /// Fetch what is needed, then check formatting, lints, docs and bindings, and run every test
    Test(Compiler),
    /// A part of `test`: check the libraries with the workspace's `rust-version`
    OldestRust,
    /// The last part of `test`: check each feature and package, and a new crate that uses them
    Package(Compiler),
    /// Build the tests, benchmark and examples into target/bundle, for a GPU machine without Rust
    Bundle(Compiler),
    /// Build and run the benchmark on this machine's GPU
    Bench {
        #[command(flatten)]
        compiler: Compiler,
        /// For the benchmark: [GROUP...] [--seed N] [--out FILE.csv]
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

#[derive(Args)]
struct Compiler {
    /// The CUDA version that compiles the kernels, or `installed` [default: the pinned one]
    #[arg(
        long,
        value_name = "VERSION",
        default_value = "build",
        hide_default_value = true
    )]
    cuda: String,
}

fn main() -> ExitCode {
    match run(Cli::parse().task) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let config = Config::read()?;
    let toolkit = |compiler: Compiler| Toolkit::with_nvcc(&config, &compiler.cuda);
    match task {
        Task::Toolkit { version } => {
            let version = version.as_deref().unwrap_or("build");
            let toolkit = Toolkit::get(&config, version, Extent::Whole)?;
            toolkit::tool(&config, "libclang")?;
            println!("{}", toolkit.root.display());
            Ok(())
        }
        Task::Bindgen {
            cuda,
            include,
            check,
        } => {
            let headers = match cuda {
                Some(version) => Headers::Cuda(version),
                None if include.is_empty() => Headers::Configured,
                None => Headers::Folders(include),
            };
            bindings::regenerate(&config, &headers, check)
        }
        Task::Coverage { check } => coverage::coverage(check),
        Task::Diff { old, new } => {
            let [old, new] = [old, new].map(Headers::from_folder_or_version);
            match io::stdout().write_all(bindings::diff(&config, &old, &new)?.as_bytes()) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
                _ => Ok(()),
            }
        }
        Task::Test(compiler) => test::test(&config, &toolkit(compiler)?),
        Task::OldestRust => oldest_rust::check(),
        Task::Package(compiler) => package::check(&toolkit(compiler)?),
        Task::Bundle(compiler) => bundle::bundle(&toolkit(compiler)?),
        Task::Bench {
            compiler,
            arguments,
        } => bundle::bench(&toolkit(compiler)?, &arguments),
    }
}

/// The workspace's root folder.
fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies inside the workspace")
}

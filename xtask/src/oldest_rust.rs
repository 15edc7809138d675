//! Checking the libraries with the oldest Rust that they are said to build with.

use std::process::Command;

use anyhow::{Context, Result};

use crate::cargo::{self, hide_nvcc};
use crate::process::run;
use crate::{toolkit, workspace};

/// The workspace's `rust-version`.
pub const VERSION: &str = env!("CARGO_PKG_RUST_VERSION");
const CHECK: &str =
    "check --locked --workspace --exclude xtask --exclude conformance --all-features";

pub fn check() -> Result<()> {
    let mut command = oldest_cargo()?;
    hide_nvcc(&mut command);
    command.env("CARGO_TARGET_DIR", cargo::target_dir().join("oldest-rust"));
    run(command.args(CHECK.split(' ')).current_dir(workspace()))
}

/// conda-forge's build where there is micromamba, which leaves rustup's toolchains as they are.
fn oldest_cargo() -> Result<Command> {
    if Command::new("micromamba")
        .arg("--version")
        .output()
        .is_err()
    {
        let mut rustup = Command::new("rustup");
        rustup.args(["run", "--install", VERSION, "cargo"]);
        return Ok(rustup);
    }
    let package = format!("rust={VERSION}");
    let root = toolkit::cached(&format!("rust-{VERSION}"), &package, |_, root| {
        run(Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--channel", "conda-forge"])
            .args([&package, "--prefix"])
            .arg(root))
    });
    let programs = root
        .context("could not install the oldest Rust")?
        .join("bin");
    let mut cargo = Command::new(programs.join("cargo"));
    cargo.env("RUSTC", programs.join("rustc"));
    Ok(cargo)
}

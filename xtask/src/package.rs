//! Using the crates as a downstream crate does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::cargo::{self, cargo};
use crate::process::{output, run};
use crate::test::{lint, step};
use crate::toolkit::Toolkit;
use crate::workspace;

/// What each package holds beside its code.
const FILES: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];
/// The README's first example, as a program that the bundle takes to a GPU.
const TOUR: &str = "cublas/examples/tour.rs";
/// One is enough to show that nvcc finds all that it needs.
const ARCHITECTURE: &str = "90";

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    /// `None` for a crate that may go to any registry.
    publish: Option<Vec<String>>,
    features: BTreeMap<String, Vec<String>>,
    description: Option<String>,
    license: Option<String>,
    rust_version: Option<String>,
    keywords: Vec<String>,
    categories: Vec<String>,
}

/// Checks each feature, each package, and a new crate that depends on `cublas`.
pub fn check(toolkit: &Toolkit) -> Result<()> {
    let packages = published()?;
    let folder = cargo::target_dir().join("packaging");

    step("each feature on its own");
    for package in &packages {
        for feature in [""]
            .into_iter()
            .chain(package.features.keys().map(String::as_str))
        {
            eprintln!("{} [{feature}]", package.name);
            let mut clippy = lint("clippy --quiet --no-default-features --package");
            run(clippy.args([&package.name, "--features", feature, "--", "-D", "warnings"]))?;
        }
    }

    step("a new crate, from the output of `cargo package`");
    let patches = unpack(&packages, &folder)?;
    let version = env!("CARGO_PKG_VERSION");
    let dependency = format!("cublas = \"{version}\"\n[patch.crates-io]\n{patches}");
    new_crate(&dependency, &folder, toolkit)?;

    step("a new crate, from a git URL");
    let url = format!("file://{}", snapshot(&folder)?.display());
    new_crate(&format!("cublas.git = {}", quoted(url)?), &folder, toolkit)
}

fn published() -> Result<Vec<Package>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    let metadata = output(&mut cargo("metadata --no-deps --format-version 1"))?;
    let Metadata { mut packages } = serde_json::from_str(&metadata)?;
    packages.retain(|package| package.publish.is_none());
    for package in &packages {
        let fields = [
            ("description", package.description.is_some()),
            ("license", package.license.is_some()),
            ("rust-version", package.rust_version.is_some()),
            ("keywords", !package.keywords.is_empty()),
            ("categories", !package.categories.is_empty()),
        ];
        for (field, present) in fields {
            ensure!(present, "add `{field}` to {}/Cargo.toml", package.name);
        }
    }
    Ok(packages)
}

/// Packages the crates and unpacks them. Returns the lines of a `[patch]` table that names them.
fn unpack(packages: &[Package], folder: &Path) -> Result<String> {
    let mut command = cargo("package --quiet --no-verify --allow-dirty --target-dir");
    let names = packages
        .iter()
        .flat_map(|package| ["--package", &package.name]);
    run(command.arg(folder).args(names))?;

    let (unpacked, mut patches) = (emptied(folder.join("unpacked"))?, String::new());
    for Package { name, version, .. } in packages {
        let archive = folder.join(format!("package/{name}-{version}.crate"));
        // With the archive's own dates, cargo would take changed files for ones that it has built.
        run(Command::new("tar")
            .arg("-xzmf")
            .arg(archive)
            .current_dir(&unpacked))?;
        let root = unpacked.join(format!("{name}-{version}"));
        for file in FILES {
            ensure!(
                fs::read(root.join(file)).ok() == Some(fs::read(workspace().join(file))?),
                "the package of {name} lacks the workspace's {file}; add a link to it"
            );
        }
        patches += &format!("{name}.path = {}\n", quoted(root)?);
    }
    Ok(patches)
}

/// Commits the working tree, as it is now, to a repository of its own.
fn snapshot(folder: &Path) -> Result<PathBuf> {
    let repository = emptied(folder.join("repository"))?;
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.env("GIT_DIR", repository.join(".git"));
        git.env("GIT_INDEX_FILE", repository.join(".git/index"));
        git.env("GIT_WORK_TREE", workspace());
        // The same files then make the same commit, which cargo has built already.
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "xtask");
            git.env(format!("GIT_{role}_EMAIL"), "xtask");
            git.env(format!("GIT_{role}_DATE"), "@0 +0000");
        }
        run(git.args(words.split(' ')).current_dir(workspace()))
    };
    git("init --quiet")?;
    git("add --all")?;
    git("commit --quiet --no-gpg-sign --no-verify --message Snapshot")?;
    Ok(repository)
}

/// Builds and runs the README's first example and `doctor` outside the checkout, without nvcc and
/// with it.
fn new_crate(dependency: &str, folder: &Path, toolkit: &Toolkit) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let (root, programs) = (temporary.path(), temporary.path().join("src/bin"));
    fs::create_dir_all(&programs)?;
    let manifest = "[package]\nname = \"downstream\"\nedition = \"2024\"\n\
                    [profile.dev]\ndebug = false\nincremental = false\n\
                    [workspace]\n[dependencies]\n";
    fs::write(root.join("Cargo.toml"), [manifest, dependency].concat())?;
    fs::copy(workspace().join("Cargo.lock"), root.join("Cargo.lock"))?;
    fs::write(programs.join("readme.rs"), readme_example()?)?;
    fs::copy(
        workspace().join("cublas/examples/doctor.rs"),
        programs.join("doctor.rs"),
    )?;

    for with_nvcc in [false, true] {
        let mut build = cargo("build --quiet --target-dir");
        cargo::hide_nvcc(build.arg(folder).current_dir(root));
        if with_nvcc {
            build
                .env("NVCC", toolkit.nvcc())
                .env("CUDA_ARCHS", ARCHITECTURE);
        }
        run(&mut build)?;
        let start = |name| {
            let mut program = Command::new(folder.join("debug").join(name));
            program.env("CUDA_HOME", &toolkit.root).output()
        };
        let (doctor, example) = (start("doctor")?, start("readme")?);
        let [report, error] = [&doctor.stdout, &example.stderr].map(|x| String::from_utf8_lossy(x));
        let kernels = if with_nvcc {
            "built in by nvcc"
        } else {
            "none is built in"
        };
        ensure!(
            report.contains(kernels),
            "`doctor` should say \"{kernels}\":\n{report}"
        );

        // A `main` that returns an error exits with 1, and a panic with 101.
        let explained = example.status.code() == Some(1)
            && ["install NVIDIA's driver", "there is no GPU"]
                .iter()
                .any(|fix| error.contains(fix));
        let (as_due, outcome) = match doctor.status.success() {
            true => (example.status.success(), "runs"),
            false => (explained, "says that it has no GPU"),
        };
        ensure!(
            as_due,
            "the README's example ended with {}:\n{error}\n{report}",
            example.status
        );
        eprintln!(
            "{} nvcc, the example {outcome}",
            if with_nvcc { "with" } else { "without" }
        );
    }
    Ok(())
}

fn readme_example() -> Result<String> {
    let readme = fs::read_to_string(workspace().join("README.md"))?;
    let mut lines = readme.lines();
    let start = lines.find(|line| line.starts_with("```rust"));
    start.context("README.md has no Rust example")?;
    let example = Vec::from_iter(lines.take_while(|line| *line != "```")).join("\n");
    let copy = fs::read_to_string(workspace().join(TOUR))?.replace("#[rustfmt::skip]\n", "");
    ensure!(
        copy.trim_end().ends_with(&example),
        "copy the README's first example to {TOUR}"
    );
    Ok(example)
}

/// A path as a TOML string, whose escapes include JSON's.
fn quoted(path: impl AsRef<Path>) -> Result<String> {
    Ok(serde_json::to_string(path.as_ref())?)
}

fn emptied(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

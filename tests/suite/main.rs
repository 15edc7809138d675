//! The tests that need a GPU. Each topic is a module with a `trials` function.

use std::process::ExitCode;

use conformance::Suite;

#[cfg(all(feature = "engine", target_os = "linux"))]
mod dropin;
#[cfg(feature = "engine")]
mod engine;
mod factor;
mod far;
mod gemm;
mod hosted;
mod level1;
mod level2;
mod level3;
mod lt;
mod mixed;
mod nvblas;
mod runtime;
mod settings;
mod small_batches;
mod stress;
mod tall;
#[cfg(feature = "engine")]
mod tiled;
mod vector;
mod xt;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    suite.topic("level1", level1::trials);
    suite.topic("level2", level2::trials);
    suite.topic("gemm", gemm::trials);
    suite.topic("factor", factor::trials);
    suite.topic("small_batches", small_batches::trials);
    suite.topic("level3", level3::trials);
    suite.topic("tall", tall::trials);
    suite.topic("xt", xt::trials);
    suite.topic("runtime", runtime::trials);
    suite.topic("vector", vector::trials);
    suite.topic("mixed", mixed::trials);
    suite.topic("lt", lt::trials);
    suite.topic("far", far::trials);
    suite.topic("settings", settings::trials);
    suite.topic("stress", stress::trials);
    #[cfg(feature = "engine")]
    suite.topic("engine", engine::trials);
    #[cfg(feature = "engine")]
    suite.topic("tiled", tiled::trials);
    suite.topic("nvblas", nvblas::trials);
    #[cfg(all(feature = "engine", target_os = "linux"))]
    suite.topic("dropin", dropin::trials);
    suite.run()
}

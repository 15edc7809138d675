//! Level 3: products of matrices.

mod dgmm;
mod geam;
pub(crate) mod gemm;
mod gemm3m;
pub(crate) mod grouped;
mod long_sums;
pub mod lowering;
mod pieces;
pub(crate) mod rank;
mod scale;
mod symm;
pub(crate) mod triangular;

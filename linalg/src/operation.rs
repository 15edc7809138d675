//! The operations by name, and the sizes that a plan depends on.

use std::fmt;
use std::str::FromStr;

use cublas::{Error, Result};

macro_rules! operations {
    ($($variant:ident $name:literal $doc:literal,)*) => {
        /// Something that an [`Engine`](crate::Engine) does. It prints and parses as its name in
        /// capitals, such as `BATCHED_GEMM`; parsing takes any letter case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Operation {
            $(#[doc = $doc] $variant,)*
        }

        impl Operation {
            /// Every operation.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The name in capitals.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

operations! {
    Scal "SCAL" "x ← α·x",
    Copy "COPY" "y ← x",
    Swap "SWAP" "x ↔ y",
    Asum "ASUM" "The sum of magnitudes.",
    Iamax "IAMAX" "The index of the largest magnitude.",
    Axpy "AXPY" "y ← α·x + y",
    Dot "DOT" "xᵀ·y",
    Nrm2 "NRM2" "The Euclidean norm.",
    Gemv "GEMV" "A matrix times a vector.",
    Gemm "GEMM" "A matrix times a matrix.",
    BatchedGemm "BATCHED_GEMM" "Many products; batched gemv and ger are planned as this too.",
    Ger "GER" "A rank-one update.",
    Syr "SYR" "A symmetric or Hermitian rank-one update.",
    Syr2 "SYR2" "A symmetric or Hermitian rank-two update.",
    Syrk "SYRK" "A symmetric or Hermitian rank-k update.",
    Syr2k "SYR2K" "A symmetric or Hermitian rank-2k update.",
    Symm "SYMM" "A symmetric or Hermitian matrix times a matrix.",
    Trsv "TRSV" "A triangular solve with one right-hand side.",
    Trsm "TRSM" "A triangular solve with many; trmm is planned as this too.",
    CsrMv "CSR_MV" "A sparse matrix times a vector.",
    CsrMm "CSR_MM" "A sparse matrix times a dense one.",
    CsrGemm "CSR_GEMM" "A sparse matrix times a sparse one.",
    CsrTrsv "CSR_TRSV" "A sparse triangular solve.",
    PreparedCsr "PREPARED_CSR" "A sparse matrix kept for many products.",
    PreparedDense "PREPARED_DENSE" "A dense matrix kept for many products.",
    CsrPotrf "CSR_POTRF" "Sparse Cholesky in one step.",
    CsrAnalyze "CSR_ANALYZE" "The ordering and pattern of a sparse Cholesky factor.",
    CsrRefactor "CSR_REFACTOR" "The values of a sparse Cholesky factor.",
    CsrSolve "CSR_SOLVE" "A solve with a sparse Cholesky factor.",
    Potrf "POTRF" "Cholesky factorization.",
    BatchedPotrf "BATCHED_POTRF" "Many Cholesky factorizations.",
    Getrf "GETRF" "LU factorization with partial pivoting.",
    BatchedGetrf "BATCHED_GETRF" "Many LU factorizations.",
    Sytrf "SYTRF" "LDLᵀ factorization with 1×1 and 2×2 blocks.",
    Geqp3 "GEQP3" "QR factorization with column pivoting.",
    Syev "SYEV" "The symmetric or Hermitian eigenproblem.",
    Sygvd "SYGVD" "The generalized eigenproblem A·x = λ·B·x.",
    Gesvd "GESVD" "The thin singular value decomposition.",
    PreparedCholesky "PREPARED_CHOLESKY" "A Cholesky factor kept for many solves.",
}

impl Operation {
    /// Whether it takes a sparse matrix, and so only real types.
    pub fn is_sparse(self) -> bool {
        self.name().contains("CSR")
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Operation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        crate::routine("Operation::from_str", || {
            let found = Self::ALL
                .into_iter()
                .find(|known| known.name().eq_ignore_ascii_case(name));
            found.ok_or_else(|| {
                let known = Self::ALL.map(Self::name).join(", ");
                Error::invalid("name", format!("is {name:?}; use one of {known}"))
            })
        })
    }
}

/// The sizes of a call: its main matrix is `rows`×`cols`.
///
/// | Operations | Shape |
/// |---|---|
/// | On vectors | `vector(n)` |
/// | gemv, ger, trsv, syr, syr2, factorizations, prepared dense operands | `matrix(rows, cols)` of A |
/// | syrk, syr2k | `matrix(n, k)` of A |
/// | gemm, symm, trsm | `matrix(rows, cols)` of A, `.times(columns of B)` |
/// | Batched | the same for one member, `.batched(count)` |
/// | Sparse | the same, `.sparse(nonzeros of A)` |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// The rows of the main matrix, or a vector's length.
    pub rows: usize,
    /// The columns of the main matrix.
    pub cols: usize,
    /// The columns of what it is multiplied by or solved for.
    pub width: usize,
    /// The members of a batch.
    pub count: usize,
    /// The stored entries of a sparse matrix.
    pub nonzeros: usize,
}

impl Shape {
    /// A vector.
    #[inline]
    pub const fn vector(len: usize) -> Self {
        Self::matrix(len, 1)
    }

    /// One dense matrix.
    #[inline]
    pub const fn matrix(rows: usize, cols: usize) -> Self {
        Self {
            rows,
            cols,
            width: 1,
            count: 1,
            nonzeros: rows.saturating_mul(cols),
        }
    }

    /// The same, applied to `width` columns.
    #[inline]
    pub const fn times(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// The same, `count` times over.
    #[inline]
    pub const fn batched(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// The same, with only `nonzeros` entries stored.
    #[inline]
    pub const fn sparse(self, nonzeros: usize) -> Self {
        Self { nonzeros, ..self }
    }

    #[inline]
    pub(crate) fn of<const N: usize>(layout: cublas::Layout<N>) -> Self {
        let len = |axis| layout.shape().get(axis).copied().unwrap_or(1);
        Self::matrix(len(0), len(1)).batched(len(2))
    }
}

#[cfg(test)]
mod tests {
    use super::Operation;

    #[test]
    fn names_parse_in_any_case() {
        assert_eq!(Operation::ALL.len(), 39);
        for operation in Operation::ALL {
            assert_eq!(
                operation
                    .to_string()
                    .to_lowercase()
                    .parse::<Operation>()
                    .unwrap(),
                operation
            );
        }
        assert!(
            "gemmm"
                .parse::<Operation>()
                .unwrap_err()
                .to_string()
                .contains("BATCHED_GEMM")
        );
    }
}

//! The operations, with a folder for each family. Each folder has the same files:
//!
//! | file | job |
//! |---|---|
//! | `api.rs` | the public builder, with its options, and the result |
//! | `plans.rs` | the public plans, which only name their parameters |
//! | `select.rs` | which tier takes a shape: a pure function of the shape and the device |
//! | `launch.rs` | the family's main [`Operation`](crate::plan::Operation), which loads and launches that tier |
//! | `check.rs` | the errors of a factorization, for the tuner, the self-test and the benchmark |
//!
//! The other files are larger tiers, or further operations, under LAPACK's names where it has them. [`gemm`] is
//! a part of the others, and has no public interface.

pub(crate) mod cholesky;
pub(crate) mod eigh;
pub(crate) mod gemm;
pub(crate) mod lu;
#[cfg(feature = "unstable")]
pub(crate) mod product;
pub(crate) mod qr;
pub(crate) mod svd;
pub(crate) mod triangular;

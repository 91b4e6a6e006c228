//! warpfactor: batched matrix factorizations on NVIDIA GPUs, with every kernel written in Rust.
//!
//! ```
//! use host::{Batch, Cholesky, Context};
//!
//! let ctx = &Context::auto()?;
//! let batch = &Batch::from_slice(ctx, [1, 2, 2], &[4.0f32, 2.0, 2.0, 10.0])?;
//! let chol = Cholesky::new(ctx).run(batch)?; // enqueues and returns
//! chol.check()?; // waits, and names the first matrix that failed
//! assert_eq!(chol.l().to_vec()?, [2.0, 0.0, 1.0, 3.0]);
//! # Ok::<(), host::Error>(())
//! ```
//!
//! Under [`Cholesky::run`] sits [`CholeskyPlan`], which works on memory and a stream that the caller
//! owns. [`Qr`], [`Eigh`], [`Svd`] and [`Lu`] have the same two levels. [`kernel`] launches kernels of your own.

// Each of these imports only those before it.
mod runtime;

mod plan;

mod ops;

#[cfg(feature = "unstable")]
mod dynamic;

#[cfg(feature = "unstable")]
mod measure;

#[cfg(feature = "unstable")]
#[doc(hidden)]
pub mod unstable;

pub use ops::cholesky::{Cholesky, CholeskyFactor, CholeskyPlan, Jitter, LogdetPlan};
pub use ops::eigh::{Eigen, Eigh, EighPlan};
pub use ops::lu::{Lu, LuFactor, LuInversePlan, LuPlan, LuSolvePlan, Slogdet, SlogdetPlan};
pub use ops::qr::{ApplyPlan, LeastSquaresPlan, QPlan, Qr, QrFactor, QrPlan, RPlan};
pub use ops::svd::{LeastNormPlan, PseudoinversePlan, Svd, SvdFactors, SvdPlan};
pub use ops::triangular::{InversePlan, Solution, SolvePlan, Triangular};
pub use plan::{Candidate, Precision, Side, Triangle, Tuning};
pub use runtime::{
    Batch, Buffer, Context, Error, Input, InputMut, Plain, Result, Scalar, Shift, Span, SpanMut, Status,
    Stream, View, ViewMut, kernel,
};

/// The examples in the manual run as tests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../../README.md"), include_str!("../../docs/rust.md"))]
struct Manual;

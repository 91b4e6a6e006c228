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
//! owns. [`Qr`] and [`Eigh`] have the same two levels. [`kernel`] launches kernels of your own.
// What only the command line and the tests use is compiled either way.
#![cfg_attr(not(feature = "unstable"), allow(dead_code))]

mod batch;
mod bracket;
mod buffer;
mod cholesky;
mod context;
mod device;
mod eigh;
mod error;
mod input;
pub mod kernel;
mod measure;
mod options;
#[cfg(feature = "unstable")]
mod product;
mod qr;
mod scalar;
mod status;
mod stream;
mod triangular;
mod tuning;
#[cfg(feature = "unstable")]
#[doc(hidden)]
pub mod unstable;
mod view;
mod workspace;

pub use batch::Batch;
pub use buffer::{Buffer, Plain, Span, SpanMut};
pub use cholesky::{Cholesky, CholeskyFactor, CholeskyPlan, Jitter, LogdetPlan};
pub use context::Context;
pub use eigh::{Eigen, Eigh, EighPlan};
pub use error::{Error, Result};
pub use input::{Input, InputMut, Shift};
pub use options::{Precision, Side, Triangle};
pub use qr::{ApplyPlan, LeastSquaresPlan, QPlan, Qr, QrFactor, QrPlan, RPlan};
pub use scalar::Scalar;
pub use status::Status;
pub use stream::Stream;
pub use triangular::{InversePlan, Solution, SolvePlan, Triangular};
pub use tuning::{Candidate, Tuning};
pub use view::{View, ViewMut};

/// warpfactor's own kernels.
static IMAGES: &[simt::Image] = include!(concat!(env!("OUT_DIR"), "/gpu-kernels.rs"));

/// The examples in the manual run as tests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../../README.md"), include_str!("../../docs/rust.md"))]
struct Manual;

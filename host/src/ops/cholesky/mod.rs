//! The Cholesky factorization, and what is done with its factor.

mod api;
mod blocked;
mod check;
mod jitter;
mod launch;
mod logdet;
mod persistent;
mod plans;
mod posv;
mod select;

pub use api::{Cholesky, CholeskyFactor};
#[cfg(feature = "unstable")]
pub use check::{CholeskyError, cholesky_error};
pub use jitter::Jitter;
pub use plans::{CholeskyPlan, LogdetPlan};
#[cfg(feature = "unstable")]
pub use select::{Blocking, CholeskyTier};

//! Triangular solves and inverses. A solve with a Cholesky factor is two of these in a row.

mod api;
mod blocked;
#[cfg(feature = "unstable")]
mod check;
mod copier;
mod launch;
mod pass;
mod passes;
mod plans;
mod product;
mod select;
mod small;
#[cfg(feature = "unstable")]
mod tune;

pub(crate) use api::require_fit;
pub use api::{Solution, Triangular};
#[cfg(feature = "unstable")]
pub use check::solve_error;
pub(crate) use copier::Copier;
pub(crate) use launch::Solve;
pub(crate) use pass::{Form, Operator};
pub use plans::{InversePlan, SolvePlan};
#[cfg(feature = "unstable")]
pub use select::SolveTier;
#[cfg(feature = "unstable")]
pub(crate) use tune::tune_solve;

//! LU with partial pivoting, and the solves, inverses and determinants of general matrices.

mod api;
mod blocked;
mod check;
mod getrs;
mod launch;
mod panels;
mod permuter;
mod plans;
mod schedule;
mod select;
mod small;
mod staged;
mod task;

pub use api::{Lu, LuFactor, Slogdet};
#[cfg(feature = "unstable")]
pub use check::lu_error;
pub use plans::{LuInversePlan, LuPlan, LuSolvePlan, SlogdetPlan};
#[cfg(feature = "unstable")]
pub use select::{LuBlocking, LuTier};
#[cfg(feature = "unstable")]
pub(crate) use task::{Goal, Source};

//! The symmetric eigendecomposition.

mod api;
mod check;
mod launch;
mod on_chip;
mod plans;
mod select;
mod stedc;
mod syevd;
mod sytrd;

pub use api::{Eigen, Eigh};
#[cfg(feature = "unstable")]
pub use check::{EighError, eigh_error, eigvalsh_error};
pub use plans::EighPlan;
#[cfg(feature = "unstable")]
pub use select::{EighTier, GroupSize, Reduce};

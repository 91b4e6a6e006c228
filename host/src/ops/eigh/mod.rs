//! The symmetric eigendecomposition.

mod api;
mod band_sizes;
mod check;
mod launch;
mod on_chip;
mod plans;
mod reducer;
mod route;
mod select;
mod stages;
mod stedc;
mod syevd;
mod sytrd;
mod teams;
mod two_stage;

pub use api::{Eigen, Eigh};
#[cfg(feature = "unstable")]
pub use check::{EighError, eigh_error, eigvalsh_error};
pub(crate) use launch::Syev;
pub use plans::EighPlan;
#[cfg(feature = "unstable")]
pub use select::{EighTier, GroupSize, Reduce};
#[cfg(feature = "unstable")]
pub use stages::Stages;
pub(crate) use teams::Teams;

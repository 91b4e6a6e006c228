//! The singular value decomposition, and what is made of it: the pseudo-inverse, least squares and the polar factors.

mod api;
mod by_eigh;
mod check;
#[cfg(feature = "unstable")]
mod composed;
mod gram;
mod jacobi;
mod launch;
mod method;
#[cfg(feature = "unstable")]
mod mirror;
mod newton_schulz;
mod pinv;
mod plans;
#[cfg(feature = "unstable")]
mod polar;
mod scaler;
mod select;
mod tall;

pub use api::{Svd, SvdFactors};
#[cfg(feature = "unstable")]
pub use check::{svd_error, svdvals_error};
#[cfg(feature = "unstable")]
pub(crate) use composed::Use;
pub use plans::{LeastNormPlan, PseudoinversePlan, SvdPlan};
#[cfg(feature = "unstable")]
pub use select::{SvdMethod, SvdTier};

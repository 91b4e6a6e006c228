//! Matrix products. Those in f32 are warpfactor's own, which are as accurate as plain f32 and need no cuBLAS.

mod general;
mod launch;
mod limited;
mod multiplier;
mod scaled;

pub(crate) use general::GeneralProduct;
#[cfg(feature = "unstable")]
pub(crate) use general::suits_blas;
pub use launch::Split;
pub(crate) use launch::{SplitGemm, subtraction_from};
pub(crate) use limited::LimitedProduct;
pub(crate) use multiplier::{Factor, Multiplier, Ranges, Scratch};
pub(crate) use scaled::ScaledGemm;

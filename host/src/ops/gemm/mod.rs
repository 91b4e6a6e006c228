//! Matrix products. Those in f32 are warpfactor's own, which are as accurate as plain f32 and need no cuBLAS.

mod bounded;
mod launch;
mod multiplier;
mod scaled;

pub(crate) use bounded::BoundedProduct;
pub use launch::Split;
pub(crate) use launch::{SplitGemm, subtraction_from};
pub(crate) use multiplier::{Factor, Multiplier, Ranges, Scratch};
pub(crate) use scaled::ScaledGemm;

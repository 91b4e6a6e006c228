//! warpfactor's own f32 matrix products, which are as accurate as plain f32 and need no cuBLAS.

mod bounded;
mod launch;

pub(crate) use bounded::BoundedProduct;
pub use launch::Split;
pub(crate) use launch::{SplitGemm, subtraction_from};

//! Products with Q on Hopper's `wgmma`, in compact WY blocks of 128 reflectors: `C -= V·T·(Vᵀ·C)`, or the same with Tᵀ.
//!
//! | kernel | job |
//! |---|---|
//! | [`pack`] | splits V and Vᵀ in FP16, and writes them to a [`Tape`] |
//! | [`larft`] | makes each block's T, and adds it to the tape |
//! | [`larfb`] | takes 128 columns of C through all that is on the tape |
//!
//! The products are those of the GEMM kernel: three in FP16, in short sums. FP16 needs a bound on its values, and none is
//! assumed. Each reflector, each T, and every 32 entries of a column of C get a power of two of their own.
//!
//! On other GPUs these kernels do nothing, and no plan uses them.

mod columns;
pub mod larfb;
pub mod larft;
pub mod pack;
mod projection;
mod reader;
mod route;
mod tape;

pub use tape::{Tape, WIDTH};

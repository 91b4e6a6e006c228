//! warpfactor's kernels, in safe Rust. This crate is internal and has no stable interface.
//!
//! Start with [`cholesky::warp`], the shortest, and go on with [`gemm`]. Kernels are made of what is in [`tile`], where
//! one warp or block works on a tile, and in [`group`], where blocks work together. [`status`] tells the caller which
//! matrices failed.
//!
//! "Block" always means a thread block here, and "tile" a square piece of a matrix. Only lower triangles are read:
//! the host turns an upper one over by swapping two strides.
//!
//! Some habits are the same in every kernel:
//!
//! | you see | because |
//! |---|---|
//! | `#[inline(always)]` | what a call takes by reference leaves the registers for local memory |
//! | `for i in 0..N`, with an `if` inside | the loop unrolls, so that an array's indices are constants |
//! | `rolled`, `keep_rolled` | `#pragma unroll 1`: unrolled, this loop would take too many registers or too much code |
//! | `select_unpredictable` | a choice without a branch |
//! | `x / n.max(1)` | the compiler sees that the divisor is not zero, and leaves out the panic |
//! | `max_threads`, `min_blocks` | `__launch_bounds__`: they limit a thread's registers, and so set the occupancy |
//! | `#[cfg(feature = …)]` | each feature is compiled for the GPU by itself, so an edit recompiles only its own |
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]
#![cfg_attr(not(target_arch = "nvptx64"), forbid(unsafe_code))]
#![allow(
    clippy::needless_range_loop,
    reason = "a loop over indices unrolls, which keeps arrays in registers"
)]

#[macro_use]
mod family;

#[cfg(feature = "cholesky")]
pub mod cholesky;
mod dtype;
#[cfg(feature = "eigh")]
pub mod eigh;
#[cfg(feature = "gemm")]
pub mod gemm;
pub mod group;
#[cfg(feature = "lu")]
pub mod lu;
mod matrices;
#[cfg(feature = "measure")]
pub mod measure;
#[cfg(feature = "qr")]
pub mod qr;
pub mod status;
#[cfg(feature = "svd")]
pub mod svd;
pub mod tile;
#[cfg(feature = "triangular")]
pub mod triangular;

pub use dtype::{DType, Family, Half, Typed};
pub use matrices::{Factored, Matrices, Matrix, Shift};
pub use status::Failures;

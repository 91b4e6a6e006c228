//! warpfactor's kernels, in safe Rust. This crate is internal and has no stable interface.
//!
//! Start with [`cholesky::warp`], the shortest. [`tile`] has the operations that kernels are made of.
//! Cholesky always factors the lower triangle: the host turns an upper one over by swapping two strides.
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]
#![cfg_attr(not(target_arch = "nvptx64"), forbid(unsafe_code))]
#![allow(
    clippy::needless_range_loop,
    reason = "a loop over indices unrolls, which keeps arrays in registers"
)]

pub mod cholesky;
pub mod eigh;
mod failure;
mod matrices;
pub mod measure;
pub mod qr;
pub mod status;
pub mod tile;
pub mod triangular;

pub use failure::Failures;
pub use matrices::{Matrices, Matrix};

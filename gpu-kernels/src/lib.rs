//! warpfactor's kernels, in safe Rust. This crate is internal and has no stable interface.
//!
//! Start with [`cholesky::warp`], the shortest. [`tile`] has the operations that kernels are made of.
//! Cholesky always factors the lower triangle: the host turns an upper one over by swapping two strides.
//!
//! Some habits are the same in every kernel:
//!
//! | you see | because |
//! |---|---|
//! | `#[inline(always)]` | what a call takes by reference leaves the registers for local memory |
//! | `for i in 0..N`, with an `if` inside | the loop unrolls, so that an array's indices are constants |
//! | `rolled`, `keep_rolled` | this loop would take too many registers, or too much code, unrolled |
//! | `select_unpredictable` | a choice without a branch |
//! | `x / n.max(1)` | the compiler sees that the divisor is not zero, and leaves out the panic |
//! | `min_blocks` | with `max_threads` it limits the registers of a thread |
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]
#![cfg_attr(not(target_arch = "nvptx64"), forbid(unsafe_code))]
#![allow(
    clippy::needless_range_loop,
    reason = "a loop over indices unrolls, which keeps arrays in registers"
)]

pub mod bracket;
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

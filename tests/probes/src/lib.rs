//! A kernel for each `simt` operation. The test suite runs them on both devices against the same values.
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]
#![allow(
    clippy::needless_range_loop,
    reason = "a loop over indices unrolls, which keeps arrays in registers"
)]

pub mod convergence;
pub mod exchange;
pub mod memory;
pub mod tensor;
pub mod threads;

use simt::Global;

/// The argument of every probe.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// Words that the probe reads.
    pub input: Global<u32>,
    /// Words that start as zeros.
    pub output: Global<u32>,
}

//! Cholesky kernels, from the smallest matrices to the largest.
//!
//! | kernel | one matrix belongs to |
//! |---|---|
//! | [`tiny`] | a thread |
//! | [`warp`], [`wide_warp`] | a warp |
//! | [`on_chip`] | a block of threads, in shared memory |
//! | [`persistent`] | the whole grid, between [`begin`] and [`finish`] |
//!
//! The blocked driver adds [`scale_in`] and [`scale_out`] around the persistent kernel and cuBLAS.
//!
//! A NaN or an infinity in the input always spoils a pivot. So the kernels that leave
//! the input alone until they are done look for one only after a pivot has failed.

pub mod begin;
mod failure;
pub mod finish;
pub mod on_chip;
pub mod persistent;
pub mod scale_in;
pub mod scale_out;
pub mod tiny;
pub mod warp;
pub mod wide_warp;

pub use failure::Failures;

use crate::Matrices;
use simt::Global;

/// A batch to factor. `a` and `l` may be the same memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Problem<T> {
    /// The input, of which the lower triangle is read.
    pub a: Matrices<T>,
    /// The output, of which every element is written.
    pub l: Matrices<T>,
    /// A [`status`](crate::status) for each matrix.
    pub status: Global<i32>,
    /// The number of matrices.
    pub count: u32,
}

impl<T> Problem<T> {
    /// The order of the matrices.
    #[inline(always)]
    pub fn n(&self) -> u32 {
        self.a.first.rows
    }
}

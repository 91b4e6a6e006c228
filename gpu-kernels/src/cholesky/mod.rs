//! The Cholesky factorization `A = L·Lᵀ`, LAPACK's `potrf`, from the smallest matrices to the largest.
//!
//! | kernel | one matrix belongs to |
//! |---|---|
//! | [`tiny`] | a thread |
//! | [`warp`], [`wide_warp`] | a warp |
//! | [`on_chip`] | a block, in shared memory |
//! | [`persistent`] | the whole grid, between a [prologue](crate::status::prologue) and an [epilogue](crate::status::epilogue) |
//!
//! The host's blocked driver adds [`scale_in`] and [`scale_out`] around the persistent kernel and cuBLAS.
//! [`fused`] solves with a small factor instead of storing it.
//!
//! A NaN or an infinity in the input always makes a pivot fail. So the kernels that leave the input alone until they
//! are done look for one only after that.

pub mod fused;
pub mod on_chip;
pub mod persistent;
pub mod scale_in;
pub mod scale_out;
pub mod tiny;
pub mod warp;
pub mod wide_warp;

use crate::{Matrices, Shift};
use simt::Global;

/// A batch to factor. `a` and `l` may be the same memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Problem<T> {
    /// The input, of which the lower triangle is read.
    pub a: Matrices<T>,
    /// What is added to its diagonal.
    pub shift: Shift<T>,
    /// The output, of which every element is written.
    pub l: Matrices<T>,
    /// A [`status`](crate::status) for each matrix.
    pub status: Global<i32>,
    /// The number of matrices.
    pub count: u32,
    /// The status that a matrix gets if it is not finite.
    pub not_finite: i32,
}

impl<T> Problem<T> {
    /// The order of the matrices.
    #[inline(always)]
    pub fn n(&self) -> u32 {
        self.a.first.rows
    }

    /// Has one thread write a matrix's status.
    #[inline(always)]
    fn report(&self, matrix: u32, status: i32) {
        self.status.at(matrix).store(if status == crate::status::NOT_FINITE {
            self.not_finite
        } else {
            status
        });
    }
}

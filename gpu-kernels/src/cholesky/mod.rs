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
//! [`fused`] solves with a small factor instead of storing it.
//!
//! A NaN or an infinity in the input always spoils a pivot. So the kernels that leave
//! the input alone until they are done look for one only after a pivot has failed.

pub mod begin;
pub mod finish;
pub mod fused;
pub mod on_chip;
pub mod persistent;
pub mod scale_in;
pub mod scale_out;
pub mod tiny;
pub mod warp;
pub mod wide_warp;

use crate::{Failures, Matrices};
use simt::{Global, Real};

/// What is added to the diagonal of each matrix of a batch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shift<T> {
    /// A value for each matrix, or null.
    pub each: Global<T>,
    /// If that is null, the value for all.
    pub all: T,
}

impl<T: Real> Shift<T> {
    /// No shift.
    pub const NONE: Self = Self { each: Global::NULL, all: T::ZERO };

    /// The shift of a matrix.
    #[inline(always)]
    pub fn get(self, matrix: u32) -> T {
        if self.each.is_null() { self.all } else { self.each.at(matrix).load() }
    }

    /// The shifts without those of the first `count` matrices.
    pub fn skip(self, count: i64) -> Self {
        if self.each.is_null() { self } else { Self { each: self.each.offset(count), ..self } }
    }
}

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

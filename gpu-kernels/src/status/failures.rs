//! Telling why a matrix failed.

use crate::tile::strided;
use crate::{Matrix, status};
use simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};
use simt::{Global, Real, atomic};

/// Has a warp find the status of a shifted matrix that failed at `pivot`, counted from zero.
#[inline(always)]
pub(crate) fn diagnose<T: Real>(a: Matrix<T>, shift: T, pivot: u32) -> i32 {
    if lower_is_finite(a) && shift.is_finite() { pivot as i32 + 1 } else { status::NOT_FINITE }
}

/// Has a warp look through a lower triangle.
#[inline(always)]
pub(crate) fn lower_is_finite<T: Real>(a: Matrix<T>) -> bool {
    let mut finite = true;
    for row in 0..a.rows {
        let mut column = lane_id();
        while column <= row {
            finite &= a.at(row, column).load().is_finite();
            column += WARP_SIZE;
        }
    }
    warp_vote_ballot(!finite) == 0
}

/// Has a warp look along a diagonal.
#[inline(always)]
pub(crate) fn diagonal_is_finite<T: Real>(a: Matrix<T>) -> bool {
    let mut finite = true;
    strided(lane_id(), WARP_SIZE, a.rows, |i| finite &= a.at(i, i).load().is_finite());
    warp_vote_ballot(!finite) == 0
}

/// A word for each matrix, in which many blocks record failures. The least value wins: input that is
/// not finite, then the earliest pivot, then success.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Failures(pub Global<u32>);

impl Failures {
    const NOT_FINITE: u32 = 0;
    const NONE: u32 = u32::MAX;

    #[inline(always)]
    pub(crate) fn clear(self, matrix: u32) {
        self.0.at(matrix).store(Self::NONE);
    }

    #[inline(always)]
    pub(crate) fn not_finite(self, matrix: u32) {
        atomic::fetch_min(self.0.at(matrix), Self::NOT_FINITE);
    }

    /// Records a failed pivot, counted from zero.
    #[inline(always)]
    pub(crate) fn pivot(self, matrix: u32, pivot: u32) {
        atomic::fetch_min(self.0.at(matrix), pivot + 1);
    }

    /// Records a breakdown in an operation that has no pivots: a solution or a norm that overflows, or an iteration
    /// that does not converge. Each operation has only one kind, which its epilogue names.
    #[inline(always)]
    pub(crate) fn broke_down(self, matrix: u32) {
        self.pivot(matrix, 0);
    }

    /// Records what a thread has seen of an operation's input and of its result, unless nothing is recorded.
    #[inline(always)]
    pub(crate) fn observe(self, matrix: u32, input_is_finite: bool, result_is_finite: bool) {
        if !(self.0.is_null() || input_is_finite && result_is_finite) {
            if input_is_finite { self.broke_down(matrix) } else { self.not_finite(matrix) }
        }
    }

    /// Records a status of a QR kernel, where an overflow counts as a [breakdown](Self::broke_down).
    #[inline(always)]
    pub(crate) fn record(self, matrix: u32, status: i32) {
        if status != status::OK {
            atomic::fetch_min(self.0.at(matrix), u32::from(status != status::NOT_FINITE));
        }
    }

    #[inline(always)]
    pub(crate) fn status(self, matrix: u32) -> i32 {
        match self.0.at(matrix).load() {
            Self::NONE => status::OK,
            Self::NOT_FINITE => status::NOT_FINITE,
            pivot => pivot as i32,
        }
    }
}

//! How a matrix gets its status, which is LAPACK's `info`. A positive one is a pivot's index, counted from one.
//!
//! A kernel that has a whole matrix in one block writes the status itself. Where many blocks or launches work on a
//! matrix, they record what they see in [`Failures`], between a [`prologue`] that clears those and an [`epilogue`]
//! that turns them into statuses.

#[cfg(feature = "status")]
pub mod any;
#[cfg(feature = "status")]
pub mod epilogue;
mod failures;
#[cfg(feature = "status")]
pub mod prologue;
#[cfg(feature = "status")]
pub mod watch;

use crate::tile::strided;
use simt::thread::{block_dim_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};
use simt::{Global, Shared};

pub use failures::Failures;
#[cfg(feature = "cholesky")]
pub(crate) use failures::diagnose;

/// The operation succeeded.
pub const OK: i32 = 0;
/// The input holds a NaN or an infinity.
pub const NOT_FINITE: i32 = -1;
/// A triangular matrix has a zero on its diagonal, or a solution overflows.
pub const SINGULAR: i32 = -2;
/// An entry of the result of QR or LU, or an eigenvalue, is too large for its type.
pub const OVERFLOW: i32 = -3;
/// An iteration reached its limit.
pub const NOT_CONVERGED: i32 = -4;
/// A pivot that was given with LU factors is not the number of a row.
pub const INVALID_PIVOTS: i32 = -5;

/// What a failure turns to NaN in its matrix's result.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loss {
    /// All of it.
    #[default]
    Matrix,
    /// The columns that are not finite. A failed factorization, or a triangle that is not finite, takes all of it.
    Columns,
    /// As `Columns`, in the second step of a solve. The first has filled what it lost with NaN, so the status that
    /// it passes on loses nothing more.
    MarkedColumns,
}

impl Loss {
    /// Whether the finite columns of a result stay, given the status of the operation that made its input.
    #[inline(always)]
    pub fn keeps_columns(self, inherited: i32) -> bool {
        self == Self::MarkedColumns || (self == Self::Columns && inherited == OK)
    }
}

/// The statuses of the operation that made an input, if there are any. A failure there comes first.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Inherited {
    /// The statuses, or null.
    pub statuses: Global<i32>,
    /// Zero if one matrix serves all.
    stride: u32,
}

impl Inherited {
    /// For an input that has none.
    pub const NONE: Self = Self { statuses: Global::NULL, stride: 0 };

    /// The statuses of `count` matrices.
    pub fn new(statuses: Global<i32>, count: usize) -> Self {
        Self { statuses, stride: u32::from(count > 1) }
    }

    /// The statuses without those of the first `count` matrices.
    pub fn skip(self, count: i64) -> Self {
        Self { statuses: self.statuses.offset(count * i64::from(self.stride)), ..self }
    }

    /// That of a matrix.
    #[inline(always)]
    pub fn get(self, matrix: u32) -> i32 {
        if self.statuses.is_null() { OK } else { self.statuses.at(matrix * self.stride).load() }
    }
}

/// The status that comes first in the order: not finite, singular, overflow, ok.
#[inline(always)]
pub fn worse(a: i32, b: i32) -> i32 {
    const { assert!(OVERFLOW < SINGULAR && SINGULAR < NOT_FINITE && NOT_FINITE < OK) };
    (a as u32).max(b as u32) as i32
}

/// Has the block share its statuses, and returns the worst of those of `count` threads from `first` on.
#[inline(always)]
pub fn worst(statuses: Shared<i32>, own: i32, first: u32, count: u32) -> i32 {
    statuses.at(thread_idx_x()).store(own);
    sync_threads();
    let mut has_failed = false;
    strided(lane_id(), WARP_SIZE, block_dim_x(), |thread| has_failed |= statuses.at(thread).load() != OK);
    if warp_vote_ballot(has_failed) == 0 {
        return OK;
    }
    (first..first + count).map(|thread| statuses.at(thread).load()).fold(OK, worse)
}

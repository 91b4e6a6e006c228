//! Reads a matrix's status and its determinant off U's diagonal and the pivots: one warp per matrix.

use super::determinant::{Determinants, Product};
use crate::Matrices;
use crate::status::{INVALID_PIVOTS, Inherited, NOT_FINITE, OK};
use crate::tile::in_steps;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id, warp_reduce_max};
use simt::{Global, Real};

/// The matrices in a block.
pub const WARPS: u32 = 4;

/// Where the statuses go.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Statuses {
    /// One for each matrix.
    pub codes: Global<i32>,
    /// Whether they are LAPACK's `info`, which is zero for any failure but a zero pivot.
    pub are_infos: bool,
}

impl Statuses {
    #[inline(always)]
    pub(super) fn store(self, matrix: u32, status: i32) {
        self.codes.at(matrix).store(if self.are_infos { status.max(OK) } else { status });
    }
}

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// L and U.
    pub lu: Matrices<T>,
    /// A row of pivots for each.
    pub pivots: Matrices<i32>,
    /// Their statuses so far, which may be where the new ones go.
    pub inherited: Inherited,
    /// Receives the statuses.
    pub statuses: Statuses,
    /// Receives the determinants, if they are wanted.
    pub determinants: Determinants<T>,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid has a warp for each matrix.
    pub fn lu_diagonal<T: f32 | f64>(Args<T>) = inspect, max_threads = WARPS * WARP_SIZE;
}

/// What is wrong with some steps of a factorization. The larger of two comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fault(u32);

impl Fault {
    pub const NONE: Self = Self(0);
    const NOT_FINITE: Self = Self(u32::MAX);
    const INVALID_PIVOT: Self = Self(u32::MAX - 1);
    const ZERO_AT_FIRST_STEP: u32 = u32::MAX - 2;

    /// That of step k, in a matrix of so many rows. No factorization swaps with an earlier row, so such a pivot betrays
    /// one that counts from zero. But LAPACK's solves take it, and so do those that give LAPACK's `info`.
    #[inline(always)]
    pub fn of<T: Real>(k: u32, entry: T, pivot: u32, rows: u32, statuses: Statuses) -> Self {
        match entry {
            _ if !entry.is_finite() => Self::NOT_FINITE,
            _ if pivot >= rows || (pivot < k && !statuses.are_infos) => Self::INVALID_PIVOT,
            _ if entry == T::ZERO => Self(Self::ZERO_AT_FIRST_STEP - k),
            _ => Self::NONE,
        }
    }

    #[inline(always)]
    pub fn across_warp(self) -> Self {
        Self(warp_reduce_max(self.0))
    }

    /// The status, unless there is an earlier failure.
    #[inline(always)]
    pub fn status_after(self, earlier: i32) -> i32 {
        match self {
            _ if earlier != OK => earlier,
            Self::NONE => OK,
            Self::NOT_FINITE => NOT_FINITE,
            Self::INVALID_PIVOT => INVALID_PIVOTS,
            Self(zero) => (Self::ZERO_AT_FIRST_STEP - zero + 1) as i32,
        }
    }
}

fn inspect<T: Real>(Args { lu, pivots, inherited, statuses, determinants, count }: Args<T>) {
    let index = block_idx_x() * WARPS + warp_id();
    if index >= count {
        return;
    }
    let (lu, pivots, earlier) = (lu.get(index), pivots.get(index), inherited.get(index));
    let (mut fault, mut product) = (Fault::NONE, Product::ONE);
    let read = |k| (lu.at(k, k).load(), (pivots.at(0, k).load() as u32).wrapping_sub(1));
    in_steps(lane_id()..pivots.columns, WARP_SIZE, read, |k, (entry, pivot)| {
        fault = fault.max(Fault::of(k, entry, pivot, lu.rows, statuses));
        if determinants.are_wanted() {
            product = product.times(entry, pivot != k);
        }
    });
    let status = fault.across_warp().status_after(earlier);
    if determinants.are_wanted() {
        product = product.across_warp();
    }
    if lane_id() == 0 {
        statuses.store(index, status);
        if determinants.are_wanted() {
            determinants.store(index, product, status);
        }
    }
}

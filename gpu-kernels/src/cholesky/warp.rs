//! Cholesky (`potrf`) for n ≤ 32: one warp per matrix, one lane per row.
//!
//! A warp has a [`Tile`] and some [`Columns`] in shared memory. The matrix passes through the tile on the way in and
//! out, so that its accesses to global memory are coalesced while [`factor`] has a row in each lane. A smaller matrix
//! sits in the tile's bottom right corner, so the steps that it skips are the first, which are the longest.
//!
//! Warps share nothing, so each is a thread block by itself, and makes room for the next when it ends.

use super::Problem;
use crate::status::diagnose;
use crate::tile::{Columns, PANEL, TILE, Tile, Window, factor};
use crate::{Matrix, status};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp};
use simt::{Real, Shared, copy};

family! {
    /// 64 registers per thread give an occupancy of 32 warps. f64 needs 128, and has 16.
    pub fn cholesky_warp<T: f32 | f64>(Problem<T>) = cholesky,
        max_threads = WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 16 } else { 32 };
}

/// No solve follows, so one panel of the factor is enough.
pub(super) type LastColumns<T> = Columns<T, { PANEL as u32 }>;

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>() -> u32 {
    (Tile::<T>::LEN + LastColumns::<T>::LEN) * size_of::<T>() as u32
}

fn cholesky<T: Real>(problem: Problem<T>) {
    let index = block_idx_x();
    let (tile, failed_pivot) = fetch_and_factor(problem.a.get(index), problem.shift.get(index));

    let l = problem.l.get(index);
    let output = Window::new(l, 0, 0, TILE - l.rows);
    let status = match failed_pivot {
        None => {
            tile.store(output);
            status::OK
        }
        Some(pivot) => {
            let status = diagnose(problem.a.get(index), problem.shift.get(index), pivot);
            output.fill(T::NAN);
            status
        }
    };
    if lane_id() == 0 {
        problem.report(index, status);
    }
}

/// Returns the tile that holds the factor, and the first pivot that failed.
#[inline(always)]
pub(super) fn fetch_and_factor<T: Real>(a: Matrix<T>, shift: T) -> (Tile<T>, Option<u32>) {
    let padding = TILE - a.rows;
    let memory = Shared::base();
    let (tile, columns) = (Tile::new(memory, 0), LastColumns::new(memory.at(Tile::<T>::LEN)));

    tile.fetch_lower(Window::new(a, 0, 0, padding));
    copy::wait_all();
    sync_warp(); // Each lane is about to read what others fetched.

    let failed_row = factor(tile, columns, padding, shift);
    sync_warp(); // Each lane is about to read what others computed.
    (tile, failed_row.map(|row| row - padding))
}

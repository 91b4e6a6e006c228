//! Cholesky for n ≤ 32: a warp to a matrix, a row to a lane.
//!
//! A warp has a [`Block`] and some [`Columns`] in shared memory. The matrix passes through the block
//! on the way in and out, so that global memory sees whole rows while [`factor`] sees a row in each
//! lane. A smaller matrix sits in the bottom right corner, so the steps that it skips are the longest.
//!
//! Warps share nothing, so each is a block of threads by itself, and makes room for the next when it ends.

use super::Problem;
use crate::failure::diagnose;
use crate::tile::{BLOCK, Block, Columns, PANEL, Window, factor};
use crate::{Matrix, status};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp};
use simt::{Real, Shared, copy, kernel};

kernel! {
    /// With 64 registers, 32 warps fit on a multiprocessor.
    pub const CHOLESKY_WARP_F32: Kernel<Problem<f32>> = cholesky, max_threads = WARP_SIZE, min_blocks = 32;
    /// With 128 registers, 16 do.
    pub const CHOLESKY_WARP_F64: Kernel<Problem<f64>> = cholesky, max_threads = WARP_SIZE, min_blocks = 16;
}

/// No solve follows, so one panel of the factor is enough.
pub(super) type LastColumns<T> = Columns<T, { PANEL as u32 }>;

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>() -> u32 {
    (Block::<T>::LEN + LastColumns::<T>::LEN) * size_of::<T>() as u32
}

fn cholesky<T: Real>(problem: Problem<T>) {
    let index = block_idx_x();
    let (block, failed_pivot) = fetch_and_factor(problem.a.get(index), problem.shift.get(index));

    let l = problem.l.get(index);
    let output = Window::new(l, 0, 0, BLOCK - l.rows);
    let status = match failed_pivot {
        None => {
            block.store(output);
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

/// Returns the block that holds the factor, and the first pivot that failed.
#[inline(always)]
pub(super) fn fetch_and_factor<T: Real>(a: Matrix<T>, shift: T) -> (Block<T>, Option<u32>) {
    let padding = BLOCK - a.rows;
    let memory = Shared::base();
    let (block, columns) = (Block::new(memory, 0), LastColumns::new(memory.at(Block::<T>::LEN)));

    block.fetch_lower(Window::new(a, 0, 0, padding));
    copy::wait_all();
    sync_warp(); // Each lane is about to read what others fetched.

    let failed_row = factor(block, columns, padding, shift);
    sync_warp(); // Each lane is about to read what others computed.
    (block, failed_row.map(|row| row - padding))
}

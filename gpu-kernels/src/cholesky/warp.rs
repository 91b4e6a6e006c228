//! Cholesky for n ≤ 32: a warp to a matrix, a row to a lane.
//!
//! Each warp has one [`Block`] of shared memory. The matrix passes through it on the way in and out,
//! so that global memory sees whole rows while [`factor`] sees a row in each lane. A smaller matrix
//! sits in the bottom right corner, where the steps that are skipped are the longest ones.
//!
//! Warps share nothing, so there is no block barrier.

use super::Problem;
use super::failure::diagnose;
use crate::status;
use crate::tile::{BLOCK, Block, Columns, Window, factor};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Real, Shared, copy, kernel};

/// The matrices in a block. Few, so that a finished block makes room early.
pub const WARPS: u32 = 4;

kernel! {
    /// With 64 registers, 32 warps fit on a multiprocessor.
    pub const CHOLESKY_WARP_F32: Kernel<Problem<f32>> = cholesky, max_threads = WARPS * WARP_SIZE, min_blocks = 8;
    /// With 128 registers, 16 do.
    pub const CHOLESKY_WARP_F64: Kernel<Problem<f64>> = cholesky, max_threads = WARPS * WARP_SIZE, min_blocks = 4;
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>() -> u32 {
    WARPS * Block::<T>::BYTES
}

fn cholesky<T: Real>(problem: Problem<T>) {
    let warp = warp_id();
    let index = block_idx_x() * WARPS + warp;
    if index >= problem.count {
        return;
    }
    let (a, l) = (problem.a.get(index), problem.l.get(index));
    let padding = BLOCK - problem.n();
    let block = Block::new(Shared::base(), warp);

    block.fetch_lower(Window::new(a, 0, 0, padding));
    copy::wait_all();
    sync_warp(); // Each lane is about to read what others fetched.

    let failed_row = factor(block, Columns::over(block), padding);
    sync_warp(); // Each lane is about to store what others computed.

    let output = Window::new(l, 0, 0, padding);
    let status = match failed_row {
        None => {
            block.store(output);
            status::OK
        }
        Some(row) => {
            let status = diagnose(a, row - padding);
            output.fill(T::NAN);
            status
        }
    };
    if lane_id() == 0 {
        problem.status.at(index).store(status);
    }
}

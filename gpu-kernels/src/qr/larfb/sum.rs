//! The second step: adds up the ranges' products, and multiplies column i by τᵢ. A few lanes share each entry.

use crate::tile::{all_reduce_among, in_steps};
use crate::{Failures, Matrices};
use simt::Real;
use simt::thread::{block_idx_x, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// What the first step has made.
    pub partial: Matrices<f64>,
    /// The τ of the block. If there are fewer than the sums have columns, the others are zero.
    pub tau: Matrices<T>,
    /// Receives the sums, with both triangles of the square. Both should have their columns dense.
    pub total: Matrices<f64>,
    /// Where a reflector that is not finite is recorded.
    pub failures: Failures,
    /// The ranges of a matrix.
    pub ranges: u32,
    /// Two to this power lanes share an entry.
    pub team_bits: u32,
}

impl<T> Args<T> {
    /// The blocks for each matrix.
    #[inline(always)]
    pub fn blocks(&self) -> u32 {
        (self.total.first.rows * self.total.first.columns).div_ceil((THREADS >> self.team_bits).max(1)).max(1)
    }
}

family! {
    /// The grid has [`Args::blocks`] for each matrix.
    pub fn larfb_sum<T: f32 | f64>(Args<T>) = sum, max_threads = THREADS;
}

fn sum<T: Real>(args @ Args { partial, tau, total, failures, ranges, team_bits }: Args<T>) {
    let (matrix, block) = (block_idx_x() / args.blocks(), block_idx_x() % args.blocks());
    let (width, team) = (total.first.columns.max(1), 1 << team_bits);
    // Neighbouring lanes have neighbouring entries, and so read whole sectors.
    let low_bits = WARP_SIZE.ilog2() - team_bits;
    let warp = block * (THREADS / WARP_SIZE) + thread_idx_x() / WARP_SIZE;
    let (entry, rank) = ((warp << low_bits) + (lane_id() & ((1 << low_bits) - 1)), lane_id() >> low_bits);
    let height = total.first.rows.max(1);
    let (row, column, reflectors) = (entry % height, entry / height, tau.first.columns);
    let is_made = (column < reflectors) & ((row < reflectors) | (width..total.first.rows).contains(&row));

    let (first, mut sum) = (partial.get(matrix * ranges).at(row.max(column), column.min(row)), 0.0);
    let read = |range: u32| first.offset(i64::from(range) * partial.batch_stride).load();
    let parts = if is_made { ranges } else { 0 };
    match ranges < 4 {
        true => (0..parts).for_each(|range| sum += read(range)),
        false => in_steps(rank..parts, team, read, |_, part: f64| sum += part),
    }
    sum = all_reduce_among(sum, low_bits..WARP_SIZE.ilog2(), |a, b| a + b);

    if rank == 0 && entry < width * height {
        let scaled = if is_made { sum * tau.get(matrix).at(0, column).load().to_f64() } else { 0.0 };
        total.get(matrix).at(row, column).store(scaled);
        if row == column && !scaled.is_finite() {
            failures.not_finite(matrix);
        }
    }
}

//! Cholesky (`potrf`) for a matrix whose lower triangle fits in shared memory: one block per matrix.
//!
//! The matrix is cut into 32×32 tiles, with any partial one first. It is read once, factored by the right-looking
//! algorithm, and written once:
//!
//! ```text
//!   L                 step k:  one warp factors F, and solves the first S;            potrf
//!   L F                        each warp solves some other S against F;               trsm
//!   L S U                      each warp subtracts products of two S from some U.     syrk, gemm
//!   L S U U
//! ```
//!
//! Shared memory holds those tiles, the [`Columns`] of the current F, and a word that tells all warps of a failed
//! pivot. A barrier follows each of the three parts, since the next reads its result.

use super::Problem;
use crate::status;
use crate::status::diagnose;
use crate::tile::{
    Columns, SplitOperand, TILE, Tile, Window, factor_with_look_ahead, packed_lower, solve, strided,
    subtract_product, warps_in_block,
};
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Real, Shared, copy};

/// The most warps that share a matrix.
pub const MAX_WARPS: u32 = 8;

family! {
    /// The grid has a block for each matrix, of up to [`MAX_WARPS`] warps.
    pub fn cholesky_on_chip<T: f32 | f64>(Problem<T>) = cholesky,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
}

/// What stands for the failed pivot if there is none.
const HEALTHY: u32 = u32::MAX;

/// The shared memory for a matrix of order `n`.
pub const fn shared_bytes<T: Real>(n: u32) -> u32 {
    (triangle(n.div_ceil(TILE)) + 1) * Tile::<T>::BYTES + 4
}

/// The tiles in a lower triangle with this many rows of them.
const fn triangle(side: u32) -> u32 {
    packed_lower(side, 0)
}

/// The matrix in shared memory, and this warp's place among those that work on it.
#[derive(Clone, Copy)]
struct OnChip<T> {
    tiles: Shared<T>,
    side: u32,
    padding: u32,
    warp: u32,
    warps: u32,
}

fn cholesky<T: SplitOperand>(problem: Problem<T>) {
    let index = block_idx_x();
    let (a, shift) = (problem.a.get(index), problem.shift.get(index));
    let side = problem.n().div_ceil(TILE).max(1);
    let (padding, warps) = (side * TILE - problem.n(), warps_in_block());
    let chip = OnChip { tiles: Shared::base(), side, padding, warp: warp_id(), warps };

    chip.over_triangle(0, 1, |i, j, _| chip.tile(i, j).fetch_lower(Window::new(a, i, j, padding)));
    copy::wait_all();
    sync_threads();

    // The zeros go out now, while memory has nothing else to do.
    let l = problem.l.get(index);
    chip.over_triangle(1, 1, |i, j, _| Window::new(l, j - 1, i, padding).fill(T::ZERO));

    let failed_pivot = chip.factor(shift);
    if failed_pivot == HEALTHY {
        chip.over_triangle(0, 1, |i, j, _| chip.tile(i, j).store(Window::new(l, i, j, padding)));
        if thread_idx_x() == 0 {
            problem.report(index, status::OK);
        }
    } else {
        if chip.warp == 0 {
            problem.report(index, diagnose(a, shift, failed_pivot));
        }
        sync_threads(); // In place, the input is about to be overwritten.
        chip.strided(side * side, |tile| Window::new(l, tile / side, tile % side, padding).fill(T::NAN));
    }
}

impl<T: SplitOperand> OnChip<T> {
    #[inline(always)]
    fn tile(self, i: u32, j: u32) -> Tile<T> {
        Tile::new(self.tiles, triangle(i) + j)
    }

    /// Returns the first pivot that fails, or [`HEALTHY`].
    #[inline(always)]
    fn factor(self, shift: T) -> u32 {
        let columns = Columns::new(self.tile(self.side, 0).at(0, 0));
        let verdict = self.tile(self.side, 1).at(0, 0).cast::<u32>();
        let mut k = 0;
        loop {
            let (padding, below) = (if k == 0 { self.padding } else { 0 }, self.side - k - 1);
            // Taking turns spreads the work over the multiprocessor's four schedulers.
            if self.warp == (self.side - k) % self.warps.max(1) {
                let next = (below > 0).then_some(self.tile(k + 1, k));
                let failed_row = factor_with_look_ahead(
                    self.tile(k, k),
                    next,
                    columns,
                    padding..TILE,
                    shift,
                    T::inverse_sqrt,
                );
                if lane_id() == 0 {
                    verdict.store(failed_row.map_or(HEALTHY, |row| k * TILE + row - self.padding));
                }
            }
            sync_threads();
            if verdict.load() != HEALTHY || below == 0 {
                return verdict.load();
            }

            self.strided(below - 1, |i| solve(self.tile(k + 2 + i, k), columns, padding));
            sync_threads();

            // Half a tile at a time, so that even the last update keeps two warps busy.
            self.over_triangle(k + 1, 2, |i, j, half| {
                let (trailing, right) =
                    (self.tile(i, j).corner(0, 16 * half), self.tile(j, k).corner(16 * half, 0));
                subtract_product::<T, 32, 16>(trailing, self.tile(i, k), right, padding);
            });
            sync_threads();
            k += 1;
        }
    }

    #[inline(always)]
    fn strided(self, count: u32, work: impl FnMut(u32)) {
        strided(self.warp, self.warps, count, work);
    }

    /// Calls `work(i, j, part)` for the tiles with `first ≤ j ≤ i`. Each has `parts` parts, and the warps take those in
    /// turn.
    #[inline(always)]
    fn over_triangle(self, first: u32, parts: u32, mut work: impl FnMut(u32, u32, u32)) {
        let mut row = 0;
        self.strided(parts * triangle(self.side - first), |item| {
            while triangle(row + 1) <= item / parts {
                row += 1;
            }
            work(first + row, first + item / parts - triangle(row), item % parts);
        });
    }
}

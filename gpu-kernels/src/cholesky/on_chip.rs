//! Cholesky (`potrf`) for a matrix whose lower triangle fits in shared memory: one block per matrix.
//!
//! The matrix is cut into 32×32 tiles, with any partial one first. It is read once, factored by the right-looking
//! algorithm, and written once:
//!
//! ```text
//!   L                 step k:  one warp factors F;                                    potrf
//!   L F                        each warp solves some S against F;                     trsm
//!   L S U                      each warp subtracts products of two S from some U.     syrk, gemm
//!   L S U U
//! ```
//!
//! The first U is the next F, so it is updated ahead of the others. While one warp factors it, the rest update those, and
//! write the finished column out.
//!
//! Shared memory holds those tiles, the [`Columns`] of the current F, and a word that tells all warps of a failed
//! pivot. A barrier follows each of the three parts, since the next reads its result.

use super::Problem;
use crate::status::diagnose;
use crate::tile::{
    Columns, SplitOperand, TILE, Tile, Window, factor_with_look_ahead, packed_lower, solve, strided,
    subtract_product, warps_in_block,
};
use crate::{Matrix, status};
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

    // A failure is diagnosed from the input, so a factor that replaces it cannot leave early. Nor does it pay
    // where a single warp would do that and the updates.
    let l = problem.l.get(index);
    let early = if (warps > 2 || side == 2) && l.start.address() != a.start.address() { side - 1 } else { 0 };
    let failed_pivot = chip.factor(shift, |others, j| {
        if j < early {
            others.strided(side - j, |i| chip.store(l, j + i, j));
        }
    });
    if failed_pivot == HEALTHY {
        chip.over_triangle(early, 1, |i, j, _| chip.store(l, i, j));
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

    /// Returns the first pivot that fails, or [`HEALTHY`]. While one warp factors, the others call `finished` with the
    /// column before.
    #[inline(always)]
    fn factor(self, shift: T, finished: impl Fn(Self, u32)) -> u32 {
        let columns = Columns::new(self.tile(self.side, 0).at(0, 0));
        let verdict = self.tile(self.side, 1).at(0, 0).cast::<u32>();
        let mut k = 0;
        loop {
            let padding = if k == 0 { self.padding } else { 0 };
            // Taking turns spreads the work over the multiprocessor's four schedulers.
            let factoring = (self.side - k) % self.warps.max(1);
            if self.warp == factoring {
                let failed_row = factor_with_look_ahead(self.tile(k, k), columns, padding, shift);
                if lane_id() == 0 {
                    verdict.store(failed_row.map_or(HEALTHY, |row| k * TILE + row - self.padding));
                }
            }
            if k > 0 && (self.warp != factoring || self.warps == 1) {
                let others = Self {
                    warp: self.warp - u32::from(self.warp > factoring),
                    warps: (self.warps - 1).max(1),
                    ..self
                };
                finished(others, k - 1);
                others.update_all_but_first(k - 1);
            }
            sync_threads();
            let below = self.side - k - 1;
            if verdict.load() != HEALTHY || below == 0 {
                return verdict.load();
            }

            self.strided(below, |i| solve(self.tile(k + 1 + i, k), columns, padding));
            sync_threads();

            // The next F's three quarters.
            self.strided(3, |quarter| {
                let (top, left, beside) = (16 * quarter.min(1), 16 * (quarter / 2), self.tile(k + 1, k));
                let trailing = self.tile(k + 1, k + 1).corner(top, left);
                subtract_product::<T, 16, 16>(
                    trailing,
                    beside.corner(top, 0),
                    beside.corner(left, 0),
                    padding,
                );
            });
            sync_threads();
            k += 1;
        }
    }

    /// Subtracts the products of column k from all tiles to its right but the first, half a tile at a time.
    #[inline(always)]
    fn update_all_but_first(self, k: u32) {
        Self { warp: self.warp + 2, ..self }.over_triangle(k + 1, 2, |i, j, half| {
            let (trailing, right) =
                (self.tile(i, j).corner(0, 16 * half), self.tile(j, k).corner(16 * half, 0));
            subtract_product::<T, 32, 16>(
                trailing,
                self.tile(i, k),
                right,
                if k == 0 { self.padding } else { 0 },
            );
        });
    }

    /// Has a warp write a tile of the factor, and the zeros of its mirror image.
    #[inline(always)]
    fn store(self, l: Matrix<T>, i: u32, j: u32) {
        self.tile(i, j).store(Window::new(l, i, j, self.padding));
        if i != j {
            Window::new(l, j, i, self.padding).fill(T::ZERO);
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

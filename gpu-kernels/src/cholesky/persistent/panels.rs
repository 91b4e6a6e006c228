//! Factors a 64×64 diagonal tile (`potrf`) with three warps, left-looking, in panels of eight columns.
//!
//! This is most of the chain of pivots, so no pivot waits for another thread. Thread r takes row r of a panel, and
//! factors the panel's diagonal block D all by itself, as every other thread does:
//!
//! ```text
//!   L                 1. each thread subtracts the last panel, P, from its row of the current one;
//!   L P               2. it factors D, and solves its row S with that.
//!   L P D                Meanwhile the warps without rows subtract L and P from the next panel, N.
//!   L P S N
//! ```
//!
//! A barrier of the three warps follows each step. Step 1 leaves D in the tile's empty upper quadrant, since step 2 must
//! not overwrite what a slower warp has yet to read. The fourth warp is free to wait for memory.

use crate::tile::{BlockTile, Element, PANEL, TILE, Tile, panel_product, sqrt_from_inverse, strided};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::mma::accumulator_position;
use simt::thread::{sync_first_warps, thread_idx_x};
use simt::warp::{lane_id, warp_vote_ballot};
use simt::{Shared, keep_rolled};

/// The warps that take part.
pub(super) const WARPS: u32 = 3;
const WIDTH: u32 = PANEL as u32;
/// The rows that a warp updates at once.
const PATCH: u32 = 16;

/// One warp's view of the tile.
#[derive(Clone, Copy)]
pub(super) struct Panels<T> {
    pub tile: BlockTile<T>,
    pub warp: u32,
    /// The columns that belong to the matrix. The others have a positive diagonal, and nothing else.
    pub order: u32,
}

impl<T: Element> Panels<T> {
    /// Has a thread say what is to be added to the pivot of its row.
    #[inline(always)]
    pub fn set_shift(self, shift: T) {
        self.shifts(thread_idx_x()).store(shift);
    }

    /// Factors the first or the second 32 columns. A thread hands each finished panel of its row to
    /// `finished(column, entries)`, with zeros from the diagonal on.
    ///
    /// The warp with the diagonal gets the reciprocals of that, and the first row that has none.
    #[inline(always)]
    pub fn factor_half(self, half: u32, finished: impl Fn(u32, [T; PANEL])) -> Option<(T, Option<u32>)> {
        let (row, end, mut own) = (thread_idx_x(), self.order.min((half + 1) * TILE), (T::ONE, T::ONE));
        let (has_rows, mut first) = ((half..2).contains(&self.warp), half * TILE);
        while first < end {
            keep_rolled();
            if !first.is_multiple_of(TILE) {
                sync_first_warps(WARPS);
            }
            let entries = if has_rows { self.subtract_last_panel(first) } else { [T::ZERO; PANEL] };
            sync_first_warps(WARPS);
            if has_rows {
                let entries = self.factor_panel(first, entries, &mut own);
                self.tile.at(row, first).store_array(entries);
                finished(first, entries);
            } else if first > 0 && first + WIDTH < self.order.min(2 * TILE) {
                self.prepare_panel(first + WIDTH, u32::from(self.warp == 0), 1 + half);
            }
            first += WIDTH;
        }
        if self.warp != half {
            return None;
        }
        let (pivot, scale) = own;
        self.tile.at(row, row).store(sqrt_from_inverse(pivot, scale));
        let failed = warp_vote_ballot(!scale.is_finite());
        Some((scale, (failed != 0).then(|| half * TILE + failed.trailing_zeros())))
    }

    /// Has one of some warps subtract all earlier panels but the last from its patches of the panel at column `first`.
    #[inline(always)]
    fn prepare_panel(self, first: u32, rank: u32, ranks: u32) {
        let (down, right) = accumulator_position(lane_id(), 0);
        strided(first / PATCH + rank, ranks, 2 * TILE / PATCH, |patch| {
            keep_rolled();
            let corner = self.tile.corner(patch * PATCH, first).corner(down, right);
            let own = |i: usize| corner.at(8 * (i as u32 / 2), i as u32 % 2);
            let old: [T; 4] = from_fn(|i| own(i).load());
            let product = panel_product(self.tile, patch * PATCH, first, first - WIDTH);
            (0..4).for_each(|i| own(i).store(old[i] - product[i / 2][i % 2]));
        });
    }

    /// Returns this thread's row of the panel at column `first`, and shares it if it belongs to D.
    #[inline(always)]
    fn subtract_last_panel(self, first: u32) -> [T; PANEL] {
        let row = thread_idx_x();
        let mut entries: [T; PANEL] = self.tile.at(row, first).load_array();
        if first > 0 {
            let own: [T; PANEL] = self.tile.at(row, first - WIDTH).load_array();
            let beside = self.tile.corner(first, first - WIDTH);
            for j in 0..PANEL {
                let (other, mut sum): ([T; PANEL], _) = (beside.at(j as u32, 0).load_array(), -T::ZERO);
                for k in 0..PANEL {
                    sum = own[k].mul_add(other[k], sum);
                }
                entries[j] -= sum;
            }
        }
        if row / WIDTH == first / WIDTH {
            self.shared_block().at(row % WIDTH, 0).store_array(entries);
        }
        entries
    }

    /// Finishes this thread's row `x` of the panel. If its pivot is here, `own` receives that and its inverse root.
    #[inline(always)]
    fn factor_panel(self, first: u32, mut x: [T; PANEL], own: &mut (T, T)) -> [T; PANEL] {
        let mut d: [[T; PANEL]; PANEL] = from_fn(|i| self.shared_block().at(i as u32, 0).load_array());
        let shifts: [T; PANEL] = self.shifts(first).load_array();
        let place = thread_idx_x() as i32 - first as i32;
        for j in 0..PANEL {
            d[j][j] += shifts[j];
        }
        for j in 0..PANEL {
            // In f32, which is scaled, a subnormal pivot is under 2⁻¹³⁰ of its diagonal entry, and may as well fail.
            let scale =
                if T::DTYPE.is_double() { d[j][j].inverse_sqrt() } else { d[j][j].normal_inverse_sqrt() };
            *own = select_unpredictable(place == j as i32, (d[j][j], scale), *own);
            x[j] = select_unpredictable(place > j as i32, x[j] * scale, T::ZERO);
            for i in 0..PANEL {
                if i > j {
                    d[i][j] *= scale;
                    x[i] = (-x[j]).mul_add(d[i][j], x[i]);
                    for k in 0..PANEL {
                        if j < k && k <= i {
                            d[i][k] = (-d[i][j]).mul_add(d[k][j], d[i][k]);
                        }
                    }
                }
            }
        }
        x
    }

    #[inline(always)]
    fn shared_block(self) -> Tile<T> {
        self.tile.quadrant(0, 1)
    }

    #[inline(always)]
    fn shifts(self, row: u32) -> Shared<T> {
        self.shared_block().at(row / WIDTH, WIDTH + row % WIDTH)
    }
}

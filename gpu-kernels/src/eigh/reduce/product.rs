//! The first part of a step: multiplying the matrix and the panel by x.
//!
//! Lane `8g + t` has rows `8g..8g + 8` and columns `4t..4t + 4` of a tile, so each load is of whole lines.
//! A tile above the diagonal stands for its mirror image too, and is multiplied from both sides.

use super::group::GroupWarp;
use super::scratch::{PANEL, Scratch};
use crate::tile::{Bits, TILE, reduce_scatter, reduce_scatter_four};
use core::array::from_fn;
use simt::warp::lane_id;
use simt::{Global, Real, keep_rolled, rolled};

/// The panel's rows that are in flight when it is subtracted. More hide L2's latency, and take registers.
const AT_ONCE: u32 = 4;

/// Writes the partial sums of `A·x` for step j. Returns this lane's partial sums of `Pᵀ·x` for the panel's row `lane`,
/// of `xᵀ·x`, and of `xᵀ·A·x`. A full panel is first subtracted from the matrix.
#[inline(always)]
pub(super) fn multiply<T: Bits>(group: &GroupWarp<T>, scratch: Scratch<T>, j: u32) -> [T; 3] {
    let (lane, (rank, ranks), live) = (lane_id(), group.rank(), scratch.side - (j + 1) / TILE);
    let (own_rows, own_columns) = (lane / 8 * 8, lane % 8 * 4);
    let mut sums = [T::ZERO; 3];

    // Tiles are numbered from the end, so each stays with one warp as the matrix shrinks. Each row of tiles is followed
    // by the panel's. Every other step goes backwards, and so starts with what is still in the cache.
    let turns = before(live).saturating_sub(rank).div_ceil(ranks.max(1));
    for turn in 0..turns {
        let item = rank + ranks * if j.is_multiple_of(2) { turn } else { turns - 1 - turn };
        let from_end = row_of(item);
        let down = scratch.side - 1 - from_end;
        let right = down + item - before(from_end);
        let is_panel = right == scratch.side;
        let (top, left) = (down * TILE + own_rows, if is_panel { down } else { right } * TILE + own_columns);
        let first = if is_panel { scratch.panel(own_rows, left) } else { scratch.a(top).at(left) };
        let row = |i: usize| first.at(i as u32 * scratch.side * TILE);

        let tile = if j > 0 && j.is_multiple_of(PANEL) && !is_panel {
            let waiting = panel_sum(scratch, top, left);
            let entries: [[T; 4]; 8] = from_fn(|i| row(i).load_array());
            let updated = from_fn(|i| from_fn(|k| entries[i][k] - waiting[i][k]));
            (0..8).for_each(|i| row(i).store_array(updated[i]));
            Tile(updated)
        } else {
            Tile(from_fn(|i| row(i).load_array()))
        };
        let (x_rows, own_x) = (scratch.x().at(top).load_array(), scratch.x().at(down * TILE + lane).load());
        let product = tile.times(scratch.x().at(left));
        if is_panel {
            (sums[0], sums[1]) = (sums[0] + product, own_x.mul_add(own_x, sums[1]));
            continue;
        }
        scratch.partial(right, down * TILE + lane).store(product);
        sums[2] = (if down == right { own_x } else { own_x + own_x }).mul_add(product, sums[2]);
        if down != right {
            scratch.partial(down, left + lane / 8).store(tile.transpose_times(x_rows));
        }
    }
    sums
}

/// The tiles in the last `rows` rows of them, the panel's included.
const fn before(rows: u32) -> u32 {
    rows * (rows + 3) / 2
}

/// The row of a tile, both counted from the end. The square root may come out one row too far.
#[inline(always)]
fn row_of(tile: u32) -> u32 {
    let square = 2.0 * tile as f32 + 2.25;
    let row = (square * square.inverse_sqrt() - 1.25) as u32;
    row - u32::from(before(row) > tile)
}

struct Tile<T>([[T; 4]; 8]);

impl<T: Real> Tile<T> {
    /// Lane i gets entry i of the product with a vector, of which `x` is this lane's part.
    #[inline(always)]
    fn times(&self, x: Global<T>) -> T {
        let x: [T; 4] = x.load_array();
        let sums = self.0.map(|row| (1..4).fold(row[0] * x[0], |sum, k| row[k].mul_add(x[k], sum)));
        let fours: [T; 4] = from_fn(|i| reduce_scatter([sums[2 * i], sums[2 * i + 1]], 1, T::add));
        reduce_scatter_four(fours, 2, T::add)
    }

    /// Lane `8g + t` gets entry `4t + g` of the transpose's product.
    #[inline(always)]
    fn transpose_times(&self, x: [T; 8]) -> T {
        let sums: [T; 4] =
            from_fn(|k| (1..8).fold(self.0[0][k] * x[0], |sum, i| self.0[i][k].mul_add(x[i], sum)));
        reduce_scatter_four(sums, 8, T::add)
    }
}

/// A lane's part of a tile of `v·wᵀ + w·vᵀ`, summed over the panel's steps.
#[inline(always)]
fn panel_sum<T: Bits>(scratch: Scratch<T>, top: u32, left: u32) -> [[T; 4]; 8] {
    let mut sums = [[T::ZERO; 4]; 8];
    for pass in 0..rolled(TILE / AT_ONCE) {
        keep_rolled();
        for row in 0..AT_ONCE {
            let row = pass * AT_ONCE + row;
            let (down, across): ([T; 8], [T; 4]) =
                (scratch.panel(row, top).load_array(), scratch.panel(row ^ PANEL, left).load_array());
            sums = from_fn(|i| from_fn(|k| down[i].mul_add(across[k], sums[i][k])));
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::{before, row_of};

    #[test]
    fn every_row_has_its_first_and_last_tile() {
        assert!((0..1 << 15).all(|row| row_of(before(row)) == row && row_of(before(row + 1) - 1) == row));
    }
}

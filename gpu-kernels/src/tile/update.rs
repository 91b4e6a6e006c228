//! The product of two tiles by one warp: the `gemm` and `syrk` of Cholesky's trailing update.
//!
//! f64 runs on the tensor cores, which round as its other instructions do. f32 takes fused multiply-adds.

use super::fragment::{patch_product, terms};
use super::{BlockTile, FULL_PRECISION, PANEL, Quad, SplitOperand, TILE, Tile};
use core::array::from_fn;
use simt::mma::accumulator_position;
use simt::warp::lane_id;
use simt::{Real, keep_rolled, rolled};

/// The terms in one pass of the loop: enough to hide the loads, few enough for the registers.
const TERMS: usize = 4;

/// Has a warp subtract `A·Bᵀ` from the top left `ROWS × COLUMNS` of C. The first `padding` columns
/// of A and B must be zero.
#[inline(always)]
pub fn subtract_product<T: SplitOperand, const ROWS: u32, const COLUMNS: u32>(
    c: Tile<T>,
    a: Tile<T>,
    b: Tile<T>,
    padding: u32,
) {
    match size_of::<T>() == size_of::<f64>() {
        true => on_tensor_cores::<T, ROWS, COLUMNS>(c, a, b),
        false => by_multiply_adds::<T, ROWS, COLUMNS>(c, a, b, padding),
    }
}

/// Has a warp multiply a tile's 16 rows from `top` on by the transpose of its 8 rows from `first` on, over its first
/// `terms` columns, which are whole panels. Each lane gets its part as from the tensor cores.
#[inline(always)]
pub fn panel_product<T: SplitOperand>(tile: BlockTile<T>, top: u32, first: u32, terms: u32) -> Quad<T> {
    let ((down, right), mut sums) = (accumulator_position(lane_id(), 0), [[T::ZERO; 2]; 2]);
    let mut k = 0;
    while k < terms {
        keep_rolled();
        let (a, b) = (tile.corner(top, k).corner(down, 0), tile.corner(first, k));
        if size_of::<T>() == size_of::<f64>() {
            let pair = |rows: Tile<T>| {
                let vector = rows.at(0, right).cast::<T::Vector>().load();
                [vector[0].split(), vector[1].split()]
            };
            let left = from_fn(|i| pair(a.corner(8 * i as u32, 0)));
            sums = T::add_product::<FULL_PRECISION>(sums, left, pair(b.corner(down, 0)));
        } else {
            let left: [[T; PANEL]; 2] = from_fn(|i| a.at(8 * i as u32, 0).load_array());
            let above: [[T; PANEL]; 2] = from_fn(|j| b.at(right + j as u32, 0).load_array());
            for term in 0..PANEL {
                sums = from_fn(|i| from_fn(|j| left[i][term].mul_add(above[j][term], sums[i][j])));
            }
        }
        k += PANEL as u32;
    }
    sums
}

#[inline(always)]
fn on_tensor_cores<T: SplitOperand, const ROWS: u32, const COLUMNS: u32>(c: Tile<T>, a: Tile<T>, b: Tile<T>) {
    let (top, left) = accumulator_position(lane_id(), 0);
    for band in 0..ROWS as usize / 16 {
        let own = |i: usize| {
            let (down, right) = accumulator_position(0, i as u32);
            c.corner(top, left).at(16 * band as u32 + down, right)
        };
        let (rows, mut results) =
            ([terms(a, 2 * band), terms(a, 2 * band + 1)], [T::ZERO; TILE as usize / 2]);
        for patch in 0..COLUMNS as usize / 8 {
            let product = patch_product::<T, FULL_PRECISION>(rows, terms(b, patch));
            for i in 0..4 {
                results[4 * patch + i] = own(4 * patch + i).load() - product[i / 2][i % 2];
            }
        }
        for i in 0..COLUMNS as usize / 2 {
            own(i).store(results[i]);
        }
    }
}

/// Lane `4g + t` owns rows g, g + 8, … and columns t, t + 4, … of the result. So the lanes of a load
/// read 8 or 4 neighbouring rows of an operand, which lie in different banks.
#[inline(always)]
fn by_multiply_adds<T: Real, const ROWS: u32, const COLUMNS: u32>(
    c: Tile<T>,
    a: Tile<T>,
    b: Tile<T>,
    padding: u32,
) {
    let (g, t) = (lane_id() / 4, lane_id() % 4);
    let (rows, columns) = (ROWS as usize / 8, COLUMNS as usize / 4);
    let mut sums = [[T::ZERO; TILE as usize / 4]; TILE as usize / 8];
    for pass in padding / TERMS as u32..rolled(TILE / TERMS as u32) {
        let k = pass * TERMS as u32;
        let mut left = [[T::ZERO; TERMS]; TILE as usize / 8];
        for i in 0..rows {
            left[i] = a.corner(g, k).at(8 * i as u32, 0).load_array();
        }
        for j in 0..columns {
            let right: [T; TERMS] = b.corner(t, k).at(4 * j as u32, 0).load_array();
            for i in 0..rows {
                for term in 0..TERMS {
                    sums[i][j] = left[i][term].mul_add(right[term], sums[i][j]);
                }
            }
        }
    }

    // All loads come before the first store, or each would wait for the store before it.
    let own = |i: usize, j: usize| c.corner(g, t).at(8 * i as u32, 4 * j as u32);
    for i in 0..rows {
        for j in 0..columns {
            sums[i][j] = own(i, j).load() - sums[i][j];
        }
    }
    for i in 0..rows {
        for j in 0..columns {
            own(i, j).store(sums[i][j]);
        }
    }
}

//! The triangular solve of one tile by one warp: BLAS's `trsm` from the right, as Cholesky needs it below the diagonal.

use super::columns::PANEL;
use super::{Columns, TILE, Tile};
use core::array::from_fn;
use simt::Real;
use simt::warp::lane_id;

/// Replaces a tile B with `B·L⁻ᵀ`. Lane i does row i by substitution, and needs no other lane.
/// `padding` is the one that L was factored with.
#[inline(always)]
pub fn solve<T: Real>(tile: Tile<T>, factor: Columns<T>, padding: u32) {
    let own_row = tile.at(lane_id(), 0);
    let mut row: [T; TILE as usize] = own_row.load_array();
    for panel in 0..TILE as usize / PANEL {
        let first = panel * PANEL;
        if (first + PANEL) as u32 <= padding {
            continue;
        }
        let scales: [T; PANEL] = factor.inverse_diagonal().at(first as u32).load_array();
        for j in first..first + PANEL {
            let solved = row[j] * scales[j - first];
            row[j] = solved;
            factor.eliminate(&mut row, solved, j as u32, j + 1..TILE as usize);
        }
        own_row.at(first as u32).store_array::<PANEL>(from_fn(|j| row[first + j]));
    }
}

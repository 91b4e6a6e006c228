//! The row solve: a warp turns a block below the diagonal into its part of the factor.

use super::columns::PANEL;
use super::{BLOCK, Block, Columns};
use core::array::from_fn;
use simt::Real;
use simt::warp::lane_id;

/// Replaces a block B with `B·L⁻ᵀ`. Lane i does row i by substitution, and needs no other lane.
/// `padding` is the one that L was factored with.
#[inline(always)]
pub fn solve<T: Real>(block: Block<T>, factor: Columns<T>, padding: u32) {
    let own_row = block.at(lane_id(), 0);
    let mut row: [T; BLOCK as usize] = own_row.load_array();
    for panel in 0..BLOCK as usize / PANEL {
        let first = panel * PANEL;
        if (first + PANEL) as u32 <= padding {
            continue;
        }
        let scales: [T; PANEL] = factor.inverse_diagonal().at(first as u32).load_array();
        for j in first..first + PANEL {
            let solved = row[j] * scales[j - first];
            row[j] = solved;
            factor.eliminate(&mut row, solved, j as u32, j + 1..BLOCK as usize);
        }
        own_row.at(first as u32).store_array::<PANEL>(from_fn(|j| row[first + j]));
    }
}

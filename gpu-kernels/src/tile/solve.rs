//! The row solve: a warp turns a block below the diagonal into its part of the factor.

use super::columns::GROUP;
use super::{BLOCK, Block, Columns};
use simt::Real;
use simt::warp::lane_id;

/// Replaces a block B with `B·L⁻ᵀ`. Lane i does row i by substitution, and needs no other lane.
/// `padding` is the one that L was factored with.
#[inline(always)]
pub fn solve<T: Real>(block: Block<T>, factor: Columns<T>, padding: u32) {
    let own_row = block.at(lane_id(), 0);
    let mut row: [T; BLOCK as usize] = own_row.load_array();
    for group in 0..BLOCK as usize / GROUP {
        if ((group + 1) * GROUP) as u32 <= padding {
            continue;
        }
        let scales: [T; GROUP] = factor.inverse_diagonal().at((group * GROUP) as u32).load_array();
        for j in group * GROUP..(group + 1) * GROUP {
            row[j] *= scales[j % GROUP];
            factor.eliminate(&mut row, j);
        }
    }
    own_row.store_array(row);
}

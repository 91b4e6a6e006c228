//! The Cholesky factorization of one block by one warp.
//!
//! Lane i holds row i in registers. Step j finishes column j:
//!
//! ```text
//!              j
//!   lane 0   L
//!   lane j   L p          lane j shuffles its pivot p to all lanes;
//!            L l a        each lane below scales its entry by 1/√p and shares it as column j,
//!   lane 31  L l a a      then subtracts l times that column from the rest of its row.
//! ```
//!
//! A lane keeps its diagonal entry apart, as `pivot`. Updating that needs only the lane's own `l`, so
//! the next step's shuffle and square root do not wait for the trip through shared memory.

use super::columns::GROUP;
use super::{BLOCK, Block, Columns};
use core::hint::select_unpredictable;
use simt::Real;
use simt::warp::{lane_id, sync_warp, warp_vote_ballot};

/// Replaces a block's lower triangle with its factor, and the rest with zeros. The first `padding`
/// rows and columns must be zero, and count as the identity.
///
/// `columns` receives the factor too, for [`solve`](super::solve). If that is not needed it may be the
/// block's own memory. Returns the first row whose pivot is not positive and finite.
#[inline(always)]
pub fn factor<T: Real>(block: Block<T>, columns: Columns<T>, padding: u32) -> Option<u32> {
    let lane = lane_id();
    let mut row: [T; BLOCK as usize] = block.at(lane, 0).load_array();
    let mut pivot = if lane < padding { T::ONE } else { block.at(lane, lane).load() };
    sync_warp(); // All rows are read before a column may overwrite them.

    for group in 0..BLOCK as usize / GROUP {
        if ((group + 1) * GROUP) as u32 <= padding {
            continue;
        }
        for j in group * GROUP..(group + 1) * GROUP {
            let scale = pivot.shuffle(j as u32).inverse_sqrt();
            row[j] = select_unpredictable(lane > j as u32, row[j] * scale, T::ZERO);
            pivot = (-row[j]).mul_add(row[j], pivot);
            columns.column(j).at(lane).store(row[j]);
            sync_warp(); // The column is whole.
            columns.eliminate(&mut row, j);
        }
    }

    let scale = pivot.inverse_sqrt();
    columns.inverse_diagonal().at(lane).store(scale);
    sync_warp(); // All columns are read before a row may overwrite them.
    block.at(lane, 0).store_array(row);
    block.at(lane, lane).store(sqrt_from_inverse(pivot, scale));

    let failed = warp_vote_ballot(!scale.is_finite());
    (failed != 0).then(|| failed.trailing_zeros())
}

/// `√x` from `1/√x`, with one Newton step, so that a perfect square has its exact root.
#[inline(always)]
pub fn sqrt_from_inverse<T: Real>(x: T, inverse: T) -> T {
    let root = x * inverse;
    (-root).mul_add(root, x).mul_add(T::from_f64(0.5) * inverse, root)
}

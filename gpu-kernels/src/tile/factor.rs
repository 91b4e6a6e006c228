//! The Cholesky factorization of one tile by one warp: LAPACK's `potf2`, right-looking.
//!
//! Lane i holds row i in registers. Step j finishes column j:
//!
//! ```text
//!              j
//!   lane 0   L
//!   lane j   L p          lane j shuffles its pivot p to all lanes;
//!            L l a        each lane below scales its entry by 1/√p and shares it as column j,
//!   lane 31  L l a a      then subtracts l times that column from the rest of its panel.
//! ```
//!
//! The columns to the right of a panel are updated once it is finished.
//!
//! A lane keeps its diagonal entry apart, as `pivot`. Updating that needs only the lane's own `l`, so
//! the next step's shuffle and square root do not wait for the trip through shared memory.

use super::columns::PANEL;
use super::{Columns, TILE, Tile};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::Real;
use simt::warp::{lane_id, sync_warp, warp_vote_ballot};

/// Replaces a tile's lower triangle with its factor, and the rest with zeros. The first `padding`
/// rows and columns must be zero, and count as the identity. Each lane adds `shift` to its pivot.
///
/// `columns` receives the factor too, for [`solve`](super::solve). Returns the first row whose pivot
/// is not positive and finite.
#[inline(always)]
pub fn factor<T: Real, const KEPT: u32>(
    tile: Tile<T>,
    columns: Columns<T, KEPT>,
    padding: u32,
    shift: T,
) -> Option<u32> {
    let (lane, own_row) = (lane_id(), tile.at(lane_id(), 0));
    let mut row: [T; TILE as usize] = own_row.load_array();
    let mut pivot = if lane < padding { T::ONE } else { own_row.at(lane).load() + shift };

    for panel in 0..TILE as usize / PANEL {
        let (first, end) = (panel * PANEL, (panel + 1) * PANEL);
        if end as u32 <= padding {
            continue;
        }
        for j in first..end {
            let scale = pivot.shuffle(j as u32).inverse_sqrt();
            let l = select_unpredictable(lane > j as u32, row[j] * scale, T::ZERO);
            (row[j], pivot) = (l, (-l).mul_add(l, pivot));
            columns.column(j as u32).at(lane).store(l);
            sync_warp(); // The column is whole.
            columns.eliminate(&mut row, l, j as u32, j + 1..end);
        }
        own_row.at(first as u32).store_array::<PANEL>(from_fn(|j| row[first + j]));
        columns.update_rest(&mut row, lane, first);
        sync_warp(); // The next panel may take this one's place in `columns`.
    }
    finish_diagonal(tile, columns, pivot, pivot.inverse_sqrt())
}

/// Has each lane store the root of its pivot, and `scale`, which is the reciprocal of that. Returns the first row that has none.
#[inline(always)]
pub(super) fn finish_diagonal<T: Real, const KEPT: u32>(
    tile: Tile<T>,
    columns: Columns<T, KEPT>,
    pivot: T,
    scale: T,
) -> Option<u32> {
    let lane = lane_id();
    columns.inverse_diagonal().at(lane).store(scale);
    tile.at(lane, 0).at(lane).store(sqrt_from_inverse(pivot, scale));
    let failed = warp_vote_ballot(!scale.is_finite());
    (failed != 0).then(|| failed.trailing_zeros())
}

/// `√x` from `1/√x`, with one Newton step, so that a perfect square has its exact root.
#[inline(always)]
pub fn sqrt_from_inverse<T: Real>(x: T, inverse: T) -> T {
    let root = x * inverse;
    (-root).mul_add(root, x).mul_add(T::from_f64(0.5) * inverse, root)
}

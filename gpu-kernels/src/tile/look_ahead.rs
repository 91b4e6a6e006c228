//! [`factor`](super::factor) with a look-ahead of one pivot, for a warp that others wait for, and that has registers to
//! spare.
//!
//! Its time is that of the chain from one pivot to the next, so this keeps all else off the chain:
//!
//! ```text
//!   p            Step j needs 1/√p. While that is computed, lane j + 1 shuffles its a and q to all lanes.
//!   a  q         Each lane then finds the next pivot, q − (a/√p)², by itself, with no shuffle to wait for.
//!   ·  ·  ·      The update of its whole row fills the time in which the next root is computed.
//! ```
//!
//! There is time for a second row too. So each lane also solves a row of the tile below, with the same loads.
//!
//! Each entry goes through the same operations as in `factor` or [`solve`](super::solve), in the same order.

use super::columns::PANEL;
use super::factor::finish_diagonal;
use super::{Columns, TILE, Tile};
use core::array::from_fn;
use core::hint::select_unpredictable;
use core::ops::Range;
use simt::Real;
use simt::warp::{lane_id, sync_warp};

/// As [`factor`](super::factor), and then [`solve`](super::solve) for the tile `below`, if there is one. `columns` keeps
/// the whole factor, for other such tiles.
///
/// Only the rows and columns `inside` belong to the matrix. Those before are the padding, and those after must have a
/// positive diagonal and nothing else.
#[inline(always)]
pub fn factor_with_look_ahead<T: Real>(
    tile: Tile<T>,
    below: Option<Tile<T>>,
    columns: Columns<T>,
    inside: Range<u32>,
    shift: T,
    inverse_sqrt: impl Fn(T) -> T,
) -> Option<u32> {
    let (lane, own_row) = (lane_id(), tile.at(lane_id(), 0));
    let mut row: [T; TILE as usize] = own_row.load_array();
    let lower_row = below.unwrap_or(tile).at(lane, 0);
    let mut lower: [T; TILE as usize] = lower_row.load_array();
    let mut own_pivot = if lane < inside.start { T::ONE } else { own_row.at(lane).load() + shift };
    let mut pivot = own_pivot.shuffle(inside.start / PANEL as u32 * PANEL as u32);

    for panel in 0..TILE as usize / PANEL {
        let (first, end) = (panel * PANEL, (panel + 1) * PANEL);
        // This branch also has ptxas schedule each panel by itself. Else it puts updates off, and registers spill.
        if end as u32 <= inside.start || first as u32 >= inside.end {
            continue;
        }
        for j in first..end {
            let next = (j + 1) % TILE as usize;
            let (a, q) = (row[j].shuffle(next as u32), own_pivot.shuffle(next as u32));
            let scale = inverse_sqrt(pivot);
            let next_l = a * scale;
            pivot = (-next_l).mul_add(next_l, q);

            let l = select_unpredictable(lane > j as u32, row[j] * scale, T::ZERO);
            (row[j], own_pivot) = (l, (-l).mul_add(l, own_pivot));
            let x = lower[j] * scale;
            lower[j] = x;
            let mut eliminate = |k: usize, entry: T| {
                (row[k], lower[k]) = ((-l).mul_add(entry, row[k]), (-x).mul_add(entry, lower[k]));
            };
            if next > j {
                eliminate(next, next_l);
            }
            columns.column(j as u32).at(lane).store(l);
            sync_warp(); // The column is whole.
            columns.for_each_entry(j as u32, j + 2..TILE as usize, eliminate);
        }
        own_row.at(first as u32).store_array::<PANEL>(from_fn(|j| row[first + j]));
        if below.is_some() {
            lower_row.at(first as u32).store_array::<PANEL>(from_fn(|j| lower[first + j]));
        }
    }
    finish_diagonal(tile, columns, own_pivot, inverse_sqrt(own_pivot))
}

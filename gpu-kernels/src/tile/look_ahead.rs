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
//! Each entry goes through the same operations as in `factor`, in the same order.

use super::columns::PANEL;
use super::factor::finish_diagonal;
use super::{Columns, TILE, Tile};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::Real;
use simt::warp::{lane_id, sync_warp};

/// As [`factor`](super::factor). `columns` keeps the whole factor, for [`solve`](super::solve).
#[inline(always)]
pub fn factor_with_look_ahead<T: Real>(
    tile: Tile<T>,
    columns: Columns<T>,
    padding: u32,
    shift: T,
) -> Option<u32> {
    let (lane, own_row) = (lane_id(), tile.at(lane_id(), 0));
    let mut row: [T; TILE as usize] = own_row.load_array();
    let mut own_pivot = if lane < padding { T::ONE } else { own_row.at(lane).load() + shift };
    let mut pivot = own_pivot.shuffle(padding / PANEL as u32 * PANEL as u32);

    for panel in 0..TILE as usize / PANEL {
        let (first, end) = (panel * PANEL, (panel + 1) * PANEL);
        // This branch also has ptxas schedule each panel by itself. Else it puts updates off, and registers spill.
        if end as u32 <= padding {
            continue;
        }
        for j in first..end {
            let next = (j + 1) % TILE as usize;
            let (a, q) = (row[j].shuffle(next as u32), own_pivot.shuffle(next as u32));
            let scale = pivot.inverse_sqrt();
            let next_l = a * scale;
            pivot = (-next_l).mul_add(next_l, q);

            let l = select_unpredictable(lane > j as u32, row[j] * scale, T::ZERO);
            (row[j], own_pivot) = (l, (-l).mul_add(l, own_pivot));
            if next > j {
                row[next] = (-l).mul_add(next_l, row[next]);
            }
            columns.column(j as u32).at(lane).store(l);
            sync_warp(); // The column is whole.
            columns.eliminate(&mut row, l, j as u32, j + 2..TILE as usize);
        }
        own_row.at(first as u32).store_array::<PANEL>(from_fn(|j| row[first + j]));
    }
    finish_diagonal(tile, columns, own_pivot, own_pivot.inverse_sqrt())
}

//! The reduction of a large matrix in two stages, as in LAPACK's `sytrd_2stage`: `A = Q₁·B·Q₁ᵀ` with a band matrix B,
//! and `B = Q₂·T·Q₂ᵀ`.
//!
//! A reduction in one stage reads the matrix for each column. This reads it for each 32, and the band fits on the chip.
//!
//! | kernels | LAPACK | job |
//! |---|---|---|
//! | [`load`] | | copy A to a work matrix: scaled, with both triangles, and padded with zeros to whole tiles |
//! | QR's, [`update`], [`panel`] | `sy2sb` | the first stage, one panel of 32 columns at a time |
//! | [`chase`] | `sb2st` | the second stage |
//! | [`apply`] | | multiplies T's eigenvectors by Q₂. QR's kernels multiply by Q₁ |
//!
//! The work matrix has one more column of tiles than rows, and ends with all that these make:
//!
//! ```text
//!   B 2 2 2 2      B: the band;
//!   R B 2 2 2      R: the band's outer triangles, each above the first of a panel's reflectors;
//!   1 R B 2 2      1, 2: the reflectors of Q₁ and of Q₂.
//!   1 1 R B 2
//! ```

pub mod apply;
pub mod chase;
pub mod load;
pub mod panel;
pub mod update;

use crate::tile::{Bits, TILE, Tile};
use simt::keep_rolled;
use simt::warp::{lane_id, sync_warp};

/// The reflectors in Q₂'s first sweep through a matrix of order `n`, which the later ones have at most.
#[inline(always)]
pub fn stations(n: u32) -> u32 {
    (n - 1).div_ceil(TILE)
}

/// Has a warp that has fetched the `index`th 32 rows of a panel's raw form turn them into those of V.
#[inline(always)]
fn make_explicit<T: Bits>(tile: Tile<T>, index: u32) {
    sync_warp();
    if index == 0 {
        for row in 0..lane_id() {
            keep_rolled();
            tile.at(row, lane_id()).store(T::ZERO);
        }
        tile.at(lane_id(), lane_id()).store(T::ONE);
    }
    sync_warp();
}

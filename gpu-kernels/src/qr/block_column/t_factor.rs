//! The T factor of a panel: the upper triangle with which its reflectors multiply to `I − V·T·Vᵀ`.
//!
//! `T⁻¹` has the upper triangle of `VᵀV`, with `1/τ` on the diagonal. So T comes from a triangular solve for the
//! identity, which multiplies by τ and never divides: a τ of zero does no harm.

use crate::tile::{Columns, TILE, Tile, Window, solve};
use crate::{Matrices, Matrix};
use simt::Real;
use simt::warp::{lane_id, sync_warp};

/// For each matrix, the T factors of its panels, one below the other.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TFactors<T>(pub Matrices<T>);

impl<T: Copy> TFactors<T> {
    #[inline(always)]
    pub(super) fn get(self, matrix: u32, panel: u32) -> Matrix<T> {
        let start = self.0.get(matrix).start.at(panel * TILE * TILE);
        Matrix { start, row_stride: TILE.into(), column_stride: 1, rows: TILE, columns: TILE }
    }
}

/// Has a warp write `T = numerator·L⁻ᵀ`. L has the first `steps` rows of `lower` below its diagonal, and each lane gives
/// the reciprocal of a diagonal entry. For `VᵀV` those are τ, and the numerator is the identity. It overwrites both tiles.
#[inline(always)]
pub(super) fn store_t_factor<T: Real>(
    numerator: Tile<T>,
    (lower, reciprocal): (Tile<T>, T),
    steps: u32,
    t: Matrix<T>,
) {
    sync_warp(); // Both tiles are whole.
    if lane_id() >= steps {
        lower.at(lane_id(), 0).store_array([T::ZERO; TILE as usize]);
    }
    solve(numerator, Columns::replace(lower, reciprocal), 0);
    sync_warp();
    numerator.store(Window::new(t, 0, 0, 0));
}

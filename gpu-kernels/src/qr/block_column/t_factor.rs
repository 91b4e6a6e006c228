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

/// Has a warp write T, from the first `steps` rows of `VᵀV` and each lane's τ. It overwrites both tiles.
#[inline(always)]
pub(super) fn store_t_factor<T: Real>(gram: Tile<T>, tau: T, steps: u32, scratch: Tile<T>, t: Matrix<T>) {
    let lane = lane_id();
    sync_warp(); // The scratch tile's last contents have been used.
    if lane >= steps {
        gram.at(lane, 0).store_array([T::ZERO; TILE as usize]);
    }
    scratch.set_diagonal(T::ONE);
    solve(scratch, Columns::replace(gram, tau), 0);
    sync_warp();
    scratch.store(Window::new(t, 0, 0, 0));
}

//! The grids of the kernels that have a [`team`] for each 32 columns.

use crate::runtime::{Context, Grid};
use gpu_kernels::tile::team;
use simt::warp::WARP_SIZE;

/// How many times over the GPU has room for a thread to each eigenvalue. That follows from the whole batch, so that all
/// its chunks round alike.
#[derive(Clone, Copy)]
pub(crate) struct Teams(u32);

impl Teams {
    /// The warps that keep a multiprocessor busy.
    const ENOUGH: usize = 48;

    pub fn new(ctx: &Context, count: usize, n: u32) -> Self {
        let blocks = count.saturating_mul(n.div_ceil(WARP_SIZE) as usize).max(1);
        Self((Self::ENOUGH * ctx.properties().multiprocessors as usize).div_ceil(blocks).max(1) as u32)
    }

    /// Two to this power lanes can share the search for an eigenvalue.
    pub fn lane_bits(self) -> u32 {
        self.0.min(WARP_SIZE).ilog2()
    }

    /// For `count` matrices of this size.
    pub fn grid(self, count: u32, [rows, columns]: [u32; 2]) -> Grid {
        let warps = self.0.clamp(2, team::MAX_WARPS).min(rows / WARP_SIZE).max(1);
        Grid::new(count * columns.div_ceil(WARP_SIZE), warps * WARP_SIZE)
            .shared_bytes(warps * team::WARP_BYTES)
    }
}

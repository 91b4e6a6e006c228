//! When the narrow kernels pay, and how many lanes they give a matrix.

use crate::runtime::{Grid, Properties};
use gpu_kernels::qr::narrow::Layout;
use simt::warp::WARP_SIZE;

/// What any GPU has for a block.
const MAX_SHARED_BYTES: u32 = 64 << 10;
/// With blocks of this size, a multiprocessor still holds enough to hide their loads.
const LEAN_SHARED_BYTES: u32 = 9 << 10;
/// A lane adds its rows in one sum. In a constant column all the roundings have one sign, and 256 rows can cost Q
/// 40 eps of orthogonality.
const MAX_ROWS_PER_LANE: u32 = 128;

/// A batch as the narrow kernels see it.
#[derive(Clone, Copy)]
pub(super) struct Teams {
    pub count: usize,
    /// Of all that a team holds.
    pub rows: u32,
    pub columns: u32,
    /// The reflectors times the columns that they are applied to.
    pub reflections: u32,
}

impl Teams {
    /// `None` if the matrices do not fit, or if there is nothing to do.
    pub fn layout<T>(self, lanes: u32) -> Option<Layout> {
        let is_valid = lanes.is_power_of_two() && lanes <= WARP_SIZE && self.reflections > 0;
        let is_short = is_valid && self.rows <= MAX_ROWS_PER_LANE * lanes;
        let layout = is_short.then(|| Layout::new(lanes, self.rows, self.columns))?;
        (layout.shared_bytes::<T>() <= MAX_SHARED_BYTES).then_some(layout)
    }

    /// The lanes in a team, if teams are the built-in choice. Fewer lanes spend less time on shuffles, and more make
    /// more and smaller blocks.
    pub fn built_in<T>(self, device: &Properties) -> Option<u32> {
        let suits = |&lanes: &u32| {
            let is_busy = self.count.saturating_mul(lanes as usize) >= 512 * device.multiprocessors as usize;
            let is_lean =
                self.layout::<T>(lanes).is_some_and(|layout| layout.shared_bytes::<T>() <= LEAN_SHARED_BYTES);
            is_lean && (is_busy || lanes >= self.rows)
        };
        let lanes = [1, 2, 4, 8, 16].into_iter().find(suits).unwrap_or(WARP_SIZE);
        (self.pays(device) && self.layout::<T>(lanes).is_some()).then_some(lanes)
    }

    pub fn fills(self, device: &Properties) -> bool {
        self.count >= 8 * device.multiprocessors as usize
    }

    /// Whether teams beat the block-column kernels, which take as long for one column as for 32. In a small batch it is
    /// the latency that counts, and there a reflection's shuffles take as long as 100 rows.
    fn pays(self, device: &Properties) -> bool {
        let (reflections, rows) = (u64::from(self.reflections), u64::from(self.rows));
        if self.fills(device) {
            reflections <= 64 && reflections * rows <= 20_000
        } else {
            reflections * (rows + 100) <= 4000
        }
    }
}

/// The grid of either kernel.
pub(super) fn grid<T>(layout: Layout, count: u32) -> Grid {
    Grid::new(count.div_ceil(layout.teams()), WARP_SIZE).shared_bytes(layout.shared_bytes::<T>())
}

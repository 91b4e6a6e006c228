//! Which kernel solves a shape: a pure function of the shape and the device.

use crate::device::Properties;
use gpu_kernels::tile::BLOCK;
use gpu_kernels::triangular::{strip, vector};
use simt::Real;
use std::fmt;

/// A way to solve a batch of triangular systems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SolveTier {
    /// One right-hand side at a time.
    Vector {
        /// The warps in a band.
        warps: u32,
    },
    /// Strips of 32 right-hand sides. Past the width of a panel, cuBLAS updates the rest.
    Strips {
        /// The warps in a block.
        warps: u32,
        /// The unknowns that a strip holds at once. More are quicker in cuBLAS and slower in the kernel.
        panel: u32,
    },
}

impl SolveTier {
    /// The choice for `count` systems of order `n`, each with `vectors` right-hand sides.
    pub(super) fn choose<T: Real>(count: usize, n: u32, vectors: u32, device: &Properties) -> Self {
        let (side, multiprocessors) = (n.div_ceil(BLOCK).max(1), device.multiprocessors as usize);
        let bands = count.saturating_mul(vectors as usize * side.div_ceil(vector::MAX_WARPS) as usize);
        // One at a time, each right-hand side reads all of L. That is cheap only while they all run at once.
        if vectors <= 2 || (vectors <= 32 && bands <= 2 * multiprocessors) {
            let fits = |&warps: &u32| vector::shared_bytes::<T>(n, warps) <= device.shared_bytes;
            return Self::Vector { warps: (1..=side.min(vector::MAX_WARPS)).rev().find(fits).unwrap_or(1) };
        }
        let strips = count.saturating_mul(vectors.div_ceil(BLOCK) as usize);
        let warps = if strips > 4 * multiprocessors { side.div_ceil(2) } else { side }.min(strip::MAX_WARPS);
        let fits = |&panel: &u32| strip::shared_bytes::<T>(panel.min(n), warps) <= device.shared_bytes;
        let widest = if size_of::<T>() == 4 { 512 } else { 256 };
        let first = if n <= widest { widest } else { 256 };
        Self::Strips { warps, panel: [first, 256, 128].into_iter().find(fits).unwrap_or(64) }
    }
}

impl fmt::Display for SolveTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vector { warps } => write!(f, "vector warps={warps}"),
            Self::Strips { warps, panel } => write!(f, "strips warps={warps} panel={panel}"),
        }
    }
}

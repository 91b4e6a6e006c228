//! What a launch is told: the GPU to emulate, and the grid.

use crate::hardware::Architecture;

/// The GPU that is emulated.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Which instructions exist.
    pub architecture: Architecture,
    /// How many blocks run at a time.
    pub resident_blocks: u32,
    /// With a seed, blocks and warps run in a shuffled order, and blocks at uneven speeds.
    pub seed: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { architecture: Architecture::Sm90a, resident_blocks: 4, seed: None }
    }
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of blocks.
    pub blocks: u32,
    /// The threads in each, a multiple of 32.
    pub threads: u32,
    /// The shared memory of each.
    pub shared_bytes: u32,
}

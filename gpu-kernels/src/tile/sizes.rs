//! The two sizes of tile.

/// The order of a tile: a row for each lane of a warp.
pub const TILE: u32 = 32;
/// The order of a block's tile: the smallest that `wgmma` takes, which keeps the chain of pivots short.
pub const BLOCK_TILE: u32 = 2 * TILE;
/// The threads that work on one of those: a warpgroup.
pub const BLOCK_TILE_THREADS: u32 = 128;

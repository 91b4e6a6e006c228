//! A block's place among the neighbouring blocks that share its task.

use crate::tile::warps_in_block;
use simt::thread::{block_idx_x, grid_dim_x};

/// Consecutive blocks of a grid. Its members wait for each other, so with more than one the launch is cooperative.
#[derive(Clone, Copy)]
pub struct Group {
    /// Which of the grid's groups it is.
    pub index: u32,
    /// Which of its blocks this is.
    pub member: u32,
    /// As the kernel's argument has it, so that it takes no register.
    size: u32,
}

impl Group {
    /// This block's group, in a grid of groups of `size` blocks.
    #[inline(always)]
    pub fn new(size: u32) -> Self {
        let blocks = size.max(1);
        Self { index: block_idx_x() / blocks, member: block_idx_x() % blocks, size }
    }

    /// The number of its blocks.
    #[inline(always)]
    pub fn size(self) -> u32 {
        self.size.max(1)
    }

    /// The number of groups in the grid.
    #[inline(always)]
    pub fn count(self) -> u32 {
        grid_dim_x() / self.size()
    }

    /// The rank of one of this block's warps among all the group's warps, and the number of those.
    ///
    /// Consecutive ranks are in different blocks, so a little work still spreads over all multiprocessors.
    #[inline(always)]
    pub fn rank(self, warp: u32) -> (u32, u32) {
        (warp * self.size() + self.member, self.size() * warps_in_block())
    }
}

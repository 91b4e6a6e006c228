//! Synchronising all the blocks of a launch, and one launch with the next.

use crate::flag::ReadyFlag;
use crate::thread::{device_fence, grid_dim_x, sync_threads, thread_idx_x};
use crate::{Global, atomic, is_hopper};

/// Waits until the stream's previous kernel has ended and its writes can be read.
///
/// An ordinary launch starts only then, and this returns at once. With Hopper's *programmatic dependent launch* a
/// kernel starts earlier, which hides the time that starting takes, and must call this before it touches global memory.
#[inline(always)]
pub fn wait_for_previous_launch() {
    if is_hopper() {
        bodies! { gpu => ptx!("griddepcontrol.wait;"), emulator => () }
    }
}

/// Lets such a kernel start behind this one, once every block of this one has called it or ended.
#[inline(always)]
pub fn allow_next_launch() {
    if is_hopper() {
        bodies! { gpu => ptx!("griddepcontrol.launch_dependents;"), emulator => () }
    }
}

/// A barrier for the whole grid. It needs a cooperative launch, in which all blocks are resident.
#[derive(Debug)]
pub struct GridBarrier {
    arrivals: Global<u32>,
    blocks: u32,
    expected: u32,
}

impl GridBarrier {
    /// A barrier that counts in a word which was zero when the kernel started.
    #[inline(always)]
    pub fn new(arrivals: Global<u32>) -> Self {
        Self::among(arrivals, grid_dim_x())
    }

    /// A barrier for the `blocks` blocks that share this word, and not for the whole grid.
    #[inline(always)]
    pub fn among(arrivals: Global<u32>, blocks: u32) -> Self {
        Self { arrivals, blocks, expected: 0 }
    }

    /// Waits until every thread of its blocks is here. What each wrote before, all can read after.
    #[inline(always)]
    #[track_caller]
    pub fn sync(&mut self) {
        self.expected += self.blocks;
        sync_threads();
        if thread_idx_x() == 0 {
            device_fence();
            atomic::fetch_add(self.arrivals, 1);
            ReadyFlag::new(self.arrivals).wait(self.expected);
        }
        sync_threads();
    }
}

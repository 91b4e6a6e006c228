//! Ready flags: how one block tells others that its results can be read.

use crate::warp::{lane_id, sync_warp, warp_shuffle_idx};
use crate::{Global, atomic, thread};

/// A level in global memory that starts at zero and only rises.
///
/// The producing block writes its data, calls `sync_threads`, and has one thread [`raise`] the flag.
/// A consumer [`wait`]s for that level and then reads. The producer must already be running, or
/// the two can deadlock: hand out work from an atomic counter, in the order of its dependencies.
///
/// [`raise`]: Self::raise
/// [`wait`]: Self::wait
#[derive(Clone, Copy, Debug)]
pub struct ReadyFlag(Global<u32>);

impl ReadyFlag {
    /// The flag at a word that was zero when the kernel started.
    #[inline(always)]
    pub fn new(at: Global<u32>) -> Self {
        Self(at)
    }

    /// Publishes all that this thread has written, or has seen through a barrier.
    #[inline(always)]
    pub fn raise(self, level: u32) {
        atomic::store_release(self.0, level);
    }

    /// Waits until the flag is at `level` or higher, and returns the level that it found.
    #[inline(always)]
    pub fn wait(self, level: u32) -> u32 {
        loop {
            let found = atomic::load_acquire(self.0);
            if found >= level {
                return found;
            }
            thread::pause();
        }
    }

    /// Has a whole warp wait for this flag and another, with one load for both.
    #[inline(always)]
    #[track_caller]
    pub fn wait_with(self, other: Self, level: u32) -> [u32; 2] {
        loop {
            let own = atomic::load_acquire(if lane_id() == 0 { self.0 } else { other.0 });
            sync_warp(); // Each lane can read what the others have acquired.
            let found = [warp_shuffle_idx(own, 0), warp_shuffle_idx(own, 1)];
            if found[0].min(found[1]) >= level {
                return found;
            }
            thread::pause();
        }
    }
}

//! Ready flags: how one block tells others that its results can be read.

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
}

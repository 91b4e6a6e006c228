//! Brings a tape into shared memory by bulk copies. One stage is filled while the block multiplies by the other.

use super::tape::SLICE_LEN;
use crate::tile::format::Chunk;
use simt::bulk::{self, CopyBarrier};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::sync_warp;
use simt::{Global, Shared};

/// A stage has this many k-slices. With more, the block meets at fewer barriers.
pub(super) struct Reader<const SLICES: u32> {
    barriers: Shared<u64>,
    /// The stages that have been handed out.
    taken: u32,
}

impl<const SLICES: u32> Reader<SLICES> {
    pub const STAGE_LEN: u32 = SLICES * SLICE_LEN;
    /// The bytes of the two stages, which stand at the start of shared memory.
    pub const STAGES_BYTES: u32 = 2 * Self::STAGE_LEN * size_of::<Chunk>() as u32;
    pub const BARRIER_BYTES: u32 = 16;

    /// Starts to fill the first stage.
    #[inline(always)]
    pub fn new(first: Global<Chunk>, barriers: Shared<u64>) -> Self {
        let reader = Self { barriers, taken: 0 };
        if thread_idx_x() == 0 {
            (0..2).for_each(|stage| reader.barrier(stage).init());
            bulk::fence_shared();
            bulk::fence_global();
            reader.fetch(first);
        }
        reader
    }

    /// Waits for the next stage, and returns its first slice. The one before it must no longer be in use, and is filled
    /// with what `follows`, if anything does.
    #[inline(always)]
    pub fn next(&mut self, follows: impl FnOnce() -> Option<Global<Chunk>>) -> Shared<Chunk> {
        let own = self.taken;
        self.taken += 1;
        sync_threads(); // All have finished with the other stage. The first time, the barriers are set up.
        if thread_idx_x() == 0
            && let Some(from) = follows()
        {
            self.fetch(from);
        }
        self.barrier(own).wait(own / 2);
        sync_warp(); // Lanes leave the wait one by one.
        Self::stage(own)
    }

    #[inline(always)]
    fn stage(index: u32) -> Shared<Chunk> {
        Shared::base().at(index % 2 * Self::STAGE_LEN)
    }

    #[inline(always)]
    fn barrier(&self, index: u32) -> CopyBarrier {
        CopyBarrier::new(self.barriers.at(index % 2))
    }

    #[inline(always)]
    fn fetch(&self, from: Global<Chunk>) {
        self.barrier(self.taken).expect(Self::STAGES_BYTES / 2);
        self.barrier(self.taken).start(Self::stage(self.taken), from, Self::STAGES_BYTES / 2);
    }
}

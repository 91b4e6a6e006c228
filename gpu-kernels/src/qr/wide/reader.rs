//! Brings a tape into shared memory by bulk copies. One stage is filled while the block multiplies by the other.

use super::tape::SLICE_LEN;
use crate::tile::format::Chunk;
use simt::bulk::{self, CopyBarrier};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::sync_warp;
use simt::{Global, Shared};

/// A stage has this many k-slices. With more, the block meets at fewer barriers.
pub(super) struct Reader<const SLICES: u32> {
    start: Global<Chunk>,
    barriers: Shared<u64>,
    /// The stages that there are to read, and those that have been handed out.
    count: u32,
    taken: u32,
}

impl<const SLICES: u32> Reader<SLICES> {
    const STAGE_LEN: u32 = SLICES * SLICE_LEN;
    /// The bytes of the two stages, which stand at the start of shared memory.
    pub const STAGES_BYTES: u32 = 2 * Self::STAGE_LEN * size_of::<Chunk>() as u32;
    pub const BARRIER_BYTES: u32 = 16;

    /// Starts on the first of so many slices, which must fill at least one stage.
    #[inline(always)]
    pub fn new(start: Global<Chunk>, slices: u32, barriers: Shared<u64>) -> Self {
        let reader = Self { start, barriers, count: slices.div_ceil(SLICES), taken: 0 };
        if thread_idx_x() == 0 {
            (0..2).for_each(|stage| reader.barrier(stage).init());
            bulk::fence_shared();
            bulk::fence_global();
            reader.fetch(0);
        }
        reader
    }

    /// Waits for the next stage, and returns its first slice. The one before it must no longer be in use.
    #[inline(always)]
    pub fn next(&mut self) -> Shared<Chunk> {
        let own = self.taken;
        self.taken += 1;
        sync_threads(); // All have finished with the other stage. The first time, the barriers are set up.
        if thread_idx_x() == 0 && self.taken < self.count {
            self.fetch(self.taken);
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
    fn fetch(&self, index: u32) {
        let (from, bytes) =
            (self.start.offset(i64::from(index) * i64::from(Self::STAGE_LEN)), Self::STAGES_BYTES / 2);
        self.barrier(index).expect(bytes);
        self.barrier(index).start(Self::stage(index), from, bytes);
    }
}

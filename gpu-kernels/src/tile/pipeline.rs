//! A software pipeline, which streams two rows of packed tiles through shared memory ahead of their products.
//!
//! Each of its stages holds a k-slice of A and one of B, and the stages are used in rotation. On Hopper one thread
//! fills a stage with two bulk copies (TMA), and the stage's `mbarrier` says when they are in. On sm_80 every thread
//! copies a part with `cp.async`.

use super::BLOCK_TILE_THREADS;
use super::packed::{Chunk, SLICE_BYTES, SLICE_CHUNKS};
use simt::bulk::{self, CopyBarrier};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{lane_id, sync_warp};
use simt::{Global, Shared, copy, is_hopper, keep_rolled, rolled};

/// More stages hide more of L2's latency; fewer raise the occupancy.
const STAGES: u32 = 4;

/// The pipeline, as each of four warps sees it.
pub struct Pipeline {
    stages: Shared<Chunk>,
    barriers: Shared<u64>,
    /// The slices of earlier streams, which fix the next slice's stage and phase.
    passed: u32,
}

impl Pipeline {
    /// The bytes of the stages. Between streams they are free for other use.
    pub const STAGES_BYTES: u32 = STAGES * 2 * SLICE_BYTES;
    /// The bytes of the barriers, which are not.
    pub const BARRIER_BYTES: u32 = STAGES * 8;

    /// Sets the barriers up. [`release`](Self::release) and a block barrier come before each stream.
    #[inline(always)]
    pub fn new(stages: Shared<Chunk>, barriers: Shared<u64>) -> Self {
        // One thread does all: compute-sanitizer's synccheck hangs if several lanes do so at once.
        if is_hopper() && thread_idx_x() == 0 {
            (0..STAGES).for_each(|stage| CopyBarrier::new(barriers.at(stage)).init());
        }
        Self { stages, barriers, passed: 0 }
    }

    /// A proxy fence: orders this thread's accesses to shared memory before later bulk copies and `wgmma`.
    #[inline(always)]
    pub fn release() {
        if is_hopper() {
            bulk::fence_shared();
        }
    }

    /// Calls `consume` on the first `slices` slices of A and B, pair by pair, and ends with a barrier.
    ///
    /// `wait_for(s)` returns once slice s exists, and tells how many slices do. It is called only when all
    /// earlier slices are consumed, so no work is left waiting behind it.
    #[inline(always)]
    pub fn stream(
        &mut self,
        warp: u32,
        [a, b]: [Global<Chunk>; 2],
        slices: u32,
        wait_for: impl Fn(u32) -> u32,
        mut consume: impl FnMut(Shared<Chunk>, Shared<Chunk>),
    ) {
        let (mut fetched, mut available) = (0, 0);
        for slice in 0..slices {
            if !is_hopper() || warp == 0 {
                if slice == available {
                    available = wait_for(slice).min(slices);
                    if is_hopper() {
                        bulk::fence_global();
                    }
                }
                while fetched < available.min(slice + STAGES) {
                    keep_rolled();
                    self.fetch(fetched, [a.at(fetched * SLICE_CHUNKS), b.at(fetched * SLICE_CHUNKS)]);
                    fetched += 1;
                }
            }
            self.wait(slice, fetched);
            consume(self.stage(slice), self.stage(slice).at(SLICE_CHUNKS));
            sync_threads(); // The stage is free.
        }
        self.passed = self.passed.wrapping_add(slices);
    }

    #[inline(always)]
    fn position(&self, slice: u32) -> u32 {
        self.passed.wrapping_add(slice)
    }

    #[inline(always)]
    fn stage(&self, slice: u32) -> Shared<Chunk> {
        self.stages.at(self.position(slice) % STAGES * 2 * SLICE_CHUNKS)
    }

    #[inline(always)]
    fn barrier(&self, slice: u32) -> CopyBarrier {
        CopyBarrier::new(self.barriers.at(self.position(slice) % STAGES))
    }

    #[inline(always)]
    fn fetch(&self, slice: u32, sources: [Global<Chunk>; 2]) {
        let stage = self.stage(slice);
        if !is_hopper() {
            for pass in 0..rolled(SLICE_CHUNKS / BLOCK_TILE_THREADS) {
                keep_rolled();
                for operand in 0..2 {
                    let chunk = pass * BLOCK_TILE_THREADS + thread_idx_x();
                    copy::start(stage.at(operand as u32 * SLICE_CHUNKS + chunk), sources[operand].at(chunk));
                }
            }
            copy::commit();
        } else if lane_id() == 0 {
            self.barrier(slice).expect(2 * SLICE_BYTES);
            self.barrier(slice).start(stage, sources[0], SLICE_BYTES);
            self.barrier(slice).start(stage.at(SLICE_CHUNKS), sources[1], SLICE_BYTES);
        }
    }

    #[inline(always)]
    fn wait(&self, slice: u32, fetched: u32) {
        if is_hopper() {
            self.barrier(slice).wait(self.position(slice) / STAGES);
            sync_warp(); // Lanes leave the wait one by one.
        } else {
            if fetched == slice + STAGES {
                copy::wait::<{ STAGES - 1 }>()
            } else {
                copy::wait::<0>()
            }
            sync_threads(); // Every thread's part is in.
        }
    }
}

//! Streams two rows of packed tiles through shared memory, ahead of the products that use them.
//!
//! Shared memory holds a ring of stages, each with a slab of A and a slab of B. On Hopper one thread
//! fills a stage with two bulk copies, and the stage's barrier says when they are in. Elsewhere every
//! thread copies its share.

use super::TILE_THREADS;
use super::packed::{Chunk, SLAB_BYTES, SLAB_CHUNKS};
use simt::bulk::{self, CopyBarrier};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{lane_id, sync_warp};
use simt::{Global, Shared, copy, is_hopper, keep_rolled, rolled};

/// More stages hide more of L2's latency; fewer let more blocks share a multiprocessor.
const STAGES: u32 = 4;

/// The ring, as each of four warps sees it.
pub struct Pipeline {
    ring: Shared<Chunk>,
    barriers: Shared<u64>,
    /// The slabs of earlier streams, which fix the next slab's stage and phase.
    passed: u32,
}

impl Pipeline {
    /// The bytes of the ring. Between streams they are free for other use.
    pub const RING_BYTES: u32 = STAGES * 2 * SLAB_BYTES;
    /// The bytes of the barriers, which are not.
    pub const BARRIER_BYTES: u32 = STAGES * 8;

    /// Sets the barriers up. [`release`](Self::release) and a block barrier come before each stream.
    #[inline(always)]
    pub fn new(ring: Shared<Chunk>, barriers: Shared<u64>) -> Self {
        // One thread does all: compute-sanitizer's synccheck hangs if several lanes do so at once.
        if is_hopper() && thread_idx_x() == 0 {
            (0..STAGES).for_each(|stage| CopyBarrier::new(barriers.at(stage)).init());
        }
        Self { ring, barriers, passed: 0 }
    }

    /// Hands what this thread did in shared memory over to the copy engine and the tensor cores.
    #[inline(always)]
    pub fn release() {
        if is_hopper() {
            bulk::fence_shared();
        }
    }

    /// Calls `consume` on the first `slabs` slabs of A and B, pair by pair, and ends with a barrier.
    ///
    /// `wait_for(s)` returns once slab s exists, with the number that do. It is called only when all
    /// earlier slabs are consumed, so no work is left waiting behind it.
    #[inline(always)]
    pub fn stream(
        &mut self,
        warp: u32,
        [a, b]: [Global<Chunk>; 2],
        slabs: u32,
        wait_for: impl Fn(u32) -> u32,
        mut consume: impl FnMut(Shared<Chunk>, Shared<Chunk>),
    ) {
        let (mut fetched, mut available) = (0, 0);
        for slab in 0..slabs {
            if !is_hopper() || warp == 0 {
                if slab == available {
                    available = wait_for(slab).min(slabs);
                    if is_hopper() {
                        bulk::fence_global();
                    }
                }
                while fetched < available.min(slab + STAGES) {
                    keep_rolled();
                    self.fetch(fetched, [a.at(fetched * SLAB_CHUNKS), b.at(fetched * SLAB_CHUNKS)]);
                    fetched += 1;
                }
            }
            self.wait(slab, fetched);
            consume(self.stage(slab), self.stage(slab).at(SLAB_CHUNKS));
            sync_threads(); // The stage is free.
        }
        self.passed = self.passed.wrapping_add(slabs);
    }

    #[inline(always)]
    fn position(&self, slab: u32) -> u32 {
        self.passed.wrapping_add(slab)
    }

    #[inline(always)]
    fn stage(&self, slab: u32) -> Shared<Chunk> {
        self.ring.at(self.position(slab) % STAGES * 2 * SLAB_CHUNKS)
    }

    #[inline(always)]
    fn barrier(&self, slab: u32) -> CopyBarrier {
        CopyBarrier::new(self.barriers.at(self.position(slab) % STAGES))
    }

    #[inline(always)]
    fn fetch(&self, slab: u32, sources: [Global<Chunk>; 2]) {
        let stage = self.stage(slab);
        if !is_hopper() {
            for pass in 0..rolled(SLAB_CHUNKS / TILE_THREADS) {
                keep_rolled();
                for operand in 0..2 {
                    let chunk = pass * TILE_THREADS + thread_idx_x();
                    copy::start(stage.at(operand as u32 * SLAB_CHUNKS + chunk), sources[operand].at(chunk));
                }
            }
            copy::commit();
        } else if lane_id() == 0 {
            self.barrier(slab).expect(2 * SLAB_BYTES);
            self.barrier(slab).start(stage, sources[0], SLAB_BYTES);
            self.barrier(slab).start(stage.at(SLAB_CHUNKS), sources[1], SLAB_BYTES);
        }
    }

    #[inline(always)]
    fn wait(&self, slab: u32, fetched: u32) {
        if is_hopper() {
            self.barrier(slab).wait(self.position(slab) / STAGES);
            sync_warp(); // Lanes leave the wait one by one.
        } else {
            if fetched == slab + STAGES {
                copy::wait::<{ STAGES - 1 }>()
            } else {
                copy::wait::<0>()
            }
            sync_threads(); // Every thread's share is in.
        }
    }
}

//! A software pipeline, which streams rows of packed tiles through shared memory ahead of their products.
//!
//! Each of its stages holds one k-slice of every row, and the stages are used in rotation. On Hopper one thread fills a
//! stage with bulk copies (TMA), and the stage's `mbarrier` says when they are in. On sm_80 every thread copies a part
//! with `cp.async`.

use super::BLOCK_TILE_THREADS;
use super::packed::{Chunk, SLICE_BYTES, SLICE_CHUNKS};
use simt::bulk::{self, CopyBarrier};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{lane_id, sync_warp};
use simt::{Global, Shared, copy, is_hopper, keep_rolled, rolled};

/// The pipeline for `ROWS` rows of tiles, as each of four warps sees it.
///
/// `AHEAD` stages are being filled while one is used. More hide more of L2's latency; fewer raise the occupancy.
pub struct Pipeline<const ROWS: usize, const AHEAD: u32> {
    stages: Shared<Chunk>,
    barriers: Shared<u64>,
    /// The slices of earlier streams, which fix the next slice's stage and phase.
    passed: u32,
}

impl<const ROWS: usize, const AHEAD: u32> Pipeline<ROWS, AHEAD> {
    const STAGES: u32 = AHEAD + 1;
    /// The bytes of the stages. Between streams they are free for other use.
    pub const STAGES_BYTES: u32 = Self::STAGES * ROWS as u32 * SLICE_BYTES;
    /// The bytes of the barriers, which are not.
    pub const BARRIER_BYTES: u32 = Self::STAGES * 8;

    /// Sets the barriers up. [`release`](Self::release) and a block barrier come before each stream.
    #[inline(always)]
    pub fn new(stages: Shared<Chunk>, barriers: Shared<u64>) -> Self {
        // One thread does all: compute-sanitizer's synccheck hangs if several lanes do so at once.
        if is_hopper() && thread_idx_x() == 0 {
            (0..Self::STAGES).for_each(|stage| CopyBarrier::new(barriers.at(stage)).init());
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

    /// Calls `consume` on the first `slices` slices of the rows, one stage at a time, and ends with a barrier.
    ///
    /// `wait_for(s)` returns once slice s exists, and tells how many slices do. It is called only when all
    /// earlier slices are consumed, so no work is left waiting behind it.
    #[inline(always)]
    pub fn stream(
        &mut self,
        warp: u32,
        rows: [Global<Chunk>; ROWS],
        slices: u32,
        wait_for: impl Fn(u32) -> u32,
        mut consume: impl FnMut([Shared<Chunk>; ROWS]),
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
                while fetched < available.min(slice + Self::STAGES) {
                    keep_rolled();
                    self.fetch(fetched, rows.map(|row| row.at(fetched * SLICE_CHUNKS)));
                    fetched += 1;
                }
            }
            self.wait(slice, fetched);
            consume(core::array::from_fn(|row| self.stage(slice).at(row as u32 * SLICE_CHUNKS)));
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
        self.stages.at(self.position(slice) % Self::STAGES * ROWS as u32 * SLICE_CHUNKS)
    }

    #[inline(always)]
    fn barrier(&self, slice: u32) -> CopyBarrier {
        CopyBarrier::new(self.barriers.at(self.position(slice) % Self::STAGES))
    }

    #[inline(always)]
    fn fetch(&self, slice: u32, sources: [Global<Chunk>; ROWS]) {
        let stage = self.stage(slice);
        if !is_hopper() {
            for pass in 0..rolled(SLICE_CHUNKS / BLOCK_TILE_THREADS) {
                keep_rolled();
                for row in 0..ROWS {
                    let chunk = pass * BLOCK_TILE_THREADS + thread_idx_x();
                    copy::start(stage.at(row as u32 * SLICE_CHUNKS + chunk), sources[row].at(chunk));
                }
            }
            copy::commit();
        } else if lane_id() == 0 {
            self.barrier(slice).expect(ROWS as u32 * SLICE_BYTES);
            for row in 0..ROWS {
                self.barrier(slice).start(stage.at(row as u32 * SLICE_CHUNKS), sources[row], SLICE_BYTES);
            }
        }
    }

    #[inline(always)]
    fn wait(&self, slice: u32, fetched: u32) {
        if is_hopper() {
            self.barrier(slice).wait(self.position(slice) / Self::STAGES);
            sync_warp(); // Lanes leave the wait one by one.
        } else {
            if fetched == slice + Self::STAGES {
                copy::wait::<AHEAD>()
            } else {
                copy::wait::<0>()
            }
            sync_threads(); // Every thread's part is in.
        }
    }
}

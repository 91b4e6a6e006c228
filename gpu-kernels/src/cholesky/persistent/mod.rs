//! Cholesky of any size in one launch: blocks take 64×64 tiles from a queue, and wait on ready flags.
//!
//! The method is left-looking, so each tile is read once and written once. A task for tile T
//!
//! ```text
//!   L                       1. subtracts A·Bᵀ from T on the tensor cores, as A and B become ready;
//!   L L                     2. solves T against D, once that is ready;
//!   B B D                   3. publishes T, packed, for the tasks to its right and below.
//!   A A T E
//!   L L · · ·
//! ```
//!
//! If T is just below the diagonal, its task *leads*: it also subtracts `A·Aᵀ` and `T·Tᵀ` from E, and
//! factors E. So the chain of pivots, which bounds the time for few matrices, crosses from one block
//! to another only once in 64 columns.
//!
//! A failed pivot turns into NaN and the work goes on, so no task waits for one that never ends.
//!
//! The matrix may be taller than it is wide: then this is the blocked driver's panel factorization.

mod diagonal;
mod memory;
mod schedule;
mod stopwatch;
mod transfer;

pub use memory::Exchange;
pub use schedule::Schedule;
pub use stopwatch::{LAPS, Stopwatch};

use super::{Failures, Shift};
use crate::Matrices;
use crate::tile::packed::{self, Chunk, SLAB_CHUNKS};
use crate::tile::{Accumulator, BLOCK, Element, Pipeline, Scales, TILE, TILE_THREADS, Tile};
use memory::{Row, Scratch};
use schedule::{Cursor, Task};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{warp_id, warp_shuffle_idx};
use simt::wgmma::swizzled;
use simt::{atomic, copy, kernel, rolled};
use stopwatch::Moment;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The input. Rows of the schedule that it lacks are taken from the identity.
    pub a: Matrices<T>,
    /// What is added to its diagonal.
    pub shift: Shift<T>,
    /// The output, which may be the input. The mirror image of the factor is zeroed, as far as it reaches.
    pub l: Matrices<T>,
    /// Scales to apply to the input, or none if it is already scaled and known to be finite.
    pub input_scales: Scales<T>,
    /// Scales to undo in the output.
    pub output_scales: Scales<T>,
    /// Unless it has no rows, receives the scaled f32 rows below the square part as FP16
    /// `[hi lo hi hi]`. Its last three parts times its first three are the split product.
    pub split: Matrices<Chunk>,
    /// The workspace.
    pub exchange: Exchange,
    /// Where failures are recorded.
    pub failures: Failures,
    /// Times the chain of pivots of matrix 0.
    pub stopwatch: Stopwatch,
    /// The shape, and the order of work.
    pub schedule: Schedule,
    /// The number of the first pivot, for reporting.
    pub first_pivot: u32,
}

kernel! {
    /// For f32. Only Hopper has the shared memory for three blocks.
    pub const CHOLESKY_PERSISTENT_F32: Kernel<Args<f32>> = cholesky, max_threads = TILE_THREADS, min_blocks = if simt::BUILT_FOR_HOPPER { 3 } else { 2 };
    /// For f64.
    pub const CHOLESKY_PERSISTENT_F64: Kernel<Args<f64>> = cholesky, max_threads = TILE_THREADS, min_blocks = 2;
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Element>() -> u32 {
    Scratch::<T>::BYTES
}

/// The thread that raises flags. Its warp has no part in the factorization that follows.
const HERALD: u32 = TILE_THREADS - 1;

fn cholesky<T: Element>(args: Args<T>) {
    let scratch = Scratch::<T>::new();
    let mut pipeline = Pipeline::new(scratch.ring, scratch.barriers);
    let mut cursor = Cursor::default();
    loop {
        if thread_idx_x() == 0 {
            scratch.ticket.store(atomic::fetch_add(args.exchange.counters, 1));
        }
        Pipeline::release();
        sync_threads(); // The ticket is there, and the last task has left shared memory.
        // The shuffle tells ptxas that all lanes have the same task.
        let ticket = warp_shuffle_idx(scratch.ticket.load(), 0);
        let Some(task) = args.schedule.task(&mut cursor, ticket) else { return };
        Worker { args: &args, scratch, task, warp: warp_id(), leads: args.schedule.leads(task) }
            .run(&mut pipeline);
    }
}

/// A block at work on one task.
struct Worker<'a, T> {
    args: &'a Args<T>,
    scratch: Scratch<T>,
    task: Task,
    warp: u32,
    leads: bool,
}

impl<T: Element> Worker<'_, T> {
    #[inline(always)]
    fn run(&self, pipeline: &mut Pipeline) {
        let Self { task, leads, .. } = *self;
        let (column, has_tile) = (task.stage.saturating_sub(1), task.stage > 0);
        self.stage_scales(column);
        let [tile, mut diagonal] = self.products(pipeline, column);

        self.for_each_tile(|tile, column| self.fetch(tile, column));
        copy::wait_all();
        sync_threads(); // The input and its scales are there.
        self.add_input(tile, &mut diagonal);

        if has_tile {
            self.solve(column);
            self.pack(column);
        }
        if leads {
            self.update_diagonal(diagonal, has_tile);
        }
        if has_tile && thread_idx_x() == HERALD {
            self.row(task.row).finished.raise(column + 1);
        }
        if leads {
            self.factor_diagonal();
        }

        // Nothing waits for the output, so it comes last.
        self.for_each_tile(|tile, column| self.store(tile, column));
        self.store_split();
    }

    /// Returns `−A·Bᵀ` and, for a leading task, `−A·Aᵀ`.
    #[inline(always)]
    fn products(&self, pipeline: &mut Pipeline, column: u32) -> [Accumulator<T>; 2] {
        let [mut tile, mut diagonal] = [Accumulator::zeros(self.warp); 2];
        let (a, b) = (self.row(self.task.row), self.row(column));
        let wait_for = |slab: u32| {
            let tiles = slab / T::SLABS + 1;
            a.finished.wait(tiles).min(b.finished.wait(tiles)) * T::SLABS
        };
        pipeline.stream(self.warp, [a.slabs, b.slabs], column * T::SLABS, wait_for, |a, b| {
            tile.subtract_slabs(a, b);
            if self.leads {
                diagonal.subtract_slabs(a, a);
            }
        });
        [tile, diagonal]
    }

    /// Waits for the diagonal tile above, and solves the tile against it.
    #[inline(always)]
    fn solve(&self, column: u32) {
        let above = self.row(column);
        if self.warp == 0 {
            above.finished.wait(column + 1);
        }
        sync_threads(); // All warps learn that it is ready.
        self.note(Moment::Ready);
        self.scratch.record.fetch(above.record);
        self.note(Moment::Fetched);
        self.scratch.record.solve(self.scratch.tile, self.warp, self.halves());
        self.note(Moment::Solved);
    }

    /// Packs the solved tile into the exchange and, for a leading task, into shared memory.
    #[inline(always)]
    fn pack(&self, column: u32) {
        let to = self.row(self.task.row).slabs.at(column * T::SLABS * SLAB_CHUNKS);
        packed::pack(self.scratch.tile, |slab, row, chunk, value| {
            let place = slab * SLAB_CHUNKS + swizzled(row, chunk);
            to.at(place).store(value);
            if self.leads {
                self.scratch.packed.at(place).store(value);
            }
        });
        if self.leads {
            Pipeline::release();
        }
        sync_threads(); // The whole tile is written.
    }

    /// Subtracts `T·Tᵀ` from the diagonal tile, and moves that to shared memory.
    #[inline(always)]
    fn update_diagonal(&self, mut diagonal: Accumulator<T>, has_tile: bool) {
        for slab in 0..rolled(if has_tile { T::SLABS } else { 0 }) {
            let slab = self.scratch.packed.at(slab * SLAB_CHUNKS);
            diagonal.subtract_slabs(slab, slab);
        }
        sync_threads(); // The diagonal tile takes the packed one's place.
        diagonal.store(self.scratch.diagonal);
        sync_threads();
        self.note(Moment::Updated);
    }

    /// Factors the diagonal tile, and publishes its record if a tile lies below it.
    #[inline(always)]
    fn factor_diagonal(&self) {
        let Self { args, scratch, task, warp, .. } = *self;
        let first_pivot = args.first_pivot + task.row * TILE;
        let shift = |row: u32| {
            let scale = scratch.scales.at(row).load();
            if task.row * TILE + row < args.a.first.rows {
                args.shift.get(task.matrix) * scale * scale
            } else {
                T::ZERO
            }
        };
        let failed = |row: u32| args.failures.pivot(task.matrix, first_pivot + row);
        scratch.record.factor(scratch.diagonal, warp, self.halves(), shift, failed);
        self.note(Moment::Factored);
        if task.row + 1 < args.schedule.rows {
            let own = self.row(task.row);
            scratch.record.store(own.record);
            sync_threads(); // The whole record is written.
            if thread_idx_x() == HERALD {
                own.finished.raise(task.row + 1);
            }
        }
        self.note(Moment::Published);
    }

    /// Calls `work` with the place in shared memory, and the column, of each of the task's one or two tiles.
    #[inline(always)]
    fn for_each_tile(&self, work: impl Fn(Tile<T>, u32)) {
        let Self { scratch, task, leads, .. } = *self;
        for column in task.stage.saturating_sub(1)..task.stage + u32::from(leads) {
            work(if column == task.row { scratch.diagonal } else { scratch.tile }, column);
        }
    }

    /// The rows of blocks in the task's tiles that the matrix reaches.
    #[inline(always)]
    fn halves(&self) -> u32 {
        if self.task.row * TILE + BLOCK < self.args.l.first.rows { 2 } else { 1 }
    }

    #[inline(always)]
    fn row(&self, row: u32) -> Row {
        self.args.exchange.row::<T>(self.args.schedule, self.task.matrix, row)
    }

    #[inline(always)]
    fn note(&self, moment: Moment) {
        if self.leads && self.task.matrix == 0 && self.task.stage > 0 {
            self.args.stopwatch.note(moment);
        }
    }
}

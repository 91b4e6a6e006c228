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
pub use stopwatch::LAPS;

use super::Failures;
use crate::Matrices;
use crate::tile::packed::{self, Chunk, SLAB_CHUNKS};
use crate::tile::{Accumulator, Element, Pipeline, Scales, TILE, TILE_THREADS};
use memory::Scratch;
use schedule::{Cursor, Task};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::warp_id;
use simt::wgmma::swizzled;
use simt::{Global, atomic, kernel};
use stopwatch::{Lap, Stopwatch};

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The input. Rows of the schedule that it lacks are taken from the identity.
    pub a: Matrices<T>,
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
    /// Counters for the nanoseconds of the [`LAPS`] of matrix 0, or null.
    pub laps: Global<u32>,
    /// The shape, and the order of work.
    pub schedule: Schedule,
    /// The number of the first pivot, for reporting.
    pub first_pivot: u32,
}

kernel! {
    /// For f32.
    pub const CHOLESKY_PERSISTENT_F32: Kernel<Args<f32>> = cholesky, max_threads = TILE_THREADS, min_blocks = 3;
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
    let (scratch, warp) = (Scratch::<T>::new(), warp_id());
    let mut pipeline = Pipeline::new(scratch.ring, scratch.barriers, warp);
    let mut cursor = Cursor::default();
    loop {
        if thread_idx_x() == 0 {
            scratch.ticket.store(atomic::fetch_add(args.exchange.counters, 1));
        }
        Pipeline::release();
        sync_threads(); // The ticket is there, and the last task has left shared memory.
        let ticket = simt::warp::warp_shuffle_idx(scratch.ticket.load(), 0);
        let Some(task) = args.schedule.task(&mut cursor, ticket) else { return };
        Worker { args: &args, scratch, task, warp }.run(&mut pipeline);
    }
}

/// A block at work on one task.
struct Worker<'a, T> {
    args: &'a Args<T>,
    scratch: Scratch<T>,
    task: Task,
    warp: u32,
}

impl<T: Element> Worker<'_, T> {
    #[inline(always)]
    fn run(&self, pipeline: &mut Pipeline) {
        let Self { args, scratch, task, warp } = *self;
        let (leads, has_tile) = (args.schedule.leads(task), task.stage > 0);
        let column = task.stage.saturating_sub(1);
        let row = |row: u32| args.exchange.row::<T>(args.schedule, task.matrix, row);
        let (own, above) = (row(task.row), row(column));

        let mut tile = if has_tile { args.load(task, column, warp) } else { Accumulator::zeros(warp) };
        let mut diagonal = if leads { args.load(task, task.row, warp) } else { Accumulator::zeros(warp) };
        if thread_idx_x() < TILE {
            let scale = args.output_scales.from(task.matrix, task.row * TILE).get(thread_idx_x());
            scratch.unscale.at(thread_idx_x()).store(scale.invert_scale());
        }

        let wait_for = |slab: u32| {
            let tiles = slab / T::SLABS + 1;
            own.finished.wait(tiles).min(above.finished.wait(tiles)) * T::SLABS
        };
        pipeline.stream([own.slabs, above.slabs], column * T::SLABS, wait_for, |a, b| {
            tile.subtract_slabs(a, b);
            if leads {
                diagonal.subtract_slabs(a, a);
            }
        });

        if has_tile {
            tile.store(scratch.tile);
            if warp == 0 {
                above.finished.wait(column + 1);
            }
            sync_threads(); // All warps learn that the diagonal tile above is ready.
        }
        let mut stopwatch = Stopwatch::start(args.laps, leads && task.matrix == 0);
        if has_tile {
            scratch.record.fetch(above.record);
            stopwatch.lap(Lap::Fetch);
            scratch.record.solve(scratch.tile, warp);
            stopwatch.lap(Lap::Solve);
            self.pack(own.slabs.at(column * T::SLABS * SLAB_CHUNKS), leads);
        }
        if leads {
            self.update_diagonal(diagonal, has_tile);
            stopwatch.lap(Lap::Update);
        }
        if has_tile && thread_idx_x() == HERALD {
            own.finished.raise(column + 1);
        }
        if leads {
            let first_pivot = args.first_pivot + task.row * TILE;
            scratch
                .record
                .factor(scratch.diagonal, warp, |row| args.failures.pivot(task.matrix, first_pivot + row));
            stopwatch.lap(Lap::Factor);
            scratch.record.store(own.record);
            sync_threads(); // The whole record is written.
            if thread_idx_x() == HERALD {
                own.finished.raise(task.row + 1);
            }
            stopwatch.lap(Lap::Publish);
        }

        // Nothing waits for the output, so it comes last.
        for j in column..task.stage + u32::from(leads) {
            let finished = if j == task.row { scratch.diagonal } else { scratch.tile };
            args.store(finished, scratch.unscale, task, j, warp);
        }
        args.store_split(scratch.tile, task);
    }

    /// Packs the solved tile into the exchange and, to `keep` it, into shared memory.
    #[inline(always)]
    fn pack(&self, to: Global<Chunk>, keep: bool) {
        packed::pack(self.scratch.tile, |slab, row, chunk, value| {
            let place = slab * SLAB_CHUNKS + swizzled(row, chunk);
            to.at(place).store(value);
            if keep {
                self.scratch.packed.at(place).store(value);
            }
        });
        if keep {
            Pipeline::release();
        }
        sync_threads(); // The whole tile is written.
    }

    /// Subtracts `T·Tᵀ` from the diagonal tile, and moves that to shared memory.
    #[inline(always)]
    fn update_diagonal(&self, mut diagonal: Accumulator<T>, has_tile: bool) {
        for slab in 0..if has_tile { T::SLABS } else { 0 } {
            let slab = self.scratch.packed.at(slab * SLAB_CHUNKS);
            diagonal.subtract_slabs(slab, slab);
        }
        sync_threads(); // The diagonal tile takes the packed one's place.
        diagonal.store(self.scratch.diagonal);
        sync_threads();
    }
}

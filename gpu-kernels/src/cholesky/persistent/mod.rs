//! Cholesky (`potrf`) of any size in one launch: persistent blocks take 64×64 tiles from a queue, and wait on ready
//! flags.
//!
//! This is the left-looking tile algorithm, so each tile is read once and written once. The task for tile T
//!
//! ```text
//!   L                       1. subtracts A·Bᵀ from T on the tensor cores, as A and B become ready;
//!   L L                     2. solves T against D, as each half of that becomes ready;
//!   B B D                   3. publishes T, packed, for the tasks to its right and below.
//!   A A T E
//!   L L · · ·
//! ```
//!
//! If T is just below the diagonal, it is a *diagonal task*: it also subtracts `A·Aᵀ` and `T·Tᵀ` from E, and factors E.
//! These tasks are the critical path, the chain of pivots, which bounds the time for few matrices. It crosses from one
//! block to another only once in 64 columns.
//!
//! A failed pivot turns into NaN and the work goes on, so no task waits for one that never ends.
//!
//! The matrix may be taller than it is wide: then this is the blocked driver's panel factorization.

mod diagonal;
mod memory;
mod panels;
mod schedule;
mod stopwatch;
mod transfer;

pub use memory::Exchange;
pub use schedule::Schedule;
pub use stopwatch::{LAPS, Stopwatch};

use crate::group::TicketQueue;
use crate::tile::packed::{self, Packing, Rounded, SLICE_CHUNKS};
use crate::tile::{Accumulator, BLOCK_TILE, BLOCK_TILE_THREADS, Element, Scales, TILE};
use crate::{Failures, Matrices, Shift};
use core::cell::Cell;
use core::marker::PhantomData;
use diagonal::Published;
use memory::{Pipeline, Row, Scratch};
use panels::Panels;
use schedule::{Cursor, Task};
use simt::grid::allow_next_launch;
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id, warp_shuffle_idx};
use simt::wgmma::swizzled;
use simt::{copy, keep_rolled, rolled};
use stopwatch::Moment;

/// The warp that raises flags, and so waits for earlier writes to arrive. It factors nothing.
const PUBLISHING_WARP: u32 = panels::WARPS;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The input. If the schedule has more rows than it, those are the identity's.
    pub a: Matrices<T>,
    /// What is added to its diagonal.
    pub shift: Shift<T>,
    /// The output, which may be the input. The mirror image of the factor is zeroed, as far as it reaches.
    pub l: Matrices<T>,
    /// Scales to apply to the input, or none if it is already scaled and known to be finite.
    pub input_scales: Scales<T>,
    /// Scales to undo in the output.
    pub output_scales: Scales<T>,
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

family! {
    /// The grid may have any number of blocks. Only Hopper, in f32, has the shared memory for an occupancy of three.
    pub fn cholesky_persistent<T: f32 | f64>(Args<T>) = cholesky::<T, T>,
        max_threads = BLOCK_TILE_THREADS,
        min_blocks = if simt::BUILT_FOR_HOPPER && !T::DTYPE.is_double() { 3 } else { 2 };
    /// The same, with finished tiles rounded to FP16 for the products.
    pub fn cholesky_persistent_fp16<T: f32>(Args<T>) = cholesky::<T, Rounded>,
        max_threads = BLOCK_TILE_THREADS,
        min_blocks = if simt::BUILT_FOR_HOPPER { 3 } else { 2 };
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Element>() -> u32 {
    Scratch::<T>::BYTES
}

fn cholesky<T: Element, P: Packing<T>>(args: Args<T>) {
    let scratch = Scratch::<T>::new();
    let mut pipeline = Pipeline::new(scratch.stages, scratch.barriers);
    let mut cursor = Cursor::default();
    let queue = TicketQueue { counter: args.exchange.counters, slot: scratch.ticket };
    allow_next_launch();
    queue.request();
    loop {
        Pipeline::release();
        let ticket = queue.receive(); // Its barrier also says that the last task has left shared memory.
        let Some(task) = args.schedule.task(&mut cursor, ticket) else { return };
        let (warp, is_diagonal) = (warp_id(), args.schedule.is_diagonal(task));
        let worker = Worker { args: &args, scratch, task, warp, is_diagonal, packing: PhantomData::<P> };
        worker.run(&mut pipeline);
        // Nothing waits for the output, so it comes last.
        queue.request_during(|| worker.store_tiles());
    }
}

/// A block at work on one task.
struct Worker<'a, T, P> {
    args: &'a Args<T>,
    scratch: Scratch<T>,
    task: Task,
    warp: u32,
    is_diagonal: bool,
    packing: PhantomData<P>,
}

impl<T: Element, P: Packing<T>> Worker<'_, T, P> {
    #[inline(always)]
    fn run(&self, pipeline: &mut Pipeline) {
        let Self { scratch, task, is_diagonal, .. } = *self;
        let (column, has_tile) = (task.stage.saturating_sub(1), task.stage > 0);
        self.fetch_scales(column);
        if has_tile {
            self.fetch(scratch.tile, column);
        }
        let ([tile, mut diagonal], level_above) = self.products(pipeline, column);

        // What the last look at the flags found of the diagonal tile above comes without another look.
        copy::wait_all();
        let mut halves = self.fetch_above(column, 0, || level_above);
        if is_diagonal {
            self.fetch(scratch.diagonal, task.row);
        }
        if has_tile {
            self.add_input(tile);
            if halves == 0 {
                halves = self.fetch_above(column, 1, || self.row(column).finished.wait(column + 1));
            }
        }
        copy::wait_all();
        sync_threads(); // The input and the first half are there.
        self.note(Moment::Ready);

        let meanwhile = || {
            if is_diagonal {
                self.add_diagonal_input(&mut diagonal);
            }
        };
        let need_second = || {
            if halves == 1 {
                scratch.factored.poll_second(Published(self.row(column).factored.cast()));
            }
        };
        let rows = if has_tile { self.rows_left() } else { 0 };
        scratch.factored.solve(scratch.tile, self.warp, rows, meanwhile, need_second);
        self.note(Moment::Solved);
        if has_tile {
            self.pack(column);
        }
        if is_diagonal {
            self.update_diagonal(diagonal, has_tile);
        }
        if has_tile {
            self.raise(column + 1);
        }
        if is_diagonal {
            self.factor_diagonal();
        }
    }

    /// Returns `−A·Bᵀ` and, for a diagonal task, `−A·Aᵀ`.
    /// The first warp also gets the level that B's flag has reached.
    #[inline(always)]
    fn products(&self, pipeline: &mut Pipeline, column: u32) -> ([Accumulator<T>; 2], u32) {
        let [mut tile, mut diagonal] = [Accumulator::zeros(self.warp); 2];
        let (a, b, level_of_b) = (self.row(self.task.row), self.row(column), Cell::new(0));
        let wait_for = |slice: u32| {
            let [of_a, of_b] = a.finished.wait_with(b.finished, slice / P::SLICES + 1);
            level_of_b.set(of_b);
            of_a.min(of_b) * P::SLICES
        };
        pipeline.stream(self.warp, [a.slices, b.slices], column * P::SLICES, wait_for, |[a, b]| {
            tile.subtract_slices::<P>(a, b);
            if self.is_diagonal {
                diagonal.subtract_slices::<P>(a, a);
            }
        });
        ([tile, diagonal], level_of_b.get())
    }

    /// Has one thread find the `level` of the diagonal tile above, and the block start copying its ready halves. Returns
    /// how many those are. Each `look` of a task has its own number.
    #[inline(always)]
    fn fetch_above(&self, column: u32, look: u32, level: impl FnOnce() -> u32) -> u32 {
        let published = self.scratch.published.at(look);
        if thread_idx_x() == 0 {
            published.store(level().saturating_sub(column));
        }
        sync_threads(); // All warps learn how many halves are ready.
        let ready = warp_shuffle_idx(published.load(), 0);
        for half in 0..2 {
            if half < ready {
                self.scratch.factored.fetch(self.row(column).factored, half);
            }
        }
        ready
    }

    /// Packs the solved tile into the exchange and, for a diagonal task, into shared memory.
    #[inline(always)]
    fn pack(&self, column: u32) {
        let to = self.row(self.task.row).slices.at(column * P::SLICES * SLICE_CHUNKS);
        packed::pack::<T, P>(self.scratch.tile, |slice, row, chunk, value| {
            let place = slice * SLICE_CHUNKS + swizzled(row, chunk);
            to.at(place).store(value);
            if self.is_diagonal {
                self.scratch.packed.at(place).store(value);
            }
        });
        if self.is_diagonal {
            Pipeline::release();
        }
        sync_threads(); // The whole tile is written.
    }

    /// Subtracts `T·Tᵀ` from the diagonal tile, and moves that to shared memory.
    #[inline(always)]
    fn update_diagonal(&self, mut diagonal: Accumulator<T>, has_tile: bool) {
        for slice in 0..rolled(if has_tile { P::SLICES } else { 0 }) {
            let slice = self.scratch.packed.at(slice * SLICE_CHUNKS);
            diagonal.subtract_slices::<P>(slice, slice);
        }
        sync_threads(); // The diagonal tile takes the packed one's place.
        diagonal.store(self.scratch.diagonal);
        sync_threads();
        self.note(Moment::Updated);
    }

    /// Factors the diagonal tile, and publishes each half.
    #[inline(always)]
    fn factor_diagonal(&self) {
        let Self { args, scratch, task, warp, .. } = *self;
        let first_pivot = args.first_pivot + task.row * BLOCK_TILE;
        let panels = Panels { tile: scratch.diagonal, warp, order: self.rows_left() };
        if warp < 2 {
            let scale = scratch.scales.at(thread_idx_x()).load();
            let is_inside = task.row * BLOCK_TILE + thread_idx_x() < args.a.first.rows;
            panels.set_shift(if is_inside { args.shift.get(task.matrix) * scale * scale } else { T::ZERO });
        }
        let published = Published(self.row(task.row).factored.cast());
        if warp == PUBLISHING_WARP {
            published.clear_second();
        }
        for half in 0..self.rows_left().div_ceil(TILE).min(2) {
            keep_rolled();
            if warp != PUBLISHING_WARP
                && let Some((inverse, failed_row)) =
                    panels.factor_half(half, |first, row| published.store_panel(first, row))
            {
                published.store_inverse_diagonal(half, inverse);
                if let (Some(row), 0) = (failed_row, lane_id()) {
                    args.failures.pivot(task.matrix, first_pivot + row);
                }
            }
            sync_threads(); // The half is written.
            self.raise(task.row + 1 + half);
        }
        self.note(Moment::Factored);
    }

    /// Raises the flag of the task's row. It is always the same thread that does so, so the levels arrive in order.
    #[inline(always)]
    fn raise(&self, level: u32) {
        if thread_idx_x() == PUBLISHING_WARP * WARP_SIZE {
            self.row(self.task.row).finished.raise(level);
        }
    }

    /// Writes the task's one or two tiles to the output.
    #[inline(always)]
    fn store_tiles(&self) {
        let Self { scratch, task, is_diagonal, .. } = *self;
        for column in task.stage.saturating_sub(1)..task.stage + u32::from(is_diagonal) {
            self.store(if column == task.row { scratch.diagonal } else { scratch.tile }, column);
        }
    }

    /// The rows of the matrix from the task's tiles on.
    #[inline(always)]
    fn rows_left(&self) -> u32 {
        self.args.l.first.rows - self.task.row * BLOCK_TILE
    }

    #[inline(always)]
    fn row(&self, row: u32) -> Row {
        self.args.exchange.row::<T, P>(self.args.schedule, self.task.matrix, row)
    }

    /// Has the first thread of the first matrix note a moment of a diagonal task.
    #[inline(always)]
    fn note(&self, moment: Moment) {
        if self.is_diagonal && self.task.stage > 0 && self.task.matrix | thread_idx_x() == 0 {
            self.args.stopwatch.note(moment);
        }
    }
}

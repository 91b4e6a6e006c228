//! Launches the persistent kernel: on whole matrices, and on the blocked driver's panels.

use super::select::Shape;
use crate::plan::{Carver, Chunk, Counters, Report, Reporter};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::cholesky::Problem;
use gpu_kernels::cholesky::persistent::{self, Args, Exchange, Schedule, Stopwatch};
use gpu_kernels::status::epilogue::PIVOT_INDEX;
use gpu_kernels::status::prologue::Equilibration;
use gpu_kernels::tile::{BLOCK_TILE, BLOCK_TILE_THREADS, Element, Scales, packed};
use gpu_kernels::{Matrices, Shift};
use simt::Global;

pub(super) struct Persistent<T> {
    function: Function<Args<T>>,
    reporter: Reporter<T>,
    /// The order of a matrix, in tiles.
    tiles: u32,
    sub_batch: u32,
    /// The blocks that fill the device.
    pub blocks: u32,
}

/// The workspace of one or more launches.
#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    pub scales: Scales<T>,
    /// Each launch has its own, so that the prologue clears them all at once.
    pub counters: Counters,
    counters_per_launch: u32,
    /// Launches take turns in these two, which may be the same. They have room for tiles at full precision.
    packed_tiles: [Global<packed::Chunk>; 2],
}

impl<T: Element> Persistent<T> {
    pub fn load(ctx: &Context, shape: Shape, sub_batch: u32, occupancy: u32) -> Result<Self> {
        let kernel = match shape.rounds_tiles() {
            true => persistent::cholesky_persistent_fp16(),
            false => persistent::cholesky_persistent(),
        };
        Ok(Self {
            function: Function::own(ctx, kernel)?,
            reporter: Reporter::load(ctx)?,
            tiles: shape.n.div_ceil(BLOCK_TILE),
            sub_batch,
            blocks: occupancy * ctx.properties().multiprocessors,
        })
    }

    /// The schedule for `count` matrices of `rows` by `columns` elements.
    pub fn schedule(&self, count: u32, rows: u32, columns: u32) -> Schedule {
        Schedule {
            count,
            sub_batch: self.sub_batch.min(count),
            rows: rows.div_ceil(BLOCK_TILE),
            columns: columns.div_ceil(BLOCK_TILE),
        }
    }

    fn whole(&self, count: u32) -> Schedule {
        self.schedule(count, self.tiles * BLOCK_TILE, self.tiles * BLOCK_TILE)
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        self.carve_for(carver, count, [self.whole(count)].into_iter(), false)
    }

    /// A workspace for these launches, which run one after the other. If they are `overlapped`, a launch's
    /// packed tiles last through the next launch.
    pub fn carve_for(
        &self,
        carver: &mut Carver,
        count: u32,
        launches: impl Iterator<Item = Schedule>,
        overlapped: bool,
    ) -> Workspace<T> {
        let (launches, counters, chunks) =
            launches.fold((0, 0, 0), |(launches, counters, chunks), schedule| {
                (
                    launches + 1,
                    schedule.counters().max(counters),
                    schedule.chunks_per_matrix::<T, T>().max(chunks),
                )
            });
        let (rows, chunks) = (self.tiles * BLOCK_TILE, count as usize * chunks as usize);
        let first = carver.take(chunks);
        Workspace {
            scales: Scales::new(carver.take(count as usize * rows as usize), rows),
            counters: Counters::carve(carver, count, launches * counters),
            counters_per_launch: counters,
            packed_tiles: [first, if overlapped { carver.take(chunks) } else { first }],
        }
    }

    /// Factors whole matrices.
    ///
    /// # Safety
    /// The problem, and the workspace for its count, must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        problem: Problem<T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let workspace @ Workspace { scales, .. } = self.carve(&mut Carver::new(workspace), problem.count);
        let whole = workspace.args(0, self.whole(problem.count), problem.a, problem.l);
        let args = Args { shift: problem.shift, input_scales: scales, output_scales: scales, ..whole };
        // SAFETY: the caller's promise, and the workspace was carved for this one launch.
        unsafe {
            self.around(stream, problem, workspace, || {
                self.factor(stream, self.blocks, args).and_then(|()| stream.end_stage("factor"))
            })
        }
    }

    /// Calls `work` between the prologue, which chooses the scales, and the epilogue.
    ///
    /// # Safety
    /// The problem and the workspace, which was carved for it, must be valid until the work ends.
    pub unsafe fn around(
        &self,
        stream: Stream<'_>,
        Problem { a, shift, l, status, count, not_finite }: Problem<T>,
        Workspace { scales, counters, .. }: Workspace<T>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let equilibration = Equilibration { a, shift, scales };
        let report = Report { equilibration, breakdown: PIVOT_INDEX, not_finite, ..Report::on(l) };
        // SAFETY: the caller's promise.
        unsafe { self.reporter.around(stream, Chunk::new(&[], status, count), counters, report, work) }
    }

    /// # Safety
    /// This must be within [`around`](Self::around), and the matrices in `args` be valid until the work ends.
    pub unsafe fn factor(&self, stream: Stream<'_>, blocks: u32, args: Args<T>) -> Result<()> {
        let tasks = args.schedule.count * args.schedule.tasks_per_matrix();
        let grid =
            Grid::new(blocks.min(tasks), BLOCK_TILE_THREADS).shared_bytes(persistent::shared_bytes::<T>());
        let stopwatch = stream.recorder.map_or(Stopwatch::OFF, |recorder| Stopwatch(recorder.moments()));
        // SAFETY: the caller's promise. The kernel works with any number of blocks.
        unsafe { self.function.launch(stream, grid, Args { stopwatch, ..args }) }
    }
}

impl<T: Element> Workspace<T> {
    pub fn exchange(self, launch: u32) -> Exchange {
        let counters = self.counters.start.at(launch * self.counters_per_launch);
        Exchange { tiles: self.packed_tiles[launch as usize % 2], counters }
    }

    /// The argument for launch number `launch`, with nothing scaled.
    pub fn args(self, launch: u32, schedule: Schedule, a: Matrices<T>, l: Matrices<T>) -> Args<T> {
        Args {
            a,
            shift: Shift::NONE,
            l,
            input_scales: Scales::NONE,
            output_scales: Scales::NONE,
            exchange: self.exchange(launch),
            failures: self.counters.failures,
            stopwatch: Stopwatch::OFF,
            schedule,
            first_pivot: 0,
        }
    }
}

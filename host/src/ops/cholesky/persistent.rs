//! Launches the persistent kernel: on whole matrices, and on the blocked driver's panels.

use crate::plan::{Carver, Chunk, Counters, Report, Reporter};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::cholesky::Problem;
use gpu_kernels::cholesky::persistent::{self, Args, Exchange, Schedule, Stopwatch, cholesky_persistent};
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
    packed_tiles: Global<packed::Chunk>,
}

impl<T: Element> Persistent<T> {
    pub fn load(ctx: &Context, n: u32, sub_batch: u32, occupancy: u32) -> Result<Self> {
        Ok(Self {
            function: Function::own(ctx, cholesky_persistent())?,
            reporter: Reporter::load(ctx)?,
            tiles: n.div_ceil(BLOCK_TILE),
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
        self.carve_for(carver, count, [self.whole(count)].into_iter())
    }

    /// A workspace for these launches, which run one after the other.
    pub fn carve_for(
        &self,
        carver: &mut Carver,
        count: u32,
        launches: impl Iterator<Item = Schedule>,
    ) -> Workspace<T> {
        let (launches, counters, chunks) =
            launches.fold((0, 0, 0), |(launches, counters, chunks), schedule| {
                (
                    launches + 1,
                    schedule.counters().max(counters),
                    schedule.chunks_per_matrix::<T>().max(chunks),
                )
            });
        let rows = self.tiles * BLOCK_TILE;
        Workspace {
            scales: Scales::new(carver.take(count as usize * rows as usize), rows),
            counters: Counters::carve(carver, count, launches * counters),
            counters_per_launch: counters,
            packed_tiles: carver.take(count as usize * chunks as usize),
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
    /// The argument for launch number `launch`, with nothing scaled or split.
    pub fn args(self, launch: u32, schedule: Schedule, a: Matrices<T>, l: Matrices<T>) -> Args<T> {
        Args {
            a,
            shift: Shift::NONE,
            l,
            input_scales: Scales::NONE,
            output_scales: Scales::NONE,
            split: Matrices::dense(Global::NULL, 0, 0),
            exchange: Exchange {
                tiles: self.packed_tiles,
                counters: self.counters.start.at(launch * self.counters_per_launch),
            },
            failures: self.counters.failures,
            stopwatch: Stopwatch::OFF,
            schedule,
            first_pivot: 0,
        }
    }
}

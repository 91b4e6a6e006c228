//! Drives the persistent kernel: on whole matrices, and on the blocked driver's panels.

use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Result, Stream};
use gpu_kernels::Failures;
use gpu_kernels::Matrices;
use gpu_kernels::cholesky::persistent::{self, Args, Exchange, Schedule, Stopwatch};
use gpu_kernels::cholesky::{Problem, Shift, begin, finish};
use gpu_kernels::tile::{Scales, TILE, TILE_THREADS};
use simt::Global;

pub(super) struct Persistent<T> {
    begin: Function<begin::Args<T>>,
    factor: Function<Args<T>>,
    finish: Function<finish::Args<T>>,
    /// The order of a matrix, in tiles.
    tiles: u32,
    group: u32,
    /// The blocks that fill the device.
    pub blocks: u32,
}

/// The workspace of one or more launches.
#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    pub scales: Scales<T>,
    pub failures: Failures,
    exchange: Exchange,
    /// The counters of one launch. Each launch has its own, so that `begin` clears them all at once.
    counters: u32,
    launches: u32,
}

impl<T: Kernels> Persistent<T> {
    pub fn load(ctx: &Context, n: u32, group: u32, residency: u32) -> Result<Self> {
        Ok(Self {
            begin: Function::own(ctx, T::BEGIN)?,
            factor: Function::own(ctx, T::PERSISTENT)?,
            finish: Function::own(ctx, T::FINISH)?,
            tiles: n.div_ceil(TILE),
            group,
            blocks: residency * ctx.properties().multiprocessors,
        })
    }

    /// The schedule for `count` matrices of `rows` by `columns` elements.
    pub fn schedule(&self, count: u32, rows: u32, columns: u32) -> Schedule {
        Schedule {
            count,
            group: self.group.min(count),
            rows: rows.div_ceil(TILE),
            columns: columns.div_ceil(TILE),
        }
    }

    fn whole(&self, count: u32) -> Schedule {
        self.schedule(count, self.tiles * TILE, self.tiles * TILE)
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
        let (count, rows) = (count as usize, self.tiles * TILE);
        Workspace {
            scales: Scales::new(carver.take(count * rows as usize), rows),
            failures: Failures(carver.take(count)),
            exchange: Exchange {
                tiles: carver.take(count * chunks as usize),
                counters: carver.take((launches * counters) as usize),
            },
            counters,
            launches,
        }
    }

    /// # Safety
    /// As for `Driver::enqueue`.
    pub unsafe fn enqueue(
        &self,
        stream: Stream<'_>,
        problem: Problem<T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let workspace = self.carve(&mut Carver::new(workspace), problem.count);
        let whole = workspace.args(0, self.whole(problem.count), problem.a, problem.l);
        let args = Args {
            shift: problem.shift,
            input_scales: workspace.scales,
            output_scales: workspace.scales,
            ..whole
        };
        // SAFETY: the caller's promise, and the workspace was carved for this one launch.
        unsafe {
            self.begin(stream, problem, workspace)?;
            self.factor(stream, self.blocks, args)?;
            stream.end_stage("factor")?;
            self.finish(stream, problem, workspace)
        }
    }

    /// # Safety
    /// The problem and the workspace, which was carved for it, must be valid until the work ends.
    pub unsafe fn begin(
        &self,
        stream: Stream<'_>,
        problem: Problem<T>,
        workspace: Workspace<T>,
    ) -> Result<()> {
        let Workspace { scales, failures, exchange, counters, launches } = workspace;
        let args = begin::Args {
            a: problem.a,
            shift: problem.shift,
            scales,
            failures,
            counters: exchange.counters,
            counter_count: launches * counters,
        };
        // SAFETY: the caller's promise.
        unsafe { self.begin.launch(stream, Grid::new(problem.count * self.tiles, begin::THREADS), args) }?;
        stream.end_stage("begin")
    }

    /// # Safety
    /// `args` must come from a workspace that has begun, and its matrices be valid until the work ends.
    pub unsafe fn factor(&self, stream: Stream<'_>, blocks: u32, args: Args<T>) -> Result<()> {
        let tasks = args.schedule.count * args.schedule.tasks_per_matrix();
        let grid = Grid::new(blocks.min(tasks), TILE_THREADS).shared_bytes(persistent::shared_bytes::<T>());
        let stopwatch = stream.recorder.map_or(Stopwatch::OFF, |recorder| recorder.stopwatch());
        // SAFETY: the caller's promise. The kernel works with any number of blocks.
        unsafe { self.factor.launch(stream, grid, Args { stopwatch, ..args }) }
    }

    /// # Safety
    /// As for [`begin`](Self::begin).
    pub unsafe fn finish(
        &self,
        stream: Stream<'_>,
        problem: Problem<T>,
        workspace: Workspace<T>,
    ) -> Result<()> {
        let args = finish::Args { problem, failures: workspace.failures };
        // SAFETY: the caller's promise.
        unsafe { self.finish.launch(stream, Grid::new(problem.count * self.tiles, finish::THREADS), args) }?;
        stream.end_stage("finish")
    }
}

impl<T: Kernels> Workspace<T> {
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
                counters: self.exchange.counters.at(launch * self.counters),
                ..self.exchange
            },
            failures: self.failures,
            stopwatch: Stopwatch::OFF,
            schedule,
            first_pivot: 0,
        }
    }
}

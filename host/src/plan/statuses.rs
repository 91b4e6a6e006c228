//! Launches the prologue and the epilogue, around kernels that record their failures in the workspace.

use super::{Carver, Chunk};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::status::prologue::Equilibration;
use gpu_kernels::status::{self, Loss, epilogue, prologue};
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::{Failures, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;

/// An epilogue of this many warps fills the GPU. With more, the launch only takes longer.
const ENOUGH_WARPS: u32 = 4096;

/// The part of a workspace that the prologue clears.
#[derive(Clone, Copy)]
pub(crate) struct Counters {
    pub failures: Failures,
    /// The words behind the operation's tickets, flags and barriers.
    pub start: Global<u32>,
    len: u32,
}

impl Counters {
    pub fn carve(carver: &mut Carver, count: u32, len: u32) -> Self {
        Self { failures: Failures(carver.take(count as usize)), start: carver.take(len as usize), len }
    }
}

/// What an operation asks of the two launches. Most of its fields are those of [`epilogue::Args`].
#[derive(Clone, Copy)]
pub(crate) struct Report<T> {
    pub equilibration: Equilibration<T>,
    pub results: [Matrices<T>; 2],
    pub triangle: Matrices<T>,
    pub breakdown: i32,
    pub not_finite: i32,
    pub loss: Loss,
}

impl<T: Element> Report<T> {
    /// For one result, which is lost as a whole and can only overflow.
    pub fn on(x: Matrices<T>) -> Self {
        let nothing = x.part(0..0, 0..0);
        Self {
            equilibration: Equilibration::none(),
            results: [x, nothing],
            triangle: nothing,
            breakdown: status::OVERFLOW,
            not_finite: status::NOT_FINITE,
            loss: Loss::Matrix,
        }
    }
}

/// What the builders' option `independent_columns` means to the kernels.
pub(crate) fn loss(independent_columns: bool) -> Loss {
    if independent_columns { Loss::Columns } else { Loss::Matrix }
}

pub(crate) struct Reporter<T> {
    prologue: Function<prologue::Args<T>>,
    epilogue: Function<epilogue::Args<T>>,
}

impl<T: Element> Reporter<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Ok(Self {
            prologue: Function::own(ctx, prologue::prologue())?,
            epilogue: Function::own(ctx, epilogue::epilogue())?,
        })
    }

    /// Launches the prologue, calls `work` unless the result is empty, and launches the epilogue.
    ///
    /// # Safety
    /// The counters must have been carved for the chunk, and all that the arguments name be valid until the work ends.
    pub unsafe fn around(
        &self,
        stream: Stream<'_>,
        chunk: Chunk<'_, T>,
        counters: Counters,
        report: Report<T>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.prologue(stream, counters, report.equilibration, chunk.count) }?;
        if !report.results[0].size().contains(&0) {
            work()?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.epilogue(stream, chunk, counters.failures, report) }
    }

    /// # Safety
    /// As for [`around`](Self::around), after a prologue.
    pub unsafe fn epilogue(
        &self,
        stream: Stream<'_>,
        Chunk { inherited, status, count, .. }: Chunk<'_, T>,
        failures: Failures,
        Report { results, triangle, breakdown, not_finite, loss, .. }: Report<T>,
    ) -> Result<()> {
        let tiles = results[0].first.rows.div_ceil(TILE) * results[0].first.columns.div_ceil(TILE);
        // More warps fill a large matrix that has failed sooner, and make the launch longer for those that have not.
        let warps = tiles.div_ceil(64).clamp(1, 256);
        let per_warp = if warps == 1 { (count / ENOUGH_WARPS).clamp(1, WARP_SIZE) } else { 1 };
        let args = epilogue::Args {
            results,
            triangle,
            failures,
            inherited,
            status,
            breakdown,
            not_finite,
            loss,
            count,
            warps,
            per_warp,
        };
        let grid = Grid::covering(count.div_ceil(per_warp) * warps * WARP_SIZE, epilogue::THREADS);
        // SAFETY: the caller's promise.
        unsafe { self.epilogue.launch(stream, grid, args) }?;
        stream.end_stage("finish")
    }

    /// # Safety
    /// As for [`around`](Self::around).
    pub unsafe fn prologue(
        &self,
        stream: Stream<'_>,
        Counters { failures, start, len }: Counters,
        equilibration: Equilibration<T>,
        count: u32,
    ) -> Result<()> {
        let args = prologue::Args { failures, counters: start, equilibration, counter_count: len, count };
        // SAFETY: the caller's promise.
        unsafe { self.prologue.launch(stream, Grid::covering(args.threads(), prologue::THREADS), args) }?;
        stream.end_stage("begin")
    }
}

//! Launches the factorization by block columns.

use super::config::LaunchConfig;
use super::factorizer::Factorizer;
use super::groups::Groups;
use super::shape::Shape;
use super::tier::ColumnPlan;
use crate::plan::{Carver, Chunk, Counters, Report, Reporter};
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::qr::block_column::{TFactors, factor};
use gpu_kernels::status::prologue::Equilibration;
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::{Factored, Failures, Matrices};
use simt::Global;
use std::ops::Range;

pub(super) struct BlockColumns<T> {
    /// Each launch, with the reflectors that it makes.
    launches: Vec<(Groups<factor::Args<T>>, Range<u32>)>,
    reporter: Reporter<T>,
    shape: Shape,
    sub_batch: u32,
}

impl<T: Element> BlockColumns<T> {
    pub fn built_in(ctx: &Context, shape: Shape) -> Result<Self> {
        Self::load(ctx, shape, shape.block_columns::<T>(ctx.properties()))
    }

    pub fn load(
        ctx: &Context,
        shape: Shape,
        ColumnPlan { config, sub_batch, peel }: ColumnPlan,
    ) -> Result<Self> {
        let load = |(config, own): (LaunchConfig, Range<u32>)| {
            let is_reduced =
                shape.is_reduced() && factor::reduced_kernels::<T>()[config.slots as usize].is_some();
            let kernels = if is_reduced { factor::reduced_kernels() } else { factor::kernels() };
            Ok((
                Groups::load::<T>(
                    ctx,
                    &kernels,
                    config,
                    (shape.count, shape.m - own.start),
                    &shape.share_of(ctx.properties()),
                )?,
                own,
            ))
        };
        let (peeled, first_config) = peel.map_or((0, config), |peel| (peel.panels * TILE, peel.config));
        let launches = [(first_config, 0..peeled), (config, peeled..shape.reflectors())];
        let launches =
            launches.into_iter().filter(|(_, own)| !own.is_empty()).map(load).collect::<Result<_>>()?;
        Ok(Self { launches, reporter: Reporter::load(ctx)?, shape, sub_batch })
    }

    /// Cholesky QR takes as long for any width: as long as this many columns do, one by one.
    fn cholesky_qr_from(&self, groups: &Groups<factor::Args<T>>) -> u32 {
        // A block that gets only one or two short panels does not repay the fetching of those instructions.
        let is_brief = self.shape.m < 5 * TILE && self.shape.count <= groups.most as usize;
        if groups.is_streamed {
            3
        } else if groups.size() > 1 {
            14
        } else if is_brief {
            u32::MAX
        } else {
            26
        }
    }

    /// For each launch, its tasks for a matrix, and its counters: those of its groups, then each matrix's progress.
    fn sizes(&self, count: u32) -> impl Iterator<Item = (u32, [u32; 2])> {
        self.launches.iter().map(move |(groups, own)| {
            let tasks = (self.shape.n - own.start).div_ceil(TILE);
            (tasks, [groups.counters(count, tasks), count.next_multiple_of(32)])
        })
    }

    fn carve(&self, carver: &mut Carver, count: u32) -> (TFactors<T>, Counters) {
        // Nothing reads the last block column's T.
        let rows =
            self.shape.reflectors().next_multiple_of(TILE).min(self.shape.n.saturating_sub(1) / TILE * TILE);
        let words = self.sizes(count).flat_map(|(_, words)| words).sum();
        (TFactors(carver.matrices(count, rows, TILE)), Counters::carve(carver, count, words))
    }

    /// Factors as a step of another operation, which reports the failures.
    ///
    /// # Safety
    /// All that the arguments name must be valid for `count` matrices until the work ends.
    pub unsafe fn launch_within(
        &self,
        stream: Stream<'_>,
        operands: (Matrices<T>, Factored<T>),
        failures: Failures,
        workspace: Global<u8>,
        count: u32,
    ) -> Result<()> {
        let memory @ (_, counters) = self.carve(&mut Carver::new(workspace), count);
        // SAFETY: the caller's promise.
        unsafe {
            self.reporter.prologue(stream, counters, Equilibration::none(), count)?;
            self.factor(stream, operands, failures, memory, count)
        }
    }

    /// # Safety
    /// The same, and the counters must have been cleared.
    unsafe fn factor(
        &self,
        stream: Stream<'_>,
        (a, Factored { raw, tau }): (Matrices<T>, Factored<T>),
        failures: Failures,
        (t_factors, counters): (TFactors<T>, Counters),
        count: u32,
    ) -> Result<()> {
        let mut next = counters.start;
        for ((groups, own), (tasks, words)) in self.launches.iter().zip(self.sizes(count)) {
            let rest = raw.part(own.start..self.shape.m, own.start..self.shape.n);
            let (a, progress) = (if own.start == 0 { a } else { rest }, next.at(words[0]));
            let factored = Factored { raw: rest, tau: tau.part(0..1, own.clone()) };
            let cholesky_qr_from = self.cholesky_qr_from(groups);
            let args = |schedule| factor::Args {
                a,
                factored,
                t_factors,
                progress,
                failures,
                schedule,
                cholesky_qr_from,
            };
            // SAFETY: the caller's promise.
            unsafe { groups.launch(stream, next, [count, tasks, self.sub_batch], args) }?;
            stream.end_stage(if own.end < self.shape.reflectors() { "peeled panels" } else { "factor" })?;
            next = progress.at(words[1]);
        }
        Ok(())
    }
}

impl<T: Element> Factorizer<T> for BlockColumns<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, raw, tau], count) = (chunk.first(), chunk.count);
        let memory @ (_, counters) = self.carve(&mut Carver::new(workspace), count);
        let report = Report { results: [raw, tau], ..Report::on(raw) };
        // SAFETY: the caller's promise.
        unsafe {
            self.reporter.around(stream, chunk, counters, report, || {
                self.factor(stream, (a, Factored { raw, tau }), counters.failures, memory, count)
            })
        }
    }
}

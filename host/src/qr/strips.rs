//! Launches the factorization by strips.

use super::plan::{Crew, Lead, Shape};
use super::teams::Teams;
use crate::bracket::{Bracket, Outputs};
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Result, Stream};
use gpu_kernels::Failures;
use gpu_kernels::qr::strips::{Triangles, factor};
use gpu_kernels::qr::{Factored, Problem};
use gpu_kernels::tile::BLOCK;
use simt::Global;
use std::ops::Range;

pub(super) struct Strips<T> {
    /// Each launch, with the reflectors that it makes.
    stages: Vec<(Teams<factor::Args<T>>, Range<u32>)>,
    bracket: Bracket<T>,
    shape: Shape,
    group: u32,
}

impl<T: Kernels> Strips<T> {
    pub fn load(ctx: &Context, shape: Shape, crew: Crew, group: u32, lead: Option<Lead>) -> Result<Self> {
        let load = |(crew, own): (Crew, Range<u32>)| {
            let reduced =
                T::QR_STRIPS_REDUCED.iter().any(|&(slots, _)| shape.is_reduced() && slots == crew.slots);
            let kernels = if reduced { T::QR_STRIPS_REDUCED } else { T::QR_STRIPS };
            Ok((Teams::load::<T>(ctx, kernels, crew, (shape.count, shape.m - own.start))?, own))
        };
        let (led, first_crew) = lead.map_or((0, crew), |lead| (lead.strips * BLOCK, lead.crew));
        let stages = [(first_crew, 0..led), (crew, led..shape.reflectors())];
        let stages = stages.into_iter().filter(|(_, own)| !own.is_empty()).map(load);
        Ok(Self { stages: stages.collect::<Result<_>>()?, bracket: Bracket::load(ctx)?, shape, group })
    }

    /// For each stage, its tasks for a matrix, and its counters: those of its teams, then each matrix's progress.
    fn sizes(&self, count: u32) -> impl Iterator<Item = (u32, [u32; 2])> {
        self.stages.iter().map(move |(teams, own)| {
            let strips = (self.shape.n - own.start).div_ceil(BLOCK);
            (strips, [teams.counters(count, strips), count.next_multiple_of(32)])
        })
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> (Triangles<T>, Failures, (Global<u32>, u32)) {
        // Nothing reads the last strip's T.
        let rows = self
            .shape
            .reflectors()
            .next_multiple_of(BLOCK)
            .min(self.shape.n.saturating_sub(1) / BLOCK * BLOCK);
        let words: u32 = self.sizes(count).flat_map(|(_, words)| words).sum();
        (
            Triangles(carver.matrices(count, rows, BLOCK)),
            Failures(carver.take(count as usize)),
            (carver.take(words as usize), words),
        )
    }

    /// # Safety
    /// All memory must be valid for `count` matrices until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        problem: Problem<T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let Problem { a, factored: Factored { raw, tau }, status, count } = problem;
        let (triangles, failures, counters) = self.carve(&mut Carver::new(workspace), count);
        let stages = || {
            let mut next = counters.0;
            for ((teams, own), (strips, words)) in self.stages.iter().zip(self.sizes(count)) {
                let rest = raw.part(own.start..self.shape.m, own.start..self.shape.n);
                let (a, progress) = (if own.start == 0 { a } else { rest }, next.at(words[0]));
                let factored = Factored { raw: rest, tau: tau.part(0..1, own.clone()) };
                let args = |schedule| factor::Args { a, factored, triangles, progress, failures, schedule };
                // SAFETY: the caller's promise.
                unsafe { teams.launch(stream, next, [count, strips, self.group], args) }?;
                stream.end_stage(if own.end < self.shape.reflectors() { "lead" } else { "factor" })?;
                next = progress.at(words[1]);
            }
            Ok(())
        };
        let outputs = Outputs { beside: Some(tau), ..Outputs::new(raw, status, count) };
        // SAFETY: the caller's promise.
        unsafe { self.bracket.around(stream, failures, counters, outputs, stages) }
    }
}

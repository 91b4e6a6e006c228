//! The right-looking `geqrf` on those kernels: block columns factor a panel of 128, and one launch applies it to the rest.
//!
//! The first panel and its update read A, and write the raw form. So A is neither copied nor scaled.

use super::Wide;
use crate::ops::qr::applier::Counts;
use crate::ops::qr::block_columns::BlockColumns;
use crate::ops::qr::factorizer::Factorizer;
use crate::ops::qr::shape::Shape;
use crate::plan::{Carver, Chunk, Counters, Report, Reporter};
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::qr::Product;
use gpu_kernels::qr::wide::WIDTH;
use gpu_kernels::status::{self, Inherited};
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Failures, Matrices};
use simt::Global;
use std::ops::Range;

pub(in crate::ops::qr) struct WideGeqrf<T> {
    steps: Vec<Step<T>>,
    reporter: Reporter<T>,
}

struct Step<T> {
    columns: Range<u32>,
    panel: BlockColumns<T>,
    update: Option<Wide>,
}

impl<T: Element> WideGeqrf<T> {
    pub fn load(
        ctx: &Context,
        shape @ Shape { m, n, .. }: Shape,
        tail: u32,
        most_sharers: u32,
    ) -> Result<Self> {
        let step = |columns @ Range { start, end }: Range<u32>| {
            let [panel, rest] = [end - start, n - end].map(|n| Shape { m: m - start, n, ..shape });
            let update =
                (end < n).then(|| Wide::load::<T>(ctx, rest, WIDTH, Product::QTransposed, most_sharers));
            Ok(Step { columns, panel: BlockColumns::built_in(ctx, panel)?, update: update.transpose()? })
        };
        Ok(Self {
            steps: shape.panels(WIDTH, tail).map(step).collect::<Result<_>>()?,
            reporter: Reporter::load(ctx)?,
        })
    }

    /// The counters of all updates, the statuses after the first step, and the workspace of whatever is running.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, Global<i32>, Global<u8>) {
        let (counts, updates) =
            (Counts { factors: count, products: count }, self.steps.iter().flat_map(|step| &step.update));
        let for_panels = self.steps.iter().map(|step| step.panel.workspace_bytes(count));
        let for_updates =
            updates.clone().map(|update| Carver::measure(|carver| update.carve(carver, counts, None)));
        (
            Counters::carve(carver, count, updates.map(|update| update.barriers(count)).sum()),
            carver.take(count as usize),
            carver.take(for_panels.chain(for_updates).fold(0, usize::max)),
        )
    }
}

impl<T: Element> Factorizer<T> for WideGeqrf<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, raw, tau], count) = (chunk.first(), chunk.count);
        let (counters, of_input, scratch) = self.carve(&mut Carver::new(workspace), count);
        let (factored, failures, mut arrivals) = (Factored { raw, tau }, counters.failures, counters.start);
        // SAFETY: the caller's promise, and each step touches only parts of that memory.
        unsafe {
            let mut launch = |step: &Step<T>, from| {
                let own = arrivals;
                arrivals = own.at(step.update.as_ref().map_or(0, |update| update.barriers(count)));
                step.launch(stream, (from, factored), (own, failures), scratch, count)
            };
            // The first step sees all of A. Whatever a later one finds that is not finite has overflowed.
            let (first, nothing) = (Chunk { status: of_input, ..chunk }, Report::on(raw.part(0..0, 0..0)));
            let (whole, report) = (
                chunk.inheriting(Inherited::new(of_input, count as usize)),
                Report { results: [raw, tau], not_finite: status::OVERFLOW, ..nothing },
            );
            self.reporter.around(stream, whole, counters, report, || {
                launch(&self.steps[0], a)?;
                self.reporter.epilogue(stream, first, failures, nothing)?;
                self.steps[1..].iter().try_for_each(|step| launch(step, raw))
            })
        }
    }
}

impl<T: Element> Step<T> {
    /// # Safety
    /// All that the arguments name must be valid for `count` matrices until the work ends.
    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        (from, factored): (Matrices<T>, Factored<T>),
        (arrivals, failures): (Global<u32>, Failures),
        scratch: Global<u8>,
        count: u32,
    ) -> Result<()> {
        let ([m, n], Range { start, end }) = (from.size(), self.columns.clone());
        let panel = factored.panel(start..end);
        // SAFETY: the caller's promise.
        unsafe {
            self.panel.launch_within(
                stream,
                (from.part(start..m, start..end), panel),
                failures,
                scratch,
                count,
            )?;
            let Some(update) = &self.update else { return Ok(()) };
            let memory =
                update.carve(&mut Carver::new(scratch), Counts { factors: count, products: count }, None);
            update.write(stream, panel, (memory.0, failures), [count; 2])?;
            let rest = [from, factored.raw].map(|all| all.part(start..m, end..n));
            update.apply(stream, rest, memory, (arrivals, failures), count)?;
        }
        stream.end_stage("updates")
    }
}

//! Launches the reduction to tridiagonal form, LAPACK's `sytrd`: first the steps that stream the matrix,
//! and then those that keep it on the chip.

use super::reducer::{Reduced, Reducer, carve_tridiagonals};
use super::select::{GroupSize, Reduce};
use super::stages::Stage;
use crate::plan::{Carver, Counters, Reporter};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::eigh::tridiagonal::{Reduction, Tridiagonals};
use gpu_kernels::eigh::{reduce, resident, triangle};
use gpu_kernels::group::exchange_words;
use gpu_kernels::status::prologue::Equilibration;
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::{Factored, Matrices};
use simt::warp::WARP_SIZE;

pub(super) struct Sytrd<T> {
    reporter: Reporter<T>,
    /// Each kernel, unless it has no steps to do.
    streaming: Option<Function<reduce::Args<T>>>,
    triangle: Vec<Launch<T>>,
    resident: Option<Function<resident::Args<T>>>,
    /// In a launch of the last.
    most_groups: u32,
    n: u32,
    plan: Reduce,
}

/// A stage of the triangle kernel.
struct Launch<T> {
    function: Function<triangle::Args<T>>,
    /// The orders that it starts and ends at.
    orders: [u32; 2],
    layout: triangle::Layout,
    size: GroupSize,
    shared_bytes: u32,
    most_groups: u32,
}

impl<T: Element> Launch<T> {
    fn load(ctx: &Context, (order, stage): (u32, Stage)) -> Result<Self> {
        let (layout, warps, shared_bytes) = stage.size::<T>(order);
        Ok(Self {
            function: Function::own(ctx, triangle::sytrd_triangle())?,
            orders: [order, stage.until],
            layout,
            size: GroupSize { blocks: layout.blocks(), warps },
            shared_bytes,
            most_groups: if stage.classes > 1 {
                Stage::groups::<T>(layout, ctx.properties())
            } else {
                u32::MAX
            },
        })
    }

    fn exchange_words(&self, count: u32) -> u32 {
        count.min(self.most_groups) * triangle::exchange_words::<T>(self.layout)
    }
}

impl<T: Element> Sytrd<T> {
    pub fn load(ctx: &Context, n: u32, plan: Reduce) -> Result<Self> {
        let (multiprocessors, blocks) = (ctx.properties().multiprocessors, plan.resident.blocks);
        let plan = Reduce { streamed: plan.streamed_steps(n), ..plan };
        Ok(Self {
            reporter: Reporter::load(ctx)?,
            streaming: (plan.streamed > 0)
                .then(|| Function::own(ctx, reduce::sytrd_streamed()))
                .transpose()?,
            triangle: plan
                .triangle
                .of_order(n - plan.streamed)
                .map(|stage| Launch::load(ctx, stage))
                .collect::<Result<_>>()?,
            resident: (plan.triangle.left_of(n) > 0)
                .then(|| Function::own(ctx, resident::sytrd_resident()))
                .transpose()?,
            most_groups: if blocks > 1 { (multiprocessors / blocks).max(1) } else { u32::MAX },
            n,
            plan,
        })
    }

    /// The words that must start at zero: the exchanges', and then a barrier for each matrix.
    fn counters(&self, count: u32) -> [u32; 2] {
        [
            self.triangle.iter().map(|launch| launch.exchange_words(count)).sum::<u32>()
                + count * exchange_words::<T>(self.plan.resident.blocks),
            count,
        ]
    }
}

impl<T: Element> Reducer<T> for Sytrd<T> {
    fn bandwidth(&self) -> u32 {
        1
    }

    fn carve(&self, carver: &mut Carver, count: u32, keeps_q: bool, spare: u64) -> Reduced<T> {
        let (n, width, [exchange, barriers]) = (self.n, self.n.next_multiple_of(TILE), self.counters(count));
        let (rows, blocks) = match self.streaming {
            Some(_) => (reduce::scratch_rows(n), self.plan.streaming.blocks),
            None => (if self.triangle.iter().any(|launch| launch.orders[1] > 0) { n } else { 0 }, 0),
        };
        Reduced {
            scratch: carver.matrices(count, rows.max(spare.div_ceil(width.into()) as u32), width),
            // Whole vectors in each row let the reflectors be fetched 16 bytes at a time.
            factored: Factored {
                raw: carver.matrices(count, if keeps_q { n - 1 } else { 0 }, n.next_multiple_of(4)),
                tau: carver.matrices(count, 1, n - 1),
            },
            tridiagonals: carve_tridiagonals(carver, count, n),
            own: carver.take(if blocks > 1 { (count * blocks * reduce::SUMS_LEN) as usize } else { 0 }),
            counters: Counters::carve(carver, count, exchange + barriers),
        }
    }

    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        (a, count): (Matrices<T>, u32),
        Reduced { factored, tridiagonals, scratch, own: sums, counters }: Reduced<T>,
    ) -> Result<()> {
        let (n, Reduce { streamed: steps, streaming, resident, .. }) = (self.n, self.plan);
        let ([exchange, _], failures) = (self.counters(count), counters.failures);
        let mut reduction = Reduction { a, factored, tridiagonals, failures, group_size: streaming.blocks };

        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.reporter.prologue(stream, counters, Equilibration::none(), count)?;
            if let Some(function) = &self.streaming {
                let args =
                    reduce::Args { reduction, scratch, sums, arrivals: counters.start.at(exchange), steps };
                function.launch(stream, grid(streaming, count, reduce::shared_bytes::<T>()), args)?;
                stream.end_stage("streamed reduction")?;
                reduction = after(reduction, steps, reduce::remainder(scratch, n, steps));
            }
            // Each stage leaves the rest in the last rows and columns of this.
            let (square, mut exchange) =
                (if steps > 0 { reduction.a } else { scratch.part(0..n, 0..n) }, counters.start);
            for launch @ &Launch { orders: [order, left], layout, size, .. } in &self.triangle {
                let rest = n - steps - left..n - steps;
                let args = triangle::Args {
                    reduction: Reduction { group_size: size.blocks, ..reduction },
                    layout,
                    remainder: square.part(rest.clone(), rest),
                    exchange,
                    count,
                    resumes: order < n,
                    clears: order == n - steps,
                };
                launch.function.launch(
                    stream,
                    grid(size, count.min(launch.most_groups), launch.shared_bytes),
                    args,
                )?;
                stream.end_stage("triangle reduction")?;
                reduction = after(reduction, order - left, args.remainder);
                exchange = exchange.at(launch.exchange_words(count));
            }
            let (Some(function), order) = (&self.resident, reduction.a.first.rows) else { return Ok(()) };
            reduction.group_size = resident.blocks;
            let args = resident::Args { reduction, exchange, count, resumes: order < n };
            let shared_bytes = resident::shared_bytes::<T>(order, resident.blocks) as u32;
            function.launch(stream, grid(resident, count.min(self.most_groups), shared_bytes), args)?;
        }
        stream.end_stage("resident reduction")
    }
}

fn grid(GroupSize { blocks, warps }: GroupSize, groups: u32, shared_bytes: u32) -> Grid {
    let grid = Grid::new(groups * blocks, warps * WARP_SIZE).shared_bytes(shared_bytes);
    if blocks > 1 { grid.cooperative() } else { grid }
}

/// The reduction of `a`, which is what some steps have left.
fn after<T: Copy>(whole: Reduction<T>, steps: u32, a: Matrices<T>) -> Reduction<T> {
    let rest = |of: Matrices<T>, top: u32| {
        of.part(top.min(of.first.rows)..of.first.rows, steps.min(of.first.columns)..of.first.columns)
    };
    let Reduction { factored: Factored { raw, tau }, tridiagonals, .. } = whole;
    Reduction {
        a,
        factored: Factored { raw: rest(raw, steps), tau: rest(tau, 0) },
        tridiagonals: Tridiagonals { entries: rest(tridiagonals.entries, 0), ..tridiagonals },
        ..whole
    }
}

//! Launches the reduction to tridiagonal form: the steps that stream the matrix, and then the resident ones.

use super::plan::{Reduce, Team};
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Result, Stream};
use gpu_kernels::bracket::{self, Begin};
use gpu_kernels::eigh::tridiagonal::{Reduction, SCALES, Tridiagonals};
use gpu_kernels::eigh::{reduce, resident};
use gpu_kernels::qr::Factored;
use gpu_kernels::tile::{BLOCK, mail_words};
use gpu_kernels::{Failures, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;

pub(super) struct Reducer<T> {
    begin: Function<Begin>,
    /// Unless there are no such steps.
    streaming: Option<Function<reduce::Args<T>>>,
    resident: Function<resident::Args<T>>,
    /// In a launch of that.
    most_teams: u32,
    n: u32,
    plan: Reduce,
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    pub factored: Factored<T>,
    pub tridiagonals: Tridiagonals<T>,
    pub failures: Failures,
    /// Is free once the reduction has ended.
    pub scratch: Matrices<T>,
    sums: Global<T>,
    counters: Global<u32>,
}

impl<T: Kernels> Reducer<T> {
    pub fn load(ctx: &Context, n: u32, plan: Reduce) -> Result<Self> {
        let (multiprocessors, blocks) = (ctx.properties().multiprocessors, plan.resident.blocks);
        let plan = Reduce { streamed: plan.streamed_steps(n), ..plan };
        Ok(Self {
            begin: Function::own(ctx, bracket::BRACKET_BEGIN)?,
            streaming: (plan.streamed > 0).then(|| Function::own(ctx, T::EIGH_REDUCE)).transpose()?,
            resident: Function::own(ctx, T::EIGH_RESIDENT)?,
            most_teams: if blocks > 1 { (multiprocessors / blocks).max(1) } else { u32::MAX },
            n,
            plan,
        })
    }

    /// The words that must start at zero: all the mail, and then a barrier for each matrix.
    fn counters(&self, count: u32) -> [u32; 2] {
        [count * mail_words::<T>(self.plan.resident.blocks), count]
    }

    /// With or without room for the reflectors, and with at least `spare` values of scratch for each matrix.
    pub fn carve(&self, carver: &mut Carver, count: u32, keeps_q: bool, spare: u64) -> Workspace<T> {
        let (n, width, [mail, barriers]) = (self.n, self.n.next_multiple_of(BLOCK), self.counters(count));
        let (rows, blocks) = match self.streaming {
            Some(_) => (reduce::scratch_rows(n), self.plan.streaming.blocks),
            None => (0, 0),
        };
        Workspace {
            scratch: carver.matrices(count, rows.max(spare.div_ceil(width.into()) as u32), width),
            // Whole vectors in each row let the reflectors be fetched 16 bytes at a time.
            factored: Factored {
                raw: carver.matrices(count, if keeps_q { n - 1 } else { 0 }, n.next_multiple_of(4)),
                tau: carver.matrices(count, 1, n - 1),
            },
            tridiagonals: Tridiagonals {
                entries: carver.matrices(count, 2, n),
                scales: carver.take((count * SCALES) as usize),
            },
            sums: carver.take(if blocks > 1 { (count * blocks * reduce::SUMS_LEN) as usize } else { 0 }),
            counters: carver.take((mail + barriers) as usize),
            failures: Failures(carver.take(count as usize)),
        }
    }

    /// # Safety
    /// `a` and the workspace must be valid for `count` matrices until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        (a, count): (Matrices<T>, u32),
        Workspace { factored, tridiagonals, failures, scratch, sums, counters }: Workspace<T>,
    ) -> Result<()> {
        let (n, Reduce { streamed: steps, streaming, resident, .. }) = (self.n, self.plan);
        let [mail, barriers] = self.counters(count);
        let clearing = Grid::new((mail + barriers).div_ceil(bracket::THREADS), bracket::THREADS);
        let begin = Begin { failures, counters, lengths: [count, mail + barriers] };
        let mut reduction = Reduction { a, factored, tridiagonals, failures, team_size: streaming.blocks };

        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.begin.launch(stream, clearing, begin)?;
            if let Some(function) = &self.streaming {
                let args = reduce::Args { reduction, scratch, sums, arrivals: counters.at(mail), steps };
                function.launch(stream, grid(streaming, count, reduce::shared_bytes::<T>()), args)?;
                stream.end_stage("streamed reduction")?;
                reduction = after(reduction, steps, reduce::remainder(scratch, n, steps));
            }
            reduction.team_size = resident.blocks;
            let args = resident::Args { reduction, mail: counters, count, resumes: steps > 0 };
            let shared_bytes = resident::shared_bytes::<T>(n - steps, resident.blocks) as u32;
            self.resident.launch(stream, grid(resident, count.min(self.most_teams), shared_bytes), args)?;
        }
        stream.end_stage("resident reduction")
    }
}

fn grid(Team { blocks, warps }: Team, teams: u32, shared_bytes: u32) -> Grid {
    let grid = Grid::new(teams * blocks, warps * WARP_SIZE).shared_bytes(shared_bytes);
    if blocks > 1 { grid.cooperative() } else { grid }
}

/// The reduction of `a`, which is what some steps have left.
fn after<T: Copy>(whole: Reduction<T>, steps: u32, a: Matrices<T>) -> Reduction<T> {
    let rest =
        |of: Matrices<T>, top: u32| of.part(top.min(of.first.rows)..of.first.rows, steps..of.first.columns);
    let Reduction { factored: Factored { raw, tau }, tridiagonals, .. } = whole;
    Reduction {
        a,
        factored: Factored { raw: rest(raw, steps), tau: rest(tau, 0) },
        tridiagonals: Tridiagonals { entries: rest(tridiagonals.entries, 0), ..tridiagonals },
        ..whole
    }
}

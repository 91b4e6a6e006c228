//! Launches the reduction to tridiagonal form, by either of its kernels.

use super::plan::Reduce;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Result, Stream};
use gpu_kernels::bracket::{self, Begin};
use gpu_kernels::eigh::tridiagonal::{Reduction, Tridiagonals};
use gpu_kernels::eigh::{reduce, resident};
use gpu_kernels::qr::Factored;
use gpu_kernels::tile::{BLOCK, mail_words};
use gpu_kernels::{Failures, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;

pub(super) struct Reducer<T> {
    begin: Function<Begin>,
    kernel: Method<T>,
    n: u32,
    plan: Reduce,
}

enum Method<T> {
    Streamed(Function<reduce::Args<T>>),
    /// With the most teams in a launch.
    Resident(Function<resident::Args<T>>, u32),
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
        let kernel = if plan.is_resident {
            let multiprocessors = ctx.device().properties().multiprocessors;
            let teams = if plan.team > 1 { (multiprocessors / plan.team).max(1) } else { u32::MAX };
            Method::Resident(Function::own(ctx, T::EIGH_RESIDENT)?, teams)
        } else {
            Method::Streamed(Function::own(ctx, T::EIGH_REDUCE)?)
        };
        Ok(Self { begin: Function::own(ctx, bracket::BRACKET_BEGIN)?, kernel, n, plan })
    }

    /// The words for each matrix that must start at zero.
    fn counters(&self) -> u32 {
        if self.plan.is_resident { mail_words::<T>(self.plan.team) } else { 1 }
    }

    /// With or without room for the reflectors, and with at least `spare` values of scratch for each matrix.
    pub fn carve(&self, carver: &mut Carver, count: u32, keeps_q: bool, spare: u64) -> Workspace<T> {
        let (n, width, Reduce { is_resident, team, .. }) =
            (self.n, self.n.next_multiple_of(BLOCK), self.plan);
        let rows =
            (spare.div_ceil(width.into()) as u32).max(if is_resident { 0 } else { reduce::scratch_rows(n) });
        Workspace {
            scratch: carver.matrices(count, rows, width),
            // Whole vectors in each row let the reflectors be fetched 16 bytes at a time.
            factored: Factored {
                raw: carver.matrices(count, if keeps_q { n - 1 } else { 0 }, n.next_multiple_of(4)),
                tau: carver.matrices(count, 1, n - 1),
            },
            tridiagonals: Tridiagonals {
                entries: carver.matrices(count, 2, n),
                scales: carver.take(2 * count as usize),
            },
            sums: carver.take(if team > 1 && !is_resident {
                (count * team * reduce::SUMS_LEN) as usize
            } else {
                0
            }),
            counters: carver.take((count * self.counters()) as usize),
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
        let (Reduce { warps, team: team_size, .. }, words) = (self.plan, count * self.counters());
        let grid = |teams: u32, shared_bytes: u32| {
            let grid = Grid::new(teams * team_size, warps * WARP_SIZE).shared_bytes(shared_bytes);
            if team_size > 1 { grid.cooperative() } else { grid }
        };
        let reduction = Reduction { a, factored, tridiagonals, failures, team_size };
        let clearing = Grid::new(count.max(words).div_ceil(bracket::THREADS), bracket::THREADS);

        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.begin.launch(stream, clearing, Begin { failures, counters, lengths: [count, words] })?;
            match &self.kernel {
                Method::Streamed(function) => function.launch(
                    stream,
                    grid(count, reduce::shared_bytes::<T>()),
                    reduce::Args { reduction, scratch, sums, arrivals: counters },
                ),
                Method::Resident(function, teams) => function.launch(
                    stream,
                    grid(count.min(*teams), resident::shared_bytes::<T>(self.n, team_size) as u32),
                    resident::Args { reduction, mail: counters, count },
                ),
            }
        }?;
        stream.end_stage("reduction")
    }
}

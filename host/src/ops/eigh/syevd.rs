//! The way through a tridiagonal matrix, as in LAPACK's `syevd`: reduce, solve that, and multiply back by Q.

use super::band_sizes::BandSizes;
use super::reducer::{Reduced, Reducer};
use super::select::{Reduce, Shape};
use super::stedc::{self, Stedc};
use super::sytrd::Sytrd;
use super::teams::Teams;
use super::two_stage::TwoStage;
use crate::ops::qr::{Ormqr, Settings};
use crate::plan::{Carver, Chunk, Operation};
use crate::runtime::{Context, Function, Result, Stream};
use gpu_kernels::eigh::{Problem, bisect, finish};
use gpu_kernels::qr::wide;
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Matrices};
use simt::Global;
use std::ops::Range;

pub(super) struct Syevd<T> {
    reducer: Box<dyn Reducer<T>>,
    solver: Solver<T>,
    finish: Function<finish::Args<T>>,
    teams: Teams,
    n: u32,
}

enum Solver<T> {
    Values(Function<bisect::Args<T>>),
    /// The product with Q goes in parts, each with its reflectors, in the order of their use.
    Vectors {
        stedc: Box<Stedc<T>>,
        parts: Vec<(Ormqr<T>, Range<u32>)>,
    },
}

pub(super) struct Workspace<T> {
    /// Its scratch then holds the eigenvalues, or serves divide and conquer.
    reduced: Reduced<T>,
    /// That of divide and conquer, then the statuses of the product with Q, and its workspace in the same memory.
    vectors: Option<(stedc::Workspace<T>, Global<i32>, Global<u8>)>,
}

impl<T: Element> Syevd<T> {
    pub fn load(
        ctx: &Context,
        shape @ Shape { count, n, vectors, .. }: Shape,
        sizes: Reduce,
    ) -> Result<Self> {
        let reducer: Box<dyn Reducer<T>> =
            match BandSizes::new::<T>(shape, ctx.properties()).filter(|_| sizes.in_two_stages) {
                Some(sizes) => Box::new(TwoStage::load(ctx, shape, sizes)?),
                None => Box::new(Sytrd::load(ctx, n, sizes)?),
            };
        let reflectors = n - reducer.bandwidth();
        let solver = if vectors {
            // Products would add half to the residual, and save a few per cent of the time at most.
            let settings = Settings { allows_products: false, ..Settings::new(ctx) };
            let part = |own: Range<u32>| {
                let [q, z] = [own.len(), n as usize]
                    .map(|columns| [count, (reflectors - own.start) as usize, columns]);
                Ok((Ormqr::left(settings, q, z, false)?, own))
            };
            // A packed copy of all reflectors would not fit beside much padding. Half of it is for the first 30%.
            let split = if count == 1 && sizes.slabs > 2 {
                reflectors * 3 / 10 / wide::WIDTH * wide::WIDTH
            } else {
                0
            };
            let parts = [split..reflectors, 0..split].into_iter().filter(|own| !own.is_empty()).map(part);
            Solver::Vectors {
                stedc: Stedc::load(ctx, shape, sizes)?.into(),
                parts: parts.collect::<Result<_>>()?,
            }
        } else {
            Solver::Values(Function::own(ctx, bisect::eigh_bisect())?)
        };
        Ok(Self {
            reducer,
            solver,
            finish: Function::own(ctx, finish::eigh_finish())?,
            teams: Teams::new(ctx, count, n),
            n,
        })
    }

    /// The most matrices in a launch.
    pub fn most(&self) -> usize {
        let Solver::Vectors { parts, .. } = &self.solver else { return self.reducer.most() };
        parts.iter().map(|(ormqr, _)| ormqr.limits().most).fold(self.reducer.most(), usize::min)
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (vectors, spare) = match &self.solver {
            Solver::Values(_) => (None, self.n.into()),
            Solver::Vectors { stedc, parts } => {
                let (values, status) =
                    (carver.take(count as usize * stedc.order() as usize), carver.take(count as usize));
                let for_merges = Carver::measure(|carver| stedc.carve(carver, count, values));
                let in_turn = carver.take(
                    parts.iter().map(|(ormqr, _)| ormqr.workspace_bytes(count)).fold(for_merges, usize::max),
                );
                let merges = stedc.carve(&mut Carver::new(in_turn), count, values);
                (Some((merges, status, in_turn)), u64::from(stedc.order()).pow(2))
            }
        };
        Workspace { reduced: self.reducer.carve(carver, count, vectors.is_some(), spare), vectors }
    }

    /// # Safety
    /// The problem must have the shape that this was loaded for. Its memory, and the workspace for
    /// its count, must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        problem: Problem<T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let (n, count) = (self.n, problem.count);
        let Workspace { reduced, vectors: for_vectors } = self.carve(&mut Carver::new(workspace), count);
        let Reduced { factored, tridiagonals, scratch, counters, .. } = reduced;
        let (failures, spare) = (counters.failures, scratch.first.start);
        let (mut values, mut vectors) = (Matrices::dense(spare, 1, n), problem.vectors);

        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.reducer.launch(stream, (problem.a, count), reduced)?;
            if let Solver::Values(function) = &self.solver {
                let args = bisect::Args {
                    tridiagonals,
                    values,
                    lane_bits: self.teams.lane_bits().min(bisect::MOST_LANE_BITS),
                };
                function.launch(stream, self.teams.grid(count, [0, n << args.lane_bits]), args)?;
                stream.end_stage("bisection")?;
            }
            if let (Solver::Vectors { stedc, parts }, Some((merges, unread, scratch))) =
                (&self.solver, for_vectors)
            {
                [values, vectors] = stedc.launch(stream, (tridiagonals, failures, count), merges, spare)?;
                self.reducer.multiply(stream, (vectors, count), reduced)?;
                let (top, reflectors) = (self.reducer.bandwidth(), factored.reflectors());
                for (ormqr, own) in parts {
                    let (Factored { raw, tau }, below) =
                        (factored.panel(own.clone()), vectors.part(top + own.start..n, 0..n));
                    // The last part keeps the columns of padding, with which its rows are whole vectors.
                    let raw = if own.end == reflectors {
                        factored.raw.part(own.start..reflectors, own.start..factored.raw.first.columns)
                    } else {
                        raw
                    };
                    ormqr.launch(stream, Chunk::new(&[raw, tau, below, below], unread, count), scratch)?;
                }
            }
            let args = finish::Args { problem, values, vectors, tridiagonals, failures };
            self.finish.launch(stream, self.teams.grid(count, [problem.vectors.first.rows, n]), args)?;
        }
        stream.end_stage("finish")
    }
}

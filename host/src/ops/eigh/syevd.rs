//! The way through a tridiagonal matrix, as in LAPACK's `syevd`: reduce, solve that, and multiply back by Q.

use super::select::{Reduce, Shape};
use super::stedc::{self, Stedc};
use super::sytrd::{self, Sytrd};
use crate::ops::qr::{Ormqr, Settings};
use crate::plan::{Carver, Chunk, Operation};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::eigh::{Problem, bisect, finish};
use gpu_kernels::tile::Element;
use simt::Global;

pub(super) struct Syevd<T> {
    sytrd: Sytrd<T>,
    solver: Solver<T>,
    finish: Function<finish::Args<T>>,
    n: u32,
}

enum Solver<T> {
    Values(Function<bisect::Args<T>>),
    Vectors { stedc: Box<Stedc<T>>, ormqr: Box<Ormqr<T>> },
}

pub(super) struct Workspace<T> {
    /// Its scratch then holds the eigenvalues, or serves divide and conquer.
    reduced: sytrd::Workspace<T>,
    /// That of divide and conquer, then the statuses and the workspace of the product with Q.
    vectors: Option<(stedc::Workspace<T>, Global<i32>, Global<u8>)>,
}

impl<T: Element> Syevd<T> {
    pub fn load(ctx: &Context, Shape { count, n, vectors }: Shape, sizes: Reduce) -> Result<Self> {
        let solver = if vectors {
            // Q leaves the first row alone.
            let [q, z] = [n - 1, n].map(|columns| [count, n as usize - 1, columns as usize]);
            // Products would add half to the residual, and save a few per cent of the time at most.
            let ormqr = Ormqr::left(Settings { allows_products: false, ..Settings::new(ctx) }, q, z, false)?;
            Solver::Vectors { stedc: Stedc::load(ctx, count, n, sizes)?.into(), ormqr: ormqr.into() }
        } else {
            Solver::Values(Function::own(ctx, bisect::eigh_bisect())?)
        };
        Ok(Self {
            sytrd: Sytrd::load(ctx, n, sizes)?,
            solver,
            finish: Function::own(ctx, finish::eigh_finish())?,
            n,
        })
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (vectors, spare) = match &self.solver {
            Solver::Values(_) => (None, self.n.into()),
            Solver::Vectors { stedc, ormqr } => {
                let (merges, status) = (stedc.carve(carver, count), carver.take(count as usize));
                (
                    Some((merges, status, carver.take(ormqr.workspace_bytes(count)))),
                    u64::from(stedc.order()).pow(2),
                )
            }
        };
        Workspace { reduced: self.sytrd.carve(carver, count, vectors.is_some(), spare), vectors }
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
        let sytrd::Workspace { factored, tridiagonals, scratch, counters, .. } = reduced;
        let (failures, spare) = (counters.failures, scratch.first.start);
        let (mut values, mut vectors) = (Matrices::dense(spare, 1, n), problem.vectors);

        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.sytrd.launch(stream, (problem.a, count), reduced)?;
            if let Solver::Values(function) = &self.solver {
                let args = bisect::Args { tridiagonals, values, count };
                function.launch(stream, Grid::covering(count * n, bisect::THREADS), args)?;
                stream.end_stage("bisection")?;
            }
            if let (Solver::Vectors { stedc, ormqr }, Some((merges, unread, scratch))) =
                (&self.solver, for_vectors)
            {
                [values, vectors] = stedc.launch(stream, (tridiagonals, failures, count), merges, spare)?;
                let below = vectors.part(1..n, 0..n);
                let operands = [factored.raw, factored.tau, below, below];
                ormqr.launch(stream, Chunk::new(&operands, unread, count), scratch)?;
            }
            let args = finish::Args { problem, values, vectors, tridiagonals, failures };
            self.finish.launch(stream, Grid::covering(count * n, finish::THREADS), args)?;
        }
        stream.end_stage("finish")
    }
}

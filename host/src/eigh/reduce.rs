//! Launches the way through a tridiagonal matrix: there, its eigenproblem, and back.

use super::conquer::{self, Conquer};
use super::plan::{Reduce, Shape};
use super::reducer::{self, Reducer};
use crate::bracket::Inherited;
use crate::kernel::{Function, Grid};
use crate::qr::Multiplier;
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::eigh::{Problem, bisect, finish};
use simt::Global;

pub(super) struct Reduction<T> {
    reducer: Reducer<T>,
    solver: Solver<T>,
    finish: Function<finish::Args<T>>,
    n: u32,
}

enum Solver<T> {
    Values(Function<bisect::Args<T>>),
    /// With the product by the reduction's Q.
    Vectors(Box<(Conquer<T>, Multiplier<T>)>),
}

pub(super) struct Workspace<T> {
    /// Its scratch then holds the eigenvalues, or each level's U.
    reduced: reducer::Workspace<T>,
    /// That of divide and conquer, then the statuses and the workspace of the product with Q.
    vectors: Option<(conquer::Workspace<T>, Global<i32>, Global<u8>)>,
}

impl<T: Kernels> Reduction<T> {
    pub fn load(ctx: &Context, Shape { count, n, vectors, .. }: Shape, plan: Reduce) -> Result<Self> {
        let solver = match vectors {
            false => Solver::Values(Function::own(ctx, T::EIGH_BISECT)?),
            true => Solver::Vectors(Box::new((
                Conquer::load(ctx, n, plan.leaf)?,
                Multiplier::square(ctx, count, n - 1, n)?,
            ))),
        };
        let (reducer, finish) = (Reducer::load(ctx, n, plan)?, Function::own(ctx, T::EIGH_FINISH)?);
        Ok(Self { reducer, solver, finish, n })
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (vectors, spare) = match &self.solver {
            Solver::Values(_) => (None, self.n.into()),
            Solver::Vectors(both) => {
                let conquer = both.0.carve(carver, count);
                let product = (carver.take(count as usize), carver.take(both.1.workspace_bytes(count)));
                (Some((conquer, product.0, product.1)), u64::from(both.0.order()).pow(2))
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
        let Workspace { reduced, vectors } = self.carve(&mut Carver::new(workspace), count);
        let reducer::Workspace { factored, tridiagonals, failures, scratch, .. } = reduced;
        let grid = |threads: u32, per_block: u32| Grid::new(threads.div_ceil(per_block), per_block);
        let spare = scratch.first.start;

        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.reducer.launch(stream, (problem.a, count), reduced)?;
            let [values, vectors] = match (&self.solver, vectors) {
                (Solver::Vectors(both), Some((workspace, status, for_product))) => {
                    let results @ [_, z] =
                        both.0.launch(stream, (tridiagonals, failures, count), workspace, spare)?;
                    let (factor, below) = ((factored, Inherited::NONE), z.part(1..n, 0..n));
                    both.1.launch_chunk(stream, factor, [below; 2], for_product, status, count)?;
                    results
                }
                (solver, _) => {
                    let values = Matrices::dense(spare, 1, n);
                    if let Solver::Values(function) = solver {
                        function.launch(
                            stream,
                            grid(count * n, bisect::THREADS),
                            bisect::Args { tridiagonals, values, count },
                        )?;
                    }
                    stream.end_stage("bisection").map(|()| [values, problem.vectors])?
                }
            };
            let args = finish::Args { problem, values, vectors, tridiagonals, failures };
            self.finish.launch(stream, grid(count * n, finish::THREADS), args)?;
        }
        stream.end_stage("finish")
    }
}

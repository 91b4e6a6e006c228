//! Launches the way through a tridiagonal matrix: there, its eigenproblem, and back.

use super::conquer::{self, Conquer};
use super::plan::Shape;
use crate::bracket::Inherited;
use crate::kernel::{Function, Grid};
use crate::qr::Multiplier;
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Result, Stream};
use gpu_kernels::bracket::{self, Begin};
use gpu_kernels::eigh::reduce::{self, Tridiagonals};
use gpu_kernels::eigh::{Problem, bisect, finish};
use gpu_kernels::qr::Factored;
use gpu_kernels::tile::BLOCK;
use gpu_kernels::{Failures, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;

pub(super) struct Reduction<T> {
    begin: Function<Begin>,
    reduce: Function<reduce::Args<T>>,
    solver: Solver<T>,
    finish: Function<finish::Args<T>>,
    n: u32,
    warps: u32,
    team: u32,
}

enum Solver<T> {
    Values(Function<bisect::Args<T>>),
    /// With the product by the reduction's Q.
    Vectors(Box<(Conquer<T>, Multiplier<T>)>),
}

pub(super) struct Workspace<T> {
    /// That of the reduction, and then of each level's U.
    scratch: Matrices<T>,
    factored: Factored<T>,
    tridiagonals: Tridiagonals<T>,
    sums: Global<T>,
    arrivals: Global<u32>,
    failures: Failures,
    /// That of divide and conquer, then the statuses and the workspace of the product with Q.
    vectors: Option<(conquer::Workspace<T>, Global<i32>, Global<u8>)>,
}

impl<T: Kernels> Reduction<T> {
    pub fn load(
        ctx: &Context,
        Shape { count, n, vectors, .. }: Shape,
        [warps, team, leaf]: [u32; 3],
    ) -> Result<Self> {
        let solver = match vectors {
            false => Solver::Values(Function::own(ctx, T::EIGH_BISECT)?),
            true => Solver::Vectors(Box::new((
                Conquer::load(ctx, n, leaf)?,
                Multiplier::square(ctx, count, n - 1, n)?,
            ))),
        };
        let (begin, reduce) =
            (Function::own(ctx, bracket::BRACKET_BEGIN)?, Function::own(ctx, T::EIGH_REDUCE)?);
        Ok(Self { begin, reduce, solver, finish: Function::own(ctx, T::EIGH_FINISH)?, n, warps, team })
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (n, width) = (self.n, self.n.next_multiple_of(BLOCK));
        let (vectors, reflectors, padded) = match &self.solver {
            Solver::Values(_) => (None, 0, 0),
            Solver::Vectors(both) => {
                let conquer = both.0.carve(carver, count);
                let product = (carver.take(count as usize), carver.take(both.1.workspace_bytes(count)));
                (Some((conquer, product.0, product.1)), n - 1, both.0.order())
            }
        };
        let rows = reduce::scratch_rows(n).max(u64::from(padded).pow(2).div_ceil(width.into()) as u32);
        Workspace {
            scratch: carver.matrices(count, rows, width),
            // Whole vectors in each row let the reflectors be fetched 16 bytes at a time.
            factored: Factored {
                raw: carver.matrices(count, reflectors, n.next_multiple_of(4)),
                tau: carver.matrices(count, 1, n - 1),
            },
            tridiagonals: Tridiagonals {
                entries: carver.matrices(count, 2, n),
                scales: carver.take(2 * count as usize),
            },
            sums: carver.take(if self.team > 1 {
                (count * self.team * reduce::SUMS_LEN) as usize
            } else {
                0
            }),
            arrivals: carver.take(count as usize),
            failures: Failures(carver.take(count as usize)),
            vectors,
        }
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
        let Workspace { scratch, factored, tridiagonals, sums, arrivals, failures, vectors } =
            self.carve(&mut Carver::new(workspace), count);
        let grid = |threads: u32, per_block: u32| Grid::new(threads.div_ceil(per_block), per_block);
        let teams =
            Grid::new(count * self.team, self.warps * WARP_SIZE).shared_bytes(reduce::shared_bytes::<T>());
        let args = reduce::Args {
            a: problem.a,
            factored,
            tridiagonals,
            scratch,
            sums,
            arrivals,
            failures,
            team_size: self.team,
        };
        let spare = scratch.first.start;

        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.begin.launch(
                stream,
                grid(count, bracket::THREADS),
                Begin { failures, counters: arrivals, lengths: [count; 2] },
            )?;
            self.reduce.launch(stream, if self.team > 1 { teams.cooperative() } else { teams }, args)?;
            stream.end_stage("reduction")?;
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

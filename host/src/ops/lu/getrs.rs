//! LAPACK's `getrs` and `getri`, by two triangular solves and a permutation. With `P·A = L·U`:
//!
//! | result | steps |
//! |---|---|
//! | `A⁻¹·B` | permute B's rows, solve with L, solve with U |
//! | `A⁻ᵀ·B` | solve with Uᵀ, solve with Lᵀ, permute the rows back |
//! | `A⁻¹` | invert L, solve with U, permute the columns back |
//!
//! Rows cannot be permuted in place, so the steps in the middle work on a copy.

use super::permuter::Permuter;
use super::task::{Goal, Task};
use crate::ops::triangular::{Form, Operator, Solve};
use crate::plan::{Carver, Chunk, Inherited, Operation, Triangle};
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::lu::small::Job;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use simt::Global;

pub(super) struct Getrs<T> {
    task: Task,
    solves: [Solve<T>; 2],
    permuter: Permuter<T>,
}

struct Workspace<T> {
    copy: Global<T>,
    origins: Matrices<u32>,
    /// Those of the first solve.
    statuses: Global<i32>,
    for_solves: Global<u8>,
}

impl<T: Element> Getrs<T> {
    pub fn load(ctx: &Context, task: Task) -> Result<Self> {
        let (shape, transpose) =
            ([task.count(), task.shape.n as usize, task.vectors()], task.is_transposed());
        let l = Form { unit_diagonal: true, transpose, ..Form::default() };
        let u = Form { triangle: Triangle::Upper, unit_diagonal: false, ..l };
        let solve = |form, loss| match task.options.gives_infos {
            true => Solve::without_statuses(ctx, form, shape, false),
            false => Solve::load(ctx, Operator::Triangular(form), loss, shape),
        };
        let [first, second] = if transpose { [u, l] } else { [l, u] };
        let solves = match (task.goal, task.options.loss) {
            (Goal::Inverse, _) => {
                [Solve::inverse(ctx, Operator::Triangular(l), shape)?, solve(u, Loss::Matrix)?]
            }
            (_, Loss::Matrix) => [solve(first, Loss::Matrix)?, solve(second, Loss::Matrix)?],
            _ => [solve(first, Loss::Columns)?, solve(second, Loss::MarkedColumns)?],
        };
        Ok(Self { task, solves, permuter: Permuter::load(ctx)? })
    }

    pub fn most(&self) -> usize {
        self.solves.iter().map(|solve| solve.limits().most).fold(usize::MAX, usize::min)
    }

    fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let n = self.task.shape.n;
        Workspace {
            copy: carver.take(count as usize * n as usize * self.task.vectors()),
            origins: carver.one_or_all(self.task.matrices_in(count), 1, n),
            statuses: carver.take(count as usize),
            for_solves: carver.take(0),
        }
    }

    pub fn workspace_bytes(&self, count: u32) -> usize {
        let for_solves = self.solves.iter().map(|solve| solve.workspace_bytes(count)).fold(0, usize::max);
        Carver::measure(|carver| self.carve(carver, count)) + for_solves
    }

    /// The job has the factors, which for an inverse may lie in X's memory, and their statuses.
    ///
    /// # Safety
    /// It must be the task's, and its memory and the workspace be valid until the work ends.
    pub unsafe fn launch(&self, stream: Stream<'_>, job: Job<T>, start: Global<u8>) -> Result<()> {
        let Job { a: lu, pivots, b, x, count, .. } = job;
        let Workspace { copy, origins, statuses, for_solves } = self.carve(&mut Carver::new(start), count);
        let y = match x.size() {
            [n, vectors] if x.first.is_row_major() => Matrices::dense(copy, n, vectors),
            [n, vectors] => Matrices::dense(copy, vectors, n).transposed(),
        };
        let ([first, second], permutes_last) = (&self.solves, job.is_transposed || job.inverts());
        // SAFETY: the caller's promise.
        unsafe {
            let solve = |from: &[Matrices<T>], to| {
                first.launch(
                    stream,
                    Chunk::new(from, statuses, count).inheriting(job.inherited),
                    for_solves,
                )?;
                let (operands, inherited) = ([lu, y, to], Inherited::new(statuses, count as usize));
                let chunk = Chunk::new(&operands, job.statuses.codes, count);
                second.launch(
                    stream,
                    if job.statuses.are_infos { chunk } else { chunk.inheriting(inherited) },
                    for_solves,
                )
            };
            let permute = |from, to| self.permuter.copy(stream, [from, to], origins, count);

            self.permuter.trace(stream, pivots, origins, self.task.matrices_in(count), permutes_last)?;
            if job.inverts() {
                solve(&[lu, y], y)?;
                permute(y.transposed(), x.transposed())
            } else if job.is_transposed {
                solve(&[lu, b, y], y)?;
                permute(y, x)
            } else {
                permute(b, y)?;
                solve(&[lu, y, y], x)
            }
        }
    }
}

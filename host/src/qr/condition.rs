//! Decides on the device which matrices are too ill-conditioned to solve with.

use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Cholesky, Context, Result, Scalar, SolvePlan, SpanMut, Stream, Triangle, View, ViewMut};
use gpu_kernels::Matrices;
use gpu_kernels::qr::condition::{Args, Step, THREADS, vector};
use simt::Global;

pub(super) struct Estimator<T: Scalar> {
    function: Function<Args<T::Device>>,
    /// Multiplies by `(UᵀU)⁻¹`.
    inverse: SolvePlan<T>,
    count: u32,
    n: u32,
}

/// U and its vectors, then the statuses and the workspace of the solves.
type Workspace<T> = ([Matrices<T>; 2], Global<i32>, Global<u8>);

impl<T: Scalar> Estimator<T> {
    pub fn new(ctx: &Context, count: u32, n: u32) -> Result<Self> {
        let inverse =
            Cholesky::new(ctx).triangle(Triangle::Upper).prepare_solve([count as usize, n as usize, 1])?;
        Ok(Self { function: Function::own(ctx, T::Device::CONDITION)?, inverse, count, n })
    }

    /// The elements that it needs for each matrix, beside a few words.
    pub fn elements(n: u32) -> usize {
        n as usize * (n + vector::COUNT) as usize
    }

    pub fn carve(&self, carver: &mut Carver) -> Workspace<T::Device> {
        let matrices = [self.n, vector::COUNT].map(|rows| carver.matrices(self.count, rows, self.n));
        (matrices, carver.take(self.count as usize), carver.take(self.inverse.workspace_bytes()))
    }

    /// Writes each inherited status, or "singular" in the place of "ok".
    ///
    /// # Safety
    /// All memory must have the sizes that this was made for, and be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        r: Matrices<T::Device>,
        ([unit, vectors], scratch, workspace): Workspace<T::Device>,
        [inherited, status]: [Global<i32>; 2],
    ) -> Result<()> {
        let (ctx, count, n) = (stream.ctx, self.count, self.n);
        let grid = Grid::new((count * n.max(1)).div_ceil(THREADS), THREADS);
        let launch = |step, product| {
            let args = Args { r, unit, vectors, inherited, status, step, product, count };
            // SAFETY: the caller's promise.
            unsafe { self.function.launch(stream, grid, args) }.and_then(|()| stream.end_stage("condition"))
        };
        if n > 0 {
            launch(Step::Normalize, 0)?;
            (0..vector::COUNT - vector::DIRECT).try_for_each(|product| launch(Step::Multiply, product))?;
            let column = |row: u32| View::<T>::of(ctx, vectors.part(row..row + 1, 0..n).transposed(), count);
            for (from, to) in [(vector::START, vector::INVERSE), (vector::INVERSE, vector::INVERSE + 1)] {
                let workspace = SpanMut { ctx, start: workspace, len: self.inverse.workspace_bytes() };
                let scratch = SpanMut { ctx, start: scratch, len: count as usize };
                self.inverse.enqueue(
                    stream,
                    View::of(ctx, unit, count),
                    column(from),
                    ViewMut(column(to)),
                    workspace,
                    scratch,
                )?;
            }
        }
        launch(Step::Judge, 0)
    }
}

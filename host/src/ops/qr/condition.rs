//! Decides on the device which matrices are too ill-conditioned to solve with, as LAPACK's `trcon` would.

use crate::ops::triangular::{Operator, Solve};
use crate::plan::{Carver, Chunk, Operation, Triangle};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::qr::condition::{Args, Step, THREADS, qr_condition, vector};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use simt::Global;

pub(super) struct Estimator<T> {
    function: Function<Args<T>>,
    /// Multiplies by `(UᵀU)⁻¹`.
    pub inverse: Solve<T>,
    n: u32,
}

impl<T: Element> Estimator<T> {
    pub fn load(ctx: &Context, count: usize, n: u32) -> Result<Self> {
        let inverse =
            Solve::load(ctx, Operator::Cholesky(Triangle::Upper), Loss::Matrix, [count, n as usize, 1])?;
        Ok(Self { function: Function::own(ctx, qr_condition())?, inverse, n })
    }

    /// The elements that it needs for each matrix, beside a few words.
    pub fn elements(n: u32) -> usize {
        n as usize * (n + vector::COUNT) as usize
    }

    /// U and its vectors, then the statuses and the workspace of the solves.
    pub fn carve(&self, carver: &mut Carver, count: u32) -> ([Matrices<T>; 2], Global<i32>, Global<u8>) {
        let matrices = [self.n, vector::COUNT].map(|rows| carver.matrices(count, rows, self.n));
        (matrices, carver.take(count as usize), carver.take(self.inverse.workspace_bytes(count)))
    }

    /// Takes R. Writes each inherited status, or "singular" in the place of "ok".
    ///
    /// # Safety
    /// As for [`Operation::launch`], and the chunk must inherit statuses.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        chunk: Chunk<'_, T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let ([r], n, Chunk { inherited, status, count, .. }) = (chunk.first(), self.n, chunk);
        let ([unit, vectors], unread, scratch) = self.carve(&mut Carver::new(workspace), count);
        let launch = |step, product| {
            let args = Args { r, unit, vectors, inherited: inherited.statuses, status, step, product, count };
            // SAFETY: the caller's promise.
            unsafe { self.function.launch(stream, Grid::covering(count * n.max(1), THREADS), args) }?;
            stream.end_stage("condition")
        };
        if n > 0 {
            launch(Step::Normalize, 0)?;
            (0..vector::COUNT - vector::DIRECT).try_for_each(|product| launch(Step::Multiply, product))?;
            for rows in [[vector::START, vector::INVERSE], [vector::INVERSE, vector::INVERSE + 1]] {
                let [b, x] = rows.map(|row| vectors.part(row..row + 1, 0..n).transposed());
                // SAFETY: the caller's promise.
                unsafe { self.inverse.launch(stream, Chunk::new(&[unit, b, x], unread, count), scratch) }?;
            }
        }
        launch(Step::Judge, 0)
    }
}

//! Residuals of products, formed in f64 on the device a chunk of a batch at a time.

use super::{CHUNK_ELEMENTS, convert, worse};
use crate::device::Lane;
use crate::device::gemm::{self, Gemm};
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Batch, Buffer, Context, Result, Scalar, View};
use gpu_kernels::Matrices;
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::measure::normal::{self, NORMAL};
use gpu_kernels::measure::row_sums::{self, ROW_SUMS};
use gpu_kernels::tile::Walk;
use simt::Global;
use simt::warp::WARP_SIZE;
use std::ops::Range;

pub(super) struct Residuals<'a> {
    ctx: &'a Context,
    lane: Lane,
    blas: Buffer<u8>,
}

impl<'a> Residuals<'a> {
    pub fn new(ctx: &'a Context) -> Result<Self> {
        Ok(Self { ctx, lane: Lane::new(ctx)?, blas: Buffer::unwritten(ctx, gemm::WORKSPACE_BYTES)? })
    }

    /// The matrices in each chunk of a batch of this shape. Empty matrices have no error.
    pub fn chunks([count, m, n]: [usize; 3]) -> impl Iterator<Item = Range<usize>> {
        let chunk = (CHUNK_ELEMENTS / (m * n).max(1024)).max(1);
        (0..if m * n == 0 { 0 } else { count })
            .step_by(chunk)
            .map(move |first| first..count.min(first + chunk))
    }

    /// A copy of some of a view's matrices.
    pub fn widened<T: Scalar>(
        &self,
        view: View<'_, T>,
        chunk: &Range<usize>,
        upper: Upper,
    ) -> Result<Batch<f64>> {
        let wide = Batch::unwritten(self.ctx, [chunk.len(), view.shape()[1], view.shape()[2]])?;
        let ends = (view.matrices().skip(chunk.start as i64), wide.view().matrices());
        // SAFETY: the view holds this chunk, and the batch has its shape.
        unsafe { convert(self.ctx, T::Device::TO_F64, ends, chunk.len() as u32, upper) }.map(|()| wide)
    }

    /// `c = a·bᵀ − c`, and the sums of magnitudes in its columns.
    pub fn difference(&self, c: &mut Batch<f64>, a: View<'_, f64>, b: View<'_, f64>) -> Result<Vec<f64>> {
        let product = Gemm {
            alpha: 1.0,
            beta: -1.0,
            ..Gemm::subtract(c.view().matrices(), a.matrices(), b.matrices(), c.shape()[0] as u32)
        };
        // SAFETY: the three have one count and shapes that fit, and nothing else uses `c`.
        unsafe { self.lane.gemm(self.ctx.stream(), self.blas.global(), product) }?;
        self.column_sums(c.view())
    }

    /// The largest `‖QᵀQ − I‖` of a batch.
    pub fn orthogonality(&self, q: View<'_, f64>) -> Result<f64> {
        let [count, _, n] = q.shape();
        let mut identities = Batch::<f64>::unwritten(self.ctx, [count, n, n])?;
        let to = identities.view().matrices();
        let args = normal::Args { to, order: Walk::over(to, count as u32), seed: 0, spread: 0.0, shift: 1.0 };
        let grid = Grid::new(args.order.blocks(), Walk::THREADS);
        // SAFETY: the sweep covers the batch.
        unsafe { Function::own(self.ctx, NORMAL)?.launch(self.ctx.stream(), grid, args) }?;
        self.difference(&mut identities, q.transposed(), q.transposed()).map(|sums| largest(&sums))
    }

    /// The sum of magnitudes in each column of each matrix.
    pub fn column_sums(&self, view: View<'_, f64>) -> Result<Vec<f64>> {
        let rows = (view.shape()[0] * view.shape()[2]) as u32;
        let sums = Buffer::<f64>::unwritten(self.ctx, 2 * rows as usize)?;
        let (matrices, diagonals) = (view.transposed().matrices(), Matrices::dense(Global::NULL, 0, 0));
        let args = row_sums::Args { matrices, diagonals, sums: sums.global().cast(), rows };
        let grid = Grid::new(rows.div_ceil(row_sums::WARPS), row_sums::WARPS * WARP_SIZE);
        // SAFETY: the buffer has two sums for each row.
        unsafe { Function::own(self.ctx, ROW_SUMS)?.launch(self.ctx.stream(), grid, args) }?;
        Ok(sums.to_vec()?.into_iter().step_by(2).collect())
    }
}

/// The 1-norm, from the sums of a matrix's columns.
pub(super) fn largest(sums: &[f64]) -> f64 {
    sums.iter().copied().fold(0.0, worse)
}

/// A residual relative to a size, which may be zero if it is.
pub(super) fn relative(residual: f64, size: f64) -> f64 {
    if residual == 0.0 { 0.0 } else { residual / size }
}

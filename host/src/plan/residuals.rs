//! Residuals of products, formed in f64 on the device, a chunk of a batch at a time.

use crate::runtime::{
    Batch, Buffer, Context, Function, Gemm, Grid, Layout, Result, Scalar, SpanMut, View, gemm, require,
};
use gpu_kernels::Matrices;
use gpu_kernels::measure::convert::{self, Upper};
use gpu_kernels::measure::{normal, row_sums};
use gpu_kernels::tile::Walk;
use simt::warp::WARP_SIZE;
use simt::{Global, Kernel};
use std::ops::Range;

/// The f64 elements that are worked on at a time, unless one matrix has more.
const CHUNK_ELEMENTS: usize = 1 << 25;

pub(crate) struct Residuals<'a> {
    ctx: &'a Context,
    blas: Buffer<u8>,
}

impl<'a> Residuals<'a> {
    pub fn new(ctx: &'a Context) -> Result<Self> {
        ctx.device().start_blas()?;
        Ok(Self { ctx, blas: Buffer::unwritten(ctx, gemm::WORKSPACE_BYTES)? })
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
        unsafe { convert(self.ctx, convert::measure_widen(), ends, chunk.len() as u32, upper) }.map(|()| wide)
    }

    /// Diagonal matrices of order `n`, for some of the rows of n values that a span has.
    pub fn diagonals<T: Scalar>(
        &self,
        values: &SpanMut<'_, T>,
        n: usize,
        chunk: &Range<usize>,
    ) -> Result<Batch<f64>> {
        require!(
            values.len >= chunk.end * n,
            "{} values are too few for {} rows of {n}",
            values.len,
            chunk.end
        );
        let wide = Batch::<f64>::zeros(self.ctx, [chunk.len(), n, n])?;
        let to = wide.view().matrices().diagonals();
        let from = View { ctx: self.ctx, start: values.start, layout: Layout::dense([chunk.end, 1, n]) };
        let ends = (from.matrices().skip(chunk.start as i64), to);
        // SAFETY: both have a row of n values for each matrix of the chunk.
        unsafe { convert(self.ctx, convert::measure_widen(), ends, chunk.len() as u32, Upper::Copied) }
            .map(|()| wide)
    }

    /// # Safety
    /// The operands must be valid until the product ends.
    pub unsafe fn gemm(&self, gemm: Gemm) -> Result<()> {
        // SAFETY: the caller's promise, and the workspace is this value's own.
        unsafe { self.ctx.stream().gemm(self.blas.global(), gemm) }
    }

    /// `c = a·bᵀ − c`.
    pub fn subtract_from_product(
        &self,
        c: &mut Batch<f64>,
        a: View<'_, f64>,
        b: View<'_, f64>,
    ) -> Result<()> {
        let product = Gemm::product(c.view().matrices(), a.matrices(), b.matrices(), c.shape()[0] as u32);
        // SAFETY: the three have one count and shapes that fit, and nothing else uses `c`.
        unsafe { self.gemm(Gemm { beta: -1.0, ..product }) }
    }

    /// The largest `‖QᵀQ − I‖` of a batch.
    pub fn orthogonality(&self, q: View<'_, f64>) -> Result<f64> {
        let [count, _, n] = q.shape();
        let mut identities = fill(self.ctx, [count, n, n], 0, [0.0, 1.0])?;
        self.subtract_from_product(&mut identities, q.transposed(), q.transposed())?;
        self.column_sums(identities.view()).map(|sums| largest(&sums))
    }

    /// The sum of magnitudes in each column of each matrix.
    pub fn column_sums(&self, view: View<'_, f64>) -> Result<Vec<f64>> {
        self.row_sums(view.transposed(), None).map(|[plain, _]| plain)
    }

    /// The sum of magnitudes in each row of each matrix, and the same with entry (i, j) divided by `√(dᵢ·dⱼ)`, where d
    /// is that matrix's row of `diagonals`.
    pub fn row_sums(&self, view: View<'_, f64>, diagonals: Option<&Batch<f64>>) -> Result<[Vec<f64>; 2]> {
        let rows = (view.shape()[0] * view.shape()[1]) as u32;
        let sums = Buffer::<f64>::unwritten(self.ctx, 2 * rows as usize)?;
        let diagonals = diagonals.map_or(Matrices::dense(Global::NULL, 0, 0), |all| all.view().matrices());
        let args = row_sums::Args { matrices: view.matrices(), diagonals, sums: sums.global().cast(), rows };
        let grid = Grid::new(rows.div_ceil(row_sums::WARPS), row_sums::WARPS * WARP_SIZE);
        // SAFETY: the buffer has two sums for each row.
        unsafe {
            Function::own(self.ctx, row_sums::measure_row_sums::<f64>())?.launch(
                self.ctx.stream(),
                grid,
                args,
            )
        }?;
        let sums = sums.to_vec()?;
        Ok([0, 1].map(|which| sums.iter().skip(which).step_by(2).copied().collect()))
    }
}

/// Matrices `spread·G + shift·I`, with G random and normal.
pub(crate) fn fill(
    ctx: &Context,
    shape: [usize; 3],
    seed: u64,
    [spread, shift]: [f64; 2],
) -> Result<Batch<f64>> {
    let batch = Batch::<f64>::unwritten(ctx, shape)?;
    let to = batch.view().matrices();
    let args = normal::Args { to, order: Walk::over(to, shape[0] as u32), seed, spread, shift };
    let (function, grid) =
        (Function::own(ctx, normal::measure_normal::<f64>())?, Grid::new(args.order.blocks(), Walk::THREADS));
    // SAFETY: the sweep covers the batch.
    unsafe { function.launch(ctx.stream(), grid, args) }.map(|()| batch)
}

/// Enqueues a copy of `count` matrices.
///
/// # Safety
/// Both batches must have that many, of one shape, in memory of `ctx`.
pub(crate) unsafe fn convert<A: Copy, B: Copy>(
    ctx: &Context,
    kernel: Option<Kernel<convert::Args<A, B>>>,
    (from, to): (Matrices<A>, Matrices<B>),
    count: u32,
    upper: Upper,
) -> Result<()> {
    let order = Walk::over(to, count);
    let args = convert::Args { from, to, order, upper };
    // SAFETY: the caller's promise.
    unsafe {
        Function::own(ctx, kernel)?.launch(ctx.stream(), Grid::new(order.blocks(), Walk::THREADS), args)
    }
}

/// The larger error, where NaN is the largest.
pub(crate) fn worse(worst: f64, error: f64) -> f64 {
    if error.is_nan() { f64::INFINITY } else { worst.max(error) }
}

/// The 1-norm, from the sums of a matrix's columns.
fn largest(sums: &[f64]) -> f64 {
    sums.iter().copied().fold(0.0, worse)
}

/// The worst ratio of two 1-norms, from the column sums of matrices that each have `columns`. A norm may be zero where
/// its residual is.
pub(crate) fn worst_ratio(residuals: &[f64], sizes: &[f64], columns: usize) -> f64 {
    let pairs = residuals.chunks(columns).map(largest).zip(sizes.chunks(columns).map(largest));
    pairs.map(|(residual, size)| if residual == 0.0 { 0.0 } else { residual / size }).fold(0.0, worse)
}

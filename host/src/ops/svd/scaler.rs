//! Launches the kernels that measure matrices, and that make scaled copies of them.

use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::svd::norm::{self, Norm};
use gpu_kernels::svd::scale::{self, Args, Divisors};
use gpu_kernels::tile::{Element, Walk};
use simt::warp::WARP_SIZE;

pub(super) struct Scaler<From, To>(pub Function<Args<From, To>>);

impl<T: Element> Scaler<T, T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Function::own(ctx, scale::svd_scale()).map(Self)
    }

    /// Makes each matrix a multiple of the identity.
    ///
    /// # Safety
    /// They must be valid until the work ends.
    pub unsafe fn set_diagonal(
        &self,
        stream: Stream<'_>,
        to: Matrices<T>,
        value: f64,
        count: u32,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.copy(stream, to, (to, 0.0), Divisors::NONE, count)?;
            self.shift(stream, to, value, count)
        }
    }

    /// Adds matrices to others.
    ///
    /// # Safety
    /// Both batches must have one shape, and be valid until the work ends.
    pub unsafe fn add(
        &self,
        stream: Stream<'_>,
        to: Matrices<T>,
        from: Matrices<T>,
        count: u32,
    ) -> Result<()> {
        let (divisors, order) = (Divisors::NONE, Walk::over(to, count));
        // SAFETY: the caller's promise.
        unsafe {
            self.launch(
                stream,
                Args { from, weight: 1.0, constant: 0.0, accumulates: true, divisors, to, order },
            )
        }
    }

    /// Adds to each matrix's diagonal.
    ///
    /// # Safety
    /// They must be valid until the work ends.
    pub unsafe fn shift(
        &self,
        stream: Stream<'_>,
        matrices: Matrices<T>,
        constant: f64,
        count: u32,
    ) -> Result<()> {
        let (to, divisors) = (matrices.diagonals(), Divisors::NONE);
        // SAFETY: the caller's promise.
        unsafe {
            self.launch(
                stream,
                Args {
                    from: to,
                    weight: 0.0,
                    constant,
                    accumulates: true,
                    divisors,
                    to,
                    order: Walk::over(to, count),
                },
            )
        }
    }
}

impl<From: Copy, To: Copy> Scaler<From, To> {
    /// Copies matrices, times a weight and over their divisors.
    ///
    /// # Safety
    /// Both batches must have one shape. They and the divisors must be valid until the work ends.
    pub unsafe fn copy(
        &self,
        stream: Stream<'_>,
        to: Matrices<To>,
        (from, weight): (Matrices<From>, f64),
        divisors: Divisors,
        count: u32,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.launch(
                stream,
                Args {
                    from,
                    weight,
                    constant: 0.0,
                    accumulates: false,
                    divisors,
                    to,
                    order: Walk::over(to, count),
                },
            )
        }
    }

    unsafe fn launch(&self, stream: Stream<'_>, args: Args<From, To>) -> Result<()> {
        let blocks = if args.to.size().contains(&0) { 0 } else { args.order.blocks() };
        // SAFETY: the caller's promise.
        unsafe { self.0.launch(stream, Grid::new(blocks, Walk::THREADS), args) }?;
        stream.end_stage("copies")
    }
}

pub(super) struct Measurer<T>(Function<norm::Args<T>>);

impl<T: Element> Measurer<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Function::own(ctx, norm::svd_norm()).map(Self)
    }

    /// The most matrices of this size in a launch, whose threads are counted in 32 bits.
    pub fn most([rows, columns]: [usize; 2]) -> usize {
        ((1 << 25) / (rows * columns / WARP_SIZE as usize).max(rows.max(columns)).max(1)).max(1)
    }

    /// # Safety
    /// The memory that `args` names must be valid until the work ends.
    pub unsafe fn launch(&self, stream: Stream<'_>, mut args: norm::Args<T>) -> Result<()> {
        // A warp goes along a row, and the largest entry is the same for the transpose.
        if args.norm == Norm::Largest && !args.matrices.first.is_row_major() {
            args.matrices = args.matrices.transposed();
        }
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe {
            self.0.launch(stream, Grid::covering(args.count * args.threads_per_matrix(), norm::THREADS), args)
        }?;
        stream.end_stage("norms")
    }
}

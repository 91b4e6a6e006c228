//! The launches before and after kernels that record their failures in a workspace.

use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Context, Input, Result, Scalar, Stream};
use gpu_kernels::bracket::{BRACKET_BEGIN, Begin, Finish, Loss, THREADS};
use gpu_kernels::tile::BLOCK;
use gpu_kernels::{Failures, Matrices, status};
use simt::Global;
use simt::warp::WARP_SIZE;

/// The statuses of the operation that made an input, if there are any.
#[derive(Clone, Copy)]
pub(crate) struct Inherited {
    statuses: Global<i32>,
    /// Zero if one matrix serves all.
    stride: u32,
}

impl Inherited {
    pub const NONE: Self = Self { statuses: Global::NULL, stride: 0 };

    /// The statuses of `count` matrices, or null.
    pub fn new(statuses: Global<i32>, count: u32) -> Self {
        Self { statuses, stride: u32::from(count > 1 && !statuses.is_null()) }
    }

    pub fn of<T: Scalar>(input: &Input<'_, T>) -> Result<Self> {
        Ok(Self::new(input.statuses_only()?, input.view.shape()[0].min(2) as u32))
    }

    pub fn skip(self, count: i64) -> Self {
        Self { statuses: self.statuses.offset(count * i64::from(self.stride)), ..self }
    }
}

/// What gets a status, and becomes NaN where a matrix has failed.
#[derive(Clone, Copy)]
pub(crate) struct Outputs<T> {
    pub x: Matrices<T>,
    pub beside: Option<Matrices<T>>,
    /// A lower triangle of input, which the kernels have not checked.
    pub triangle: Option<Matrices<T>>,
    pub inherited: Inherited,
    /// The status of a result that is spoiled though all input is finite.
    pub spoiled: i32,
    pub loss: Loss,
    pub status: Global<i32>,
    pub count: u32,
}

impl<T> Outputs<T> {
    pub fn new(x: Matrices<T>, status: Global<i32>, count: u32) -> Self {
        Self {
            x,
            beside: None,
            triangle: None,
            inherited: Inherited::NONE,
            spoiled: status::OVERFLOW,
            loss: Loss::Matrix,
            status,
            count,
        }
    }
}

/// What the builders' option `independent_columns` means to the kernels.
pub(crate) fn loss(independent_columns: bool) -> Loss {
    if independent_columns { Loss::Columns } else { Loss::Matrix }
}

pub(crate) struct Bracket<T> {
    begin: Function<Begin>,
    finish: Function<Finish<T>>,
}

impl<T: Kernels> Bracket<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Ok(Self { begin: Function::own(ctx, BRACKET_BEGIN)?, finish: Function::own(ctx, T::BRACKET_FINISH)? })
    }

    /// Clears the failures and zeroes the counters, calls `work` unless the result is empty, and turns
    /// the failures into statuses.
    ///
    /// # Safety
    /// All that the arguments name must be valid until the work ends.
    pub unsafe fn around(
        &self,
        stream: Stream<'_>,
        failures: Failures,
        (counters, counter_count): (Global<u32>, u32),
        Outputs { x, beside, triangle, inherited, spoiled, loss, status, count }: Outputs<T>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (blocks, nothing) =
            (x.first.rows.div_ceil(BLOCK) * x.first.columns.div_ceil(BLOCK), x.part(0..0, 0..0));
        let finish = Finish {
            l: triangle.unwrap_or(nothing),
            x,
            beside: beside.unwrap_or(nothing),
            failures,
            inherited: inherited.statuses,
            status,
            spoiled,
            loss,
            inherited_stride: inherited.stride,
            count,
            slices: blocks.div_ceil(64).clamp(1, 256),
        };
        let grid = |threads: u32| Grid::new(threads.div_ceil(THREADS), THREADS);
        let begin = Begin { failures, counters, lengths: [count, counter_count] };
        // SAFETY: the caller's promise.
        unsafe { self.begin.launch(stream, grid(count.max(counter_count)), begin) }?;
        stream.end_stage("begin")?;
        if blocks > 0 {
            work()?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.finish.launch(stream, grid(count * finish.slices * WARP_SIZE), finish) }?;
        stream.end_stage("finish")
    }
}

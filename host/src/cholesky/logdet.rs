//! The log-determinant from a factor.

use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::view::require_square;
use crate::workspace::Chunks;
use crate::{Context, Result, Scalar, SpanMut, Stream, View};
use gpu_kernels::triangular::diagonal::{Args, Summary, WARPS};
use simt::warp::WARP_SIZE;
use std::fmt;

/// `ln det A` from the Cholesky factors of one shape. Enqueueing never allocates, loads or waits.
pub struct LogdetPlan<T: Scalar> {
    ctx: Context,
    shape: [usize; 3],
    function: Function<Args<T::Device>>,
}

impl<T: Scalar> LogdetPlan<T> {
    pub(super) fn new(ctx: &Context, shape: [usize; 3]) -> Result<Self> {
        require_square(shape, "a log-determinant")?;
        Ok(Self { ctx: ctx.clone(), shape, function: Function::own(ctx, T::Device::DIAGONAL)? })
    }

    /// Enqueues a value for each factor, summed in f64. A factor that failed gives NaN.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        l: impl Into<View<'a, T>>,
        values: impl Into<SpanMut<'a, T>>,
    ) -> Result<()> {
        self.summarize(stream, l.into(), values.into(), Summary::LogDeterminant)
    }

    pub(super) fn summarize(
        &self,
        stream: Stream<'_>,
        view: View<'_, T>,
        values: SpanMut<'_, T>,
        summary: Summary,
    ) -> Result<()> {
        view.require(&self.ctx, self.shape, "input")?;
        values.require(&self.ctx, self.shape[0], "output")?;
        Chunks::new(self.shape[0], 0, usize::MAX, |_| 0).each().try_for_each(|(first, count)| {
            let args = Args {
                matrices: view.matrices().skip(first),
                results: values.start.offset(first).cast(),
                summary,
                count,
            };
            // SAFETY: the view and the span vouch for their memory, and hold this chunk.
            unsafe { self.function.launch(stream, Grid::new(count.div_ceil(WARPS), WARPS * WARP_SIZE), args) }
        })
    }
}

impl<T: Scalar> fmt::Debug for LogdetPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LogdetPlan").field(&self.shape).finish()
    }
}

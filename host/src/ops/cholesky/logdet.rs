//! One number from each matrix's diagonal: the log-determinant from a factor, or the mean that jitter starts from.

use crate::plan::{Chunk, Operand, Operation, Signature};
use crate::runtime::{Context, Function, Grid, Result, Stream, require_square};
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::diagonal::{self, Args, Summary, WARPS};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

pub(super) struct Summarize<T> {
    shape: [usize; 3],
    summary: Summary,
    function: Function<Args<T>>,
}

impl<T: Element> Summarize<T> {
    pub fn load(ctx: &Context, shape: [usize; 3], summary: Summary) -> Result<Self> {
        require_square(shape, "a log-determinant")?;
        Ok(Self { shape, summary, function: Function::own(ctx, diagonal::diagonal_summary())? })
    }
}

impl<T: Element> Operation<T> for Summarize<T> {
    fn signature(&self) -> Signature {
        let (count, input) = (self.shape[0], Operand::matrices::<T>("input", self.shape));
        Signature {
            has_status: false,
            ..Signature::new(count, vec![input], vec![Operand::values::<T>("output", count, 1)])
        }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, _: Global<u8>) -> Result<()> {
        let ([matrices, results], count) = (chunk.first(), chunk.count);
        let args = Args { matrices, results: results.first.start, summary: self.summary, count };
        // SAFETY: the caller's promise.
        unsafe { self.function.launch(stream, Grid::new(count.div_ceil(WARPS), WARPS * WARP_SIZE), args) }
    }
}

impl<T> fmt::Display for Summarize<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("warp")
    }
}

//! Matrix products at the full precision of their type, for the Python package's gradients and residuals.
//!
//! An array library's own product obeys settings such as PyTorch's `allow_tf32`. This one obeys none.

use super::gemm::suits_blas;
use crate::plan::{Carver, Chunk, Operand, Operation, Signature};
use crate::runtime::{Context, Gemm, Result, Stream, gemm, require};
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// `C = A·B` by cuBLAS. Either factor may be one matrix for all, and each needs contiguous rows or columns.
pub(crate) struct Product {
    count: usize,
    lengths: [usize; 3],
}

impl Product {
    pub fn load(ctx: &Context, [a_count, m, k]: [usize; 3], [b_count, _, n]: [usize; 3]) -> Result<Self> {
        require!(
            [m, n, k].iter().all(|length| (1..=i32::MAX as usize).contains(length)),
            "cuBLAS cannot multiply matrices of {m} × {k} and {k} × {n}"
        );
        ctx.device().start_blas()?;
        Ok(Self { count: if a_count == 1 { b_count } else { a_count }, lengths: [m, k, n] })
    }
}

impl<T: Element> Operation<T> for Product {
    fn signature(&self) -> Signature {
        let Self { count, lengths: [m, k, n] } = *self;
        let factors = [[count, m, k], [count, k, n]].map(|shape| Operand::one_or_all::<T>("factor", shape));
        let product = vec![Operand::matrices::<T>("output", [count, m, n])];
        Signature { has_status: false, ..Signature::new(count, factors.into(), product) }
    }

    fn workspace_bytes(&self, _: u32) -> usize {
        Carver::measure(|carver| carver.take::<u8>(gemm::WORKSPACE_BYTES))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let [a, b, c] = chunk.first();
        require!(suits_blas(a) && suits_blas(b), "a factor needs contiguous rows or columns");
        let workspace = Carver::new(workspace).take(gemm::WORKSPACE_BYTES);
        // SAFETY: the caller's promise.
        unsafe { stream.gemm(workspace, Gemm::product(c, a, b.transposed(), chunk.count)) }
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cuBLAS")
    }
}

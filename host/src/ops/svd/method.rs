//! What `gesvd` asks of each way to decompose a batch.

use crate::runtime::{Result, Stream};
use gpu_kernels::svd::Problem;
use simt::Global;

/// Kernels that decompose matrices of one shape, which is not wide.
pub(super) trait Method<T>: Send + Sync {
    fn workspace_bytes(&self, _count: u32) -> usize {
        0
    }

    /// The most matrices in a launch.
    fn most(&self) -> usize {
        usize::MAX
    }

    /// A square A may be in the memory of U.
    ///
    /// # Safety
    /// The problem must have the shape that this was loaded for. Its memory, and the workspace for its count, must be
    /// valid until the work ends.
    unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>, workspace: Global<u8>) -> Result<()>;
}

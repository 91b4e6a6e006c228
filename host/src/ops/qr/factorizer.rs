//! What `geqrf` asks of each tier.

use crate::plan::Chunk;
use crate::runtime::{Result, Stream};
use simt::Global;

/// Kernels that take A, and give the raw form, τ and the statuses.
pub(super) trait Factorizer<T>: Send + Sync {
    fn workspace_bytes(&self, _count: u32) -> usize {
        0
    }

    /// The most matrices in a launch.
    fn most(&self) -> usize {
        usize::MAX
    }

    /// # Safety
    /// As for [`Operation::launch`](crate::plan::Operation::launch).
    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()>;
}

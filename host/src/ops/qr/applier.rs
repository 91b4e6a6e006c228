//! What `ormqr` asks of each tier that runs between a prologue and an epilogue.

use crate::runtime::{Result, Stream};
use gpu_kernels::qr::Application;
use simt::Global;

/// The sizes of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Counts {
    /// One, or as many as there are products.
    pub factors: u32,
    pub products: u32,
}

/// Kernels that apply a Q, and only record their failures.
pub(super) trait Applier<T>: Send + Sync {
    /// The words that must be zero before a launch.
    fn counters(&self, _: Counts) -> u32 {
        0
    }

    fn workspace_bytes(&self, _: Counts) -> usize {
        0
    }

    /// The most products in a launch.
    fn most(&self) -> usize {
        usize::MAX
    }

    /// # Safety
    /// The application's memory, and the counters and the workspace for these counts, must be valid until the work ends.
    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        application: Application<T>,
        counts: Counts,
        memory: (Global<u32>, Global<u8>),
    ) -> Result<()>;
}

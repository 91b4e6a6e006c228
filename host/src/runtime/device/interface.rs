//! What the rest of the library needs of a device.

use super::gemm::Gemm;
use crate::runtime::Result;
use gpu_kernels::tile::OwnTile;
use simt::{Architecture, Image, Real};
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What choosing a plan needs to know of a device.
#[derive(Clone, Debug)]
pub struct Properties {
    /// The model.
    pub name: String,
    /// Whether it is the emulator.
    pub is_emulator: bool,
    /// The code that it runs.
    pub architecture: Architecture,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The most shared memory that a block can have.
    pub shared_bytes: u32,
    /// Whether f64 has half the speed of f32, as on an A100 or an H100, and not a thirtieth or less.
    pub has_fast_f64: bool,
    /// The size of the L2 cache.
    pub cache_bytes: usize,
    /// The size of its memory, if it has its own.
    pub memory_bytes: Option<usize>,
    /// The CUDA version of its driver, if it has one.
    pub driver: Option<(i32, i32)>,
}

impl Properties {
    /// The same device, if all but so many multiprocessors are left to other work.
    pub(crate) fn confined_to(&self, multiprocessors: u32) -> Self {
        Self { multiprocessors: multiprocessors.max(1), ..self.clone() }
    }

    /// The blocks of so many warps that are sure to run at once, and so may wait for each other. Only its threads limit the
    /// emulator.
    pub(crate) fn resident_blocks(&self, warps: u32) -> u32 {
        self.multiprocessors * if self.is_emulator { (128 / warps.max(1)).max(1) } else { 1 }
    }
}

/// A stream, event, function or library handle. Only the device that made it knows what it means.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Handle(pub usize);

impl Handle {
    pub fn pointer(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub(crate) blocks: u32,
    pub(crate) threads: u32,
    pub(crate) shared_bytes: u32,
    pub(crate) cooperative: bool,
}

impl Grid {
    /// `blocks` blocks of `threads` threads, which is a whole number of warps.
    pub fn new(blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, shared_bytes: 0, cooperative: false }
    }

    /// Enough blocks of `threads` threads to give one to each item.
    pub(crate) fn covering(items: u32, threads: u32) -> Self {
        Self::new(items.div_ceil(threads), threads)
    }

    /// A warp for each tile of `count` matrices of this size.
    pub(crate) fn by_tiles<T: Real>(count: u32, size: [u32; 2]) -> Self {
        Self::new(OwnTile::<T>::blocks(count, size), OwnTile::<T>::THREADS)
            .shared_bytes(OwnTile::<T>::SHARED_BYTES)
    }

    /// Gives each block this much shared memory.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Runs all blocks at once, as a grid barrier needs, or fails if they do not fit.
    pub fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }
}

/// A kernel with its argument, in the forms that the two devices take.
pub(crate) struct Call<'a> {
    pub name: &'static str,
    pub function: Handle,
    pub args: *const c_void,
    /// Whether the kernel itself waits for the one before it, so that it may start early.
    pub waits: bool,
    pub body: &'a dyn Fn(),
}

/// A side stream, and the event that orders it. These are slow to make, so a device pools them.
#[derive(Clone, Copy, Default)]
pub(crate) struct SideHandles {
    pub side_stream: Handle,
    pub event: Handle,
    /// The stream whose work these last served, and may still be serving.
    pub served: Handle,
}

/// Memory is allocated, filled, copied and freed in the order of the device's own stream. Addresses
/// and handles must be ones that the device gave out.
pub(crate) trait Device: Send + Sync {
    fn properties(&self) -> &Properties;

    /// A GPU's primary CUDA context, and its `CUdevice`.
    fn primary(&self) -> Option<(Handle, i32)> {
        None
    }

    fn stream(&self) -> Handle;
    fn synchronize(&self, stream: Handle) -> Result<()>;
    /// The multiprocessors that a stream is confined to, if it is a green context's.
    fn partition(&self, _stream: Handle) -> Option<u32> {
        None
    }

    fn allocate(&self, bytes: usize) -> Result<u64>;
    fn free(&self, address: u64);
    #[cfg(feature = "unstable")]
    fn reserved_bytes(&self) -> Result<u64>;
    fn fill(&self, address: u64, byte: u8, bytes: usize) -> Result<()>;
    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()>;
    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()>;

    /// Lends `work` the address of a word that is zero, waits for the stream, and tells whether the word has changed.
    #[cfg(feature = "unstable")]
    fn ask(&self, stream: Handle, work: &dyn Fn(u64) -> Result<()>) -> Result<bool>;

    fn load(&self, image: &'static Image) -> Result<Handle>;

    /// # Safety
    /// As for [`Function::launch`](crate::kernel::Function::launch).
    unsafe fn launch(&self, stream: Handle, grid: Grid, call: Call<'_>) -> Result<()>;

    fn take_side_stream(&self, stream: Handle) -> Result<SideHandles>;
    fn return_side_stream(&self, side: SideHandles);

    /// Loads cuBLAS and makes its handle, so that a product never has to.
    fn start_blas(&self) -> Result<()>;

    /// # Safety
    /// The operands, and [`WORKSPACE_BYTES`](super::gemm::WORKSPACE_BYTES) at `workspace`, must be valid until the
    /// product ends.
    unsafe fn gemm(&self, stream: Handle, workspace: u64, gemm: &Gemm) -> Result<()>;

    fn create_event(&self) -> Result<Handle>;
    fn destroy_event(&self, event: Handle);
    fn record(&self, event: Handle, stream: Handle) -> Result<()>;
    fn wait(&self, stream: Handle, event: Handle) -> Result<()>;
    /// Waits for `end`, and returns the microseconds since `start`.
    fn elapsed(&self, start: Handle, end: Handle) -> Result<f64>;
}

/// Locks a mutex whose data a panic cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
impl Properties {
    /// A large GPU, an older one, and a small one with the least shared memory.
    pub(crate) fn samples() -> [Self; 3] {
        [(132, 227, 50), (108, 163, 40), (20, 99, 2)].map(
            |(multiprocessors, shared, cache): (u32, u32, usize)| Self {
                name: format!("a GPU of {multiprocessors} multiprocessors"),
                is_emulator: false,
                architecture: if shared == 227 { Architecture::Sm90a } else { Architecture::Sm80 },
                multiprocessors,
                shared_bytes: shared << 10,
                has_fast_f64: shared > 99,
                cache_bytes: cache << 20,
                memory_bytes: None,
                driver: None,
            },
        )
    }
}

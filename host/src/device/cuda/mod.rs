//! A GPU as a device. cust opens it and loads modules; streams, pooled memory and launches are raw calls.

mod driver;
mod graph;
mod library;
mod open;

#[cfg(feature = "unstable")]
pub use graph::{Graph, beside_capture};
#[cfg(feature = "unstable")]
pub use library::add_library_folder;
pub use library::open_library;

use super::cublas::Cublas;
use super::gemm::Gemm;
use super::{Call, Device, Handle, LaneHandles, Properties, lock};
use crate::kernel::Grid;
use crate::{Error, Result};
use cust::module::Module;
use driver::*;
use simt::{Architecture, Image};
use std::collections::HashMap;
use std::sync::Mutex;

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;
const POOL_RELEASE_THRESHOLD: u32 = 4;
const POOL_RESERVED_NOW: u32 = 5;
const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: u32 = 8;

/// Bounds what a program keeps that makes ever new streams. PyTorch's pool has 32 of each priority.
const MOST_SPARE_LANES: usize = 64;

pub(crate) struct Cuda {
    properties: Properties,
    stream: Handle,
    pool: Handle,
    /// By the address of the image.
    modules: Mutex<HashMap<usize, (Module, Handle)>>,
    spare_lanes: Mutex<Vec<LaneHandles>>,
    context: cust::context::Context,
}

/// Keeps a context current on this thread, and then puts back the one that it displaced.
struct Bound {
    pushed: bool,
}

impl Bound {
    /// Binds a context that a live [`Cuda`] retains.
    fn new(context: Handle) -> Result<Self> {
        // SAFETY: the context is retained, and each call writes at most the one handle.
        unsafe {
            let pushed = create(|current| cuCtxGetCurrent(current))? != context;
            if pushed {
                cuCtxPushCurrent_v2(context).check()?;
            }
            Ok(Self { pushed })
        }
    }

    /// Saves the thread's context, if it has one, from cust, which makes each one that it opens current.
    fn keep_current() -> Result<Self> {
        // SAFETY: the call writes the one handle.
        let current = create(|current| unsafe { cuCtxGetCurrent(current) })?;
        // SAFETY: the handle is the driver's own. It may refuse one that has been destroyed, which is no loss.
        Ok(Self { pushed: current != Handle::default() && unsafe { cuCtxPushCurrent_v2(current) }.1 == 0 })
    }

    /// Binds the context of a live [`Cuda`]'s own stream.
    fn of(stream: Handle) -> Result<Self> {
        // SAFETY: the stream is live, and the call writes the one handle.
        Self::new(create(|context| unsafe { cuStreamGetCtx(stream, context) })?)
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: it pops what was pushed.
            let _ = unsafe { cuCtxPopCurrent_v2(&mut Handle::default()) };
        }
    }
}

/// Makes a handle with a driver function that writes one.
fn create(function: impl FnOnce(*mut Handle) -> Code) -> Result<Handle> {
    let mut handle = Handle::default();
    function(&mut handle).check().map(|()| handle)
}

/// Calls a driver function with the context bound.
///
/// Every use keeps the driver's contract for the same reason: handles and device addresses came from
/// this device, as [`Device`] requires, and host pointers are references that outlive the call.
macro_rules! checked {
    ($cuda:expr, $call:expr) => {{
        let _bound = $cuda.bind()?;
        // SAFETY: as the macro's documentation says.
        unsafe { $call }
    }};
}

impl Cuda {
    /// Opens a GPU, to run the code of `architecture` or else the best that it can.
    pub fn open(ordinal: u32, architecture: Option<Architecture>) -> Result<Self> {
        let (device, mut properties) = open::find(ordinal)?;
        properties.architecture = architecture.unwrap_or(properties.architecture);
        let caller = Bound::keep_current()?;
        let context = cust::context::Context::new(device).map_err(cust_error)?;
        drop(caller);
        let (stream, pool, modules, spare_lanes) = Default::default();
        let mut cuda = Self { properties, stream, pool, modules, spare_lanes, context };
        cuda.stream =
            checked!(cuda, create(|stream| cuStreamCreateWithPriority(stream, STREAM_NON_BLOCKING, 0)))?;
        cuda.pool =
            checked!(cuda, create(|pool| cuMemPoolCreate(pool, &PoolProperties::on(device.as_raw()))))?;
        // The pool keeps what is freed, so that a second call allocates nothing from the driver.
        checked!(cuda, cuMemPoolSetAttribute(cuda.pool, POOL_RELEASE_THRESHOLD, &u64::MAX)).check()?;
        Ok(cuda)
    }

    fn bind(&self) -> Result<Bound> {
        Bound::new(Handle(self.context.as_raw().expose_provenance()))
    }

    fn load_module(&self, image: &Image) -> Result<(Module, Handle)> {
        let _bound = self.bind()?;
        // Machine code fits only its own family of GPUs, and a driver as new as the ptxas that made it.
        let assembled =
            (!image.cubin.is_empty()).then(|| Module::from_cubin(image.cubin, &[]).ok()).flatten();
        let module = assembled.map_or_else(|| Module::from_ptx(image.ptx, &[]), Ok).map_err(cust_error)?;
        let function =
            Handle(module.get_function(image.name).map_err(cust_error)?.to_raw().expose_provenance());
        let limit = self.properties.shared_bytes as i32;
        checked!(self, cuFuncSetAttribute(function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, limit)).check()?;
        Ok((module, function))
    }

    fn create_lane(&self) -> Result<LaneHandles> {
        let _bound = self.bind()?;
        let blas = Cublas::get()?.create()?;
        let (mut least, mut greatest) = (0, 0);
        checked!(self, cuCtxGetStreamPriorityRange(&mut least, &mut greatest)).check()?;
        let side_stream =
            checked!(self, create(|side| cuStreamCreateWithPriority(side, STREAM_NON_BLOCKING, greatest)))?;
        let event = checked!(self, create(|event| cuEventCreate(event, EVENT_DISABLE_TIMING)))?;
        Ok(LaneHandles { blas, side_stream, event, served: self.stream })
    }

    /// A spare lane of this stream's own. Another stream's would tie the two together, so one is taken only
    /// for a capture, which runs nothing and is no time to start cuBLAS, or when there are too many.
    fn spare_lane(&self, stream: Handle) -> Result<Option<LaneHandles>> {
        let mut spares = lock(&self.spare_lanes);
        if let Some(own) = spares.iter().rposition(|lane| lane.served == stream) {
            return Ok(Some(spares.remove(own)));
        }
        let mut capturing = 0;
        if !spares.is_empty() {
            checked!(self, cuStreamIsCapturing(stream, &mut capturing)).check()?;
        }
        Ok((capturing != 0 || spares.len() >= MOST_SPARE_LANES).then(|| spares.remove(0)))
    }

    fn try_allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        let code = checked!(self, cuMemAllocFromPoolAsync(&mut address, bytes, self.pool, self.stream));
        if code.1 == OUT_OF_MEMORY {
            Err(Error::OutOfMemory { bytes })
        } else {
            code.check().map(|()| address)
        }
    }
}

impl Device for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn stream(&self) -> Handle {
        self.stream
    }

    fn synchronize(&self, stream: Handle) -> Result<()> {
        checked!(self, cuStreamSynchronize(stream)).check()
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        if self.properties.memory_bytes.is_some_and(|all| bytes > all) {
            return Err(Error::OutOfMemory { bytes });
        }
        match self.try_allocate(bytes) {
            Err(Error::OutOfMemory { .. }) => {
                // The pool's free memory may be in pieces that are each too small.
                self.synchronize(self.stream)?;
                checked!(self, cuMemPoolTrimTo(self.pool, 0)).check()?;
                self.try_allocate(bytes)
            }
            outcome => outcome,
        }
    }

    fn free(&self, address: u64) {
        let free = || checked!(self, cuMemFreeAsync(address, self.stream)).check();
        free().unwrap_or_else(|error| log::debug!("device memory was not freed: {error}"));
    }

    fn reserved_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        checked!(self, cuMemPoolGetAttribute(self.pool, POOL_RESERVED_NOW, &mut bytes))
            .check()
            .map(|()| bytes)
    }

    fn fill(&self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        checked!(self, cuMemsetD8Async(address, byte, bytes, self.stream)).check()
    }

    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        checked!(self, cuMemcpyHtoDAsync_v2(address, bytes.as_ptr(), bytes.len(), self.stream)).check()?;
        self.synchronize(self.stream)
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        checked!(self, cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr(), address, bytes.len(), self.stream))
            .check()?;
        self.synchronize(self.stream)
    }

    fn load(&self, image: &'static Image) -> Result<Handle> {
        let (key, mut modules) = (std::ptr::from_ref(image).addr(), lock(&self.modules));
        if let Some((_, function)) = modules.get(&key) {
            return Ok(*function);
        }
        Ok(modules.entry(key).or_insert(self.load_module(image)?).1)
    }

    unsafe fn launch(&self, stream: Handle, grid: Grid, call: Call<'_>) -> Result<()> {
        let config = LaunchConfig {
            grid: [grid.blocks, 1, 1],
            block: [grid.threads, 1, 1],
            shared_bytes: grid.shared_bytes,
            stream,
            attributes: &LaunchAttribute::COOPERATIVE,
            attribute_count: grid.cooperative.into(),
        };
        let code = checked!(self, cuLaunchKernelEx(&config, call.function, &call.args, std::ptr::null_mut()));
        code.check().map_err(|error| Error::Device(format!("kernel {}: {error}", call.name)))
    }

    fn take_lane(&self, stream: Handle) -> Result<LaneHandles> {
        let spare = self.spare_lane(stream)?;
        Ok(LaneHandles { served: stream, ..spare.map_or_else(|| self.create_lane(), Ok)? })
    }

    fn return_lane(&self, lane: LaneHandles) {
        lock(&self.spare_lanes).push(lane);
    }

    unsafe fn gemm(&self, blas: Handle, stream: Handle, workspace: u64, gemm: &Gemm) -> Result<()> {
        checked!(self, Cublas::get()?.gemm(blas, stream, workspace, gemm))
    }

    fn create_event(&self) -> Result<Handle> {
        checked!(self, create(|event| cuEventCreate(event, 0)))
    }

    fn destroy_event(&self, event: Handle) {
        let destroy = || checked!(self, cuEventDestroy_v2(event)).check();
        destroy().unwrap_or_else(|error| log::debug!("an event was not destroyed: {error}"));
    }

    fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        checked!(self, cuEventRecord(event, stream)).check()
    }

    fn wait(&self, stream: Handle, event: Handle) -> Result<()> {
        checked!(self, cuStreamWaitEvent(stream, event, 0)).check()
    }

    fn elapsed(&self, start: Handle, end: Handle) -> Result<f64> {
        let mut milliseconds = 0.0;
        checked!(self, cuEventSynchronize(end)).check()?;
        checked!(self, cuEventElapsedTime(&mut milliseconds, start, end)).check()?;
        Ok(f64::from(milliseconds) * 1e3)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let Ok(_bound) = self.bind() else { return };
        // SAFETY: every buffer, plan and function holds the context, so nothing uses these handles
        // any more. The driver refuses one that `open` never made. A failure leaves nothing to do.
        unsafe {
            let _ = cuStreamSynchronize(self.stream);
            for lane in lock(&self.spare_lanes).drain(..) {
                let _ = Cublas::get().map(|cublas| cublas.destroy(lane.blas));
                let _ = (cuStreamDestroy_v2(lane.side_stream), cuEventDestroy_v2(lane.event));
            }
            lock(&self.modules).clear();
            let _ = (cuMemPoolDestroy(self.pool), cuStreamDestroy_v2(self.stream));
        }
    }
}

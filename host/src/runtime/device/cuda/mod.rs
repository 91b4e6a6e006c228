//! A GPU as a device. cust opens it and loads modules; streams, memory and launches are raw calls.

pub(crate) mod current;
pub(crate) mod driver;
mod memory;
mod open;

use super::cublas::Cublas;
use super::gemm::Gemm;
use super::interface::{Call, Device, Grid, Handle, Properties, SideHandles, lock};
use crate::runtime::{Error, Result};
use current::Current;
use cust::module::Module;
use driver::*;
use memory::Memory;
use simt::{Architecture, Image};
use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Mutex;

const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: u32 = 8;

/// Bounds what a program keeps that makes ever new streams. PyTorch's pool has 32 of each priority.
const MOST_SPARE_STREAMS: usize = 64;

pub(crate) struct Cuda {
    properties: Properties,
    /// The primary context, and the GPU's number.
    primary: (Handle, i32),
    stream: Handle,
    memory: Memory,
    /// By the address of the image.
    modules: Mutex<BTreeMap<usize, (Module, Handle)>>,
    /// One cuBLAS handle serves all streams, since each holds 64 MiB, and every product brings its own workspace.
    blas: Mutex<Option<(&'static Cublas, Handle)>>,
    spare_streams: Mutex<Vec<SideHandles>>,
    /// Words of pinned host memory that no kernel is using. A kernel writes one sooner than a copy could fetch it.
    spare_words: Mutex<Vec<u64>>,
    /// Retains the primary context until the drop.
    context: Option<cust::context::Context>,
}

/// Calls a driver function with the context current: the GPU's, or with `on`, the one for work on that stream.
///
/// Every use keeps the driver's contract for the same reason: handles and device addresses came from
/// this device, as [`Device`] requires, and host pointers are references that outlive the call.
macro_rules! checked {
    ($cuda:expr, on $stream:expr, $call:expr) => {{
        let _current = $cuda.bind_for($stream)?;
        // SAFETY: as the macro's documentation says.
        unsafe { $call }
    }};
    ($cuda:expr, $call:expr) => {
        checked!($cuda, on $cuda.stream, $call)
    };
}

impl Cuda {
    /// Opens a GPU, to run the code of `architecture` or else the best that it can.
    pub fn open(ordinal: u32, architecture: Option<Architecture>) -> Result<Self> {
        let (device, mut properties) = open::find(ordinal)?;
        properties.architecture = architecture.unwrap_or(properties.architecture);
        let context = current::retain(device)?;
        let primary = (Handle(context.as_raw().expose_provenance()), device.as_raw());
        let (stream, memory, modules, blas, spare_streams, spare_words) = Default::default();
        let mut cuda = Self {
            properties,
            primary,
            stream,
            memory,
            modules,
            blas,
            spare_streams,
            spare_words,
            context: Some(context),
        };
        let _current = cuda.bind()?;
        cuda.stream =
            checked!(cuda, create(|stream| cuStreamCreateWithPriority(stream, STREAM_NON_BLOCKING, 0)))?;
        cuda.memory = Memory::new(device.as_raw())?;
        Ok(cuda)
    }

    fn bind(&self) -> Result<Current> {
        Current::new(self.primary.0)
    }

    fn bind_for(&self, stream: Handle) -> Result<Current> {
        Current::for_stream(stream, self.primary)
    }

    fn load_module(&self, image: &Image) -> Result<(Module, Handle)> {
        let _current = self.bind()?;
        let (module, function) = with_cust(|| {
            // Machine code fits only its own family of GPUs, and a driver as new as the ptxas that made it.
            let assembled = image.cubin().and_then(|cubin| Module::from_cubin(cubin, &[]).ok());
            let module = assembled.map_or_else(|| Module::from_ptx(image.ptx(), &[]), Ok)?;
            let function = Handle(module.get_function(image.name())?.to_raw().expose_provenance());
            Ok((module, function))
        })?;
        let limit = self.properties.shared_bytes as i32;
        match checked!(self, cuFuncSetAttribute(function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, limit)).check() {
            Ok(()) => Ok((module, function)),
            Err(error) => {
                release(module);
                Err(error)
            }
        }
    }

    /// Lends the GPU's cuBLAS handle, which the first call makes.
    fn with_blas<T>(&self, work: impl FnOnce(&Cublas, Handle) -> Result<T>) -> Result<T> {
        let mut blas = lock(&self.blas);
        let (library, handle) = match *blas {
            Some(started) => started,
            None => {
                let _current = self.bind()?;
                let library = Cublas::get(self.properties.driver.unwrap_or_default().0)?;
                *blas.insert((library, library.create()?))
            }
        };
        work(library, handle)
    }

    fn create_side_stream(&self) -> Result<SideHandles> {
        let (mut least, mut greatest) = (0, 0);
        checked!(self, cuCtxGetStreamPriorityRange(&mut least, &mut greatest)).check()?;
        let side_stream =
            checked!(self, create(|side| cuStreamCreateWithPriority(side, STREAM_NON_BLOCKING, greatest)))?;
        let event = checked!(self, create(|event| cuEventCreate(event, EVENT_DISABLE_TIMING)))?;
        Ok(SideHandles { side_stream, event, served: self.stream })
    }

    /// A spare side stream of this stream's own. Another stream's would tie the two together, so one is taken only
    /// when there are too many.
    fn spare_stream(&self, stream: Handle) -> Option<SideHandles> {
        let mut spares = lock(&self.spare_streams);
        let own = spares.iter().rposition(|side| side.served == stream);
        own.or((spares.len() >= MOST_SPARE_STREAMS).then_some(0)).map(|index| spares.remove(index))
    }
}

impl Device for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn primary(&self) -> Option<(Handle, i32)> {
        Some(self.primary)
    }

    fn stream(&self) -> Handle {
        self.stream
    }

    fn synchronize(&self, stream: Handle) -> Result<()> {
        checked!(self, on stream, cuStreamSynchronize(stream)).check()
    }

    fn partition(&self, stream: Handle) -> Option<u32> {
        self.bind_for(stream).ok().and_then(|_current| current::green_multiprocessors(stream))
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        if self.properties.memory_bytes.is_some_and(|all| bytes > all) {
            return Err(Error::OutOfMemory { bytes });
        }
        checked!(self, self.memory.allocate(bytes, self.stream))
    }

    fn free(&self, address: u64) {
        let free = || checked!(self, self.memory.free(address, self.stream));
        free().unwrap_or_else(|error| log::debug!("device memory was not freed: {error}"));
    }

    #[cfg(feature = "unstable")]
    fn reserved_bytes(&self) -> Result<u64> {
        self.bind().and_then(|_current| self.memory.reserved_bytes())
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

    #[cfg(feature = "unstable")]
    fn ask(&self, stream: Handle, work: &dyn Fn(u64) -> Result<()>) -> Result<bool> {
        const PORTABLE_AND_MAPPED: u32 = 3;
        let mut address = lock(&self.spare_words).pop().unwrap_or(0);
        if address == 0 {
            checked!(self, cuMemHostAlloc(&mut address, size_of::<u32>(), PORTABLE_AND_MAPPED)).check()?;
        }
        // With unified addressing, the host and the GPU have it at the same address.
        let word = std::ptr::with_exposed_provenance_mut::<u32>(address as usize);
        // SAFETY: the word is this call's alone, and no kernel uses it before `work` or after the wait.
        let answer = unsafe {
            word.write_volatile(0);
            work(address).and_then(|()| self.synchronize(stream))?;
            word.read_volatile()
        };
        lock(&self.spare_words).push(address);
        Ok(answer != 0)
    }

    fn load(&self, image: &'static Image) -> Result<Handle> {
        let (key, mut modules) = (std::ptr::from_ref(image).addr(), lock(&self.modules));
        if let Some((_, function)) = modules.get(&key) {
            return Ok(*function);
        }
        Ok(modules.entry(key).or_insert(self.load_module(image)?).1)
    }

    unsafe fn launch(&self, stream: Handle, grid: Grid, call: Call<'_>) -> Result<()> {
        // CUDA graphs can record an early start from 12.3 on.
        let starts_early = call.waits
            && self.properties.architecture == Architecture::Sm90a
            && self.properties.driver >= Some((12, 3));
        let attribute = match grid.cooperative {
            true => &LaunchAttribute::COOPERATIVE,
            false => &LaunchAttribute::PROGRAMMATIC_STREAM_SERIALIZATION,
        };
        let config = LaunchConfig {
            grid: [grid.blocks, 1, 1],
            block: [grid.threads, 1, 1],
            shared_bytes: grid.shared_bytes,
            stream,
            attributes: attribute,
            attribute_count: (grid.cooperative || starts_early).into(),
        };
        let code = checked!(self, on stream, cuLaunchKernelEx(&config, call.function, &call.args, std::ptr::null_mut()));
        code.check().map_err(|error| match error {
            Error::Device(cause) => Error::Device(format!("kernel {}: {cause}", call.name)),
            error => error,
        })
    }

    fn take_side_stream(&self, stream: Handle) -> Result<SideHandles> {
        let spare = self.spare_stream(stream);
        Ok(SideHandles { served: stream, ..spare.map_or_else(|| self.create_side_stream(), Ok)? })
    }

    fn return_side_stream(&self, side: SideHandles) {
        lock(&self.spare_streams).push(side);
    }

    fn start_blas(&self) -> Result<()> {
        self.with_blas(|_, _| Ok(()))
    }

    unsafe fn gemm(&self, stream: Handle, workspace: u64, gemm: &Gemm) -> Result<()> {
        // cuBLAS would plan for the whole GPU, and some of those kernels cannot start in a green context.
        let multiprocessors = match gemm.multiprocessors {
            0 => self.partition(stream).unwrap_or(0),
            chosen => chosen,
        };
        let gemm = &Gemm { multiprocessors, ..*gemm };
        self.with_blas(
            |library, handle| checked!(self, on stream, library.gemm(handle, stream, workspace, gemm)),
        )
    }

    fn create_event(&self) -> Result<Handle> {
        checked!(self, create(|event| cuEventCreate(event, 0)))
    }

    fn destroy_event(&self, event: Handle) {
        let destroy = || checked!(self, cuEventDestroy_v2(event)).check();
        destroy().unwrap_or_else(|error| log::debug!("an event was not destroyed: {error}"));
    }

    fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        checked!(self, on stream, cuEventRecord(event, stream)).check()
    }

    fn wait(&self, stream: Handle, event: Handle) -> Result<()> {
        checked!(self, on stream, cuStreamWaitEvent(stream, event, 0)).check()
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
        let current = self.bind();
        // SAFETY: every buffer, plan and function holds the context, so nothing uses these handles
        // any more. The driver refuses one that `open` never made. A failure leaves nothing to do.
        unsafe {
            if current.is_ok() {
                let _ = cuStreamSynchronize(self.stream);
                for side in lock(&self.spare_streams).drain(..) {
                    let _ = (cuStreamDestroy_v2(side.side_stream), cuEventDestroy_v2(side.event));
                }
                for word in lock(&self.spare_words).drain(..) {
                    let _ = cuMemFreeHost(word);
                }
                if let Some((library, handle)) = lock(&self.blas).take() {
                    library.destroy(handle);
                }
                let _ = cuStreamDestroy_v2(self.stream);
            }
        }
        release((take(&mut self.modules), take(&mut self.memory)));
        drop(current);
        release(self.context.take());
    }
}

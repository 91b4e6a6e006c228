//! The CUDA driver's functions, forwarded to `libcuda.so.1` if the machine has one.
//!
//! cust expects to be linked against the driver. Defining its functions here instead lets a program
//! build and start without CUDA. What cust lacks is called raw, with integer status codes.
#![allow(non_snake_case, clippy::too_many_arguments)]

use crate::runtime::device::interface::Handle;
use crate::runtime::device::library::open_library;
use crate::runtime::{Error, Result};
use cust::error::CudaResult;
use libloading::Library;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

pub const STREAM_NON_BLOCKING: u32 = 1;
pub const EVENT_DISABLE_TIMING: u32 = 2;

const OUT_OF_MEMORY: u32 = 2;
const NOT_INITIALIZED: u32 = 3;
const STUB_LIBRARY: u32 = 34;
const NO_DEVICE: u32 = 100;
const NOT_FOUND: u32 = 500;
const COOPERATIVE_LAUNCH_TOO_LARGE: u32 = 720;
const UNKNOWN: u32 = 999;

static DRIVER: LazyLock<std::result::Result<Library, String>> =
    LazyLock::new(|| open_library(&["libcuda.so.1"]));

thread_local! {
    /// During [`with_cust`], the last call that failed, with the code that the driver really gave.
    static UNDER_CUST: Cell<Option<Code>> = const { Cell::new(None) };
}

/// The outcome of a raw call.
#[must_use]
#[derive(Clone, Copy)]
pub struct Code(&'static str, u32);

impl Code {
    /// Whether the call worked.
    pub fn is_ok(self) -> bool {
        self.1 == 0
    }

    pub fn check(self) -> Result<()> {
        if self.is_ok() { Ok(()) } else { Err(self.error()) }
    }

    fn error(self) -> Error {
        let Self(function, code) = self;
        let advice = match (code, &*DRIVER) {
            (_, Err(cause)) => {
                return Error::NoGpu(format!(
                    "no NVIDIA driver was found ({cause}); for a GPU, install driver 525 or later"
                ));
            }
            (NO_DEVICE | STUB_LIBRARY, _) => {
                return Error::NoGpu(
                    "the NVIDIA driver finds no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES".into(),
                );
            }
            (OUT_OF_MEMORY, _) => return Error::OutOfMemory { bytes: 0 },
            (NOT_INITIALIZED, _) => {
                "; a process cannot use CUDA if it was forked from one that had, so start it with `spawn`, as \
                 `multiprocessing.set_start_method('spawn')` does in Python"
            }
            (COOPERATIVE_LAUNCH_TOO_LARGE, _) => {
                "; the plan needs more multiprocessors than this stream may use, as under a green context or MPS"
            }
            (222 | NOT_FOUND, _) => "; install NVIDIA driver 525 or later",
            (803 | 804, _) => {
                "; the driver's library and its kernel module differ, so reinstall it or reboot"
            }
            _ => "",
        };
        let mut text = std::ptr::null();
        // SAFETY: the driver writes a pointer to a static string, or fails.
        let text = unsafe {
            (cuGetErrorString(code, &mut text).is_ok()).then(|| CStr::from_ptr(text).to_string_lossy())
        };
        Error::Device(format!(
            "{function} failed with CUDA error {code} ({}){advice}",
            text.unwrap_or_default()
        ))
    }
}

/// Makes calls of cust, and reports the real cause if they fail. Every call goes through this, and every drop.
pub fn with_cust<T>(calls: impl FnOnce() -> CudaResult<T>) -> Result<T> {
    let no_cause = Code("the driver", UNKNOWN);
    let outer = UNDER_CUST.replace(Some(no_cause));
    let outcome = calls();
    let cause = UNDER_CUST.replace(outer).unwrap_or(no_cause);
    outcome.map_err(|_| cause.error())
}

/// Drops a value of cust's.
pub fn release<T>(value: T) {
    let _ = with_cust(|| {
        drop(value);
        Ok(())
    });
}

/// Calls the driver's function of this name, with the arguments that are in scope.
macro_rules! call {
    ($name:ident($($argument:ident: $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> u32;
        static FUNCTION: LazyLock<std::result::Result<Function, u32>> = LazyLock::new(|| {
            let driver = DRIVER.as_ref().map_err(|_| NO_DEVICE)?;
            // SAFETY: the type is the one that cuda.h declares, and the library is never closed.
            unsafe { driver.get(stringify!($name).as_bytes()) }.map(|function| *function).map_err(|_| NOT_FOUND)
        });
        // SAFETY: the caller has the driver's contract to keep.
        Code(stringify!($name), FUNCTION.map_or_else(|code| code, |function| unsafe { function($($argument),*) }))
    }};
}

/// Defines the symbols that cust links to. Its status type is an enum, for which a newer driver's
/// code would be undefined behaviour, so it sees every failure as the same one. The rest of the program
/// links to these symbols too, and gets the driver's own codes.
macro_rules! for_cust {
    ($($name:ident($($argument:ident: $type:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            let code = call!($name($($argument: $type),*));
            if code.is_ok() || UNDER_CUST.get().is_none() {
                return code.1;
            }
            UNDER_CUST.set(Some(code));
            UNKNOWN
        }
    )+};
}

macro_rules! raw {
    ($($(#[$condition:meta])? $name:ident($($argument:ident: $type:ty),*);)+) => {$(
        $(#[$condition])?
        pub unsafe fn $name($($argument: $type),*) -> Code {
            call!($name($($argument: $type),*))
        }
    )+};
}

type Pointer = *mut c_void;

for_cust! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: Pointer);
    cuDeviceGetCount(count: Pointer);
    cuDeviceGet(device: Pointer, ordinal: i32);
    cuDeviceGetName(name: Pointer, len: i32, device: i32);
    cuDeviceTotalMem_v2(bytes: Pointer, device: i32);
    cuDevicePrimaryCtxRetain(context: Pointer, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuCtxSetCurrent(context: Pointer);
    cuModuleLoadDataEx(module: Pointer, image: Pointer, count: u32, options: Pointer, values: Pointer);
    cuModuleUnload(module: Pointer);
    cuModuleGetFunction(function: Pointer, module: Pointer, name: Pointer);
}

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
    rest: [u64; 9],
}

impl PoolProperties {
    /// Pinned memory on a device, which is not shared between processes.
    pub fn on(device: i32) -> Self {
        Self { allocation_type: 1, handle_types: 0, location_type: 1, device, rest: [0; 9] }
    }
}

/// `CUdevResource`, as it describes multiprocessors.
#[repr(C)]
#[derive(Default)]
pub struct Resource {
    header: [u64; 12],
    pub multiprocessors: u32,
    /// Leaves room for the union's other members, and for what later versions put after it.
    rest: [u32; 31],
}

/// Makes a handle with a driver function that writes one.
pub fn create(function: impl FnOnce(*mut Handle) -> Code) -> Result<Handle> {
    let mut handle = Handle::default();
    function(&mut handle).check().map(|()| handle)
}

raw! {
    cuGetErrorString(code: u32, text: *mut *const c_char);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuCtxGetDevice(device: *mut i32);
    cuGreenCtxGetDevResource(context: Handle, resource: *mut Resource, kind: u32);
    cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32);

    cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32);
    #[cfg(feature = "unstable")]
    cuStreamGetCtx(stream: Handle, context: *mut Handle);
    cuStreamGetGreenCtx(stream: Handle, context: *mut Handle);
    cuStreamSynchronize(stream: Handle);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuStreamDestroy_v2(stream: Handle);
    cuEventCreate(event: *mut Handle, flags: u32);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventSynchronize(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuEventDestroy_v2(event: Handle);

    cuMemPoolCreate(pool: *mut Handle, properties: *const PoolProperties);
    cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const u64);
    #[cfg(feature = "unstable")]
    cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut u64);
    cuMemPoolTrimTo(pool: Handle, bytes: usize);
    cuMemPoolDestroy(pool: Handle);
    cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: Handle, stream: Handle);
    cuMemFreeAsync(address: u64, stream: Handle);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    #[cfg(feature = "unstable")]
    cuMemHostAlloc(address: *mut u64, bytes: usize, flags: u32);
    cuMemFreeHost(address: u64);
    cuMemsetD8Async(address: u64, byte: u8, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle);
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle);

    cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    cuLaunchKernelEx(config: *const LaunchConfig, function: Handle, args: *const *const c_void, extra: Pointer);

    #[cfg(feature = "unstable")]
    cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    #[cfg(feature = "unstable")]
    cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    #[cfg(feature = "unstable")]
    cuStreamEndCapture(stream: Handle, graph: *mut Handle);
    #[cfg(feature = "unstable")]
    cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: u64);
    #[cfg(feature = "unstable")]
    cuGraphLaunch(executable: Handle, stream: Handle);
    #[cfg(feature = "unstable")]
    cuGraphExecDestroy(executable: Handle);
    #[cfg(feature = "unstable")]
    cuGraphDestroy(graph: Handle);
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`, whose value is a 64-byte union.
#[repr(C)]
pub struct LaunchAttribute {
    id: u64,
    value: [u64; 8],
}

impl LaunchAttribute {
    pub const COOPERATIVE: Self = Self { id: 2, value: [1, 0, 0, 0, 0, 0, 0, 0] };
    pub const PROGRAMMATIC_STREAM_SERIALIZATION: Self = Self { id: 6, ..Self::COOPERATIVE };
}

//! A stand-in for `libcuda.so.1` and for cuBLAS, which the tests compile. Its two GPUs run no kernel.
//!
//! | variable | meaning |
//! |---|---|
//! | `MOCK_DRIVER`, `MOCK_CAPABILITY` | the major versions of CUDA and of the GPUs |
//! | `MOCK_POOLS` | 0 for GPUs without memory pools |
//! | `MOCK_INIT`, `MOCK_CUBLAS` | what `cuInit` and `cublasCreate` return |
#![allow(non_snake_case, unexpected_cfgs, unsafe_op_in_unsafe_fn)]

use std::cell::RefCell;

const INVALID_DEVICE: u32 = 101;
const INVALID_CONTEXT: u32 = 201;
const NOT_SUPPORTED: u32 = 801;

thread_local! {
    static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

unsafe fn give<T>(to: *mut T, value: T) -> u32 {
    to.write(value);
    0
}

unsafe fn allocate(address: *mut *mut u8, bytes: usize) -> u32 {
    give(address, vec![0; bytes].leak().as_mut_ptr())
}

unsafe fn copy(to: *mut u8, from: *const u8, bytes: usize) -> u32 {
    to.copy_from(from, bytes);
    0
}

fn if_pools(code: impl FnOnce() -> u32) -> u32 {
    if setting("MOCK_POOLS", 1) == 1 { code() } else { NOT_SUPPORTED }
}

macro_rules! export {
    ($($name:ident($($argument:ident: $type:ty),*) => $code:expr;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            $code
        }
    )+};
}

export! {
    cuInit() => setting("MOCK_INIT", 0);
    cuDriverGetVersion(version: *mut u32) => give(version, 1000 * setting("MOCK_DRIVER", 13));
    cuDeviceGetCount(count: *mut u32) => give(count, 2);
    cuDeviceGet(device: *mut u32, ordinal: u32) => if ordinal < 2 { give(device, ordinal) } else { INVALID_DEVICE };
    cuDeviceGetName(name: *mut [u8; 5]) => give(name, *b"Mock\0");
    cuDeviceTotalMem_v2(bytes: *mut usize) => give(bytes, 1 << 30);
    cuDeviceGetAttribute(value: *mut u32, attribute: u32) => give(value, match attribute {
        75 => setting("MOCK_CAPABILITY", 9),
        76 => 0,
        115 => setting("MOCK_POOLS", 1),
        16 => 132,
        _ => 227 << 10,
    });
    cuDevicePrimaryCtxRetain(context: *mut usize, device: u32) => give(context, 100 + device as usize);
    cuDevicePrimaryCtxRelease_v2() => 0;
    cuCtxGetCurrent(context: *mut usize) => give(context, CONTEXTS.with_borrow(|stack| stack.last().map_or(0, |&top| top)));
    cuCtxSetCurrent(context: usize) => CONTEXTS.with_borrow_mut(|stack| {
        stack.pop();
        stack.extend((context != 0).then_some(context));
        0
    });
    cuCtxPushCurrent_v2(context: usize) => CONTEXTS.with_borrow_mut(|stack| {
        stack.push(context);
        0
    });
    cuCtxPopCurrent_v2(context: *mut usize) =>
        CONTEXTS.with_borrow_mut(Vec::pop).map_or(INVALID_CONTEXT, |top| give(context, top));
    cuCtxGetStreamPriorityRange() => 0;
    cuStreamCreateWithPriority(stream: *mut usize) => give(stream, 50);
    cuStreamSynchronize() => 0;
    cuEventCreate(event: *mut usize) => give(event, 1);
    cuMemPoolCreate(pool: *mut usize) => if_pools(|| give(pool, 1));
    cuMemPoolSetAttribute() => if_pools(|| 0);
    cuMemAllocFromPoolAsync(address: *mut *mut u8, bytes: usize) => if_pools(|| allocate(address, bytes));
    cuMemAlloc_v2(address: *mut *mut u8, bytes: usize) => allocate(address, bytes);
    cuMemFree_v2() => 0;
    cuMemcpyHtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize) => copy(to, from, bytes);
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: *const u8, bytes: usize) => copy(to, from, bytes);
    cuModuleLoadDataEx(module: *mut usize) => give(module, 1);
    cuModuleGetFunction(function: *mut usize) => give(function, 1);
    cuModuleUnload() => 0;
    cuFuncSetAttribute() => 0;

    cublasCreate_v2() => setting("MOCK_CUBLAS", u32::from(cfg!(cuda_13) && setting("MOCK_DRIVER", 13) < 13));
    cublasDestroy_v2() => 0;
    cublasSetStream_v2() => 0;
    cublasSetWorkspace_v2() => 0;
    cublasSetSmCountTarget() => 0;
    cublasGemmStridedBatchedEx() => 0;
}

//! cuSOLVER, opened at run time. It is the benchmark's peer and is used for nothing else.

use crate::failure::{Failure, Result};
use host::Context;
use host::unstable::open_library;
use libloading::Library;
use std::ffi::c_void;
use std::ptr::null_mut;

pub type Handle = *mut c_void;

#[rustfmt::skip]
type Batched = unsafe extern "C" fn(Handle, fill: i32, n: i32, pointers: u64, lda: i32, info: u64, count: i32) -> i32;
#[rustfmt::skip]
type BufferSize = unsafe extern "C" fn(
    Handle, params: Handle, fill: i32, n: i64, data_type: i32, a: u64, lda: i64, compute_type: i32,
    device_bytes: *mut usize, host_bytes: *mut usize,
) -> i32;
#[rustfmt::skip]
type Single = unsafe extern "C" fn(
    Handle, params: Handle, fill: i32, n: i64, data_type: i32, a: u64, lda: i64, compute_type: i32,
    device: u64, device_bytes: usize, host: *mut u8, host_bytes: usize, info: u64,
) -> i32;

/// A column-major factorization, in cuSOLVER's terms.
#[derive(Clone, Copy)]
pub struct Potrf {
    pub n: usize,
    pub is_f64: bool,
    pub upper: bool,
}

/// A handle that works on a context's stream.
pub struct Cusolver {
    pub library: &'static Library,
    pub handle: Handle,
    pub params: Handle,
    batched: [Batched; 2],
    buffer_size: BufferSize,
    single: Single,
    destroy_params: unsafe extern "C" fn(Handle) -> i32,
    destroy: unsafe extern "C" fn(Handle) -> i32,
    _ctx: Context,
}

impl Cusolver {
    /// The context must have been made on this thread, which leaves it current.
    pub fn new(ctx: &Context) -> Result<Self> {
        let library = library(&["libcusolver.so.12", "libcusolver.so.11"])?;
        // SAFETY: each function has the type that cusolverDn.h declares, and gets handles that are live.
        unsafe {
            let mut solver = Self {
                library,
                handle: null_mut(),
                params: null_mut(),
                batched: [
                    function(library, "cusolverDnSpotrfBatched")?,
                    function(library, "cusolverDnDpotrfBatched")?,
                ],
                buffer_size: function(library, "cusolverDnXpotrf_bufferSize")?,
                single: function(library, "cusolverDnXpotrf")?,
                destroy_params: function(library, "cusolverDnDestroyParams")?,
                destroy: function(library, "cusolverDnDestroy")?,
                _ctx: ctx.clone(),
            };
            type Create = unsafe extern "C" fn(*mut Handle) -> i32;
            type SetStream = unsafe extern "C" fn(Handle, *mut c_void) -> i32;
            check(function::<Create>(library, "cusolverDnCreate")?(&mut solver.handle))?;
            check(function::<Create>(library, "cusolverDnCreateParams")?(&mut solver.params))?;
            check(function::<SetStream>(library, "cusolverDnSetStream")?(
                solver.handle,
                ctx.stream().as_raw(),
            ))?;
            Ok(solver)
        }
    }

    /// # Safety
    /// `pointers` must hold the addresses of `count` matrices, and `info` have room for as many integers.
    pub unsafe fn potrf_batched(
        &self,
        Potrf { n, is_f64, upper }: Potrf,
        pointers: u64,
        info: u64,
        count: usize,
    ) -> Result<()> {
        let batched = self.batched[usize::from(is_f64)];
        // SAFETY: the caller's promise.
        check(unsafe { batched(self.handle, upper.into(), n as i32, pointers, n as i32, info, count as i32) })
    }

    /// The bytes of workspace that [`potrf`](Self::potrf) needs on the device and on the host.
    pub fn potrf_workspace(&self, Potrf { n, is_f64, upper }: Potrf, a: u64) -> Result<(usize, usize)> {
        let (n, kind, mut device, mut host) = (n as i64, is_f64.into(), 0, 0);
        // SAFETY: it reads no matrix, and writes the two sizes.
        check(unsafe {
            (self.buffer_size)(
                self.handle,
                self.params,
                upper.into(),
                n,
                kind,
                a,
                n,
                kind,
                &mut device,
                &mut host,
            )
        })?;
        Ok((device, host))
    }

    /// # Safety
    /// The matrix, the workspaces and `info` must be valid until the work ends.
    pub unsafe fn potrf(
        &self,
        potrf: Potrf,
        a: u64,
        device: (u64, usize),
        host: &mut [u8],
        info: u64,
    ) -> Result<()> {
        let (n, kind, fill) = (potrf.n as i64, potrf.is_f64.into(), potrf.upper.into());
        let (host_bytes, host) = (host.len(), host.as_mut_ptr());
        // SAFETY: the caller's promise.
        check(unsafe {
            (self.single)(
                self.handle,
                self.params,
                fill,
                n,
                kind,
                a,
                n,
                kind,
                device.0,
                device.1,
                host,
                host_bytes,
                info,
            )
        })
    }
}

impl Drop for Cusolver {
    fn drop(&mut self) {
        for (handle, destroy) in [(self.params, self.destroy_params), (self.handle, self.destroy)] {
            if !handle.is_null() {
                // SAFETY: the handle is live, and is not used again.
                unsafe { destroy(handle) };
            }
        }
    }
}

/// Opens a library for good: NVIDIA's are not made to be unloaded.
pub fn library(names: &[&str]) -> Result<&'static Library> {
    Ok(Box::leak(Box::new(open_library(names).map_err(missing)?)))
}

/// # Safety
/// `F` must be the function's type.
pub unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<F>(name.as_bytes()) }.map(|function| *function).map_err(missing)
}

fn missing(cause: impl std::fmt::Display) -> Failure {
    Failure::Device(format!(
        "cuSOLVER did not load ({cause}); install it with the CUDA toolkit and put its folder on LD_LIBRARY_PATH, \
         or pass --no-vendor"
    ))
}

pub fn check(status: i32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Failure::Device(format!("cuSOLVER failed with status {status}"))) }
}

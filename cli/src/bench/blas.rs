//! cuBLAS as the benchmark's peer, for the batched routines that cuSOLVER leaves to it.

use super::cusolver::{Handle, check, function, library};
use crate::failure::Result;
use host::Context;
use libloading::Library;
use std::ffi::c_void;
use std::ptr::null_mut;

/// A handle that works on a context's stream.
pub struct Blas {
    pub library: &'static Library,
    pub handle: Handle,
    destroy: unsafe extern "C" fn(Handle) -> i32,
}

impl Blas {
    /// The context must have been made on this thread, which leaves it current.
    pub fn new(ctx: &Context) -> Result<Self> {
        type Create = unsafe extern "C" fn(*mut Handle) -> i32;
        type SetStream = unsafe extern "C" fn(Handle, *mut c_void) -> i32;
        let library = library(&["libcublas.so.13", "libcublas.so.12"])?;
        // SAFETY: each function has the type that cublas_api.h declares, and gets handles that are live.
        unsafe {
            let mut blas =
                Self { library, handle: null_mut(), destroy: function(library, "cublasDestroy_v2")? };
            check(function::<Create>(library, "cublasCreate_v2")?(&mut blas.handle))?;
            check(function::<SetStream>(library, "cublasSetStream_v2")?(blas.handle, ctx.stream().as_raw()))?;
            Ok(blas)
        }
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is live, and is not used again.
            unsafe { (self.destroy)(self.handle) };
        }
    }
}

//! cuSOLVER, opened at run time, with cuBLAS for the routines that it leaves to that. They are the benchmark's peer.

use crate::failure::{Failure, Result};
use host::unstable::{Fork, open_library, properties};
use host::{Buffer, Context};
use libloading::Library;
use std::ffi::c_void;
use std::path::Path;

/// What NVIDIA recommends for cuBLAS on Hopper. With none of its own, it would allocate inside a graph.
const BLAS_WORKSPACE_BYTES: usize = 32 << 20;

/// A library's opaque pointer.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Handle(usize);

type Create = unsafe extern "C" fn(*mut Handle) -> i32;
type Destroy = unsafe extern "C" fn(Handle) -> i32;
type SetStream = unsafe extern "C" fn(Handle, *mut c_void) -> i32;
type SetWorkspace = unsafe extern "C" fn(Handle, u64, usize) -> i32;
type Property = unsafe extern "C" fn(i32, *mut i32) -> i32;

/// The handles that work on one stream.
#[derive(Clone, Copy, Default)]
pub struct Handles {
    pub solver: Handle,
    pub params: Handle,
    pub blas: Handle,
}

/// One copy of the library. It needs the GPU's context to be current.
pub struct Cusolver {
    pub version: String,
    libraries: [&'static Library; 2],
    /// For the context's stream, and then for each stream of the fork.
    pub handles: Vec<Handles>,
    workspaces: Vec<Buffer<u8>>,
}

impl Cusolver {
    /// The copy in `file`, or the installed one.
    pub fn open(ctx: &Context, fork: &Fork, file: Option<&Path>) -> Result<Self> {
        // A library for CUDA 13 loads under an older driver too, but cannot start.
        let usable = usize::from(properties(ctx).driver < Some((13, 0)))..;
        let solver = match file {
            // SAFETY: NVIDIA's libraries ask nothing of those who load them.
            Some(file) => unsafe { Library::new(Path::new(".").join(file)) }.map_err(|cause| {
                Failure::Input(format!("--cusolver {} did not load: {cause}", file.display()))
            })?,
            None => {
                open_library(&["libcusolver.so.12", "libcusolver.so.11"][usable.clone()]).map_err(missing)?
            }
        };
        let blas = open_library(&["libcublas.so.13", "libcublas.so.12"][usable]).map_err(missing)?;
        // NVIDIA's libraries are not made to be unloaded.
        let libraries = [solver, blas].map(|library| &*Box::leak(Box::new(library)));
        let mut cusolver =
            Self { version: String::new(), libraries, handles: Vec::new(), workspaces: Vec::new() };

        let mut numbers = [0; 3];
        for (kind, number) in (0..).zip(&mut numbers) {
            // SAFETY: the type is the header's, and the call writes the one integer.
            check(unsafe { cusolver.function::<Property>("cusolverGetProperty")?(kind, number) })?;
        }
        cusolver.version = numbers.map(|number| number.to_string()).join(".");
        for stream in [ctx.stream().as_raw()].into_iter().chain(fork.streams()) {
            cusolver.add_handles(ctx, stream)?;
        }
        Ok(cusolver)
    }

    fn add_handles(&mut self, ctx: &Context, stream: *mut c_void) -> Result<()> {
        let (mut new, workspace) = (Handles::default(), Buffer::zeros(ctx, BLAS_WORKSPACE_BYTES)?);
        // SAFETY: each function has the type that its header declares, and gets handles that are live.
        let mut create = || unsafe {
            check(self.function::<Create>("cusolverDnCreate")?(&mut new.solver))?;
            check(self.function::<Create>("cusolverDnCreateParams")?(&mut new.params))?;
            check(self.function::<SetStream>("cusolverDnSetStream")?(new.solver, stream))?;
            check(self.function::<Create>("cublasCreate_v2")?(&mut new.blas))?;
            check(self.function::<SetStream>("cublasSetStream_v2")?(new.blas, stream))?;
            let set_workspace = self.function::<SetWorkspace>("cublasSetWorkspace_v2")?;
            check(set_workspace(new.blas, workspace.global().address(), workspace.len()))
        };
        let outcome = create();
        self.handles.push(new);
        self.workspaces.push(workspace);
        outcome
    }

    /// A function of either library. A `?` in its name stands for the letter of `T`.
    ///
    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn typed<T, F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise.
        unsafe { self.function(&name.replace('?', ["S", "D"][data_type::<T>() as usize])) }
    }

    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        let library = self.libraries[usize::from(name.starts_with("cublas"))];
        // SAFETY: the caller's promise.
        unsafe { library.get::<F>(name.as_bytes()) }.map(|function| *function).map_err(missing)
    }
}

impl Drop for Cusolver {
    fn drop(&mut self) {
        for &Handles { solver, params, blas } in &self.handles {
            let all = [
                (params, "cusolverDnDestroyParams"),
                (solver, "cusolverDnDestroy"),
                (blas, "cublasDestroy_v2"),
            ];
            for (handle, name) in all.into_iter().filter(|&(handle, _)| handle != Handle::default()) {
                // SAFETY: the handle is live, and is not used again.
                let _ = unsafe { self.function::<Destroy>(name).map(|destroy| destroy(handle)) };
            }
        }
    }
}

/// The default settings of one of the Jacobi routines.
pub struct JacobiSettings(Handle, Destroy);

impl JacobiSettings {
    /// For "Syevj" or "Gesvdj".
    pub fn new(cusolver: &Cusolver, routine: &str) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the types are the header's, and the call writes the one handle.
        unsafe {
            let destroy = cusolver.function(&format!("cusolverDnDestroy{routine}Info"))?;
            check(cusolver.function::<Create>(&format!("cusolverDnCreate{routine}Info"))?(&mut handle))?;
            Ok(Self(handle, destroy))
        }
    }

    pub fn handle(&self) -> Handle {
        self.0
    }
}

impl Drop for JacobiSettings {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.1)(self.0) };
    }
}

/// The `cudaDataType` of f32 or f64.
pub fn data_type<T>() -> i32 {
    (size_of::<T>() == 8).into()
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

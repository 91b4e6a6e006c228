//! cuBLAS, opened when a plan first needs it.

use super::gemm::{Gemm, Operand, WORKSPACE_BYTES};
use super::interface::Handle;
use super::library::open_library;
use crate::runtime::{Error, Result};
use gpu_kernels::DType;
use libloading::Library;
use std::ffi::c_void;
use std::sync::OnceLock;

const NO_TRANSPOSE: i32 = 0;
const TRANSPOSE: i32 = 1;
const COMPUTE_32F: i32 = 68;
/// Unlike the plain type, it ignores NVIDIA_TF32_OVERRIDE and CUBLAS_EMULATE_SINGLE_PRECISION.
const COMPUTE_32F_PEDANTIC: i32 = 69;
const COMPUTE_64F: i32 = 70;
const COMPUTE_32F_FAST_TF32: i32 = 77;
const DEFAULT_ALGORITHM: i32 = -1;
const ALLOCATION_FAILED: i32 = 3;

/// These settings keep f64 products native under CUBLAS_EMULATE_DOUBLE_PRECISION: emulate only where that is faster,
/// find the bits that the input needs, and fall back if those are more than one. The pedantic type would do it too,
/// but takes a fifth longer. A cuBLAS that lacks the functions has no such emulation.
const NATIVE_F64: [(&str, i32); 3] = [
    ("cublasSetEmulationStrategy", 1),
    ("cublasSetFixedPointEmulationMantissaControl", 0),
    ("cublasSetFixedPointEmulationMaxMantissaBitCount", 1),
];

#[rustfmt::skip]
type GemmFunction = unsafe extern "C" fn(
    handle: Handle, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32, alpha: *const c_void,
    a: u64, a_type: i32, lda: i32, a_stride: i64,
    b: u64, b_type: i32, ldb: i32, b_stride: i64, beta: *const c_void,
    c: u64, c_type: i32, ldc: i32, c_stride: i64,
    count: i32, compute_type: i32, algorithm: i32,
) -> i32;

pub(super) struct Cublas {
    create: unsafe extern "C" fn(*mut Handle) -> i32,
    destroy: unsafe extern "C" fn(Handle) -> i32,
    set_stream: unsafe extern "C" fn(Handle, Handle) -> i32,
    set_workspace: unsafe extern "C" fn(Handle, u64, usize) -> i32,
    set_multiprocessors: unsafe extern "C" fn(Handle, i32) -> i32,
    gemm: GemmFunction,
    library: Library,
}

impl Cublas {
    /// The library for a driver of this major CUDA version. A newer one loads too, but cannot start.
    pub fn get(driver: i32) -> Result<&'static Self> {
        static CUBLAS: OnceLock<Result<Cublas>> = OnceLock::new();
        let names = &["libcublas.so.13", "libcublas.so.12"][usize::from(driver < 13)..];
        CUBLAS.get_or_init(|| Self::open(names, driver)).as_ref().map_err(Clone::clone)
    }

    fn open(names: &[&str], driver: i32) -> Result<Self> {
        let (versions, package) =
            if driver < 13 { ("12", "nvidia-cublas-cu12") } else { ("12 or 13", "nvidia-cublas") };
        let missing = |cause: &dyn std::fmt::Display| {
            Error::Device(format!(
                "this call needs cuBLAS, which did not load ({cause}); for this driver install cuBLAS {versions}, \
                 with the CUDA toolkit or `pip install {package}`, and put its folder on LD_LIBRARY_PATH"
            ))
        };
        let library = open_library(names).map_err(|cause| missing(&cause))?;
        // SAFETY: each field has the type that cublas_api.h declares, and the library outlives them.
        let bind = || unsafe {
            Ok::<_, libloading::Error>(Self {
                create: *library.get(b"cublasCreate_v2")?,
                destroy: *library.get(b"cublasDestroy_v2")?,
                set_stream: *library.get(b"cublasSetStream_v2")?,
                set_workspace: *library.get(b"cublasSetWorkspace_v2")?,
                set_multiprocessors: *library.get(b"cublasSetSmCountTarget")?,
                gemm: *library.get(b"cublasGemmStridedBatchedEx")?,
                library,
            })
        };
        bind().map_err(|cause| missing(&cause))
    }

    /// A handle for the current CUDA context.
    pub fn create(&self) -> Result<Handle> {
        let mut handle = Handle::default();
        // SAFETY: it writes the one pointer.
        check("cublasCreate", unsafe { (self.create)(&mut handle) })?;
        for (name, value) in NATIVE_F64 {
            // SAFETY: each takes a handle and an integer, as cublas_api.h declares.
            unsafe {
                if let Ok(set) = self.library.get::<unsafe extern "C" fn(Handle, i32) -> i32>(name.as_bytes())
                {
                    check(name, set(handle, value)).inspect_err(|_| self.destroy(handle))?;
                }
            }
        }
        Ok(handle)
    }

    /// # Safety
    /// The handle must come from [`create`](Self::create), and not be used again.
    pub unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        unsafe { (self.destroy)(handle) };
    }

    /// # Safety
    /// As for [`Device::gemm`](super::interface::Device::gemm), and no other thread may be using the handle.
    pub unsafe fn gemm(&self, handle: Handle, stream: Handle, workspace: u64, gemm: &Gemm) -> Result<()> {
        // cuBLAS writes a column-major C. For a row-major one it computes Cᵀ = B·Aᵀ.
        let (c, a, b) = match gemm.c.matrices.first.row_stride {
            1 => (gemm.c, gemm.a, gemm.b),
            _ => (transposed(gemm.c), gemm.b, gemm.a),
        };
        let [m, n, k] =
            [c.matrices.first.rows, c.matrices.first.columns, a.matrices.first.columns].map(|x| x as i32);
        let (a, b, c) = (Stored::new(a)?, Stored::new(transposed(b))?, Stored::new(c)?);

        let (wide, narrow) = ([gemm.alpha, gemm.beta], [gemm.alpha as f32, gemm.beta as f32]);
        let [alpha, beta] = match gemm.c.dtype {
            DType::F64 => wide.each_ref().map(|x| std::ptr::from_ref(x).cast()),
            _ => narrow.each_ref().map(|x| std::ptr::from_ref(x).cast()),
        };
        let compute = match gemm.a.dtype {
            DType::F16 | DType::I32 => COMPUTE_32F,
            DType::F32 if gemm.tf32 => COMPUTE_32F_FAST_TF32,
            DType::F32 => COMPUTE_32F_PEDANTIC,
            DType::F64 => COMPUTE_64F,
        };
        // SAFETY: the caller's promise. Setting the stream resets the workspace, so it comes first.
        unsafe {
            check("cublasSetStream", (self.set_stream)(handle, stream))?;
            check("cublasSetWorkspace", (self.set_workspace)(handle, workspace, WORKSPACE_BYTES))?;
            check("cublasSetSmCountTarget", (self.set_multiprocessors)(handle, gemm.multiprocessors as i32))?;
            #[rustfmt::skip]
            let status = (self.gemm)(
                handle, a.operation, b.operation, m, n, k, alpha,
                a.address, a.data_type, a.leading, a.stride,
                b.address, b.data_type, b.leading, b.stride, beta,
                c.address, c.data_type, c.leading, c.stride,
                gemm.count as i32, compute, DEFAULT_ALGORITHM,
            );
            check("cublasGemmStridedBatchedEx", status)
        }
    }
}

fn transposed(operand: Operand) -> Operand {
    Operand { matrices: operand.matrices.transposed(), ..operand }
}

/// An operand in cuBLAS's terms: a column-major array, and whether to transpose it.
struct Stored {
    operation: i32,
    address: u64,
    data_type: i32,
    leading: i32,
    stride: i64,
}

impl Stored {
    fn new(Operand { dtype, matrices }: Operand) -> Result<Self> {
        let (operation, array) = match matrices.first.row_stride {
            1 => (NO_TRANSPOSE, matrices.first),
            _ => (TRANSPOSE, matrices.transposed().first),
        };
        let leading = i32::try_from(array.column_stride.max(array.rows.into()))
            .map_err(|_| Error::Device(format!("cuBLAS cannot take a stride of {}", array.column_stride)))?;
        let data_type = match dtype {
            DType::F32 => 0,
            DType::F64 => 1,
            DType::F16 => 2,
            DType::I32 => 10,
        };
        Ok(Self {
            operation,
            address: array.start.address(),
            data_type,
            leading,
            stride: matrices.batch_stride,
        })
    }
}

fn check(function: &str, status: i32) -> Result<()> {
    let meaning = match status {
        0 => return Ok(()),
        1 => "it could not initialise; check that its version suits the driver",
        ALLOCATION_FAILED => return Err(Error::OutOfMemory { bytes: 0 }),
        8 | 15 => "it does not support this GPU or operation",
        _ => "an internal fault",
    };
    Err(Error::Device(format!("{function} failed with cuBLAS status {status}: {meaning}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_library_says_what_to_install_for_the_driver() {
        for (driver, advice) in
            [(12, "`pip install nvidia-cublas-cu12`"), (13, "`pip install nvidia-cublas`")]
        {
            let message = super::Cublas::open(&["libcublas.so.0"], driver).err().unwrap().to_string();
            assert!(message.contains("libcublas.so.0") && message.contains(advice), "{message}");
        }
    }
}

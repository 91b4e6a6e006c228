//! `warpfactor._native`: plans that run on arrays which come as DLPack capsules.
//!
//! The Python half checks shapes, allocates the outputs from the caller's library, and names the stream. JAX
//! calls the handler in `xla` instead.

mod array;
mod devices;
mod error;
mod options;
mod plan;
mod staging;
mod table;
mod xla;

use pyo3::pymodule;

#[pymodule]
mod _native {
    use super::devices::{self, Queue, borrow};
    use super::error::exception;
    use host::SpanMut;
    use host::unstable::beside_capture;
    use pyo3::prelude::*;
    use std::ffi::OsString;
    use std::path::PathBuf;

    #[pymodule_export]
    use super::{error::DeviceError, plan::Call, plan::Plan, table::operations, xla::xla_handler};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Why arrays in host memory run on the emulator, or `None` if they go to a GPU.
    #[pyfunction]
    fn why_no_gpu(py: Python<'_>) -> PyResult<Option<String>> {
        Ok(py.detach(devices::for_host_memory).map_err(exception)?.1)
    }

    /// Waits for a GPU's stream, and tells whether any of the `count` statuses at this address is a failure.
    #[pyfunction]
    fn any_failure(py: Python<'_>, address: u64, count: usize, queue: Queue) -> PyResult<bool> {
        let ask = || {
            let ctx = &devices::gpu(queue.0)?;
            // SAFETY: the Python half passes an array of its own on this GPU, which it keeps for the call.
            host::unstable::any_failure(borrow(ctx, queue.1), unsafe {
                SpanMut::from_raw(ctx, address, count)
            })
        };
        py.detach(|| beside_capture(ask)).map_err(exception)
    }

    /// What a status code says of a matrix, in one of LU's operations or in another.
    #[pyfunction]
    fn describe(code: i32, is_lu: bool) -> String {
        if is_lu { host::Status::from_lu_code(code) } else { host::Status::from_code(code) }
            .map_or_else(|| format!("has the status {code}"), |status| status.to_string())
    }

    /// Looks for cuBLAS in this folder too.
    #[pyfunction]
    fn add_library_folder(folder: PathBuf) {
        host::unstable::add_library_folder(folder);
    }

    /// Runs the `warpfactor` command, and returns its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
        py.detach(|| warpfactor::run(words))
    }
}

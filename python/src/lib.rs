//! `warpfactor._native`: plans that run on arrays which come as DLPack capsules.
//!
//! The Python half checks shapes, allocates the outputs from the caller's library, and names the stream.

mod array;
mod devices;
mod options;
mod plan;
mod staging;
mod table;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    warpfactor._native,
    DeviceError,
    PyRuntimeError,
    "The GPU, its driver or cuBLAS cannot do the work."
);

fn exception(error: host::Error) -> PyErr {
    match error {
        host::Error::InvalidInput(message) => PyValueError::new_err(message),
        host::Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        host::Error::NoGpu(message) | host::Error::Device(message) => DeviceError::new_err(message),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

#[pymodule]
mod _native {
    use super::{devices, exception};
    use pyo3::prelude::*;
    use std::ffi::OsString;
    use std::path::PathBuf;

    #[pymodule_export]
    use super::{DeviceError, plan::Plan, table::operations};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Why arrays in host memory run on the emulator, or `None` if they go to a GPU.
    #[pyfunction]
    fn why_no_gpu(py: Python<'_>) -> PyResult<Option<String>> {
        Ok(py.detach(devices::for_host_memory).map_err(exception)?.1)
    }

    /// What a status code says of a matrix.
    #[pyfunction]
    fn describe(code: i32) -> String {
        host::Status::from_code(code)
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

//! The library's errors as Python's exceptions.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    warpfactor._native,
    DeviceError,
    PyRuntimeError,
    "The GPU, its driver or cuBLAS cannot do the work."
);

pub fn exception(error: host::Error) -> PyErr {
    match error {
        host::Error::InvalidInput(message) => PyValueError::new_err(message),
        host::Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        host::Error::NoGpu(message) | host::Error::Device(message) => DeviceError::new_err(message),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

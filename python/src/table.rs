//! The dynamic table's descriptions, as plain Python values.

use host::unstable::dynamic::{self, DType, Dim};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

/// The fields of the Python half's `Operation`, after the name.
type Row = (&'static str, Vec<String>, Vec<(Option<&'static str>, Vec<Py<PyAny>>)>, bool, bool, bool);

/// What each operation takes and gives.
#[pyfunction]
pub fn operations(py: Python<'_>) -> PyResult<Vec<Row>> {
    let row = |operation: &dynamic::Description| {
        let output = |output: &dynamic::Output| {
            let dims = output.dims.iter().map(|&dim| formula(py, dim)).collect::<PyResult<_>>()?;
            Ok((output.dtype.map(numpy_name), dims))
        };
        let inputs = operation.inputs.iter().map(|kind| format!("{kind:?}")).collect();
        let outputs = operation.outputs.iter().map(output).collect::<PyResult<_>>()?;
        Ok((operation.name, inputs, outputs, operation.has_status, operation.waits, operation.is_lu))
    };
    dynamic::operations().map(row).collect()
}

fn numpy_name(dtype: DType) -> &'static str {
    match dtype {
        DType::F16 => "float16",
        DType::F32 => "float32",
        DType::F64 => "float64",
        DType::I32 => "int32",
    }
}

/// A word and its two operands.
fn formula(py: Python<'_>, dim: Dim) -> PyResult<Py<PyAny>> {
    match dim {
        Dim::Rows(input) => ("axis", input, -2).into_py_any(py),
        Dim::Columns(input) => ("axis", input, -1).into_py_any(py),
        Dim::Min(&a, &b) => ("min", formula(py, a)?, formula(py, b)?).into_py_any(py),
        Dim::IfComplete(&a, &b) => ("if complete", formula(py, a)?, formula(py, b)?).into_py_any(py),
    }
}

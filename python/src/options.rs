//! The Python half's `Options`, as those of the dynamic table.

use host::unstable::dynamic::Options;
use host::{Jitter, Precision, Side, Triangle};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The fields of that tuple, in their order.
#[derive(FromPyObject)]
pub struct Fields(bool, bool, bool, bool, pyo3::pybacked::PyBackedStr, f64, bool, u32, bool, bool, bool);

impl Fields {
    pub fn options(self) -> PyResult<Options> {
        let Self(
            upper,
            left,
            unit_diagonal,
            complete,
            precision,
            start,
            relative,
            tries,
            positive,
            transpose,
            any_condition,
        ) = self;
        Ok(Options {
            triangle: if upper { Triangle::Upper } else { Triangle::Lower },
            side: if left { Side::Left } else { Side::Right },
            transpose,
            unit_diagonal,
            precision: match &*precision {
                "accurate" => Precision::Accurate,
                "tf32" => Precision::Tf32,
                "fp16" => Precision::Fp16,
                "fast" => Precision::Fast,
                other => return Err(PyValueError::new_err(format!("there is no precision {other:?}"))),
            },
            jitter: if relative { Jitter::relative(start) } else { Jitter::absolute(start) }.tries(tries),
            independent_columns: true,
            complete,
            positive_statuses: positive,
            any_condition,
        })
    }
}

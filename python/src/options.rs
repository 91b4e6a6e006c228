//! The Python half's `Options`, as those of the dynamic table.

use host::unstable::dynamic::Options;
use host::{Error, Jitter, Precision, Result, Side, Triangle};
use pyo3::prelude::*;

/// The fields of that named tuple.
#[derive(FromPyObject)]
pub struct Fields {
    upper: bool,
    left: bool,
    unit_diagonal: bool,
    complete: bool,
    precision: String,
    jitter: f64,
    relative: bool,
    tries: u32,
    positive: bool,
    transpose: bool,
    any_condition: bool,
    rtol: f64,
    atol: f64,
    hermitian: bool,
}

impl Fields {
    /// From a function that gives each other field as a number.
    pub fn by_name(number: impl Fn(&'static str) -> Result<f64>, precision: &str) -> Result<Self> {
        let flag = |name| number(name).map(|value| value != 0.0);
        Ok(Self {
            upper: flag("upper")?,
            left: flag("left")?,
            unit_diagonal: flag("unit_diagonal")?,
            complete: flag("complete")?,
            precision: precision.into(),
            jitter: number("jitter")?,
            relative: flag("relative")?,
            tries: number("tries")? as u32,
            positive: flag("positive")?,
            transpose: flag("transpose")?,
            any_condition: flag("any_condition")?,
            rtol: number("rtol")?,
            atol: number("atol")?,
            hermitian: flag("hermitian")?,
        })
    }

    pub fn options(self) -> Result<Options> {
        let Self {
            upper,
            left,
            unit_diagonal,
            complete,
            jitter: start,
            relative,
            tries,
            transpose,
            any_condition,
            ..
        } = self;
        Ok(Options {
            triangle: if upper { Triangle::Upper } else { Triangle::Lower },
            side: if left { Side::Left } else { Side::Right },
            transpose,
            unit_diagonal,
            precision: match &*self.precision {
                "accurate" => Precision::Accurate,
                "tf32" => Precision::Tf32,
                "fp16" => Precision::Fp16,
                "fast" => Precision::Fast,
                other => return Err(Error::InvalidInput(format!("there is no precision {other:?}"))),
            },
            jitter: if relative { Jitter::relative(start) } else { Jitter::absolute(start) }.tries(tries),
            independent_columns: true,
            complete,
            positive_statuses: self.positive,
            any_condition,
            tolerance: (self.rtol >= 0.0).then_some(self.rtol),
            absolute_tolerance: self.atol,
            symmetric: self.hermitian,
        })
    }
}

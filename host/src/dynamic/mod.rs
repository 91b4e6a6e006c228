//! The table of operations, for callers that learn the operation and the type at run time.
//!
//! Python's calls and PyTorch's operators, and the command line's tuner, self-test and benchmark, all come from
//! [the table](table). None of them has a list of operations of its own.

mod description;
mod jitter;
mod request;
mod table;

pub use description::{Description, Dim, Kind, Output};
pub use request::{Options, Request};

use crate::plan::{AnyPlan, Argument, Errors, Tuning};
use crate::runtime::{Error, Result, Scalar};
use gpu_kernels::DType;
use table::Row;

/// What each operation takes and gives.
pub fn operations() -> impl Iterator<Item = &'static Description> {
    Row::<f32>::ALL.iter().map(|row| &row.description)
}

fn row<T: Scalar>(name: &str) -> Result<&'static Row<T>> {
    let row = Row::<T>::ALL.iter().find(|row| row.description.name == name);
    row.ok_or_else(|| Error::InvalidInput(format!("there is no operation {name}")))
}

/// Evaluates an expression with a request's row, for the request's type.
macro_rules! with_row {
    ($request:expr, |$row:ident| $body:expr) => {
        match $request.dtype {
            DType::F32 => row::<f32>($request.name).and_then(|$row| $body),
            DType::F64 => row::<f64>($request.name).and_then(|$row| $body),
            other => Err(Error::InvalidInput(format!("no operation takes matrices of {other:?}"))),
        }
    };
}

impl Request<'_> {
    /// Loads all that the operation needs for these shapes.
    pub fn prepare(&self) -> Result<Box<dyn AnyPlan>> {
        with_row!(self, |row| {
            row.description.require_inputs(self.shapes.len())?;
            (row.prepare)(self)
        })
    }

    /// Tunes the operation for these shapes, as [`Cholesky::tune`](crate::Cholesky::tune) does.
    pub fn tune(&self) -> Result<Tuning> {
        let untunable = || Error::InvalidInput(format!("{} has nothing to tune", self.name));
        with_row!(self, |row| {
            row.description.require_inputs(self.shapes.len())?;
            row.tune.ok_or_else(untunable)?(self)
        })
    }

    /// The errors of a call, if the table has a measure for them. The arguments are those that its plan took.
    pub fn errors(&self, arguments: &[Argument<'_>]) -> Result<Option<Errors>> {
        with_row!(self, |row| row.errors.map(|errors| errors(self, arguments)).transpose())
    }
}

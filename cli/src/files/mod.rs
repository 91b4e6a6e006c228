//! Reading and writing matrices. An input's format is told by its content, an output's by its name.

mod compression;
mod draft;
#[cfg(test)]
mod fuzz;
mod input;
mod matrix_market;
mod npy;
mod output;
mod table;

pub use input::{Input, Wanted};
pub use output::Output;
pub use table::Labels;

use crate::failure::{Failure, Result};
use crate::options::Dtype;
use checks::Float;
use std::io;
use std::path::Path;

/// A type that matrices are computed and stored in.
pub trait Stored: Float + npyz::AutoSerialize + std::fmt::LowerExp {
    const DTYPE: Dtype;
}

impl Stored for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Stored for f64 {
    const DTYPE: Dtype = Dtype::F64;
}

fn invalid(message: String) -> io::Error {
    io::Error::other(message)
}

fn named<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| Failure::Input(format!("{}: {error}", path.display())))
}

/// As much of a file's text as a message can show, with nothing in it that a terminal would obey.
fn excerpt(text: &str) -> String {
    let mut shown: String =
        text.chars().take(40).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    shown.extend(text.chars().nth(40).map(|_| '…'));
    shown
}

/// A number, perhaps with Fortran's `D` exponent. Digits past f64's range are no number, though `inf` is one.
fn parse_number(text: &str) -> Option<f64> {
    parse_unbounded(text).filter(|number| number.is_finite() || !is_out_of_range(text))
}

fn parse_unbounded(text: &str) -> Option<f64> {
    text.parse().or_else(|_| text.replacen(['d', 'D'], "e", 1).parse()).ok()
}

fn is_out_of_range(text: &str) -> bool {
    parse_unbounded(text).is_some_and(f64::is_infinite) && text.contains(|c: char| c.is_ascii_digit())
}

/// What a message says of a number that [`is_out_of_range`].
const OUT_OF_RANGE: &str = "out of range: the largest f64 is about 1.8e308";

/// Rounds a value, unless that would turn it into an infinity.
fn narrow<T: Stored>(value: f64) -> io::Result<T> {
    let rounded = T::round_from(value);
    if value.is_finite() && !rounded.into().is_finite() {
        return Err(invalid(format!("{value:e} is too large for {}; use --dtype f64", T::NAME)));
    }
    Ok(rounded)
}

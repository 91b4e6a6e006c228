//! The numbers in a file: their types, their text, and their range.

use super::messages::invalid;
use crate::options::Dtype;
use checks::Float;
use std::io;

/// A type that is written to files.
pub trait Written: Copy + npyz::AutoSerialize + std::fmt::Debug + std::fmt::LowerExp {
    /// Whether its values are integers.
    const IS_INTEGER: bool = false;
}

impl Written for f32 {}

impl Written for f64 {}

impl Written for i32 {
    const IS_INTEGER: bool = true;
}

/// A type that matrices are computed and stored in.
pub trait Stored: Float + Written {
    const DTYPE: Dtype;
}

impl Stored for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Stored for f64 {
    const DTYPE: Dtype = Dtype::F64;
}

/// A number, perhaps with Fortran's `D` exponent. Digits past f64's range are no number, though `inf` is one.
pub(super) fn parse_number(text: &str) -> Option<f64> {
    parse_unbounded(text).filter(|number| number.is_finite() || !is_out_of_range(text))
}

fn parse_unbounded(text: &str) -> Option<f64> {
    text.parse().or_else(|_| text.replacen(['d', 'D'], "e", 1).parse()).ok()
}

pub(super) fn is_out_of_range(text: &str) -> bool {
    parse_unbounded(text).is_some_and(f64::is_infinite) && text.contains(|c: char| c.is_ascii_digit())
}

/// What a message says of a number that [`is_out_of_range`].
pub(super) const OUT_OF_RANGE: &str = "out of range: the largest f64 is about 1.8e308";

/// Rounds a value, unless that would turn it into an infinity.
pub(super) fn narrow<T: Stored>(value: f64) -> io::Result<T> {
    let rounded = T::round_from(value);
    if value.is_finite() && !rounded.into().is_finite() {
        return Err(invalid(format!("{value:e} is too large for {}; use --dtype f64", T::NAME)));
    }
    Ok(rounded)
}

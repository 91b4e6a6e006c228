//! The types that matrices are made of.

use super::Plain;
use gpu_kernels::tile::Element;

/// `f32` or `f64`.
pub trait Scalar: Plain + Sealed + Default + PartialOrd + Into<f64> + std::fmt::Debug {}

impl Scalar for f32 {}
impl Scalar for f64 {}

/// No other crate can name this trait, which seals [`Scalar`].
pub trait Sealed: Sized {
    /// The same type, as the kernels know it. Keeping the two apart keeps the kernels' traits, and
    /// their methods, out of the public interface.
    type Device: Element;

    #[doc(hidden)]
    fn nearest(x: f64) -> Self;
}

impl Sealed for f32 {
    type Device = f32;

    fn nearest(x: f64) -> f32 {
        x as f32
    }
}

impl Sealed for f64 {
    type Device = f64;

    fn nearest(x: f64) -> f64 {
        x
    }
}

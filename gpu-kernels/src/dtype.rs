//! What a type of element is, as a value, and how it finds its own instance of a kernel.

use simt::Kernel;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    /// FP16, for the factors of tensor-core products.
    F16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// `i32`, for statuses and pivots.
    I32,
}

impl DType {
    /// The size of an element.
    pub const fn bytes(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 => 8,
        }
    }

    /// Whether it has double precision. The size does not tell: a complex `f32` has eight bytes too.
    pub const fn is_double(self) -> bool {
        matches!(self, Self::F64)
    }
}

/// A type of element.
pub trait Typed: Copy + Send + Sync + 'static {
    /// Which one it is.
    const DTYPE: DType;

    /// A family's kernel for this type, if it has one.
    fn kernel_of<F: Family>() -> Option<Kernel<F::Args<Self>>> {
        None
    }
}

/// The instances of one generic kernel. The `family!` macro implements this.
#[allow(non_upper_case_globals, reason = "the macro finds an instance by the name of its type")]
pub trait Family {
    /// The kernel's argument.
    type Args<T>;
    /// The instance for `f32`.
    const f32: Option<Kernel<Self::Args<f32>>> = None;
    /// The instance for `f64`.
    const f64: Option<Kernel<Self::Args<f64>>> = None;
}

/// The bits of an FP16 value.
#[derive(Clone, Copy)]
pub struct Half(pub u16);

impl Typed for Half {
    const DTYPE: DType = DType::F16;
}

impl Typed for i32 {
    const DTYPE: DType = DType::I32;
}

impl Typed for f32 {
    const DTYPE: DType = DType::F32;

    fn kernel_of<F: Family>() -> Option<Kernel<F::Args<Self>>> {
        F::f32
    }
}

impl Typed for f64 {
    const DTYPE: DType = DType::F64;

    fn kernel_of<F: Family>() -> Option<Kernel<F::Args<Self>>> {
        F::f64
    }
}

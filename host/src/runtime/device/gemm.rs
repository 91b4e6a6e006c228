//! A batched matrix product, described without regard to who computes it.

use gpu_kernels::{DType, Matrices, Typed};

/// The scratch memory of a product: what NVIDIA recommends for cuBLAS on Hopper.
pub(crate) const WORKSPACE_BYTES: usize = 32 << 20;

/// Matrices whose rows or columns are contiguous. Strides count elements of the operand's type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub dtype: DType,
    pub matrices: Matrices<()>,
}

impl<T: Typed> From<Matrices<T>> for Operand {
    fn from(matrices: Matrices<T>) -> Self {
        Self { dtype: T::DTYPE, matrices: matrices.cast() }
    }
}

/// `C = alpha·A·Bᵀ + beta·C` for `count` matrices. With a `beta` of zero, C is not read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gemm {
    pub c: Operand,
    pub a: Operand,
    pub b: Operand,
    pub alpha: f64,
    pub beta: f64,
    pub count: u32,
    /// Whether f32 factors are rounded to TF32.
    pub tf32: bool,
    /// The multiprocessors to plan for, or zero for all. cuBLAS divides its work among them in advance,
    /// so it would wait for any that another kernel holds.
    pub multiprocessors: u32,
}

impl Gemm {
    /// `C = A·Bᵀ`.
    pub fn product<C: Typed, T: Typed>(c: Matrices<C>, a: Matrices<T>, b: Matrices<T>, count: u32) -> Self {
        Self {
            c: c.into(),
            a: a.into(),
            b: b.into(),
            alpha: 1.0,
            beta: 0.0,
            count,
            tf32: false,
            multiprocessors: 0,
        }
    }

    /// `C -= A·Bᵀ`.
    pub fn subtract<C: Typed, T: Typed>(c: Matrices<C>, a: Matrices<T>, b: Matrices<T>, count: u32) -> Self {
        Self { alpha: -1.0, beta: 1.0, ..Self::product(c, a, b, count) }
    }
}

//! A batched matrix product, described without regard to who computes it.

use gpu_kernels::{Matrices, Matrix};

/// The scratch memory of a product: what NVIDIA recommends for cuBLAS on Hopper.
pub(crate) const WORKSPACE_BYTES: usize = 32 << 20;

/// The type of an operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    F16,
    F32,
    F64,
}

/// A type that an operand can have.
pub trait Number: Copy {
    const KIND: NumberKind;
}

impl Number for half::f16 {
    const KIND: NumberKind = NumberKind::F16;
}

impl Number for f32 {
    const KIND: NumberKind = NumberKind::F32;
}

impl Number for f64 {
    const KIND: NumberKind = NumberKind::F64;
}

/// Matrices whose rows or columns are contiguous. Strides count elements of the operand's kind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub kind: NumberKind,
    pub matrices: Matrices<()>,
}

impl<T: Number> From<Matrices<T>> for Operand {
    fn from(matrices: Matrices<T>) -> Self {
        Self { kind: T::KIND, matrices: retyped(matrices) }
    }
}

/// The same address, shape and strides with another type.
pub(crate) fn retyped<T, U>(Matrices { first, batch_stride }: Matrices<T>) -> Matrices<U> {
    let Matrix { start, row_stride, column_stride, rows, columns } = first;
    Matrices { first: Matrix { start: start.cast(), row_stride, column_stride, rows, columns }, batch_stride }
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
    /// `C -= A·Bᵀ`.
    pub fn subtract<C: Number, T: Number>(
        c: Matrices<C>,
        a: Matrices<T>,
        b: Matrices<T>,
        count: u32,
    ) -> Self {
        Self {
            c: c.into(),
            a: a.into(),
            b: b.into(),
            alpha: -1.0,
            beta: 1.0,
            count,
            tf32: false,
            multiprocessors: 0,
        }
    }
}

//! What an operation takes and gives.

use gpu_kernels::{DType, Typed};

/// The operands of one prepared operation.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The matrices in the batch.
    pub count: usize,
    /// What it reads.
    pub inputs: Vec<Operand>,
    /// What it writes, beside any statuses.
    pub outputs: Vec<Operand>,
    /// Whether it writes a status for each matrix.
    pub has_status: bool,
    /// Whether its first input is a matrix to factor, which may be shifted. If not, it may come with statuses.
    pub(crate) takes_shift: bool,
}

impl Signature {
    /// With statuses.
    pub(crate) fn new(count: usize, inputs: Vec<Operand>, outputs: Vec<Operand>) -> Self {
        Self { count, inputs, outputs, has_status: true, takes_shift: false }
    }

    /// The inputs, and then the outputs.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.inputs.iter().chain(&self.outputs)
    }
}

/// One array of a call.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// What an error calls it.
    pub name: &'static str,
    /// The type of its elements.
    pub dtype: DType,
    /// `[count, rows, columns]`.
    pub shape: [usize; 3],
    /// How it may be given.
    pub form: Form,
}

/// How an operand may be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// As a view of exactly that shape.
    Matrices,
    /// The same, or as a single matrix that serves the whole batch.
    OneOrAll,
    /// As a span, with one row of values after another.
    Values,
}

impl Operand {
    pub(crate) fn matrices<T: Typed>(name: &'static str, shape: [usize; 3]) -> Self {
        Self { name, dtype: T::DTYPE, shape, form: Form::Matrices }
    }

    pub(crate) fn one_or_all<T: Typed>(name: &'static str, shape: [usize; 3]) -> Self {
        Self { form: Form::OneOrAll, ..Self::matrices::<T>(name, shape) }
    }

    /// `len` values for each of `count` matrices.
    pub(crate) fn values<T: Typed>(name: &'static str, count: usize, len: usize) -> Self {
        Self { form: Form::Values, ..Self::matrices::<T>(name, [count, 1, len]) }
    }

    /// The number of its elements, or more than any memory holds.
    pub(crate) fn elements(&self) -> usize {
        self.shape.into_iter().fold(1, usize::saturating_mul)
    }
}

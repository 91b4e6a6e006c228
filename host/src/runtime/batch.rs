//! Matrices that own their memory.

use super::{Buffer, Context, Error, Layout, Result, Scalar, View, ViewMut, require};

/// Row-major matrices on the device, one after the other. Its shape is `[count, rows, columns]`.
#[derive(Debug)]
pub struct Batch<T> {
    buffer: Buffer<T>,
    shape: [usize; 3],
}

impl<T: Scalar> Batch<T> {
    /// A copy of `values`.
    pub fn from_slice(ctx: &Context, shape: [usize; 3], values: &[T]) -> Result<Self> {
        let len = elements(shape)?;
        require!(values.len() == len, "shape {shape:?} has {len} elements, but {} were given", values.len());
        Ok(Self { buffer: Buffer::from_slice(ctx, values)?, shape })
    }

    /// Matrices of zeros.
    pub fn zeros(ctx: &Context, shape: [usize; 3]) -> Result<Self> {
        Ok(Self { buffer: Buffer::zeros(ctx, elements(shape)?)?, shape })
    }

    pub(crate) fn unwritten(ctx: &Context, shape: [usize; 3]) -> Result<Self> {
        Ok(Self { buffer: Buffer::unwritten(ctx, elements(shape)?)?, shape })
    }

    /// For a buffer that has the shape's elements.
    pub(crate) fn from_buffer(buffer: Buffer<T>, shape: [usize; 3]) -> Self {
        Self { buffer, shape }
    }

    /// `[count, rows, columns]`.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Replaces the contents, after the work that is on the context's stream.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        self.buffer.write(values)
    }

    /// Waits for the context's stream, and copies the matrices to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.buffer.to_vec()
    }

    /// A view of all the matrices.
    pub fn view(&self) -> View<'_, T> {
        self.into()
    }

    /// The memory, to read a part of it or to view it with other strides.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<'a, T: Scalar> From<&'a Batch<T>> for View<'a, T> {
    fn from(batch: &'a Batch<T>) -> Self {
        View { ctx: batch.buffer.context(), start: batch.buffer.global(), layout: Layout::dense(batch.shape) }
    }
}

impl<'a, T: Scalar> From<&'a mut Batch<T>> for ViewMut<'a, T> {
    fn from(batch: &'a mut Batch<T>) -> Self {
        ViewMut(View::from(&*batch))
    }
}

fn elements(shape: [usize; 3]) -> Result<usize> {
    let product = shape.into_iter().try_fold(1, usize::checked_mul);
    product
        .ok_or_else(|| Error::InvalidInput(format!("shape {shape:?} has more elements than memory can hold")))
}

//! What a DLPack capsule says of an array, and the arguments of plans that stand for it.

use dlpark::TensorRef;
use dlpark::ffi::DLDeviceType;
use host::unstable::dynamic::{Argument, Form, Operand};
use host::{Context, Error, Result, SpanMut};

/// An array that somebody else keeps alive.
#[derive(Clone)]
pub struct Array {
    pub address: u64,
    pub element_bytes: usize,
    /// `None` for host memory.
    pub gpu: Option<u32>,
    /// The length and the stride, in elements, of each.
    pub axes: Vec<(usize, isize)>,
}

fn invalid(message: impl ToString) -> Error {
    Error::InvalidInput(message.to_string())
}

impl Array {
    pub fn of(tensor: TensorRef<'_>) -> Result<Self> {
        let strides = tensor.strides_or_compact().map_err(invalid)?;
        let axes =
            tensor.shape().iter().zip(&*strides).map(|(&length, &stride)| (length as usize, stride as isize));
        let gpu = match tensor.device().device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => None,
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => Some(tensor.device().device_id as u32),
            _ => return Err(invalid("the array is neither in host memory nor on an NVIDIA GPU")),
        };
        Ok(Self {
            address: tensor.data_ptr().expose_provenance() as u64 + tensor.byte_offset(),
            element_bytes: usize::from(tensor.dtype().bits / 8),
            gpu,
            axes: axes.collect(),
        })
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|&(length, _)| length).product()
    }

    /// The offsets of the lowest and the highest element, of an array that has any.
    pub fn reach(&self) -> (isize, isize) {
        let steps = self.axes.iter().map(|&(length, stride)| (length as isize - 1) * stride);
        steps.fold((0, 0), |(low, high), step| (low + step.min(0), high + step.max(0)))
    }

    /// Fails unless the elements fill the memory from the first one on, as those of a new array do.
    pub fn require_dense(&self) -> Result<()> {
        let dense = self.len() == 0 || self.reach() == (0, self.len() as isize - 1);
        if dense { Ok(()) } else { Err(invalid("the array must be contiguous")) }
    }

    fn require_size(&self, bytes: usize) -> Result<()> {
        if self.element_bytes == bytes { Ok(()) } else { Err(invalid("the arrays' types differ")) }
    }

    /// The shape and strides with all batch axes as one.
    fn layout(&self) -> Result<([usize; 3], [isize; 3])> {
        let [batch @ .., (rows, row_stride), (columns, column_stride)] = &self.axes[..] else {
            return Err(invalid("a matrix needs two dimensions"));
        };
        let (mut count, mut batch_stride) = (1, 0);
        for &(length, stride) in batch.iter().rev().filter(|&&(length, _)| length != 1) {
            if count == 1 {
                batch_stride = stride;
            } else if self.len() > 0 && stride != batch_stride * count as isize {
                return Err(invalid("one stride cannot step through the batch dimensions"));
            }
            count *= length;
        }
        Ok(([count, *rows, *columns], [batch_stride, *row_stride, *column_stride]))
    }

    /// The array as an operand that is read, or one that is `written`.
    ///
    /// # Safety
    /// The array must be on `ctx`'s device, and be as [`Argument::from_raw`] needs.
    pub unsafe fn argument<'a>(
        &self,
        ctx: &'a Context,
        operand: &Operand,
        written: bool,
    ) -> Result<Argument<'a>> {
        self.require_size(operand.dtype.bytes())?;
        let (shape, mut strides) = match operand.form {
            Form::Values => self.require_dense().map(|()| ([1, 1, self.len()], [0, 0, 1]))?,
            Form::Matrices | Form::OneOrAll => self.layout()?,
        };
        // DLPack lets the stride of an axis with one element be anything.
        (1..3).filter(|&axis| shape[axis] == 1).for_each(|axis| strides[axis] = 1);
        // SAFETY: the caller's promise, and these are the array's own elements.
        let argument = unsafe { Argument::from_raw(ctx, operand.dtype, self.address, shape, strides) };
        if written { argument.require_writable().map(|()| argument) } else { Ok(argument) }
    }

    /// # Safety
    /// The array must be on `ctx`'s device, and be as [`SpanMut::from_raw`] needs.
    pub unsafe fn statuses<'a>(&self, ctx: &'a Context) -> Result<SpanMut<'a, i32>> {
        self.require_size(size_of::<i32>()).and_then(|()| self.require_dense())?;
        // SAFETY: the caller's promise, and a dense array has `len` elements from its address on.
        Ok(unsafe { SpanMut::from_raw(ctx, self.address, self.len()) })
    }
}

//! What a DLPack capsule says of an array, and the views and spans that stand for it.

use dlpark::TensorRef;
use dlpark::ffi::DLDeviceType;
use host::{Context, Error, Plain, Result, Scalar, Span, SpanMut, View, ViewMut};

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

    fn require_type<T>(&self) -> Result<()> {
        if self.element_bytes == size_of::<T>() { Ok(()) } else { Err(invalid("the arrays' types differ")) }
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

    /// # Safety
    /// The array must be on `ctx`'s device, and be as [`View::from_raw`] needs.
    pub unsafe fn view<'a, T: Scalar>(&self, ctx: &'a Context) -> Result<View<'a, T>> {
        let (shape, strides) = self.require_type::<T>().and_then(|()| self.layout())?;
        // SAFETY: the caller's promise.
        unsafe { View::from_raw(ctx, self.address, shape, strides) }
    }

    /// # Safety
    /// The array must be on `ctx`'s device, and be as [`ViewMut::from_raw`] needs.
    pub unsafe fn view_mut<'a, T: Scalar>(&self, ctx: &'a Context) -> Result<ViewMut<'a, T>> {
        let (shape, mut strides) = self.require_type::<T>().and_then(|()| self.layout())?;
        // DLPack lets the stride of an axis with one element be anything.
        (1..3).filter(|&axis| shape[axis] == 1).for_each(|axis| strides[axis] = 1);
        // SAFETY: the caller's promise.
        unsafe { ViewMut::from_raw(ctx, self.address, shape, strides) }
    }

    /// # Safety
    /// The array must be on `ctx`'s device, and be as [`Span::from_raw`] needs.
    pub unsafe fn span<'a, T: Plain>(&self, ctx: &'a Context) -> Result<Span<'a, T>> {
        self.require_type::<T>().and_then(|()| self.require_dense())?;
        // SAFETY: the caller's promise, and a dense array has `len` elements from its address on.
        Ok(unsafe { Span::from_raw(ctx, self.address, self.len()) })
    }

    /// # Safety
    /// The array must be on `ctx`'s device, and be as [`SpanMut::from_raw`] needs.
    pub unsafe fn span_mut<'a, T: Plain>(&self, ctx: &'a Context) -> Result<SpanMut<'a, T>> {
        self.require_type::<T>().and_then(|()| self.require_dense())?;
        // SAFETY: the caller's promise, and a dense array has `len` elements from its address on.
        Ok(unsafe { SpanMut::from_raw(ctx, self.address, self.len()) })
    }
}

//! Copies of arrays in host memory, on the device.

use crate::array::Array;
use host::{Buffer, Context, Error, Result};
use std::{ptr, slice};

/// An array on the device, with the memory that it lies in.
pub struct Staged {
    pub array: Array,
    buffer: Buffer<u8>,
}

impl Staged {
    /// A copy with the same strides, so a broadcast array stays small. One that is mostly gaps is packed.
    ///
    /// # Safety
    /// The array must be in host memory that is valid to read, from its lowest element to its highest.
    pub unsafe fn input(ctx: &Context, array: &Array) -> Result<Self> {
        if array.len() == 0 {
            return Self::output(ctx, array);
        }
        let ((low, high), size) = (array.reach(), array.element_bytes);
        let (before, elements) = (low.unsigned_abs() * size, high.abs_diff(low) + 1);
        let start = ptr::with_exposed_provenance(array.address as usize - before);
        // SAFETY: the caller's promise.
        let bytes = unsafe { slice::from_raw_parts(start, elements * size) };
        if elements <= 2 * array.len() {
            return Ok(Self::new(array.clone(), Buffer::from_slice(ctx, bytes)?, before));
        }
        let mut packed = Vec::new();
        let len = array.len() * size;
        packed
            .try_reserve_exact(len)
            .map_err(|_| Error::Device(format!("the host has no {len} bytes to spare")))?;
        pack(&mut packed, bytes, before, size, &array.axes);
        let (mut dense, mut stride) = (array.clone(), 1);
        for axis in dense.axes.iter_mut().rev() {
            (axis.1, stride) = (stride, stride * axis.0 as isize);
        }
        Ok(Self::new(dense, Buffer::from_slice(ctx, &packed)?, 0))
    }

    /// Room for what will be [copied back](Self::copy_to) to `array`.
    pub fn output(ctx: &Context, array: &Array) -> Result<Self> {
        array.require_dense()?;
        Ok(Self::new(array.clone(), Buffer::zeros(ctx, array.len() * array.element_bytes)?, 0))
    }

    fn new(array: Array, buffer: Buffer<u8>, offset: usize) -> Self {
        Self { array: Array { address: buffer.global().address() + offset as u64, ..array }, buffer }
    }

    /// # Safety
    /// `array` must be the one that this is the [`output`](Self::output) for, and be valid to write.
    pub unsafe fn copy_to(&self, array: &Array) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let start = ptr::with_exposed_provenance_mut(array.address as usize);
        // SAFETY: the caller's promise, and `output` found the array dense and of this size.
        host::unstable::read_into(&self.buffer, unsafe {
            slice::from_raw_parts_mut(start, self.buffer.len())
        })
    }
}

/// Appends, in row-major order, the elements whose first is at byte `at`.
fn pack(packed: &mut Vec<u8>, bytes: &[u8], at: usize, size: usize, axes: &[(usize, isize)]) {
    match axes {
        [] => packed.extend_from_slice(&bytes[at..at + size]),
        &[(length, 1)] => packed.extend_from_slice(&bytes[at..at + length * size]),
        [(length, stride), inner @ ..] => (0..*length as isize).for_each(|index| {
            pack(packed, bytes, at.wrapping_add_signed(index * stride * size as isize), size, inner)
        }),
    }
}

//! Arrays in device memory.

use super::{Context, Error, Result, Status, require};
use gpu_kernels::DType;
use simt::Global;
use std::marker::PhantomData;
use std::ops::Range;

/// A number type that a [`Buffer`] can hold.
pub trait Plain: bytemuck::Pod + Send + Sync + Sealed {}

/// No other crate can name this trait, which seals [`Plain`].
pub trait Sealed {}

macro_rules! plain {
    ($($number:ty),+) => {$(
        impl Sealed for $number {}
        impl Plain for $number {}
    )+};
}
plain!(u8, i32, u32, u64, f32, f64);

/// An array on the device, from the context's pool.
///
/// It is freed in the order of the context's stream, so it may be dropped while work there still uses it.
#[derive(Debug)]
pub struct Buffer<T> {
    ctx: Context,
    address: u64,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Plain> Buffer<T> {
    /// A copy of `values`.
    pub fn from_slice(ctx: &Context, values: &[T]) -> Result<Self> {
        let mut buffer = Self::unwritten(ctx, values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// `len` zeros.
    pub fn zeros(ctx: &Context, len: usize) -> Result<Self> {
        let buffer = Self::unwritten(ctx, len)?;
        if len > 0 {
            ctx.device().fill(buffer.address, 0, len * size_of::<T>())?;
        }
        Ok(buffer)
    }

    /// A buffer of whatever the memory last held.
    pub(crate) fn unwritten(ctx: &Context, len: usize) -> Result<Self> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory { bytes: usize::MAX })?;
        let address = if bytes == 0 { 0 } else { ctx.device().allocate(bytes)? };
        Ok(Self { ctx: ctx.clone(), address, len, element: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Replaces the contents, after the work that is on the context's stream.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        SpanMut::from(self).write(values)
    }

    /// Waits for the context's stream, and copies the contents to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read(0..self.len)
    }

    /// Waits for the context's stream, and copies some of the contents to the host.
    pub fn read(&self, range: Range<usize>) -> Result<Vec<T>> {
        require!(
            range.start <= range.end && range.end <= self.len,
            "{range:?} is not in a buffer of {}",
            self.len
        );
        SpanMut { ctx: &self.ctx, start: self.global().offset(range.start as i64), len: range.len() }.to_vec()
    }

    /// The address of the first element, for a kernel's arguments or another library.
    pub fn global(&self) -> Global<T> {
        Global::new(self.address)
    }

    pub(crate) fn context(&self) -> &Context {
        &self.ctx
    }
}

impl Buffer<u8> {
    /// The same memory as elements of another type.
    pub(crate) fn cast<T>(mut self) -> Buffer<T> {
        let len = std::mem::take(&mut self.len) / size_of::<T>();
        Buffer { ctx: self.ctx.clone(), address: self.address, len, element: PhantomData }
    }
}

impl Buffer<i32> {
    /// Waits, and reads the status codes that an operation wrote.
    pub(crate) fn statuses(&self) -> Result<Vec<Status>> {
        self.statuses_by(Status::from_code)
    }

    /// The same, for an operation whose codes this function reads.
    pub(crate) fn statuses_by(&self, read: fn(i32) -> Option<Status>) -> Result<Vec<Status>> {
        let read = |code| read(code).ok_or_else(|| Error::Device(format!("{code} is no status code")));
        self.to_vec()?.into_iter().map(read).collect()
    }

    /// Waits, and fails for the first matrix that did.
    pub(crate) fn check(&self, dtype: DType) -> Result<()> {
        Status::check(&self.statuses()?, dtype)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.len > 0 {
            self.ctx.device().free(self.address);
        }
    }
}

/// Device memory that an operation may write: a plan's workspace or its statuses.
#[derive(Debug)]
pub struct SpanMut<'a, T> {
    pub(crate) ctx: &'a Context,
    pub(crate) start: Global<T>,
    pub(crate) len: usize,
}

impl<'a, T: Plain> SpanMut<'a, T> {
    /// Borrows another library's memory.
    ///
    /// # Safety
    /// `address` must be that of `len` elements on `ctx`'s device. They must stay allocated, and
    /// nothing else may use them, until the work that is enqueued on the span has ended.
    pub unsafe fn from_raw(ctx: &'a Context, address: u64, len: usize) -> Self {
        Self { ctx, start: Global::new(address), len }
    }

    pub(crate) fn write(&mut self, values: &[T]) -> Result<()> {
        require!(values.len() == self.len, "{} values cannot fill a buffer of {}", values.len(), self.len);
        if values.is_empty() {
            Ok(())
        } else {
            self.ctx.device().upload(self.start.address(), bytemuck::cast_slice(values))
        }
    }

    pub(crate) fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = bytemuck::allocation::try_zeroed_vec(self.len).map_err(|()| {
            Error::Device(format!("the host has no memory for {} values; read fewer", self.len))
        })?;
        if !values.is_empty() {
            self.ctx.device().download(self.start.address(), bytemuck::cast_slice_mut(&mut values))?;
        }
        Ok(values)
    }
}

impl<'a, T: Plain> From<&'a mut Buffer<T>> for SpanMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self { ctx: &buffer.ctx, start: buffer.global(), len: buffer.len }
    }
}

impl<T> SpanMut<'_, T> {
    /// Fails unless this, the argument `what`, is aligned memory of `ctx` with room for `len` elements.
    pub(crate) fn require(&self, ctx: &Context, len: usize, what: &str) -> Result<()> {
        ctx.require_same(self.ctx, what)?;
        require!(self.len >= len, "the {what} must have {len} elements, but has {}", self.len);
        require!(
            self.start.address().is_multiple_of(size_of::<T>() as u64),
            "the {what} is not aligned to its elements"
        );
        Ok(())
    }
}

/// Device memory that an operation only reads: shifts, or the statuses of a factorization.
#[derive(Debug)]
pub struct Span<'a, T>(pub(crate) SpanMut<'a, T>);

impl<'a, T: Plain> Span<'a, T> {
    /// Borrows another library's memory.
    ///
    /// # Safety
    /// `address` must be that of `len` elements on `ctx`'s device. They must stay allocated, and
    /// nothing may write them, until the work that is enqueued on the span has ended.
    pub unsafe fn from_raw(ctx: &'a Context, address: u64, len: usize) -> Self {
        Self(SpanMut { ctx, start: Global::new(address), len })
    }
}

impl<'a, T: Plain> From<&'a Buffer<T>> for Span<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self(SpanMut { ctx: &buffer.ctx, start: buffer.global(), len: buffer.len })
    }
}

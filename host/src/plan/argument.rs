//! The arrays of a call, with their types as values, so that one plan can check those of any operation.

use super::Inherited;
use super::signature::{Form, Operand};
use crate::runtime::{
    Batch, Buffer, Context, Input, Layout, Result, Scalar, Span, SpanMut, View, ViewMut, require,
};
use gpu_kernels::{DType, Matrices, Shift, Typed};
use simt::{Global, Real};

/// Borrowed device memory, with what may come with an input.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    ctx: &'a Context,
    dtype: DType,
    address: u64,
    /// A span's is one long row.
    layout: Layout,
    /// The address of a shift for each matrix, or else the shift for all.
    shift: (u64, f64),
    pub(super) inherited: Inherited,
}

impl<'a> Argument<'a> {
    fn new(ctx: &'a Context, dtype: DType, address: u64, layout: Layout) -> Self {
        Self { ctx, dtype, address, layout, shift: (0, 0.0), inherited: Inherited::NONE }
    }

    /// Matrices to factor, with any shift for a batch of `count`.
    pub(crate) fn to_factor<T: Scalar>(input: &Input<'a, T>, count: usize) -> Result<Self> {
        require!(
            input.statuses.is_none(),
            "statuses go with a factor, but this operation takes the matrix itself"
        );
        let Some(shift) = &input.shift else { return Ok(input.view.into()) };
        require!(f64::is_finite(shift.all.into()), "the shift is {:?}, but must be finite", shift.all);
        if let Some(Span(each)) = &shift.each {
            each.require(input.view.ctx, count, "array of shifts")?;
            require!(each.len == count, "there are {} shifts for {count} matrices", each.len);
        }
        let each = shift.each.as_ref().map_or(0, |each| each.0.start.address());
        Ok(Self { shift: (each, shift.all.into()), ..input.view.into() })
    }

    /// Factors, with any statuses of their factorization.
    pub(crate) fn factors<T: Scalar>(input: Input<'a, T>) -> Result<Self> {
        require!(
            input.shift.is_none(),
            "a shift goes with a matrix to factor, but this operation takes a factor"
        );
        let Some(Span(statuses)) = input.statuses else { return Ok(input.view.into()) };
        let count = input.view.shape()[0];
        statuses.require(input.view.ctx, count, "factor's status array")?;
        Ok(Self { inherited: Inherited::new(statuses.start, count), ..input.view.into() })
    }

    /// Integers, such as pivots.
    pub(crate) fn integers(span: SpanMut<'a, i32>) -> Self {
        Self::new(span.ctx, DType::I32, span.start.address(), Layout::dense([1, 1, span.len]))
    }

    /// `[count, rows, columns]`.
    pub fn shape(&self) -> [usize; 3] {
        self.layout.shape
    }

    /// Fails unless this can stand for an operand of a plan on `ctx`.
    pub(super) fn require(&self, ctx: &Context, operand: &Operand) -> Result<()> {
        let (&Operand { name, dtype, shape, form }, given) = (operand, self.shape());
        ctx.require_same(self.ctx, name)?;
        require!(self.dtype == dtype, "the {name} must be of {dtype:?}, but is of {:?}", self.dtype);
        require!(
            self.address.is_multiple_of(dtype.bytes() as u64),
            "the {name} is not aligned to its elements"
        );
        if form == Form::Values {
            let (needed, len) = (operand.elements(), given.iter().product::<usize>());
            require!(len >= needed, "the {name} must have {needed} elements, but has {len}");
            return Ok(());
        }
        let serves_all = form == Form::OneOrAll && given == [1, shape[1], shape[2]];
        require!(
            given == shape || serves_all,
            "the plan is for shape {shape:?}, but the {name} has {given:?}"
        );
        Ok(())
    }

    /// The operand from matrix `first` on, as a [`Chunk`](super::Chunk) has it.
    pub(super) fn matrices<T>(&self, operand: &Operand, first: i64) -> Matrices<T> {
        let layout = if operand.form == Form::Values { Layout::dense(operand.shape) } else { self.layout };
        let mut matrices = layout.at(Global::NULL);
        let skipped = first * matrices.batch_stride * self.dtype.bytes() as i64;
        matrices.first.start = Global::new(self.address.wrapping_add_signed(skipped));
        matrices
    }

    pub(crate) fn shift<T: Real>(&self) -> Shift<T> {
        Shift { each: Global::new(self.shift.0), all: T::from_f64(self.shift.1) }
    }
}

#[cfg(feature = "unstable")]
impl<'a> Argument<'a> {
    /// Borrows another library's matrices. Values must be contiguous.
    ///
    /// # Safety
    /// As for [`View::from_raw`].
    pub unsafe fn from_raw(
        ctx: &'a Context,
        dtype: DType,
        address: u64,
        shape: [usize; 3],
        strides: [isize; 3],
    ) -> Self {
        Self::new(ctx, dtype, address, Layout { shape, strides })
    }

    /// Fails unless an output can have its strides.
    pub fn require_writable(&self) -> Result<()> {
        self.layout.require_writable()
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Its matrices, which must be of `T`.
    pub fn view<T: Scalar>(&self) -> Result<View<'a, T>> {
        require!(self.dtype == T::Device::DTYPE, "the arrays' types differ");
        Ok(View { ctx: self.ctx, start: Global::new(self.address), layout: self.layout })
    }

    /// Its values, which must be integers.
    pub(crate) fn integer_span(&self) -> Result<Span<'a, i32>> {
        require!(self.dtype == DType::I32, "the pivots must be of I32, but are of {:?}", self.dtype);
        Ok(Span(SpanMut {
            ctx: self.ctx,
            start: Global::new(self.address),
            len: self.shape().iter().product(),
        }))
    }

    /// Its values, which must be of `T`.
    pub(crate) fn span<T: Scalar>(&self) -> Result<Span<'a, T>> {
        let View { ctx, start, layout } = self.view()?;
        Ok(Span(SpanMut { ctx, start, len: layout.shape.iter().product() }))
    }
}

impl<'a, T: Scalar> From<View<'a, T>> for Argument<'a> {
    fn from(view: View<'a, T>) -> Self {
        Self::new(view.ctx, T::Device::DTYPE, view.start.address(), view.layout)
    }
}

impl<'a, T: Scalar> From<ViewMut<'a, T>> for Argument<'a> {
    fn from(view: ViewMut<'a, T>) -> Self {
        view.0.into()
    }
}

impl<'a, T: Scalar> From<SpanMut<'a, T>> for Argument<'a> {
    fn from(span: SpanMut<'a, T>) -> Self {
        Self::new(span.ctx, T::Device::DTYPE, span.start.address(), Layout::dense([1, 1, span.len]))
    }
}

impl<'a, T: Scalar> From<Span<'a, T>> for Argument<'a> {
    fn from(span: Span<'a, T>) -> Self {
        span.0.into()
    }
}

/// A result that a plan has allocated: row-major, and of any type.
#[derive(Debug)]
pub struct Array {
    bytes: Buffer<u8>,
    dtype: DType,
    shape: [usize; 3],
}

impl Array {
    pub(super) fn unwritten(ctx: &Context, operand: &Operand) -> Result<Self> {
        let bytes = Buffer::unwritten(ctx, operand.elements().saturating_mul(operand.dtype.bytes()))?;
        Ok(Self { bytes, dtype: operand.dtype, shape: operand.shape })
    }

    /// Borrows it.
    pub fn argument(&self) -> Argument<'_> {
        let (ctx, address) = (self.bytes.context(), self.bytes.global().address());
        Argument::new(ctx, self.dtype, address, Layout::dense(self.shape))
    }

    /// Its bytes as elements of `T`.
    pub fn into_buffer<T>(self) -> Buffer<T> {
        self.bytes.cast()
    }

    /// For an array of `T`.
    pub(crate) fn into_batch<T: Scalar>(self) -> Batch<T> {
        Batch::from_buffer(self.bytes.cast(), self.shape)
    }
}

//! Borrowed matrices with any strides.

use super::{Buffer, Context, Result, Scalar, require};
use gpu_kernels::{Matrices, Matrix};
use simt::Global;

/// Matrices to read. The shape is `[count, rows, columns]`, and the strides, in the same order, count
/// elements. A stride may be negative, or zero to repeat.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    pub(crate) ctx: &'a Context,
    pub(crate) start: Global<T>,
    pub(crate) layout: Layout,
}

/// Matrices to write. As for a BLAS, their rows or their columns are contiguous, their strides are
/// positive, and no two elements share an address.
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(crate) View<'a, T>);

impl<'a, T: Scalar> View<'a, T> {
    /// The matrices in `buffer` whose first element is at `offset`.
    pub fn new(buffer: &'a Buffer<T>, offset: usize, shape: [usize; 3], strides: [isize; 3]) -> Result<Self> {
        let layout = Layout { shape, strides };
        require!(
            layout.fits(offset, buffer.len()),
            "shape {shape:?} with strides {strides:?} at offset {offset} reaches outside a buffer of {}",
            buffer.len()
        );
        Ok(Self { ctx: buffer.context(), start: buffer.global().offset(offset as i64), layout })
    }

    /// Borrows another library's matrices, whose first element is at `address`.
    ///
    /// # Safety
    /// Every element must be in memory of `ctx`'s device that stays allocated, and that nothing
    /// writes, until the work that is enqueued on the view has ended.
    pub unsafe fn from_raw(
        ctx: &'a Context,
        address: u64,
        shape: [usize; 3],
        strides: [isize; 3],
    ) -> Result<Self> {
        let size = size_of::<T>();
        require!(
            address.is_multiple_of(size as u64),
            "address {address:#x} is not aligned to its {size}-byte elements"
        );
        Ok(Self { ctx, start: Global::new(address), layout: Layout { shape, strides } })
    }

    /// `[count, rows, columns]`.
    pub fn shape(&self) -> [usize; 3] {
        self.layout.shape
    }

    /// Each matrix transposed.
    pub fn transposed(mut self) -> Self {
        self.layout.shape.swap(1, 2);
        self.layout.strides.swap(1, 2);
        self
    }

    /// Fails unless this, the argument `what`, belongs to `ctx` and has the shape that a plan is for.
    pub(crate) fn require(&self, ctx: &Context, shape: [usize; 3], what: &str) -> Result<()> {
        ctx.require_same(self.ctx, what)?;
        require!(
            self.shape() == shape,
            "the plan is for shape {shape:?}, but the {what} has {:?}",
            self.shape()
        );
        Ok(())
    }

    /// The view as kernels take it.
    pub(crate) fn matrices(self) -> Matrices<T::Device> {
        self.layout.at(self.start.cast())
    }
}

impl<'a, T: Scalar> ViewMut<'a, T> {
    /// The matrices in `buffer` whose first element is at `offset`.
    pub fn new(
        buffer: &'a mut Buffer<T>,
        offset: usize,
        shape: [usize; 3],
        strides: [isize; 3],
    ) -> Result<Self> {
        Self::writable(View::new(buffer, offset, shape, strides)?)
    }

    /// Borrows another library's matrices, whose first element is at `address`.
    ///
    /// # Safety
    /// Every element must be in memory of `ctx`'s device that stays allocated, and that nothing else
    /// reads or writes, until the work that is enqueued on the view has ended.
    pub unsafe fn from_raw(
        ctx: &'a Context,
        address: u64,
        shape: [usize; 3],
        strides: [isize; 3],
    ) -> Result<Self> {
        // SAFETY: the caller promises more than a view needs.
        Self::writable(unsafe { View::from_raw(ctx, address, shape, strides) }?)
    }

    /// Each matrix transposed.
    pub fn transposed(self) -> Self {
        Self(self.0.transposed())
    }

    fn writable(view: View<'a, T>) -> Result<Self> {
        view.layout.require_writable().map(|()| Self(view))
    }
}

/// No GPU holds a matrix this large, and below it all indices of tiles fit in 32 bits.
const MAX_ORDER: usize = 1 << 20;

/// Fails unless a shape is one of square matrices, as `operation` needs.
pub(crate) fn require_square([_, rows, columns]: [usize; 3], operation: &str) -> Result<()> {
    require!(rows == columns, "{operation} needs square matrices, but these are {rows} × {columns}");
    require!(rows <= MAX_ORDER, "order {rows} is past the limit of {MAX_ORDER}");
    Ok(())
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub shape: [usize; 3],
    pub strides: [isize; 3],
}

impl Layout {
    pub fn dense(shape: [usize; 3]) -> Self {
        let [_, rows, columns] = shape;
        Self { shape, strides: [rows.wrapping_mul(columns) as isize, columns as isize, 1] }
    }

    /// Matrices with this layout, as kernels take them: a single one repeats. Rows and columns must fit in 32 bits.
    pub fn at<T>(self, start: Global<T>) -> Matrices<T> {
        let [_, rows, columns] = self.shape.map(|length| length as u32);
        // The stride of an axis with one element means nothing, and may be too large to multiply.
        let [batch_stride, row_stride, column_stride] =
            std::array::from_fn(|axis| if self.shape[axis] > 1 { self.strides[axis] as i64 } else { 1 });
        Matrices {
            first: Matrix { start, row_stride, column_stride, rows, columns },
            batch_stride: if self.shape[0] > 1 { batch_stride } else { 0 },
        }
    }

    /// The last index and the stride of each axis that has more than one element.
    fn axes(self) -> impl Iterator<Item = (i128, i128)> {
        let axes = self.shape.into_iter().zip(self.strides);
        axes.filter(|&(length, _)| length > 1).map(|(length, stride)| (length as i128 - 1, stride as i128))
    }

    fn fits(self, offset: usize, len: usize) -> bool {
        let reach = |side: fn(i128, i128) -> i128| {
            self.axes().fold(offset as i128, |at, (last, stride)| at.saturating_add(side(last * stride, 0)))
        };
        self.shape.contains(&0) || (reach(i128::min) >= 0 && reach(i128::max) < len as i128)
    }

    pub fn require_writable(self) -> Result<()> {
        let Self { shape, strides } = self;
        require!(
            self.is_writable(),
            "shape {shape:?} with strides {strides:?} cannot be written: an output needs contiguous rows or \
             columns, positive strides, and no overlap"
        );
        Ok(())
    }

    pub fn is_writable(self) -> bool {
        let mut axes: Vec<_> = self.axes().collect();
        axes.sort_by_key(|&(_, stride)| stride);
        let step_over = |reach: i128, &(last, stride): &(i128, i128)| {
            (stride > reach).then(|| reach.saturating_add(last * stride))
        };
        let contiguous = self.strides[1..].contains(&1) || self.shape[1..] == [1, 1];
        self.shape.contains(&0) || (contiguous && axes.iter().try_fold(0, step_over).is_some())
    }
}

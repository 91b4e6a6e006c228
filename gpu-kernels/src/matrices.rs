//! Strided matrices in global memory. Strides count elements, and may be zero or negative.

use simt::Global;

/// One matrix.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Matrix<T> {
    /// Element (0, 0).
    pub start: Global<T>,
    /// From one row to the next.
    pub row_stride: i64,
    /// From one column to the next.
    pub column_stride: i64,
    /// The number of rows.
    pub rows: u32,
    /// The number of columns.
    pub columns: u32,
}

impl<T: Copy> Matrix<T> {
    /// The address of an element.
    #[inline(always)]
    pub fn at(self, row: u32, column: u32) -> Global<T> {
        self.start.offset(i64::from(row) * self.row_stride + i64::from(column) * self.column_stride)
    }

    /// The `width` columns from `first` on, or as many as there are.
    #[inline(always)]
    pub fn strip(self, first: u32, width: u32) -> Self {
        Self { start: self.at(0, first), columns: (self.columns - first).min(width), ..self }
    }

    /// Whether neighbours in a row lie closer together than neighbours in a column.
    #[inline(always)]
    pub fn is_row_major(self) -> bool {
        self.column_stride.unsigned_abs() <= self.row_stride.unsigned_abs()
    }

    /// Whether every row is a whole number of aligned 16-byte vectors.
    #[inline(always)]
    pub fn has_vector_rows(self) -> bool {
        let lengths = (self.row_stride as u32 | self.columns).wrapping_mul(size_of::<T>() as u32);
        self.column_stride == 1 && (self.start.address() as u32 | lengths).is_multiple_of(16)
    }
}

/// A batch of matrices of one shape.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Matrices<T> {
    /// Matrix 0.
    pub first: Matrix<T>,
    /// From one matrix to the next.
    pub batch_stride: i64,
}

impl<T: Copy> Matrices<T> {
    /// Row-major matrices, one after the other.
    pub fn dense(start: Global<T>, rows: u32, columns: u32) -> Self {
        let first = Matrix { start, row_stride: columns.into(), column_stride: 1, rows, columns };
        Self { first, batch_stride: i64::from(rows) * i64::from(columns) }
    }

    /// Matrix `index`.
    #[inline(always)]
    pub fn get(self, index: u32) -> Matrix<T> {
        self.skip(index.into()).first
    }

    /// The batch without its first `count` matrices.
    #[inline(always)]
    pub fn skip(mut self, count: i64) -> Self {
        self.first.start = self.first.start.offset(count * self.batch_stride);
        self
    }

    /// The same part of each matrix.
    pub fn part(mut self, rows: core::ops::Range<u32>, columns: core::ops::Range<u32>) -> Self {
        self.first.start = self.first.at(rows.start, columns.start);
        (self.first.rows, self.first.columns) = (rows.end - rows.start, columns.end - columns.start);
        self
    }

    /// Each matrix with its columns in the opposite order.
    pub fn columns_reversed(mut self) -> Self {
        self.first.start = self.first.at(0, self.first.columns.saturating_sub(1));
        self.first.column_stride = -self.first.column_stride;
        self
    }

    /// Each matrix transposed.
    pub fn transposed(mut self) -> Self {
        core::mem::swap(&mut self.first.rows, &mut self.first.columns);
        core::mem::swap(&mut self.first.row_stride, &mut self.first.column_stride);
        self
    }
}

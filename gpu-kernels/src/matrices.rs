//! Strided matrices in global memory. Strides count elements, and may be zero or negative.

use simt::{Global, Real};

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
    pub fn block_column(self, first: u32, width: u32) -> Self {
        Self { start: self.at(0, first), columns: (self.columns - first).min(width), ..self }
    }

    /// The transpose.
    #[inline(always)]
    pub fn transposed(self) -> Self {
        let Self { start, row_stride, column_stride, rows, columns } = self;
        Self { start, row_stride: column_stride, column_stride: row_stride, rows: columns, columns: rows }
    }

    /// The same with its rows in the opposite order.
    #[inline(always)]
    pub fn rows_reversed(self) -> Self {
        Self { start: self.at(self.rows.saturating_sub(1), 0), row_stride: -self.row_stride, ..self }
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

    /// The rows and columns of each.
    #[inline(always)]
    pub fn size(self) -> [u32; 2] {
        [self.first.rows, self.first.columns]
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

    /// The same address, shape and strides, with another type of element.
    pub fn cast<U>(self) -> Matrices<U> {
        let Matrix { start, row_stride, column_stride, rows, columns } = self.first;
        let first = Matrix { start: start.cast(), row_stride, column_stride, rows, columns };
        Matrices { first, batch_stride: self.batch_stride }
    }

    /// Each matrix with its columns in the opposite order.
    pub fn columns_reversed(self) -> Self {
        self.transposed().rows_reversed().transposed()
    }

    /// Each matrix with its rows in the opposite order.
    pub fn rows_reversed(self) -> Self {
        Self { first: self.first.rows_reversed(), ..self }
    }

    /// The diagonal of each, as one row.
    pub fn diagonals(self) -> Self {
        let Matrix { start, row_stride, column_stride, rows, columns } = self.first;
        let step = row_stride + column_stride;
        Self {
            first: Matrix {
                start,
                row_stride: step,
                column_stride: step,
                rows: 1,
                columns: rows.min(columns),
            },
            ..self
        }
    }

    /// Each matrix transposed.
    pub fn transposed(self) -> Self {
        Self { first: self.first.transposed(), ..self }
    }
}

/// What is added to the diagonal of each matrix of a batch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shift<T> {
    /// A value for each matrix, or null.
    pub each: Global<T>,
    /// If that is null, the value for all.
    pub all: T,
}

impl<T: Real> Shift<T> {
    /// No shift.
    pub const NONE: Self = Self { each: Global::NULL, all: T::ZERO };

    /// The shift of a matrix.
    #[inline(always)]
    pub fn get(self, matrix: u32) -> T {
        if self.each.is_null() { self.all } else { self.each.at(matrix).load() }
    }

    /// The shifts without those of the first `count` matrices.
    pub fn skip(self, count: i64) -> Self {
        if self.each.is_null() { self } else { Self { each: self.each.offset(count), ..self } }
    }
}

/// Householder reflectors in the form that LAPACK's `geqrf` gives.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Factored<T> {
    /// R and the reflectors.
    pub raw: Matrices<T>,
    /// One row for each matrix, with a τ for each reflector.
    pub tau: Matrices<T>,
}

impl<T: Copy> Factored<T> {
    /// The number of reflectors.
    #[inline(always)]
    pub fn reflectors(&self) -> u32 {
        self.tau.first.columns
    }

    /// Some columns from their diagonal down, with the τ that they have.
    pub fn panel(self, columns: core::ops::Range<u32>) -> Self {
        let tau = self.tau.part(0..1, columns.start..columns.end.min(self.reflectors()));
        Self { raw: self.raw.part(columns.start..self.raw.first.rows, columns), tau }
    }

    /// The batch without its first `count` matrices.
    pub fn skip(self, count: i64) -> Self {
        Self { raw: self.raw.skip(count), tau: self.tau.skip(count) }
    }
}

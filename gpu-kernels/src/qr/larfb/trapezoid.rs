//! The operands of the products, and how a lane loads its part of one.

use crate::{Matrices, Matrix};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::Real;

/// Matrices with ones on some diagonal, and zeros above it. Below it they are what is stored, and zero where that ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Trapezoid<T> {
    /// What is stored.
    pub stored: Matrices<T>,
    /// The row in which the first column has its one.
    pub diagonal: i32,
}

impl<T: Real> Trapezoid<T> {
    /// Matrices that are just what is stored.
    pub fn plain(stored: Matrices<T>) -> Self {
        Self { stored, diagonal: -(1 << 30) }
    }

    /// The rows from here on are zero.
    #[inline(always)]
    pub(super) fn height(&self) -> u32 {
        self.stored.first.rows.max((self.diagonal + self.stored.first.columns as i32).max(0) as u32)
    }

    /// Whether the diagonal reaches the rows from `top` on, in the columns before `end`.
    #[inline(always)]
    pub(super) fn reaches(&self, top: u32, end: u32) -> bool {
        (top as i32) < self.diagonal + end as i32
    }

    /// An entry, given what is stored in its place.
    #[inline(always)]
    pub(super) fn entry(&self, row: u32, column: u32, stored: T) -> T {
        let one_at = self.diagonal + column as i32;
        select_unpredictable(
            row as i32 > one_at,
            stored,
            select_unpredictable(row as i32 == one_at, T::ONE, T::ZERO),
        )
    }
}

/// Every eighth row from `row` on, and in those every fourth column from `column` on. Columns past the last are zero.
/// Rows past the last repeat it, and give sums that are never stored.
#[inline(always)]
pub(super) fn load<T: Real, const ROWS: usize, const TERMS: usize>(
    matrix: Matrix<T>,
    row: u32,
    column: u32,
) -> [[T; TERMS]; ROWS] {
    let mut next: [_; ROWS] = from_fn(|i| matrix.at((row + 8 * i as u32).min(matrix.rows - 1), column));
    let mut entries = [[T::ZERO; TERMS]; ROWS];
    for k in 0..TERMS {
        for i in 0..ROWS {
            if column + 4 * (k as u32) < matrix.columns {
                entries[i][k] = next[i].load();
            }
            next[i] = next[i].offset(4 * matrix.column_stride);
        }
    }
    entries
}

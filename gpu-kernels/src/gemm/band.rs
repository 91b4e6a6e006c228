//! A range of diagonals, which describes a triangle of a matrix wherever that starts.

use core::ops::Range;

/// The entries (i, j) with `lowest ≤ j − i ≤ highest`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Band {
    lowest: i32,
    highest: i32,
}

impl Band {
    /// The whole matrix.
    pub const ALL: Self = Self { lowest: -i32::MAX, highest: i32::MAX };

    /// The entries on and below a diagonal. The main one is 0, and those above it are positive.
    pub const fn lower(diagonal: i32) -> Self {
        Self { highest: diagonal, ..Self::ALL }
    }

    /// The entries on and above a diagonal.
    pub const fn upper(diagonal: i32) -> Self {
        Self { lowest: diagonal, ..Self::ALL }
    }

    /// The same entries in the transpose.
    pub const fn transposed(self) -> Self {
        Self { lowest: -self.highest, highest: -self.lowest }
    }

    /// The columns in which any of these rows has an entry, in a matrix of `width` columns.
    #[inline(always)]
    pub fn columns(self, rows: Range<u32>, width: u32) -> Range<u32> {
        let column = |row: u32, diagonal: i32| row.saturating_add_signed(diagonal).min(width);
        column(rows.start, self.lowest)..column(rows.end, self.highest)
    }
}

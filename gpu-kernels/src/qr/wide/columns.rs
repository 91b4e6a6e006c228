//! A warp's 16 columns of a matrix, 32 rows at a time, as the tensor cores have them: transposed, and laid out as a
//! result. The same registers, once split, are a left operand. So a column passes through no shared memory.

use super::tape::scales_for;
use crate::Matrix;
use crate::qr::scaling::largest;
use crate::tile::format::{Chunk, Fp16, product_from_registers};
use crate::tile::{Bits, TILE, all_reduce_among};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::mma::accumulator_position;
use simt::warp::lane_id;
use simt::{Global, Real, Shared};

/// A lane's part of 32 rows. It has two columns, and in each a pair of neighbours from every eight rows.
pub(super) type Slice = [f32; 16];

/// A lane's part of 128 rows.
pub(super) type Slices = [Slice; 4];

/// The columns in global memory.
#[derive(Clone, Copy)]
pub(super) struct OwnColumns {
    pub matrix: Matrix<f32>,
    /// The first of them.
    pub left: u32,
    /// Whether they are the identity's, and the matrix is not read.
    pub is_identity: bool,
}

impl OwnColumns {
    /// Reads the rows from `top` on. What lies outside the matrix is zero.
    #[inline(always)]
    pub fn load(self, top: u32) -> Slice {
        let mut values = [0.0; 16];
        if self.is_identity {
            let (row, column) = self.corner(top);
            return from_fn(|i| {
                let (right, down) = accumulator_position(0, i as u32);
                select_unpredictable(column.wrapping_sub(row) == down.wrapping_sub(right), 1.0, 0.0)
            });
        }
        self.for_each_inside(top, |i, at, is_pair| match is_pair {
            true => [values[i], values[i + 1]] = at.cast::<[f32; 2]>().load(),
            false => values[i] = at.load(),
        });
        values
    }

    #[inline(always)]
    pub fn store(self, top: u32, values: Slice) {
        self.for_each_inside(top, |i, at, is_pair| match is_pair {
            true => at.cast().store([values[i], values[i + 1]]),
            false => at.store(values[i]),
        });
    }

    /// The row and the column of this lane's first value.
    #[inline(always)]
    fn corner(self, top: u32) -> (u32, u32) {
        let (right, down) = accumulator_position(lane_id(), 0);
        (top + down, self.left + right)
    }

    /// Visits the values that the matrix has, in pairs where those are aligned neighbours. Away from the edges there is
    /// nothing to check, and the offsets along the dense direction are constants.
    #[inline(always)]
    fn for_each_inside(self, top: u32, mut visit: impl FnMut(usize, Global<f32>, bool)) {
        let (matrix @ Matrix { start, row_stride, column_stride, rows, columns }, (row, column)) =
            (self.matrix, self.corner(top));
        let (first, is_inner) = (matrix.at(row, column), (top + TILE <= rows) & (self.left + 16 <= columns));
        let place = |i: usize, [row_stride, column_stride]: [i64; 2]| {
            let (right, down) = accumulator_position(0, i as u32);
            first.offset(i64::from(down) * row_stride + i64::from(right) * column_stride)
        };
        if is_inner & (column_stride == 1) {
            (0..16).for_each(|i| visit(i, place(i, [row_stride, 1]), false));
        } else if is_inner & (row_stride == 1) & (column_stride & 1 == 0) & start.address().is_multiple_of(8)
        {
            (0..8).for_each(|pair| visit(2 * pair, place(2 * pair, [1, column_stride]), true));
        } else if top < rows {
            let (height, width) = (rows.saturating_sub(row), columns.saturating_sub(column));
            for i in 0..16 {
                let (right, down) = accumulator_position(0, i as u32);
                if (down < height) & (right < width) {
                    visit(i, place(i, [row_stride, column_stride]), false);
                }
            }
        }
    }
}

/// A slice as a left operand: each column scaled by a power of two, and split in FP16.
#[derive(Clone, Copy)]
pub(super) struct Split {
    quarters: [[u32; 4]; 4],
    /// What the product of each of the lane's two columns is multiplied by.
    pub factors: [f32; 2],
}

impl Split {
    /// Products with it are also multiplied by `factor`.
    #[inline(always)]
    pub fn new(values: Slice, factor: f32) -> Self {
        // Four neighbouring lanes share a column.
        let scales: [_; 2] = from_fn(|half| {
            let own = largest::<f32, 8>(from_fn(|i| values[i / 2 * 4 + 2 * half + i % 2]));
            scales_for(all_reduce_among(own, 0..2, f32::larger).exponent())
        });
        let mut quarters = [[0; 4]; 4];
        for pair in 0..8 {
            let scaled = from_fn(|e| values[2 * pair + e] * scales[pair % 2][0]);
            (quarters[pair / 4][pair % 4], quarters[2 + pair / 4][pair % 4]) = Fp16::split_pair(scaled);
        }
        Self { quarters, factors: scales.map(|[_, back]| back * factor) }
    }

    /// The same, with a further factor for each of the two columns.
    #[inline(always)]
    pub fn times(self, factors: [f32; 2]) -> Self {
        Self { factors: from_fn(|half| self.factors[half] * factors[half]), ..self }
    }

    /// Has a warpgroup add its product with a k-slice of a square.
    #[inline(always)]
    pub fn add_product(self, sums: &mut Slices, b: Shared<Chunk>) {
        let product = product_from_registers::<Fp16>(self.quarters, b);
        for i in 0..64 {
            sums[i / 16][i % 16] = Real::mul_add(product[i], self.factors[i / 2 % 2], sums[i / 16][i % 16]);
        }
    }
}

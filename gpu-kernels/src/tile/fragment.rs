//! A 32×32 block in the registers of a warp, and its products with blocks in shared memory.
//!
//! Lane `4g + t` holds eight entries of each of the columns g, g + 8, g + 16 and g + 24:
//!
//! ```text
//!            g = 0  1 … 7   0  1 … 7   …
//!   rows 0, 1    0  4   28  0  4   28        the lane that holds each pair of rows;
//!   rows 2, 3    1  5   29  1  5   29        rows 8 to 15 repeat the pattern, and so on.
//!   rows 4, 5    2  6   30  2  6   30
//!   rows 6, 7    3  7   31  3  7   31
//! ```
//!
//! Transposed, that is how the tensor cores want both a left operand and a result. So a fragment C
//! takes part in `Vᵀ·C` and in `C -= V·W` where it lies, and four lanes share each column's dot product.

use super::terms::Quad;
use super::{BLOCK, Block, Terms};
use crate::Matrix;
use core::array::from_fn;
use simt::warp::lane_id;

/// One lane's four columns.
#[derive(Clone, Copy)]
pub struct Fragment<T>(pub [[T; 8]; 4]);

/// The row, counted from a lane's first, of its `i`th entry in a column.
const fn down(i: usize) -> u32 {
    (i / 2 * 8 + i % 2) as u32
}

/// This lane's first row and column.
#[inline(always)]
fn origin() -> (u32, u32) {
    (lane_id() % 4 * 2, lane_id() / 4)
}

impl<T: Terms> Fragment<T> {
    /// All zeros.
    pub const ZERO: Self = Self([[T::ZERO; 8]; 4]);

    /// The column that this lane holds as its `q`th.
    #[inline(always)]
    pub fn own_column(q: usize) -> u32 {
        origin().1 + 8 * q as u32
    }

    /// The fragment of `element(row, q, old)`, where `q` says which of this lane's columns it is in.
    #[inline(always)]
    pub fn map(self, mut element: impl FnMut(u32, usize, T) -> T) -> Self {
        Self(from_fn(|q| from_fn(|i| element(origin().0 + down(i), q, self.0[q][i]))))
    }

    /// Reads the `index`th 32 rows of a matrix's first 32 columns. What lies outside it is zero.
    #[inline(always)]
    pub fn load(matrix: Matrix<T>, index: u32) -> Self {
        let mut fragment = Self::ZERO;
        Self::for_each_inside(matrix, index, |q, i, at| fragment.0[q][i] = at.load());
        fragment
    }

    /// Writes what [`load`](Self::load) reads.
    #[inline(always)]
    pub fn store(&self, matrix: Matrix<T>, index: u32) {
        Self::for_each_inside(matrix, index, |q, i, at| at.store(self.0[q][i]));
    }

    #[inline(always)]
    fn for_each_inside(matrix: Matrix<T>, index: u32, mut visit: impl FnMut(usize, usize, simt::Global<T>)) {
        let (top, left) = (index * BLOCK + origin().0, origin().1);
        let mut row = matrix.at(top, left);
        for i in 0..8 {
            for q in 0..4 {
                if (top + down(i) < matrix.rows) & (left + 8 * (q as u32) < matrix.columns) {
                    visit(q, i, row.offset(8 * q as i64 * matrix.column_stride));
                }
            }
            row = row.offset(i64::from(down(i + 1) - down(i)) * matrix.row_stride);
        }
    }

    /// This lane's rows of column `8q + g`.
    #[inline(always)]
    pub fn column(&self, q: usize, g: u32) -> [T; 8] {
        from_fn(|i| self.0[q][i].shuffle(4 * g + lane_id() % 4))
    }

    /// Hands each entry of row `8p + r` to `take(column, entry)`, and leaves zeros in its place.
    #[inline(always)]
    pub fn take_row(&mut self, p: usize, r: u32, take: impl Fn(u32, T)) {
        for e in 0..2 {
            if origin().0 + e as u32 == r {
                for q in 0..4 {
                    take(Self::own_column(q), core::mem::replace(&mut self.0[q][2 * p + e], T::ZERO));
                }
            }
        }
    }

    /// Adds `Cᵀ·V` to `sums`, where C is this fragment.
    #[inline(always)]
    pub fn project<const ACCURATE: bool>(&self, v: Block<T>, sums: &mut Projection<T>) {
        let (t, g) = (lane_id() % 4, lane_id() / 4);
        for p in 0..4 {
            let rows: [[T; 4]; 2] = from_fn(|e| v.corner(2 * t, 4 * g).at(down(2 * p + e), 0).load_array());
            for half in 0..2 {
                let left = from_fn(|i| from_fn(|e| self.0[2 * half + i][2 * p + e].term()));
                for n in 0..4 {
                    let sum = &mut sums.0[half][n];
                    *sum = T::add_product::<ACCURATE>(*sum, left, from_fn(|e| rows[e][n].term()));
                }
            }
        }
    }

    /// Subtracts `V·Wᵀ`. A sum does not care which lane brings which term, so each brings eight neighbours.
    #[inline(always)]
    pub fn subtract_product<const ACCURATE: bool>(&mut self, v: Block<T>, w: Block<T>) {
        let (t, g) = (lane_id() % 4, lane_id() / 4);
        let terms = |block: Block<T>, patch: usize| {
            block.corner(g, 8 * t).at(8 * patch as u32, 0).load_array::<8>().map(T::term)
        };
        for half in 0..2 {
            let left = [terms(w, 2 * half), terms(w, 2 * half + 1)];
            for p in 0..4 {
                let (right, mut sum) = (terms(v, p), [[-T::ZERO; 2]; 2]);
                for k in 0..4 {
                    let pair = |terms: [T::Term; 8]| [terms[2 * k], terms[2 * k + 1]];
                    sum = T::add_product::<ACCURATE>(sum, left.map(pair), pair(right));
                }
                for i in 0..4 {
                    self.0[2 * half + i / 2][2 * p + i % 2] -= sum[i / 2][i % 2];
                }
            }
        }
    }
}

/// A sum of products `Cᵀ·V`, of which lane `4g + t` holds columns `8t..8t + 8` of rows g, g + 8, ….
#[derive(Clone, Copy)]
pub struct Projection<T>([[Quad<T>; 4]; 2]);

impl<T: Terms> Projection<T> {
    /// The empty sum.
    pub const ZERO: Self = Self([[[[T::ZERO; 2]; 2]; 4]; 2]);

    /// Writes the sum to shared memory.
    #[inline(always)]
    pub fn store(self, block: Block<T>) {
        for q in 0..4 {
            let row = block.corner(lane_id() / 4, lane_id() % 4 * 8).at(8 * q as u32, 0);
            row.store_array::<8>(from_fn(|i| self.0[q / 2][i % 4][q % 2][i / 4]));
        }
    }
}

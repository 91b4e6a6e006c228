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
//! takes part in `Cᵀ·V` and in `C -= V·Wᵀ` where it lies, and four lanes share each column's dot product.
//! The products go by [`Half`]s of 16 columns, which keeps their code and their registers small.

use super::terms::Quad;
use super::{BLOCK, Block, Terms};
use crate::Matrix;
use core::array::from_fn;
use simt::Global;
use simt::warp::lane_id;

/// One lane's part of `8 * Q` columns.
#[derive(Clone, Copy)]
pub struct Fragment<T, const Q: usize = 4>(pub [[T; 8]; Q]);

/// Sixteen columns of a fragment.
pub type Half<T> = Fragment<T, 2>;

/// The row, counted from a lane's first, of its `i`th entry in a column.
const fn down(i: usize) -> u32 {
    (i / 2 * 8 + i % 2) as u32
}

/// This lane's t and g.
#[inline(always)]
fn place() -> (u32, u32) {
    (lane_id() % 4, lane_id() / 4)
}

impl<T: Terms, const Q: usize> Fragment<T, Q> {
    /// All zeros.
    pub const ZERO: Self = Self([[T::ZERO; 8]; Q]);

    /// From a value for column c in lane c, those for this lane's columns.
    #[inline(always)]
    pub fn for_own_columns(value: T) -> [T; Q] {
        from_fn(|q| value.shuffle(place().1 + 8 * q as u32))
    }

    /// Reads a block's first columns.
    #[inline(always)]
    pub fn read(block: Block<T>) -> Self {
        let own = block.corner(2 * place().0, place().1);
        Self(from_fn(|q| from_fn(|i| own.at(down(i), 8 * q as u32).load())))
    }

    /// Writes what [`read`](Self::read) reads.
    #[inline(always)]
    pub fn write(&self, block: Block<T>) {
        let own = block.corner(2 * place().0, place().1);
        for at in 0..8 * Q {
            own.at(down(at % 8), (at / 8 * 8) as u32).store(self.0[at / 8][at % 8]);
        }
    }

    /// Reads the `index`th 32 rows of a matrix's first columns. What lies outside it is zero.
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
    fn for_each_inside(matrix: Matrix<T>, index: u32, mut visit: impl FnMut(usize, usize, Global<T>)) {
        let (top, left) = (index * BLOCK + 2 * place().0, place().1);
        let mut row = matrix.at(top, left);
        for i in 0..8 {
            for q in 0..Q {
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
        from_fn(|i| self.0[q][i].shuffle(4 * g + place().0))
    }

    /// Hands each entry of row `8p + r` to `take(column, entry)`, and leaves zeros in its place.
    #[inline(always)]
    pub fn take_row(&mut self, p: usize, r: u32, take: impl Fn(u32, T)) {
        for e in 0..2 {
            if 2 * place().0 + e as u32 == r {
                for q in 0..Q {
                    take(place().1 + 8 * q as u32, core::mem::replace(&mut self.0[q][2 * p + e], T::ZERO));
                }
            }
        }
    }
}

impl<T: Terms> Half<T> {
    /// Subtracts `V·Wᵀ`.
    #[inline(always)]
    pub fn subtract_product<const ACCURATE: bool>(&mut self, v: Block<T>, w: &Weights<T>) {
        for p in 0..4 {
            let (right, mut sum) = (eight_terms(v, p), [[-T::ZERO; 2]; 2]);
            for k in 0..4 {
                let pair = |terms: [T::Term; 8]| [terms[2 * k], terms[2 * k + 1]];
                sum = T::add_product::<ACCURATE>(sum, w.0.map(pair), pair(right));
            }
            for i in 0..4 {
                self.0[i / 2][2 * p + i % 2] -= sum[i / 2][i % 2];
            }
        }
    }
}

/// The 16 rows of W that go with a half, ready for the tensor cores.
pub struct Weights<T: Terms>([[T::Term; 8]; 2]);

impl<T: Terms> Weights<T> {
    /// A block's first rows.
    #[inline(always)]
    pub fn read(block: Block<T>) -> Self {
        Self(from_fn(|patch| eight_terms(block, patch)))
    }
}

/// A sum does not care which lane brings which term, so each brings eight neighbours from row `8 * patch + g`.
#[inline(always)]
fn eight_terms<T: Terms>(block: Block<T>, patch: usize) -> [T::Term; 8] {
    block.corner(place().1, 8 * place().0).at(8 * patch as u32, 0).load_array::<8>().map(T::term)
}

/// A sum of products `Cᵀ·V` for halves C. Lane `4g + t` holds columns `8t..8t + 8` of rows g and g + 8.
#[derive(Clone, Copy)]
pub struct Projection<T>([Quad<T>; 4]);

impl<T: Terms> Projection<T> {
    /// The empty sum.
    pub const ZERO: Self = Self([[[T::ZERO; 2]; 2]; 4]);

    /// Adds a product.
    #[inline(always)]
    pub fn add<const ACCURATE: bool>(&mut self, c: &Half<T>, v: Block<T>) {
        let own = v.corner(2 * place().0, 4 * place().1);
        for p in 0..4 {
            let rows: [[T; 4]; 2] = from_fn(|e| own.at(down(2 * p + e), 0).load_array());
            let left = from_fn(|q| from_fn(|e| c.0[q][2 * p + e].term()));
            for n in 0..4 {
                self.0[n] = T::add_product::<ACCURATE>(self.0[n], left, from_fn(|e| rows[e][n].term()));
            }
        }
    }

    /// Writes the sum to a block's first rows.
    #[inline(always)]
    pub fn write(self, block: Block<T>) {
        for q in 0..2 {
            let row = block.corner(place().1, 8 * place().0).at(8 * q as u32, 0);
            row.store_array::<8>(from_fn(|i| self.0[i % 4][q][i / 4]));
        }
    }
}

//! A 32×32 tile in the registers of a warp, and its products with tiles in shared memory.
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
//! With `HALVES` = 1, a product covers only the first 16 columns of C.

use super::split::Quad;
use super::{SplitOperand, TILE, Tile, WholeTile};
use crate::Matrix;
use core::array::from_fn;
use simt::warp::lane_id;
use simt::{Global, Shared};

/// One lane's four columns.
#[derive(Clone, Copy)]
pub struct Fragment<T>(pub [[T; 8]; 4]);

/// The row, counted from a lane's first, of its `i`th entry in a column.
const fn down(i: usize) -> u32 {
    (i / 2 * 8 + i % 2) as u32
}

/// This lane's t and g, as in the diagram.
#[inline(always)]
fn place() -> (u32, u32) {
    (lane_id() % 4, lane_id() / 4)
}

impl<T: SplitOperand> Fragment<T> {
    /// All zeros.
    pub const ZERO: Self = Self([[T::ZERO; 8]; 4]);

    /// Lane c brings a value for column c. Each lane gets the values for its own four columns.
    #[inline(always)]
    pub fn for_own_columns(value: T) -> [T; 4] {
        from_fn(|q| value.shuffle(place().1 + 8 * q as u32))
    }

    /// Reads a tile.
    #[inline(always)]
    pub fn read(tile: Tile<T>) -> Self {
        let own = tile.corner(2 * place().0, place().1);
        Self(from_fn(|q| from_fn(|i| own.at(down(i), 8 * q as u32).load())))
    }

    /// Writes what [`read`](Self::read) reads.
    #[inline(always)]
    pub fn write(&self, tile: Tile<T>) {
        let own = tile.corner(2 * place().0, place().1);
        for at in 0..32 {
            own.at(down(at % 8), (at / 8 * 8) as u32).store(self.0[at / 8][at % 8]);
        }
    }

    /// Reads the transpose of a tile.
    #[inline(always)]
    pub fn read_transposed(tile: Tile<T>) -> Self {
        let own = tile.corner(place().1, 2 * place().0);
        Self(from_fn(|q| from_fn(|i| own.at(8 * q as u32, down(i)).load())))
    }

    /// Writes what [`read_transposed`](Self::read_transposed) reads.
    #[inline(always)]
    pub fn write_transposed(&self, tile: Tile<T>) {
        let own = tile.corner(place().1, 2 * place().0);
        for at in 0..32 {
            own.at((at / 8 * 8) as u32, down(at % 8)).store(self.0[at / 8][at % 8]);
        }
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

    /// The same for a whole tile.
    #[inline(always)]
    pub fn store_whole(&self, to: WholeTile<T>) {
        for i in 0..8 {
            let row = to.at(2 * place().0 + down(i), place().1);
            (0..4).for_each(|q| row.at(8 * q as u32).store(self.0[q][i]));
        }
    }

    #[inline(always)]
    fn for_each_inside(matrix: Matrix<T>, index: u32, mut visit: impl FnMut(usize, usize, Global<T>)) {
        let (top, left) = (index * TILE + 2 * place().0, place().1);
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
        from_fn(|i| self.0[q][i].shuffle(4 * g + place().0))
    }

    /// Hands each entry of row `8p + r` to `take(column, entry)`, and leaves zeros in its place.
    #[inline(always)]
    pub fn take_row(&mut self, p: usize, r: u32, take: impl Fn(u32, T)) {
        for e in 0..2 {
            if 2 * place().0 + e as u32 == r {
                for q in 0..4 {
                    take(place().1 + 8 * q as u32, core::mem::replace(&mut self.0[q][2 * p + e], T::ZERO));
                }
            }
        }
    }

    /// Exchanges the first 16 columns with the others. That only renames registers.
    #[inline(always)]
    pub fn swap_halves(&mut self) {
        self.0 = from_fn(|q| self.0[q ^ 2]);
    }

    /// Subtracts `V·Wᵀ`.
    #[inline(always)]
    pub fn subtract_product<const ACCURATE: bool, const HALVES: usize>(&mut self, v: Tile<T>, w: Tile<T>) {
        for half in 0..HALVES {
            let left = [terms(w, 2 * half), terms(w, 2 * half + 1)];
            for p in 0..4 {
                let sum = patch_product::<T, ACCURATE>(left, terms(v, p));
                for i in 0..4 {
                    self.0[2 * half + i / 2][2 * p + i % 2] -= sum[i / 2][i % 2];
                }
            }
        }
    }
}

/// This lane's eight terms of row `8·patch + g`, as an operand. The order of the inner index is free, so a lane loads
/// them as vectors: in pairs, which puts the lanes of a load in different banks.
#[inline(always)]
pub(super) fn terms<T: SplitOperand>(tile: Tile<T>, patch: usize) -> [T::Parts; 8] {
    let vectors = tile.corner(place().1, 0).at(8 * patch as u32, 0).cast::<T::Vector>().at(2 * place().0);
    let mut terms = [T::ZERO; 8];
    for v in 0..8 / T::PER_VECTOR {
        let vector = vectors.at((v % 2 + v / 2 * 8) as u32).load();
        for e in 0..T::PER_VECTOR {
            terms[v * T::PER_VECTOR + e] = vector[e];
        }
    }
    terms.map(T::split)
}

/// The 16×8 product of two patches of [`terms`] with a third.
#[inline(always)]
pub(super) fn patch_product<T: SplitOperand, const ACCURATE: bool>(
    left: [[T::Parts; 8]; 2],
    right: [T::Parts; 8],
) -> Quad<T> {
    let mut sum = [[-T::ZERO; 2]; 2];
    for k in 0..4 {
        let pair = |terms: [T::Parts; 8]| [terms[2 * k], terms[2 * k + 1]];
        sum = T::add_product::<ACCURATE>(sum, left.map(pair), pair(right));
    }
    sum
}

/// A sum of products `Cᵀ·V` for fragments C. Lane `4g + t` holds columns `8t..8t + 8` of rows g, g + 8, ….
#[derive(Clone, Copy)]
pub struct Projection<T, const HALVES: usize>([[Quad<T>; 4]; HALVES]);

impl<T: SplitOperand, const HALVES: usize> Projection<T, HALVES> {
    /// The empty sum.
    pub const ZERO: Self = Self([[[[T::ZERO; 2]; 2]; 4]; HALVES]);

    /// Adds a product.
    #[inline(always)]
    pub fn add<const ACCURATE: bool>(&mut self, c: &Fragment<T>, v: Tile<T>) {
        let own = v.corner(2 * place().0, 4 * place().1);
        for p in 0..4 {
            let rows: [[T; 4]; 2] = from_fn(|e| own.at(down(2 * p + e), 0).load_array());
            for half in 0..HALVES {
                let left = from_fn(|i| from_fn(|e| c.0[2 * half + i][2 * p + e].split()));
                for n in 0..4 {
                    let sum = &mut self.0[half][n];
                    *sum = T::add_product::<ACCURATE>(*sum, left, from_fn(|e| rows[e][n].split()));
                }
            }
        }
    }

    /// Writes the sum to a tile's first rows.
    #[inline(always)]
    pub fn write(self, tile: Tile<T>) {
        self.each_run(tile, |at, run| at.store_array(run));
    }

    /// Adds it to them.
    #[inline(always)]
    pub fn add_to(self, tile: Tile<T>) {
        self.each_run(tile, |at, run| {
            let old: [T; 8] = at.load_array();
            at.store_array::<8>(from_fn(|i| old[i] + run[i]));
        });
    }

    #[inline(always)]
    fn each_run(self, tile: Tile<T>, visit: impl Fn(Shared<T>, [T; 8])) {
        for q in 0..2 * HALVES {
            let at = tile.corner(place().1, 8 * place().0).at(8 * q as u32, 0);
            visit(at, from_fn(|i| self.0[q / 2][i % 4][q % 2][i / 4]));
        }
    }
}

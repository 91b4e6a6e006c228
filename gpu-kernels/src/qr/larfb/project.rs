//! The first step: `VᵀV` above `BᵀV`, for one range of rows after another. One warp per tile of each.

use super::trapezoid::load;
use super::{MAX_THREADS, THIN, Trapezoid, add_product, own_task};
use crate::{Matrices, Matrix};
use core::array::from_fn;
use simt::warp::lane_id;
use simt::{Real, keep_rolled};

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// V and B.
    pub operands: [Trapezoid<T>; 2],
    /// For each range of each matrix, a square for V's products, whose lower triangle is made, and below it B's.
    pub partial: Matrices<f64>,
    /// The ranges of a matrix.
    pub ranges: u32,
    /// The rows in each, a multiple of the [`step`].
    pub length: u32,
    /// So many of B's first columns are still the identity's, and have nothing below V's triangle.
    pub untouched: u32,
    /// The number of matrices.
    pub count: u32,
}

/// The rows in one step of the kernel for this many reflectors.
pub fn step(width: u32) -> u32 {
    if width <= THIN { 48 } else { 16 }
}

family! {
    /// The grid has a warp for each of the [`tiles`] of each range of each matrix.
    pub fn larfb_project<T: f32 | f64>(Args<T>) = project::<T, 4, 4, 4>, max_threads = MAX_THREADS, min_blocks = 1;
    /// For up to [`THIN`] reflectors. Its registers go to having more rows in flight.
    pub fn larfb_project_thin<T: f32 | f64>(Args<T>) = project::<T, 2, 1, 12>, max_threads = MAX_THREADS, min_blocks = 1;
}

/// The rows of tiles in V's products and in B's, and the columns of tiles.
#[inline(always)]
pub fn tiles(width: u32, vectors: u32) -> [u32; 3] {
    let height = if width <= THIN { 16 } else { 32 };
    [width.div_ceil(height), vectors.div_ceil(height), width.div_ceil(32)]
}

fn project<T: Real, const ROWS: usize, const COLUMNS: usize, const TERMS: usize>(args: Args<T>) {
    let Args { operands: [v, b], partial, ranges, length, untouched, count } = args;
    let (task, width) = (own_task(), partial.first.columns);
    let [of_v, of_b, across] = tiles(width, b.stored.first.columns).map(|tiles| tiles.max(1));
    let (j, rest) = (task % across, task / across);
    let (i, range) = (rest % (of_v + of_b).max(1), rest / (of_v + of_b).max(1));
    let (matrix, start) = (range / ranges.max(1), range % ranges.max(1) * length);
    if matrix >= count || (i < of_v && i < j) {
        return;
    }
    let is_short = i >= of_v && (i - of_v + 1) * 8 * ROWS as u32 <= untouched;
    let (c, i, top) = if i < of_v { (v, i, 0) } else { (b, i - of_v, width) };
    let (g, t) = (lane_id() / 4, lane_id() % 4);
    let (own_of_c, own_of_v) = (8 * ROWS as u32 * i, 8 * COLUMNS as u32 * j);

    // V is zero above its diagonal.
    let (mut sums, mut row) = ([[[0.0; 2]; COLUMNS]; ROWS], start.max(own_of_v));
    while row < (if is_short { width } else { c.height() }).min(start + length) {
        keep_rolled();
        let mut left = load(c.stored.get(matrix).transposed(), own_of_c + g, row + t);
        let mut right = load(v.stored.get(matrix).transposed(), own_of_v + g, row + t);
        if c.reaches(row, own_of_c + 8 * ROWS as u32) | v.reaches(row, own_of_v + 8 * COLUMNS as u32) {
            left = complete::<T, ROWS, TERMS>(&c, left, row + t, own_of_c + g);
            right = complete(&v, right, row + t, own_of_v + g);
        }
        add_product(&mut sums, left, right);
        row += 4 * TERMS as u32;
    }

    let to = partial.get(range);
    let to = Matrix { start: to.at(top, 0), rows: c.stored.first.columns, ..to };
    for i in 0..ROWS {
        for e in 0..2 * COLUMNS {
            let (row, column) = (own_of_c + 8 * i as u32 + g, own_of_v + (e / 2 * 8 + e % 2) as u32 + 2 * t);
            if (row < to.rows) & (column < width) {
                to.at(row, column).store(sums[i][e / 2][e % 2]);
            }
        }
    }
}

/// Puts the ones and zeros into what was loaded of a trapezoid's transpose.
#[inline(always)]
fn complete<T: Real, const N: usize, const TERMS: usize>(
    of: &Trapezoid<T>,
    stored: [[T; TERMS]; N],
    row: u32,
    column: u32,
) -> [[T; TERMS]; N] {
    from_fn(
        #[inline(always)]
        |i| {
            from_fn(
                #[inline(always)]
                |k| of.entry(row + 4 * k as u32, column + 8 * i as u32, stored[i][k]),
            )
        },
    )
}

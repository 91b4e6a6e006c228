//! The last step: `X = B − V·W`. One warp per tile of X.

use super::trapezoid::load;
use super::{MAX_THREADS, THIN, Trapezoid, add_product, own_task};
use crate::{Failures, Matrices, Matrix};
use core::array::from_fn;
use simt::warp::lane_id;
use simt::{Global, Real, keep_rolled};

/// The rows of tiles that are worked on together, so that a block's tiles share rows of V and columns of W.
const ROWS_TOGETHER: u32 = 4;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// V and B.
    pub operands: [Trapezoid<T>; 2],
    /// The transpose of W.
    pub w: Matrices<f64>,
    /// X, which may be the same memory as B.
    pub x: Matrices<T>,
    /// Where failures are recorded.
    pub failures: Failures,
    /// So many of W's first columns are zero.
    pub zero_columns: u32,
    /// Whether B is the caller's, and not the result of an earlier block.
    pub b_is_input: bool,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid has a warp for each of the [`tiles`] of each matrix.
    pub fn larfb_update<T: f32 | f64>(Args<T>) = update::<T, 4, 4, 4>, max_threads = MAX_THREADS, min_blocks = 1;
    /// For an X with up to [`THIN`] columns. Its tiles are twice as tall.
    pub fn larfb_update_thin<T: f32 | f64>(Args<T>) = update::<T, 8, 1, 2>, max_threads = MAX_THREADS, min_blocks = 1;
}

/// The rows and columns of tiles in X.
#[inline(always)]
pub fn tiles<T>(x: &Matrix<T>) -> [u32; 2] {
    let height = if x.columns <= THIN { 64 } else { 32 };
    [x.rows.div_ceil(ROWS_TOGETHER * height).max(1) * ROWS_TOGETHER, x.columns.div_ceil(32).max(1)]
}

fn update<T: Real, const ROWS: usize, const COLUMNS: usize, const TERMS: usize>(args: Args<T>) {
    let Args { operands: [v, b], w, x, failures, zero_columns, b_is_input, count } = args;
    let (task, [down, across]) = (own_task(), tiles(&x.first));
    let (j, i) =
        (task / ROWS_TOGETHER % across, task / ROWS_TOGETHER / across * ROWS_TOGETHER + task % ROWS_TOGETHER);
    let (matrix, top, left) = (i / down.max(1), i % down.max(1) * 8 * ROWS as u32, j * 8 * COLUMNS as u32);
    if matrix >= count || top >= x.first.rows {
        return;
    }
    let (g, t) = (lane_id() / 4, lane_id() % 4);
    let reflectors = if left + 8 * COLUMNS as u32 <= zero_columns { 0 } else { v.stored.first.columns };

    let (mut sums, mut first) = ([[[0.0; 2]; COLUMNS]; ROWS], 0);
    // V is zero to the right of its diagonal.
    while (first as i32) < (reflectors as i32).min((top + 8 * ROWS as u32) as i32 - v.diagonal) {
        keep_rolled();
        let mut of_v: [[T; TERMS]; ROWS] = load(v.stored.get(matrix), top + g, first + t);
        // With W's columns in this order, a lane's sums are four columns apart, and four lanes store neighbours.
        let of_w = load(w.get(matrix), left + g / 2 + g % 2 * 4, first + t);
        if v.reaches(top, reflectors) {
            for i in 0..ROWS {
                of_v[i] = from_fn(|k| v.entry(top + g + 8 * i as u32, first + t + 4 * k as u32, of_v[i][k]));
            }
        }
        add_product(&mut sums, of_v, of_w);
        first += 4 * TERMS as u32;
    }

    let (mut entries, corner) = ([[[T::ZERO; 2]; COLUMNS]; ROWS], (top + g, left + t));
    for_each_inside::<T, ROWS, COLUMNS>(b.stored.get(matrix), corner, |i, e, at| {
        entries[i][e / 2][e % 2] = at.load()
    });
    if b.reaches(top, left + 8 * COLUMNS as u32) {
        for i in 0..ROWS {
            for e in 0..2 * COLUMNS {
                let entry = &mut entries[i][e / 2][e % 2];
                *entry = b.entry(corner.0 + 8 * i as u32, corner.1 + 4 * e as u32, *entry);
            }
        }
    }
    let (mut b_is_finite, mut x_is_finite) = (true, true);
    for_each_inside::<T, ROWS, COLUMNS>(x.get(matrix), corner, |i, e, at| {
        let result = T::from_f64(entries[i][e / 2][e % 2].to_f64() - sums[i][e / 2][e % 2]);
        b_is_finite &= entries[i][e / 2][e % 2].is_finite();
        x_is_finite &= result.is_finite();
        at.store(result);
    });
    failures.observe(matrix, b_is_finite || !b_is_input, x_is_finite);
}

/// Visits every eighth row and every fourth column from a corner on.
#[inline(always)]
fn for_each_inside<T: Real, const ROWS: usize, const COLUMNS: usize>(
    matrix: Matrix<T>,
    (row, column): (u32, u32),
    mut visit: impl FnMut(usize, usize, Global<T>),
) {
    let mut start = matrix.at(row, column);
    for i in 0..ROWS {
        let mut at = start;
        for e in 0..2 * COLUMNS {
            if (row + 8 * (i as u32) < matrix.rows) & (column + 4 * (e as u32) < matrix.columns) {
                visit(i, e, at);
            }
            at = at.offset(4 * matrix.column_stride);
        }
        start = start.offset(8 * matrix.row_stride);
    }
}

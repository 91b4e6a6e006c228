//! Multiplies by the Q of a matrix with few rows (`orm2r`, `org2r`): one thread per column of the product, in
//! registers.
//!
//! Neighbouring threads read the same reflector, which the cache broadcasts. They share nothing else, so
//! there is no shared memory and no barrier.

use super::scaling::{Scaling, Watch};
use super::small::load_column;
use super::{Application, Product};
use crate::tile::{Bits, own_item, unrolled};
use crate::{Matrix, Typed};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::Kernel;
use simt::keep_rolled;

/// The threads in a block. The grid has one for each column of each matrix.
pub const THREADS: u32 = 128;
/// The most rows.
pub const MAX_ROWS: u32 = 40;

family! {
    /// For up to 4 rows.
    pub fn qr_small_apply_4<T: f32 | f64>(Application<T>) = apply::<T, 4>, max_threads = THREADS;
    /// For up to 16 rows.
    pub fn qr_small_apply_16<T: f32 | f64>(Application<T>) = apply::<T, 16>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 4 } else { 0 };
    /// For up to 32 rows.
    pub fn qr_small_apply_32<T: f32 | f64>(Application<T>) = apply::<T, 32>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 3 } else { 5 };
    /// For up to 40 rows.
    pub fn qr_small_apply_40<T: f32 | f64>(Application<T>) = apply::<T, 40>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 2 } else { 3 };
}

/// The kernel with the fewest registers that hold a column of `rows` entries, and the rows that it has room for.
pub fn kernel<T: Typed>(rows: u32) -> Option<(u32, Kernel<Application<T>>)> {
    let (height, kernel) = [
        (4, qr_small_apply_4()),
        (16, qr_small_apply_16()),
        (32, qr_small_apply_32()),
        (40, qr_small_apply_40()),
    ]
    .into_iter()
    .find(|&(height, _)| rows <= height)?;
    Some((height, kernel?))
}

fn apply<T: Bits, const HEIGHT: usize>(
    Application { factored, b, x, failures, product, count }: Application<T>,
) {
    let ((index, column), m) = (own_item(THREADS, x.first.columns), x.first.rows);
    if index >= count {
        return;
    }
    let (mut entries, scaling) = if product == Product::Identity {
        let unit = from_fn(|i| select_unpredictable(i as u32 == column, T::ONE, T::ZERO));
        (unit, Scaling { forth: T::ONE, back: T::ONE })
    } else {
        load_column::<T, HEIGHT>(b.get(index).at(0, column), b.first.row_stride, b.first.rows)
    };

    let (raw, reflectors) = (factored.raw.get(index), factored.reflectors());
    for step in 0..reflectors {
        keep_rolled();
        let j = if product == Product::QTransposed { step } else { reflectors - 1 - step };
        reflect(&mut entries, load_reflector(raw, j, m), || factored.tau.get(index).at(0, j).load());
    }

    let (mut next, mut watch) = (x.get(index).at(0, column), Watch::NEW);
    unrolled(HEIGHT, m, |i| {
        next.store(watch.scale(entries[i], scaling.back));
        next = next.offset(x.first.row_stride);
    });
    failures.record(index, watch.status());
}

/// Reflector j of a raw form with so many rows.
///
/// A long one is read in runs of four rows, without those that are all zero. Only the first and the last of the others look at each row.
#[inline(always)]
fn load_reflector<T: Bits, const HEIGHT: usize>(raw: Matrix<T>, j: u32, rows: u32) -> [T; HEIGHT] {
    let is_reached = |run: usize| HEIGHT <= 16 || (j / 4..rows.div_ceil(4)).contains(&(run as u32));
    let (mut v, mut next) = ([T::ZERO; HEIGHT], raw.at(if HEIGHT <= 16 { 0 } else { j / 4 * 4 }, j));
    for run in 0..HEIGHT / 4 {
        if is_reached(run) {
            let (top, at) = (4 * run as u32, |i: usize| next.offset(i as i64 * raw.row_stride));
            let entries: [T; 4] = match HEIGHT > 16 && j < top && top + 4 <= rows {
                true => from_fn(|i| at(i).load()),
                false => from_fn(|i| match top + i as u32 {
                    row if (j < row) & (row < rows) => at(i).load(),
                    row => select_unpredictable(row == j, T::ONE, T::ZERO),
                }),
            };
            (0..4).for_each(|i| v[4 * run + i] = entries[i]);
            next = at(4);
        }
    }
    v
}

/// LAPACK's `larf`: multiplies a column by `I − τ·v·vᵀ`. τ is read late, so that it takes no register until then.
#[inline(always)]
pub(super) fn reflect<T: Bits, const HEIGHT: usize>(
    column: &mut [T; HEIGHT],
    v: [T; HEIGHT],
    tau: impl Fn() -> T,
) {
    let mut sums = [T::ZERO; 4];
    for i in 0..HEIGHT {
        sums[i % 4] = v[i].mul_add(column[i], sums[i % 4]);
    }
    let multiple = -tau() * ((sums[0] + sums[1]) + (sums[2] + sums[3]));
    *column = from_fn(|i| multiple.mul_add(v[i], column[i]));
}

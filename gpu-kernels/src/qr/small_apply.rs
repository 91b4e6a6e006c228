//! Multiplies by the Q of a matrix with few rows (`orm2r`, `org2r`): one thread per column of the product, in
//! registers.
//!
//! Neighbouring threads read the same reflector, which the cache broadcasts. They share nothing else, so
//! there is no shared memory and no barrier.

use super::scaling::{Scaling, Watch};
use super::small::load_column;
use super::{Application, Product};
use crate::Typed;
use crate::tile::{Bits, own_item, unrolled};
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
    /// For up to 40 rows.
    pub fn qr_small_apply_40<T: f32 | f64>(Application<T>) = apply::<T, 40>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 2 } else { 3 };
}

/// The kernel with the fewest registers that hold a column of `rows` entries, and the rows that it has room for.
pub fn kernel<T: Typed>(rows: u32) -> Option<(u32, Kernel<Application<T>>)> {
    let (height, kernel) = [(4, qr_small_apply_4()), (16, qr_small_apply_16()), (40, qr_small_apply_40())]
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
        let mut next = raw.at(0, j);
        let mut v: [T; HEIGHT] = from_fn(|i| select_unpredictable(i as u32 == j, T::ONE, T::ZERO));
        for i in 0..HEIGHT {
            if (j < i as u32) & ((i as u32) < m) {
                v[i] = next.load();
            }
            next = next.offset(raw.row_stride);
        }
        reflect(&mut entries, v, || factored.tau.get(index).at(0, j).load());
    }

    let (mut next, mut watch) = (x.get(index).at(0, column), Watch::NEW);
    unrolled(HEIGHT, m, |i| {
        next.store(watch.scale(entries[i], scaling.back));
        next = next.offset(x.first.row_stride);
    });
    failures.record(index, watch.status());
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

//! Multiplies by the Q of a matrix with few rows: a thread to a column of the product, in registers.
//!
//! Neighbouring threads read the same reflector, which the cache broadcasts. They share nothing else, so
//! there is no shared memory and no barrier.

use super::scaling::{Scaling, Watch};
use super::small::load_column;
use super::{Application, Product};
use crate::tile::{Bits, own_item, unrolled};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::{keep_rolled, kernel};

/// The threads in a block. The grid has one for each column of each matrix.
pub const THREADS: u32 = 128;
/// The rows that each kernel has registers for.
pub const HEIGHTS: [usize; 3] = [4, 16, 40];

kernel! {
    /// For f32 and `HEIGHTS[0]` rows.
    pub const QR_SMALL_APPLY_0_F32: Kernel<Application<f32>> = apply::<f32, { HEIGHTS[0] }>, max_threads = THREADS;
    /// For f32 and `HEIGHTS[1]` rows.
    pub const QR_SMALL_APPLY_1_F32: Kernel<Application<f32>> = apply::<f32, { HEIGHTS[1] }>, max_threads = THREADS;
    /// For f32 and `HEIGHTS[2]` rows.
    pub const QR_SMALL_APPLY_2_F32: Kernel<Application<f32>> = apply::<f32, { HEIGHTS[2] }>, max_threads = THREADS, min_blocks = 3;
    /// For f64 and `HEIGHTS[0]` rows.
    pub const QR_SMALL_APPLY_0_F64: Kernel<Application<f64>> = apply::<f64, { HEIGHTS[0] }>, max_threads = THREADS;
    /// For f64 and `HEIGHTS[1]` rows.
    pub const QR_SMALL_APPLY_1_F64: Kernel<Application<f64>> = apply::<f64, { HEIGHTS[1] }>, max_threads = THREADS, min_blocks = 4;
    /// For f64 and `HEIGHTS[2]` rows.
    pub const QR_SMALL_APPLY_2_F64: Kernel<Application<f64>> = apply::<f64, { HEIGHTS[2] }>, max_threads = THREADS, min_blocks = 2;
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
        let (mut next, mut sums) = (raw.at(0, j), [T::ZERO; 4]);
        let mut v: [T; HEIGHT] = from_fn(|i| select_unpredictable(i as u32 == j, T::ONE, T::ZERO));
        for i in 0..HEIGHT {
            if (j < i as u32) & ((i as u32) < m) {
                v[i] = next.load();
            }
            next = next.offset(raw.row_stride);
        }
        for i in 0..HEIGHT {
            sums[i % 4] = v[i].mul_add(entries[i], sums[i % 4]);
        }
        let multiple = -factored.tau.get(index).at(0, j).load() * ((sums[0] + sums[1]) + (sums[2] + sums[3]));
        entries = from_fn(|i| multiple.mul_add(v[i], entries[i]));
    }

    let (mut next, mut watch) = (x.get(index).at(0, column), Watch::NEW);
    unrolled(HEIGHT, m, |i| {
        next.store(watch.scale(entries[i], scaling.back));
        next = next.offset(x.first.row_stride);
    });
    failures.record(index, watch.status());
}

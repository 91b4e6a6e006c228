//! The second step of a split-K product: adds up the ranges' partial products, with one thread per entry.
//!
//! Kahan's compensation keeps the error from growing with the number of ranges.

use crate::Matrices;
use crate::tile::{in_eights, own_item};
use simt::Real;

/// The threads in a block.
pub const THREADS: u32 = 128;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// A product for each range of each matrix.
    pub partial: Matrices<T>,
    /// Receives the sums.
    pub c: Matrices<T>,
    /// The ranges of a matrix.
    pub ranges: u32,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid has a thread for each entry of each C.
    pub fn gemm_sum<T: f32 | f64>(Args<T>) = sum, max_threads = THREADS;
}

fn sum<T: Real>(Args { partial, c, ranges, count }: Args<T>) {
    let ((matrix, entry), columns) =
        (own_item(THREADS, c.first.rows * c.first.columns), c.first.columns.max(1));
    if matrix >= count {
        return;
    }
    let (row, column) = (entry / columns, entry % columns);
    let (mut total, mut lost) = (T::ZERO, T::ZERO);
    let read = |range: u32| partial.get(matrix * ranges + range).at(row, column).load();
    in_eights(0..ranges, read, |_, part: T| {
        let (before, term) = (total, part + lost);
        total += term;
        lost = term - (total - before);
    });
    c.get(matrix).at(row, column).store(total);
}

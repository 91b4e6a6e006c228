//! `C = α·A·Bᵀ` for matrices that would leave a tile nearly empty: one thread per entry of C.
//!
//! Neighbouring threads read the same few sectors of A and B, so the cache does the work of shared memory.

use super::small;
use crate::tile::{Walk, own_item};
use simt::Real;

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The products, with one range each.
    pub products: small::Args<T>,
    /// The order of C, which has under 2³¹ entries.
    pub order: Walk,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid has a thread for each entry of each C.
    pub fn gemm_tiny<T: f32 | f64>(Args<T>) = gemm, max_threads = THREADS;
}

fn gemm<T: Real>(Args { products: small::Args { a, b, c, alpha, .. }, order, count }: Args<T>) {
    let place = order.place(own_item(THREADS, 1).0);
    if place.matrix < count {
        let (left, right) = (a.get(place.matrix), b.get(place.matrix));
        let term =
            |sum: T, k: u32| left.at(place.row, k).load().mul_add(right.at(place.column, k).load(), sum);
        place.of(c).store(alpha * (0..left.columns).fold(T::ZERO, term));
    }
}

//! Copies R out of the raw result, with zeros below it.

use crate::Matrices;
use crate::tile::{Place, Walk};
use simt::Real;

/// The argument of the kernel, which is a [`Walk::sweep`] over `r`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The raw result.
    pub raw: Matrices<T>,
    /// Its first rows.
    pub r: Matrices<T>,
    /// The order of `r`.
    pub order: Walk,
}

family! {
    /// The grid is that of the sweep.
    pub fn qr_upper<T: f32 | f64>(Args<T>) = upper, max_threads = Walk::THREADS;
}

fn upper<T: Real>(Args { raw, r, order }: Args<T>) {
    let below = |place: Place| place.row > place.column;
    // A failed matrix is NaN throughout, so its first entry tells what belongs below the diagonal.
    let read =
        |place: Place| if below(place) { Place { row: 0, column: 0, ..place } } else { place }.of(raw).load();
    order.sweep(read, |place, value: T| {
        place.of(r).store(if below(place) && value.is_finite() { T::ZERO } else { value });
    });
}

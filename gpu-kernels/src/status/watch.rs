//! Looks through matrices that pass through no kernel of warpfactor's, and records those that are not finite.

use crate::tile::Walk;
use crate::{Failures, Matrices};
use simt::Real;

/// The argument of the kernel, which is a [`Walk::sweep`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub matrices: Matrices<T>,
    /// Its order.
    pub order: Walk,
    /// Where they are recorded.
    pub failures: Failures,
    /// Whether the matrices are input. Otherwise they are a result, which has overflowed.
    pub is_input: bool,
}

family! {
    /// The grid is that of the sweep.
    pub fn watch<T: f32 | f64>(Args<T>) = look, max_threads = Walk::THREADS;
}

fn look<T: Real>(Args { matrices, order, failures, is_input }: Args<T>) {
    order.sweep(
        |place| place.of(matrices).load(),
        |place, entry| failures.observe(place.matrix, entry.is_finite() || !is_input, entry.is_finite()),
    );
}

//! Copies a batch, changing its type and choosing what becomes of its upper triangle.

use crate::Matrices;
use crate::tile::{Place, Walk};
use simt::Real;

/// What the copy has above the diagonal.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Upper {
    /// What the source has.
    Copied,
    /// Zeros.
    Zero,
    /// The mirror image of the lower triangle.
    Mirrored,
    /// On both sides, the mean of the two triangles.
    Averaged,
}

/// The argument of the kernel, which is a [`Walk::sweep`] over `to`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<From, To> {
    /// The source.
    pub from: Matrices<From>,
    /// The copy.
    pub to: Matrices<To>,
    /// The order of `to`.
    pub order: Walk,
    /// What it gets above the diagonal.
    pub upper: Upper,
}

family! {
    /// Keeps the type.
    pub fn measure_copy<T: f32 | f64>(Args<T, T>) = convert, max_threads = Walk::THREADS;
    /// To f64.
    pub fn measure_widen<T: f32 | f64>(Args<T, f64>) = convert, max_threads = Walk::THREADS;
    /// From f64.
    pub fn measure_narrow<T: f32 | f64>(Args<f64, T>) = convert, max_threads = Walk::THREADS;
}

fn convert<From: Real, To: Real>(Args { from, to, order, upper }: Args<From, To>) {
    let read = |place: Place| {
        let above = place.column > place.row;
        let mirror = Place { row: place.column, column: place.row, ..place };
        let source = if above && upper == Upper::Mirrored { mirror } else { place };
        if upper == Upper::Averaged {
            return From::from_f64(0.5) * (place.of(from).load() + mirror.of(from).load());
        }
        if above && upper == Upper::Zero { From::ZERO } else { source.of(from).load() }
    };
    order.sweep(read, |place, value| place.of(to).store(To::from_f64(value.to_f64())));
}

//! The angles that make nearly orthogonal columns more so: one thread per pair.
//!
//! With S for the columns' Gram matrix, Jacobi's method would turn columns i and j by about `Sᵢⱼ/(Sⱼⱼ − Sᵢᵢ)`. Angles
//! whose squares are under eps can all be taken at once, as a product with `I + Θ`, where Θ is skew. A larger one belongs
//! to two columns of nearly the same length, and is left out.

use crate::Matrices;
use crate::tile::{Bits, Place, Walk};

/// The argument of the kernel, which is a [`Walk::sweep`] over Θ.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// S, of which the lower triangle is read.
    pub gram: Matrices<T>,
    /// Receives Θ.
    pub angles: Matrices<T>,
    /// The order of that.
    pub order: Walk,
    /// The largest angle that is taken.
    pub most: T,
}

family! {
    /// The grid is that of the sweep.
    pub fn svd_angles<T: f32 | f64>(Args<T>) = find_angles, max_threads = Walk::THREADS;
}

fn find_angles<T: Bits>(Args { gram, angles, order, most }: Args<T>) {
    let read = |Place { matrix, row, column }: Place| {
        let entry = |i: u32, j: u32| gram.get(matrix).at(i, j).load();
        (entry(row.max(column), row.min(column)), entry(column, column) - entry(row, row))
    };
    order.sweep(
        read,
        #[inline(always)]
        |place, (product, gap)| {
            place.of(angles).store(if product.magnitude() < most * gap.magnitude() {
                product / gap
            } else {
                T::ZERO
            });
        },
    );
}

//! The divide step, as in LAPACK's `laed0`: writes the leaves of tridiagonal matrices as small dense ones.
//!
//! Where two leaves meet, the magnitude of the entry that joins them is subtracted from the diagonal on either side.
//! T is then its leaves plus a matrix of rank one for each such place.

use crate::Matrices;
use crate::eigh::tridiagonal::Tridiagonals;
use crate::tile::{Bits, Place, Walk};

/// The argument of the kernel, which is a [`Walk::sweep`] over the leaves.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The matrices.
    pub tridiagonals: Tridiagonals<T>,
    /// Receives the lower triangles of their leaves.
    pub leaves: Matrices<T>,
    /// The order of those.
    pub order: Walk,
    /// The leaves in a matrix.
    pub per_matrix: u32,
}

family! {
    /// The grid is that of the sweep.
    pub fn stedc_tear<T: f32 | f64>(Args<T>) = tear,
        max_threads = Walk::THREADS, min_blocks = 2;
}

fn tear<T: Bits>(Args { tridiagonals, leaves, order, per_matrix }: Args<T>) {
    let entry = |Place { matrix: leaf, row, column }: Place| {
        let (matrix, size) = (leaf / per_matrix.max(1), leaves.first.rows);
        let (entries, j) = (tridiagonals.entries.get(matrix), leaf % per_matrix.max(1) * size + column);
        let below = |j: u32| if j < entries.columns { entries.at(1, j).load() } else { T::ZERO };
        if row != column {
            return if row == column + 1 { below(j) } else { T::ZERO };
        }
        if j >= entries.columns {
            return T::from_f64(1.125) * tridiagonals.bound(matrix);
        }
        let torn = |is_end: bool, j: u32| if is_end { below(j).magnitude() } else { T::ZERO };
        entries.at(0, j).load() - torn(row == 0, j.wrapping_sub(1)) - torn(row == size - 1, j)
    };
    order.sweep(entry, |place, value| place.of(leaves).store(value));
}

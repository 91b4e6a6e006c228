//! Scales each column by a power of two before the blocked driver, and back after it, as LAPACK's `geequb` and `laqge`
//! do. One warp per tile, and one lane per column.
//!
//! In between, no product can overflow, and no low part of a split value underflows. So these two passes are the only
//! ones that look for failures: what is not finite in the first is the input's fault, and in the second an overflow.

use super::scaling::{Scaling, Watch, largest};
use crate::tile::{Bits, OwnTile, TILE};
use crate::{Failures, Matrices, status};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::warp::{lane_id, sync_warp};
use simt::{Global, atomic, copy};

/// What a launch does.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// Finds the exponents.
    Measure,
    /// Writes the scaled source, with zeros in the rows that it lacks.
    Forth,
    /// Scales back.
    Back,
    /// Scales back what is on and above the diagonal. The reflectors below it do not depend on the scales.
    BackUpper,
}

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The source.
    pub from: Matrices<T>,
    /// The result, which may be the same memory.
    pub to: Matrices<T>,
    /// For each column of each matrix, the biased exponent of its largest entry. They start at zero.
    pub exponents: Global<u32>,
    /// Where failures are recorded.
    pub failures: Failures,
    /// What is done.
    pub pass: Pass,
    /// Whether the source is the identity, and not `from`.
    pub is_identity: bool,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid is that of [`OwnTile`] for the result.
    pub fn qr_equilibrate<T: f32 | f64>(Args<T>) = equilibrate, max_threads = OwnTile::<T>::THREADS;
}

fn equilibrate<T: Bits>(Args { from, to, exponents, failures, pass, is_identity, count }: Args<T>) {
    let Some(own @ OwnTile { matrix, i, j, tile }) = OwnTile::of(count, to.size()) else { return };
    if pass == Pass::BackUpper && i > j {
        return;
    }
    if is_identity {
        tile.set_diagonal(if i == j { T::ONE } else { T::ZERO });
    } else {
        tile.fetch(own.window(from));
        copy::wait_all();
    }
    sync_warp(); // Each lane is about to read what others fetched.

    // The lanes past the last column hold zeros, and share its exponent.
    let (lane, columns) = (lane_id(), to.first.columns);
    let exponent = exponents.at(matrix * columns + (j * TILE + lane).min(columns - 1));
    let entries: [T; TILE as usize] = from_fn(|row| tile.at(row as u32, lane).load());
    if pass == Pass::Measure {
        atomic::fetch_max(exponent, (largest(entries).exponent() + T::MAX_EXPONENT) as u32);
        return;
    }

    let scaling = Scaling::<T>::for_exponent(exponent.load() as i32 - T::MAX_EXPONENT);
    let (factor, mut watch) = (if pass == Pass::Forth { scaling.forth } else { scaling.back }, Watch::NEW);
    let last_row = if pass == Pass::BackUpper && i == j { lane } else { TILE };
    for row in 0..TILE {
        let factor = select_unpredictable(row <= last_row, factor, T::ONE);
        tile.at(row, lane).store(watch.scale(entries[row as usize], factor));
    }
    sync_warp(); // Each lane is about to store what others scaled.
    tile.store(own.window(to));

    if watch.status() != status::OK {
        if pass == Pass::Forth { failures.not_finite(matrix) } else { failures.broke_down(matrix) }
    }
}

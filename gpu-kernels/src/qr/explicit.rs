//! Writes out a block of reflectors for the GEMMs, which know nothing of the raw form: V with its ones and zeros, and
//! `Y = V·diag(τ)`. One warp per tile.

use crate::tile::{OwnTile, TILE};
use crate::{Factored, Failures, Matrices};
use simt::warp::{lane_id, sync_warp};
use simt::{Real, copy};

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The reflectors, from their diagonal down.
    pub factored: Factored<T>,
    /// Receives V.
    pub v: Matrices<T>,
    /// Receives Y.
    pub y: Matrices<T>,
    /// The number of matrices.
    pub count: u32,
    /// Where a reflector that is not finite is recorded.
    pub failures: Failures,
    /// How many products each matrix serves, and so fails: one, or all.
    pub served: u32,
}

family! {
    /// The grid is that of [`OwnTile`] for V.
    pub fn qr_explicit<T: f32 | f64>(Args<T>) = write_out, max_threads = OwnTile::<T>::THREADS;
}

fn write_out<T: Real>(Args { factored, v, y, count, failures, served }: Args<T>) {
    let Some(own @ OwnTile { matrix, i, j, tile }) = OwnTile::of(count, v.size()) else { return };
    let lane = lane_id();
    tile.fetch_lower(own.window(factored.raw));
    let tau = factored.tau.get(matrix).at(0, (j * TILE + lane).min(factored.reflectors() - 1)).load();
    copy::wait_all();
    sync_warp(); // The diagonal has arrived, and can be replaced.
    if i == j {
        tile.at(lane, lane).store(T::ONE);
    }
    sync_warp();
    tile.store(own.window(v));

    sync_warp(); // V has gone, and Y takes its place.
    let mut is_finite = true;
    for row in 0..TILE {
        let entry = tile.at(row, lane).load() * tau;
        is_finite &= entry.is_finite();
        tile.at(row, lane).store(entry);
    }
    sync_warp();
    tile.store(own.window(y));
    if !is_finite {
        (matrix..matrix + served).for_each(|product| failures.not_finite(product));
    }
}

//! Finds each matrix's scale, and then fills the work matrix. One warp per tile.

use crate::eigh::tridiagonal::Tridiagonals;
use crate::tile::{Bits, OwnTile, Scale, TILE, Window, all_reduce};
use crate::{Matrices, Matrix};
use simt::warp::{lane_id, sync_warp};
use simt::{Global, atomic, copy};

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The input, of which the lower triangle is read.
    pub a: Matrices<T>,
    /// The work matrices.
    pub work: Matrices<T>,
    /// For each matrix, the biased exponent of its largest entry. They start at zero.
    pub exponents: Global<u32>,
    /// Receives their orientation.
    pub tridiagonals: Tridiagonals<T>,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid is that of [`OwnTile`] for A.
    pub fn band_measure<T: f32 | f64>(Args<T>) = measure, max_threads = OwnTile::<T>::THREADS;
    /// The same grid.
    pub fn band_load<T: f32 | f64>(Args<T>) = load, max_threads = OwnTile::<T>::THREADS;
}

fn measure<T: Bits>(args: Args<T>) {
    let Some(OwnTile { matrix, tile, .. }) = own_lower_tile(args, |_, a| a) else { return };
    let (row, mut largest) = (tile.at(lane_id(), 0).load_array::<{ TILE as usize }>(), T::ZERO);
    row.into_iter().for_each(|entry| largest = largest.larger(Scale::size(entry)));
    let exponent = (all_reduce(largest, T::larger).exponent() + T::MAX_EXPONENT) as u32;
    // Most tiles find a maximum that is as large, and so need not queue for the word.
    if lane_id() == 0 && atomic::load_acquire(args.exponents.at(matrix)) < exponent {
        atomic::fetch_max(args.exponents.at(matrix), exponent);
    }
}

fn load<T: Bits>(args: Args<T>) {
    let Some(OwnTile { matrix, i, j, tile }) =
        own_lower_tile(args, |matrix, a| args.tridiagonals.orient(matrix, a))
    else {
        return;
    };
    let (work, scale) = (args.work.get(matrix), scale_of::<T>(args.exponents, matrix));
    if i > j {
        tile.store_with(Window::new(work, i, j, 0), |_, _, entry| scale.apply(entry));
    }
    tile.store_with(Window::new(work, j, i, 0), |row, column, entry| {
        scale.apply(if i == j && column <= row { entry } else { tile.at(column, row).load() })
    });
}

/// A matrix's scale, once it has been measured.
#[inline(always)]
pub(super) fn scale_of<T: Bits>(exponents: Global<u32>, matrix: u32) -> Scale<T> {
    Scale::new(T::with_bits(u64::from(exponents.at(matrix).load()) << T::FRACTION))
}

#[inline(always)]
fn own_lower_tile<T: Bits>(
    Args { a, count, .. }: Args<T>,
    view: impl Fn(u32, Matrix<T>) -> Matrix<T>,
) -> Option<OwnTile<T>> {
    let own = OwnTile::of(count, a.size()).filter(|own| own.j <= own.i)?;
    own.tile.fetch_lower(Window::new(view(own.matrix, a.get(own.matrix)), own.i, own.j, 0));
    copy::wait_all();
    sync_warp(); // Each lane is about to read what others fetched.
    Some(own)
}

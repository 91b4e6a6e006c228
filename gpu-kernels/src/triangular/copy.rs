//! Copies a batch into another layout, changing it on the way, as LAPACK's `lacpy` and `laset` do: one warp per tile.

use crate::tile::{OwnTile, Window};
use crate::{Failures, Matrices};
use simt::warp::{lane_id, sync_warp};
use simt::{Global, Real, copy};

/// What is written.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The source.
    Same,
    /// The identity. The source gives only its shape.
    Identity,
    /// On and above the diagonal, the mirror image of the source's lower triangle.
    Mirror,
}

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The source.
    pub from: Matrices<T>,
    /// The copy.
    pub to: Matrices<T>,
    /// Unless null, which matrix of `from` to take for each index, and which of `to`.
    pub picks: [Global<u32>; 2],
    /// Unless null, where a source that is not finite is recorded. That of a mirror image is a result, which has overflowed.
    pub failures: Failures,
    /// What is written.
    pub form: Form,
    /// The number of matrices.
    pub count: u32,
}

impl<T: Real> Args<T> {
    /// A copy of all matrices, with no check.
    pub fn new(from: Matrices<T>, to: Matrices<T>, form: Form, count: u32) -> Self {
        Self { from, to, picks: [Global::NULL; 2], failures: Failures(Global::NULL), form, count }
    }
}

family! {
    /// The grid is that of [`OwnTile`] for the source.
    pub fn tile_copy<T: f32 | f64>(Args<T>) = copy_tiles, max_threads = OwnTile::<T>::THREADS;
    /// The same, beside a launch of warpfactor's that writes neither the source nor the copy, and does not read the copy.
    pub fn tile_copy_beside<T: f32 | f64>(Args<T>) = copy_tiles, max_threads = OwnTile::<T>::THREADS, overlaps = true;
}

#[inline(always)]
fn copy_tiles<T: Real>(Args { from, to, picks, failures, form, count }: Args<T>) {
    let Some(OwnTile { matrix: index, i, j, tile }) = OwnTile::of(count, from.size()) else { return };
    if form == Form::Mirror && j > i {
        return;
    }
    let pick = |picks: Global<u32>| if picks.is_null() { index } else { picks.at(index).load() };
    let (from, to) = (from.get(pick(picks[0])), to.get(pick(picks[1])));

    if form == Form::Identity {
        tile.set_diagonal(if i == j { T::ONE } else { T::ZERO });
    } else {
        tile.fetch(Window::new(from, i, j, 0));
        copy::wait_all();
    }
    sync_warp();
    if !failures.0.is_null() && !tile.row_is_finite(lane_id()) {
        failures.observe(index, form == Form::Mirror, false);
    }

    match form {
        Form::Same | Form::Identity => tile.store(Window::new(to, i, j, 0)),
        Form::Mirror => tile.store_with(Window::new(to, j, i, 0), |row, column, value| {
            if i == j && column <= row { value } else { tile.at(column, row).load() }
        }),
    }
}

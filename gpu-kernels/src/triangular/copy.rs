//! Copies a batch into another layout, changing it on the way, as LAPACK's `lacpy` and `laset` do: one warp per tile.

use crate::tile::{TILE, Tile, Window};
use crate::{Failures, Matrices};
use core::array::from_fn;
use simt::thread::{block_idx_x, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Global, Real, Shared, copy};

/// The warps in a block.
pub const WARPS: u32 = 4;

/// The elements that a thread of [`element_copy`] has in flight.
pub const RUN: u32 = 4;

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
    /// Unless null, where a source that is not finite is recorded.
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

    /// The blocks in the grid.
    pub fn blocks(&self) -> u32 {
        (self.count * self.from.first.rows.div_ceil(TILE) * self.from.first.columns.div_ceil(TILE))
            .div_ceil(WARPS)
    }
}

family! {
    /// The grid has [`Args::blocks`] blocks.
    pub fn tile_copy<T: f32 | f64>(Args<T>) = copy_tiles, max_threads = WARPS * WARP_SIZE;
    /// A plain copy, for matrices that fill little of their tiles. The grid has a thread for each [`RUN`] elements.
    pub fn element_copy<T: f32 | f64>(Args<T>) = copy_elements, max_threads = WARPS * WARP_SIZE;
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>() -> u32 {
    WARPS * Tile::<T>::BYTES
}

/// Neighbouring threads go down the columns. If the source has its rows dense, L1 serves the next columns.
fn copy_elements<T: Real>(Args { from, to, count, .. }: Args<T>) {
    let (rows, columns) = (from.first.rows.max(1), from.first.columns.max(1));
    let places: [_; RUN as usize] = from_fn(|i| {
        let item = (block_idx_x() * RUN + i as u32) * WARPS * WARP_SIZE + thread_idx_x();
        (item / rows / columns, item % rows, item / rows % columns)
    });
    let values =
        places.map(|(index, i, j)| if index < count { from.get(index).at(i, j).load() } else { T::ZERO });
    for k in 0..RUN as usize {
        let (index, i, j) = places[k];
        if index < count {
            to.get(index).at(i, j).store(values[k]);
        }
    }
}

fn copy_tiles<T: Real>(Args { from, to, picks, failures, form, count }: Args<T>) {
    let warp = warp_id();
    let (rows, columns) = (from.first.rows.div_ceil(TILE).max(1), from.first.columns.div_ceil(TILE).max(1));
    let item = block_idx_x() * WARPS + warp;
    let (index, i, j) = (item / columns / rows, item / columns % rows, item % columns);
    if index >= count || (form == Form::Mirror && j > i) {
        return;
    }
    let pick = |picks: Global<u32>| if picks.is_null() { index } else { picks.at(index).load() };
    let (from, to, tile) =
        (from.get(pick(picks[0])), to.get(pick(picks[1])), Tile::<T>::new(Shared::base(), warp));

    if form == Form::Identity {
        tile.set_diagonal(if i == j { T::ONE } else { T::ZERO });
    } else {
        tile.fetch(Window::new(from, i, j, 0));
        copy::wait_all();
    }
    sync_warp();
    if !failures.0.is_null() && !tile.row_is_finite(lane_id()) {
        failures.not_finite(index);
    }

    match form {
        Form::Same | Form::Identity => tile.store(Window::new(to, i, j, 0)),
        Form::Mirror => tile.store_with(Window::new(to, j, i, 0), |row, column, value| {
            if i == j && column <= row { value } else { tile.at(column, row).load() }
        }),
    }
}

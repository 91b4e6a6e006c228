//! LAPACK's `larfb`: multiplies a block column C by 32 reflectors, `C -= V·W`, with `W = T·Vᵀ·C` or `Tᵀ·Vᵀ·C`.
//!
//! Each warp stages the rows of V that go with its own fragments, so only W passes between warps.

use super::column::{Access, BlockColumn};
use super::group::GroupWarp;
use super::memory;
use crate::Matrix;
use crate::tile::{Element, Projection, TILE, Tile, Window};
use core::array::from_fn;
use simt::warp::{lane_id, sync_warp};
use simt::{Real, copy, keep_rolled, rolled};

/// A panel of a matrix's reflectors.
#[derive(Clone, Copy)]
pub(super) struct Panel<T> {
    pub raw: Matrix<T>,
    /// Its place among the block columns, and so the first fragment that it has rows in.
    pub index: u32,
}

impl<T: Real> Panel<T> {
    /// Has a warp start copying the `rows`th 32 rows of V.
    #[inline(always)]
    pub fn fetch(self, tile: Tile<T>, rows: u32) {
        tile.fetch_lower(Window::new(self.raw, rows, self.index, 0));
    }

    /// Once the copy has arrived, puts in the ones that the raw result leaves out.
    #[inline(always)]
    pub fn complete(self, tile: Tile<T>, rows: u32) {
        sync_warp();
        if rows == self.index {
            tile.at(lane_id(), lane_id()).store(T::ONE);
            sync_warp();
        }
    }

    /// Has a warp bring in rows of V, and wait for them.
    #[inline(always)]
    pub fn load(self, tile: Tile<T>, rows: u32) {
        sync_warp(); // The tile's last contents have been used.
        self.fetch(tile, rows);
        copy::wait_all();
        self.complete(tile, rows);
    }
}

impl<T: Element, const SLOTS: usize, const STREAMED: bool> BlockColumn<T, SLOTS, STREAMED> {
    /// Multiplies the block column by the product of a panel's reflectors, or by its transpose.
    #[inline(always)]
    pub fn reflect<const ACCURATE: bool>(
        &mut self,
        group: &mut GroupWarp,
        panel: Panel<T>,
        t: Matrix<T>,
        transposed: bool,
    ) {
        sync_warp(); // The last panel has been used.
        if group.is_last_warp() {
            memory::t_factor().fetch(Window::new(t, 0, 0, 0));
        }
        for slot in 0..rolled(if STREAMED { 0 } else { SLOTS as u32 }) {
            keep_rolled();
            if let Some(rows) = self.index(slot, panel.index) {
                panel.fetch(self.staging()(slot), rows);
            }
            copy::commit();
        }

        let is_narrow = !STREAMED && self.is_narrow();
        match is_narrow {
            true => self.project::<ACCURATE, 1>(panel).write(memory::partial(group.warp)),
            false => self.project::<ACCURATE, 2>(panel).write(memory::partial(group.warp)),
        }
        copy::wait_all();
        group.sum_projections::<T>(if is_narrow { TILE / 2 } else { TILE }, |first| {
            multiply_by_t::<T>(first, transposed)
        });
        if is_narrow { self.subtract::<ACCURATE, 1>(panel) } else { self.subtract::<ACCURATE, 2>(panel) }
    }

    /// This warp's part of `Cᵀ·V`. Each slot starts as soon as its rows of V are in.
    #[inline(always)]
    fn project<const ACCURATE: bool, const HALVES: usize>(
        &mut self,
        panel: Panel<T>,
    ) -> Projection<T, HALVES> {
        let (staged, mut projection) = (self.staging(), Projection::ZERO);
        self.each(
            panel.index,
            Access::Read,
            #[inline(always)]
            |slot, rows, fragment| {
                if STREAMED {
                    panel.load(staged(0), rows);
                } else {
                    wait_for_all_but(SLOTS - 1 - slot);
                    panel.complete(staged(slot as u32), rows);
                }
                projection.add::<ACCURATE>(fragment, staged(slot as u32));
            },
        );
        projection
    }

    #[inline(always)]
    fn subtract<const ACCURATE: bool, const HALVES: usize>(&mut self, panel: Panel<T>) {
        let staged = self.staging();
        self.each(
            panel.index,
            Access::Update,
            #[inline(always)]
            |slot, rows, fragment| {
                if STREAMED {
                    panel.load(staged(0), rows);
                }
                fragment.subtract_product::<ACCURATE, HALVES>(staged(slot as u32), memory::total());
            },
        );
    }
}

#[inline(always)]
fn wait_for_all_but(groups: usize) {
    match groups {
        0 => copy::wait::<0>(),
        1 => copy::wait::<1>(),
        2 => copy::wait::<2>(),
        _ => copy::wait::<3>(),
    }
}

/// Has a warp turn four rows of `Cᵀ·V` into those of Wᵀ, with one lane per column.
#[inline(always)]
fn multiply_by_t<T: Real>(first: u32, transposed: bool) {
    let (lane, t, rows) = (lane_id(), memory::t_factor::<T>(), memory::total::<T>().corner(first, 0));
    let mut sums = [T::ZERO; 4];
    for pass in 0..rolled(TILE / 8) {
        keep_rolled();
        let place = |k: u32| if transposed { t.at(k, lane) } else { t.at(lane, k) };
        let right: [T; 8] = from_fn(|k| place(8 * pass + k as u32).load());
        for row in 0..4 {
            let left: [T; 8] = rows.at(row as u32, 8 * pass).load_array();
            for k in 0..8 {
                sums[row] = left[k].mul_add(right[k], sums[row]);
            }
        }
    }
    sync_warp(); // All lanes have read the rows.
    (0..4).for_each(|row| rows.at(row as u32, lane).store(sums[row]));
}

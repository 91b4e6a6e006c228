//! Multiplies a strip C by a panel of 32 reflectors: `C -= V·W`, with `W = T·Vᵀ·C` or `Tᵀ·Vᵀ·C`.
//!
//! Each warp stages the rows of V that go with its own fragments, so only W passes between warps.

use super::memory;
use super::strip::{Access, Strip};
use super::team::Team;
use crate::Matrix;
use crate::tile::{BLOCK, Block, Element, Projection, Weights, Window};
use core::array::from_fn;
use simt::warp::{lane_id, sync_warp};
use simt::{Real, copy, keep_rolled, rolled};

/// A panel of a matrix's reflectors.
#[derive(Clone, Copy)]
pub(super) struct Panel<T> {
    pub raw: Matrix<T>,
    /// Its place among the strips, and so the first fragment that it has rows in.
    pub index: u32,
}

impl<T: Real> Panel<T> {
    /// Has a warp start copying the `rows`th 32 rows of V.
    #[inline(always)]
    pub fn fetch(self, block: Block<T>, rows: u32) {
        block.fetch_lower(Window::new(self.raw, rows, self.index, 0));
    }

    /// Once the copy has arrived, puts in the ones that the raw result leaves out.
    #[inline(always)]
    pub fn complete(self, block: Block<T>, rows: u32) {
        sync_warp();
        if rows == self.index {
            block.at(lane_id(), lane_id()).store(T::ONE);
            sync_warp();
        }
    }

    /// Has a warp bring in rows of V, and wait for them.
    #[inline(always)]
    pub fn load(self, block: Block<T>, rows: u32) {
        sync_warp(); // The block's last contents have been used.
        self.fetch(block, rows);
        copy::wait_all();
        self.complete(block, rows);
    }
}

impl<T: Element, const SLOTS: usize, const STREAMED: bool> Strip<T, SLOTS, STREAMED> {
    /// Multiplies the strip by the product of a panel's reflectors, or by its transpose.
    #[inline(always)]
    pub fn reflect<const ACCURATE: bool>(
        &mut self,
        team: &mut Team,
        panel: Panel<T>,
        t: Matrix<T>,
        transposed: bool,
    ) {
        let (staged, halves) = (self.staging(), self.halves());
        sync_warp(); // The last panel has been used.
        if !STREAMED {
            self.each_index(panel.index, |slot, rows| panel.fetch(staged(slot), rows));
        }
        if team.warp == team.warps() - 1 {
            memory::triangle().fetch(Window::new(t, 0, 0, 0));
        }
        copy::wait_all();
        if !STREAMED {
            self.each_index(panel.index, |slot, rows| panel.complete(staged(slot), rows));
        }

        for half in 0..halves {
            keep_rolled();
            let mut projection = Projection::ZERO;
            self.each_half(
                panel.index,
                half,
                Access::Read,
                #[inline(always)]
                |slot, rows, columns| {
                    if STREAMED {
                        panel.load(staged(slot), rows);
                    }
                    projection.add::<ACCURATE>(columns, staged(slot));
                },
            );
            projection.write(memory::partial(team.warp).corner(16 * half, 0));
        }
        team.sum_projections::<T>(16 * halves, |first| multiply_by_t::<T>(first, transposed));

        for half in 0..halves {
            keep_rolled();
            let weights = Weights::read(memory::total().corner(16 * half, 0));
            self.each_half(
                panel.index,
                half,
                Access::Update,
                #[inline(always)]
                |slot, rows, columns| {
                    if STREAMED {
                        panel.load(staged(slot), rows);
                    }
                    columns.subtract_product::<ACCURATE>(staged(slot), &weights);
                },
            );
        }
    }
}

/// Has a warp turn four rows of `Cᵀ·V` into those of Wᵀ, a lane to a column.
#[inline(always)]
fn multiply_by_t<T: Real>(first: u32, transposed: bool) {
    let (lane, t, rows) = (lane_id(), memory::triangle::<T>(), memory::total::<T>().corner(first, 0));
    let mut sums = [T::ZERO; 4];
    for pass in 0..rolled(BLOCK / 8) {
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

//! A block column's rows, distributed cyclically over the warps of a group, 32 at a time.
//!
//! The cyclic distribution keeps all warps busy as the rows at the top are finished. A warp keeps its fragments in
//! `SLOTS` slots of registers. A block column that is too tall for all the registers of the GPU is `STREAMED` instead:
//! it lives in the output, and passes through one slot each time that it is needed.
//!
//! A loop that indexes registers has to be unrolled, and unrolled loads and stores would overflow the instruction
//! cache. So those are rolled loops, which go by way of shared memory.

use super::group::GroupWarp;
use super::memory;
use crate::Matrix;
use crate::qr::scaling::{Scaling, Watch};
use crate::tile::{Element, Fragment, TILE, Tile, Window};
use core::array::from_fn;
use simt::warp::{lane_id, sync_warp};
use simt::{copy, keep_rolled, rolled};

/// The two values of `STREAMED`.
pub(super) const IN_REGISTERS: bool = false;
pub(super) const FROM_MEMORY: bool = true;

/// What a pass does to the fragments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    Update,
}

/// One warp's part of a block column.
pub(super) struct BlockColumn<T, const SLOTS: usize, const STREAMED: bool> {
    slots: [Fragment<T>; SLOTS],
    /// Its place in the output.
    home: Matrix<T>,
    rank: u32,
    ranks: u32,
    warp: u32,
}

impl<T: Element, const SLOTS: usize, const STREAMED: bool> BlockColumn<T, SLOTS, STREAMED> {
    /// Loads a block column, and scales its columns. `fetch(tile, index)` must start copying the `index`th 32 rows into
    /// the tile. Lane c also gets the factor that undoes the scaling of column c.
    #[inline(always)]
    pub fn new(group: &mut GroupWarp, home: Matrix<T>, fetch: impl Fn(Tile<T>, u32)) -> (Self, T) {
        let (rank, ranks) = group.rank();
        let mut own = Self { slots: [Fragment::ZERO; SLOTS], home, rank, ranks, warp: group.warp };
        let (staged, mut largest) = (own.staging(), [T::ZERO; 4]);
        if !STREAMED {
            own.each_index(0, |slot, index| fetch(staged(slot), index));
        }
        own.each(0, Access::Write, |slot, index, fragment| {
            if STREAMED {
                sync_warp(); // The rows before these have been read.
                fetch(staged(0), index);
            }
            copy::wait_all();
            sync_warp();
            *fragment = Fragment::read(staged(slot as u32));
            for i in 0..32 {
                largest[i % 4] = largest[i % 4].larger(fragment.0[i % 4][i / 4].magnitude());
            }
        });

        let scaling = Scaling::new(group.combine_columns(largest, None, T::larger).0);
        let forth = Fragment::<T>::for_own_columns(scaling.forth);
        own.each(0, Access::Update, |_, _, fragment| {
            fragment.0 = from_fn(|q| fragment.0[q].map(|x| x * forth[q]))
        });
        (own, scaling.back)
    }

    /// This warp's tile of shared memory for each slot.
    #[inline(always)]
    pub fn staging(&self) -> impl Fn(u32) -> Tile<T> + Copy + use<T, SLOTS, STREAMED> {
        let warp = self.warp;
        move |slot| memory::staged(warp, if STREAMED { 0 } else { slot })
    }

    /// Whether the second half of its columns is empty.
    #[inline(always)]
    pub fn is_narrow(&self) -> bool {
        self.home.columns <= TILE / 2
    }

    /// The index of the fragment in a slot, if there is one and it is `first` or later.
    #[inline(always)]
    pub fn index(&self, slot: u32, first: u32) -> Option<u32> {
        let index = self.rank + slot * self.ranks;
        (first..self.home.rows.div_ceil(TILE)).contains(&index).then_some(index)
    }

    /// Calls `work(slot, index)` in a loop, for this warp's fragments from index `first` on.
    #[inline(always)]
    pub fn each_index(&self, first: u32, mut work: impl FnMut(u32, u32)) {
        let mut slot = if STREAMED { first.saturating_sub(self.rank) / self.ranks.max(1) } else { 0 };
        while self.rank + slot * self.ranks < self.home.rows.div_ceil(TILE) {
            keep_rolled();
            if self.rank + slot * self.ranks >= first {
                work(slot, self.rank + slot * self.ranks);
            }
            slot += 1;
        }
    }

    /// Calls `work(slot, index, fragment)` on the same fragments, unrolled.
    #[inline(always)]
    pub fn each(&mut self, first: u32, access: Access, mut work: impl FnMut(usize, u32, &mut Fragment<T>)) {
        if STREAMED {
            return self.each_index(
                first,
                #[inline(always)]
                |_, index| {
                    let mut fragment = if access == Access::Write {
                        Fragment::ZERO
                    } else {
                        Fragment::load(self.home, index)
                    };
                    work(0, index, &mut fragment);
                    if access != Access::Read {
                        fragment.store(self.home, index);
                    }
                },
            );
        }
        for slot in 0..SLOTS {
            if let Some(index) = self.index(slot as u32, first) {
                work(slot, index, &mut self.slots[slot]);
            }
        }
    }

    /// Moves the fragments to their tiles of shared memory, which frees the registers.
    #[inline(always)]
    pub fn park(&mut self) {
        let staged = self.staging();
        sync_warp(); // The last panel has been used.
        if !STREAMED {
            self.each(0, Access::Read, |slot, _, fragment| fragment.write(staged(slot as u32)));
            self.slots = [Fragment::ZERO; SLOTS];
        }
    }

    /// Brings them back.
    #[cfg(feature = "qr-factor")]
    #[inline(always)]
    pub fn unpark(&mut self) {
        let staged = self.staging();
        if !STREAMED {
            self.each(0, Access::Write, |slot, _, fragment| *fragment = Fragment::read(staged(slot as u32)));
        }
    }

    /// Calls `work(index, tile)` in a loop, for the parked fragments from index `first` on.
    #[inline(always)]
    pub fn each_tile(&self, first: u32, mut work: impl FnMut(u32, Tile<T>)) {
        self.each_index(
            first,
            #[inline(always)]
            |slot, index| {
                let tile = self.staging()(slot);
                if STREAMED {
                    sync_warp(); // The rows before these have been used.
                    tile.fetch(Window::new(self.home, index, 0, 0));
                    copy::wait_all();
                }
                sync_warp();
                work(index, tile);
            },
        );
    }

    /// Writes the parked block column to the output, and returns a status. Each tile first goes through
    /// `prepare(index, tile)`. Then lane c does column c: `finish(row, entry)` gives what belongs in the place of an
    /// entry, and the factor that scales it.
    #[inline(always)]
    pub fn store(self, prepare: impl Fn(u32, Tile<T>), finish: impl Fn(u32, T) -> (T, T)) -> i32 {
        let mut watch = Watch::NEW;
        self.each_tile(
            0,
            #[inline(always)]
            |index, tile| {
                prepare(index, tile);
                for run in 0..rolled(TILE / 8) {
                    keep_rolled();
                    let place = |i: usize| tile.corner(8 * run, lane_id()).at(i as u32, 0);
                    let finished: [_; 8] =
                        from_fn(|i| finish(index * TILE + 8 * run + i as u32, place(i).load()));
                    (0..8).for_each(|i| place(i).store(watch.scale(finished[i].0, finished[i].1)));
                }
                sync_warp();
                tile.store(Window::new(self.home, index, 0, 0));
            },
        );
        watch.status()
    }
}

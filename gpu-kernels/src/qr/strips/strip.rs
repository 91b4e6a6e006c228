//! A strip's rows, dealt out to the warps of a team 32 at a time.
//!
//! Dealing them in turn keeps all warps busy as the rows at the top are finished. A warp keeps its
//! fragments in `SLOTS` slots of registers. A strip that is too tall for all the registers of the GPU is
//! `STREAMED` instead: it lives in the output, and passes through one slot each time that it is needed.
//!
//! Registers have no addresses, so a loop over the slots has to be unrolled. To keep the kernels within the
//! instruction cache, the way in and out is a loop over shared memory.

use super::memory;
use super::team::Team;
use crate::Matrix;
use crate::qr::scaling::{Scaling, Watch};
use crate::tile::{BLOCK, Block, Element, Fragment, Window};
use core::array::from_fn;
use simt::warp::{lane_id, sync_warp};
use simt::{copy, keep_rolled, rolled};

/// What a pass does to the fragments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    Update,
}

/// One warp's part of a strip.
pub(super) struct Strip<T, const SLOTS: usize, const STREAMED: bool> {
    slots: [Fragment<T>; SLOTS],
    /// Its place in the output.
    home: Matrix<T>,
    rank: u32,
    ranks: u32,
    warp: u32,
}

impl<T: Element, const SLOTS: usize, const STREAMED: bool> Strip<T, SLOTS, STREAMED> {
    /// The strip whose `index`th 32 rows `fetch(block, index)` starts to bring in, with its columns scaled.
    /// Lane c gets what scales column c back.
    #[inline(always)]
    pub fn new(team: &mut Team, home: Matrix<T>, fetch: impl Fn(Block<T>, u32)) -> (Self, T) {
        let (rank, ranks) = team.rank();
        let mut strip = Self { slots: [Fragment::ZERO; SLOTS], home, rank, ranks, warp: team.warp };
        let (staged, mut largest) = (strip.staging(), [T::ZERO; 4]);
        if !STREAMED {
            strip.each_index(0, |slot, index| fetch(staged(slot), index));
        }
        strip.each(0, Access::Write, |slot, index, fragment| {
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

        let scaling = Scaling::new(team.combine_columns(largest, None, T::larger).0);
        let forth = Fragment::<T>::for_own_columns(scaling.forth);
        strip.each(0, Access::Update, |_, _, fragment| {
            fragment.0 = from_fn(|q| fragment.0[q].map(|x| x * forth[q]))
        });
        (strip, scaling.back)
    }

    /// This warp's block of shared memory for each slot.
    #[inline(always)]
    pub fn staging(&self) -> impl Fn(u32) -> Block<T> + Copy + use<T, SLOTS, STREAMED> {
        let warp = self.warp;
        move |slot| memory::staged(warp, if STREAMED { 0 } else { slot })
    }

    /// Whether the second half of its columns is empty.
    #[inline(always)]
    pub fn is_narrow(&self) -> bool {
        self.home.columns <= BLOCK / 2
    }

    /// The index of the fragment in a slot, if there is one and it is `first` or later.
    #[inline(always)]
    pub fn index(&self, slot: u32, first: u32) -> Option<u32> {
        let index = self.rank + slot * self.ranks;
        (first..self.home.rows.div_ceil(BLOCK)).contains(&index).then_some(index)
    }

    /// Calls `work(slot, index)` in a loop, for this warp's fragments from index `first` on.
    #[inline(always)]
    pub fn each_index(&self, first: u32, mut work: impl FnMut(u32, u32)) {
        let mut slot = if STREAMED { first.saturating_sub(self.rank) / self.ranks.max(1) } else { 0 };
        while self.rank + slot * self.ranks < self.home.rows.div_ceil(BLOCK) {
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

    /// Writes the strip to the output, and returns a status. Lane c does column c: `finish(row, entry)` gives
    /// what belongs in the place of an entry, and the factor that scales it.
    #[inline(always)]
    pub fn store(mut self, finish: impl Fn(u32, T) -> (T, T)) -> i32 {
        let (staged, home, mut watch) = (self.staging(), self.home, Watch::NEW);
        sync_warp(); // The last panel has been used.
        if !STREAMED {
            self.each(0, Access::Read, |slot, _, fragment| fragment.write(staged(slot as u32)));
        }
        self.each_index(
            0,
            #[inline(always)]
            |slot, index| {
                let block = staged(slot);
                if STREAMED {
                    sync_warp(); // The rows before these have gone.
                    Fragment::<T>::load(home, index).write(block);
                }
                sync_warp();
                for run in 0..rolled(BLOCK / 8) {
                    keep_rolled();
                    let place = |i: usize| block.corner(8 * run, lane_id()).at(i as u32, 0);
                    let finished: [_; 8] =
                        from_fn(|i| finish(index * BLOCK + 8 * run + i as u32, place(i).load()));
                    (0..8).for_each(|i| place(i).store(watch.scale(finished[i].0, finished[i].1)));
                }
                sync_warp();
                block.store(Window::new(home, index, 0, 0));
            },
        );
        watch.status()
    }
}

//! A strip's rows, dealt out to the warps of a team 32 at a time.
//!
//! Dealing them in turn keeps all warps busy as the rows at the top are finished. A warp keeps its
//! fragments in `SLOTS` slots of registers. A strip that is too tall for all the registers of the GPU is
//! `STREAMED` instead: it lives in the output, and passes through one slot each time that it is needed.

use super::team::Team;
use crate::Matrix;
use crate::qr::reflector::{Scaling, Watch};
use crate::tile::{BLOCK, Element, Fragment};
use core::array::from_fn;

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
}

impl<T: Element, const SLOTS: usize, const STREAMED: bool> Strip<T, SLOTS, STREAMED> {
    /// The strip whose `index`th fragment is `source(index)`, with its columns scaled. Lane c gets what
    /// scales column c back.
    #[inline(always)]
    pub fn new(team: &mut Team, home: Matrix<T>, source: impl Fn(u32) -> Fragment<T>) -> (Self, T) {
        let (rank, ranks) = team.rank();
        let mut strip = Self { slots: [Fragment::ZERO; SLOTS], home, rank, ranks };
        strip.each(0, Access::Write, |_, index, fragment| *fragment = source(index));

        let mut largest = [T::ZERO; 4];
        strip.each(0, Access::Read, |_, _, fragment| {
            for i in 0..32 {
                largest[i % 4] = largest[i % 4].larger(fragment.0[i % 4][i / 4].magnitude());
            }
        });
        let scaling = Scaling::new(team.combine_columns(largest, None, T::larger).0);
        let forth = for_own_columns(scaling.forth);
        strip.each(0, Access::Update, |_, _, fragment| {
            *fragment = fragment.map(|_, q, entry| entry * forth[q])
        });
        (strip, scaling.back)
    }

    /// The index of the fragment in a slot, if there is one and it is `first` or later.
    #[inline(always)]
    pub fn index(&self, slot: u32, first: u32) -> Option<u32> {
        let index = self.rank + slot * self.ranks;
        (first..self.home.rows.div_ceil(BLOCK)).contains(&index).then_some(index)
    }

    /// Calls `work(slot, index, fragment)` on this warp's fragments from index `first` on.
    #[inline(always)]
    pub fn each(&mut self, first: u32, access: Access, mut work: impl FnMut(usize, u32, &mut Fragment<T>)) {
        if !STREAMED {
            for slot in 0..SLOTS {
                if let Some(index) = self.index(slot as u32, first) {
                    work(slot, index, &mut self.slots[slot]);
                }
            }
            return;
        }
        let mut index = self.rank + first.saturating_sub(self.rank).div_ceil(self.ranks.max(1)) * self.ranks;
        while index < self.home.rows.div_ceil(BLOCK) {
            let mut fragment =
                if access == Access::Write { Fragment::ZERO } else { Fragment::load(self.home, index) };
            work(0, index, &mut fragment);
            if access != Access::Read {
                fragment.store(self.home, index);
            }
            index += self.ranks;
        }
    }

    /// Writes `finish(index, fragment, watch)` to the output for each fragment, and returns a status.
    #[inline(always)]
    pub fn store(mut self, finish: impl Fn(u32, Fragment<T>, &mut Watch<T>) -> Fragment<T>) -> i32 {
        let (home, mut watch) = (self.home, Watch::NEW);
        self.each(0, Access::Read, |_, index, fragment| {
            finish(index, *fragment, &mut watch).store(home, index)
        });
        watch.status()
    }
}

/// From a value for column c in lane c, those for the four columns that this lane has of a fragment.
#[inline(always)]
pub(super) fn for_own_columns<T: Element>(value: T) -> [T; 4] {
    from_fn(|q| value.shuffle(Fragment::<T>::own_column(q)))
}

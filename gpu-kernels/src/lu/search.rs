//! Finds the pivot among the rows of a warp, a block or a group of blocks, and shows its row to all their threads.
//!
//! The best thread of each warp writes its whole row to the warp's *slot* in shared memory. After one barrier, every warp
//! picks the best slot for itself. Two sets of slots take turns, so none is written while a slower warp still reads it.
//!
//! A group then plays a second round. Each block sends its best row to all others, and their warps share the work of
//! receiving those. Each warp puts the best that it has received in its slot.

use super::pivot::{Candidate, NO_ROW};
use crate::group::{FlagInData, Group, words_for_rows};
use crate::tile::{Bits, TILE, warps_in_block};
use simt::thread::sync_threads;
use simt::warp::{lane_id, sync_warp, warp_id, warp_shuffle_idx};
use simt::{Global, Shared};

/// The pivot's row, from the pivot on, and where that row is now.
pub(super) type Found<T> = (Shared<T>, u32);

pub(super) trait Search<T> {
    /// `write` puts the first `len` entries of this thread's row, of which the candidate is the first, in a slot.
    fn find(&mut self, own: Candidate<T>, len: u32, write: impl Fn(Shared<T>)) -> Found<T>;
}

/// One set of slots: their rows, then a copy of each row's first entry, then the rows' numbers.
#[derive(Clone, Copy)]
struct Slots<T> {
    start: Shared<T>,
    width: u32,
    warps: u32,
}

impl<T: Bits> Slots<T> {
    const fn len(width: u32, warps: u32) -> u32 {
        warps * width + 2 * TILE
    }

    /// Set 0 or 1.
    #[inline(always)]
    fn set(self, turn: u32) -> Self {
        Self { start: self.start.at(turn * Self::len(self.width, self.warps)), ..self }
    }

    #[inline(always)]
    fn row(self, warp: u32) -> Shared<T> {
        self.start.at(warp * self.width)
    }

    #[inline(always)]
    fn candidate(self, warp: u32) -> (Shared<T>, Shared<u32>) {
        (self.row(self.warps).at(warp), self.row(self.warps).at(TILE).cast().at(warp))
    }

    #[inline(always)]
    fn enter(self, warp: u32, candidate: Candidate<T>) {
        let (entry, row) = self.candidate(warp);
        entry.store(candidate.entry);
        row.store(candidate.row);
    }

    /// Has the block pass a barrier, and each warp pick the best slot.
    #[inline(always)]
    fn best(self) -> Found<T> {
        sync_threads();
        let (entry, row) = self.candidate(lane_id());
        let is_slot = lane_id() < self.warps;
        let own = if is_slot { Candidate { entry: entry.load(), row: row.load() } } else { Candidate::NONE };
        let best = own.best_lane();
        (self.row(best), warp_shuffle_idx(own.row, best))
    }
}

/// The shared memory of a search, for rows of this width.
pub(super) const fn shared_bytes<T: Bits>(width: u32, warps: u32) -> u32 {
    2 * Slots::<T>::len(width, warps) * size_of::<T>() as u32
}

/// Among the rows of a block that is one warp.
pub(super) struct InWarp<T> {
    slots: Shared<T>,
    turn: u32,
}

impl<T> InWarp<T> {
    /// The elements of its two slots.
    pub const LEN: u32 = 2 * TILE;

    #[inline(always)]
    pub fn new(slots: Shared<T>) -> Self {
        Self { slots, turn: 0 }
    }
}

impl<T: Bits> Search<T> for InWarp<T> {
    #[inline(always)]
    fn find(&mut self, own: Candidate<T>, _: u32, write: impl Fn(Shared<T>)) -> Found<T> {
        self.turn ^= 1;
        let (slot, best) = (self.slots.at(self.turn * TILE), own.best_lane());
        if lane_id() == best {
            write(slot);
        }
        sync_warp();
        (slot, warp_shuffle_idx(own.row, best))
    }
}

/// Among the rows of a block.
pub(super) struct InBlock<T> {
    slots: Slots<T>,
    warp: u32,
    turn: u32,
}

impl<T: Bits> InBlock<T> {
    #[inline(always)]
    pub fn new(start: Shared<T>, width: u32) -> Self {
        Self { slots: Slots { start, width, warps: warps_in_block() }, warp: warp_id(), turn: 0 }
    }

    #[inline(always)]
    fn next_set(&mut self) -> Slots<T> {
        self.turn ^= 1;
        self.slots.set(self.turn)
    }
}

impl<T: Bits> Search<T> for InBlock<T> {
    #[inline(always)]
    fn find(&mut self, own: Candidate<T>, _: u32, write: impl Fn(Shared<T>)) -> Found<T> {
        let slots = self.next_set();
        if lane_id() == own.best_lane() {
            write(slots.row(self.warp));
            slots.enter(self.warp, own);
        }
        slots.best()
    }
}

/// Where the blocks of groups send each other their best rows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Exchange {
    /// [`words_per_block`](Self::words_per_block) for each block of the grid.
    pub words: Global<u32>,
    /// The blocks in a group.
    pub members: u32,
    /// No less than the last round that has used these words, which were zero before the first.
    pub rounds_before: u32,
}

impl Exchange {
    /// A row and its number, twice.
    pub const fn words_per_block<T>() -> u32 {
        words_for_rows::<T>(4)
    }
}

/// Among the rows of a group, which have 32 entries.
pub(super) struct InGroup<T> {
    block: InBlock<T>,
    group: Group,
    words: Global<u32>,
    round: u32,
}

impl<T: Bits> InGroup<T> {
    #[inline(always)]
    pub fn new(start: Shared<T>, Exchange { words, members, rounds_before }: Exchange) -> Self {
        let group = Group::new(members);
        let words = words.at(group.index * members * Exchange::words_per_block::<T>());
        Self { block: InBlock::new(start, TILE), group, words, round: rounds_before }
    }
}

impl<T: Bits> Search<T> for InGroup<T> {
    #[inline(always)]
    fn find(&mut self, own: Candidate<T>, len: u32, write: impl Fn(Shared<T>)) -> Found<T> {
        let (entries, row) = self.block.find(own, len, write);
        self.round += 1;
        let (warp, warps, members) = (self.block.warp, warps_in_block(), self.group.size());
        let exchange = FlagInData::in_round(self.words, self.round).skip::<T>(self.round % 2 * 2);
        let place = |member: u32, part: u32| (0, 4 * member + part);
        if warp == 0 {
            let entry = if lane_id() < len { entries.at(lane_id()).load() } else { T::ZERO };
            exchange.send(place(self.group.member, 0), entry);
            exchange.send(place(self.group.member, 1), T::with_bits(row.into()));
        }

        let (mut best, mut best_entry, mut first) = (Candidate::NONE, T::ZERO, warp);
        while first < members {
            let member = |i: u32| first + i / 2 * warps;
            let received: [T; 4] =
                exchange.receive(|i| (member(i) < members).then(|| place(member(i), i % 2)));
            for pair in 0..2 {
                let i = 2 * pair;
                let row = if member(i as u32) < members { received[i + 1].bits() as u32 } else { NO_ROW };
                let theirs = Candidate { entry: received[i].shuffle(0), row };
                if theirs.beats(best) {
                    (best, best_entry) = (theirs, received[i]);
                }
            }
            first += 2 * warps;
        }

        let slots = self.block.next_set();
        slots.row(warp).at(lane_id()).store(best_entry);
        if lane_id() == 0 {
            slots.enter(warp, best);
        }
        slots.best()
    }
}

//! Finds the pivot among the rows of a warp, a block or a group of blocks, and shows its row to all their threads.
//!
//! The best thread of each warp writes its whole row to the warp's *slot* in shared memory. After one barrier, every warp
//! picks the best slot for itself. Two sets of slots take turns, so none is written while a slower warp still reads it.
//!
//! A group then plays a second round. Each block sends its best row to all others, and their warps share the work of
//! receiving those. Each warp puts the best that it has received in its slot.

use super::pivot::{Candidate, Divisor};
use crate::group::{FlagInData, Group, words_for_rows};
use crate::tile::{Bits, TILE, warps_in_block};
use core::hint::select_unpredictable;
use simt::thread::sync_threads;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Global, Shared};

/// A row's priority counts down from this. Its lowest five bits are left for a lane or a warp, so that the best priority
/// also tells who has the row.
const FIRST_ROW: u32 = u32::MAX / WARP_SIZE;

/// The candidate of a row that may be the pivot's, and else one that loses.
#[inline(always)]
pub(super) fn candidate<T: Bits>(entry: T, row: u32, is_eligible: bool) -> Candidate<T> {
    let own = select_unpredictable(
        is_eligible,
        Candidate { entry, priority: (FIRST_ROW - row) * WARP_SIZE },
        Candidate::NONE,
    );
    held_by(own, lane_id())
}

#[inline(always)]
fn held_by<T>(candidate: Candidate<T>, holder: u32) -> Candidate<T> {
    Candidate { priority: candidate.priority & !(WARP_SIZE - 1) | holder, ..candidate }
}

/// A row in shared memory, after the [`Divisor`] for its first entry. Each thread computes its own during the search.
#[derive(Clone, Copy)]
pub(super) struct Slot<T>(Shared<T>);

impl<T: Bits> Slot<T> {
    const fn len(width: u32) -> u32 {
        4 + width
    }

    #[inline(always)]
    pub fn divisor(self) -> Divisor<T> {
        Divisor::load(self.0)
    }

    #[inline(always)]
    pub fn entries(self) -> Shared<T> {
        self.0.at(4)
    }

    /// Has the best lane of a warp call `write` for the slot's entries. Returns its priority.
    #[inline(always)]
    fn fill(self, own: Candidate<T>, write: impl Fn(Shared<T>)) -> u32 {
        let (divisor, best) = (Divisor::new(own.entry), own.best_priority());
        if own.priority == best {
            divisor.store(self.0);
            write(self.entries());
        }
        best
    }
}

/// The pivot's row, from the pivot on.
#[derive(Clone, Copy)]
pub(super) struct Found<T> {
    pub slot: Slot<T>,
    priority: u32,
}

impl<T> Found<T> {
    /// Where that row is now.
    #[inline(always)]
    pub fn row(&self) -> u32 {
        FIRST_ROW - self.priority / WARP_SIZE
    }
}

pub(super) trait Search<T> {
    /// `write` puts the first `len` entries of this thread's row, of which the candidate is the first, in a slot.
    fn find(&mut self, own: Candidate<T>, len: u32, write: impl Fn(Shared<T>)) -> Found<T>;
}

/// One set of slots, after an array of their candidates' entries and one of their priorities.
#[derive(Clone, Copy)]
struct Slots<T> {
    start: Shared<T>,
    width: u32,
}

impl<T: Bits> Slots<T> {
    const fn len(width: u32, warps: u32) -> u32 {
        2 * WARP_SIZE + warps * Slot::<T>::len(width)
    }

    #[inline(always)]
    fn slot(self, warp: u32) -> Slot<T> {
        Slot(self.start.at(Self::len(self.width, warp)))
    }

    #[inline(always)]
    fn candidate(self, warp: u32) -> (Shared<T>, Shared<u32>) {
        (self.start.at(warp), self.start.at(WARP_SIZE + warp).cast())
    }

    #[inline(always)]
    fn enter(self, warp: u32, candidate: Candidate<T>) {
        let (entry, priority) = self.candidate(warp);
        entry.store(candidate.entry);
        priority.store(held_by(candidate, warp).priority);
    }

    /// Has the block pass a barrier, and each warp pick the best slot.
    #[inline(always)]
    fn best(self) -> Found<T> {
        let (entry, priority) = self.candidate(lane_id().min(warps_in_block() - 1));
        sync_threads();
        let priority = Candidate { entry: entry.load(), priority: priority.load() }.best_priority();
        Found { slot: self.slot(priority % WARP_SIZE), priority }
    }
}

/// The shared memory of a search, for rows of this width.
pub(super) const fn shared_bytes<T: Bits>(width: u32, warps: u32) -> u32 {
    2 * Slots::<T>::len(width, warps) * size_of::<T>() as u32
}

/// Among the rows of a block that is one warp.
pub(super) struct InWarp<T>([Slot<T>; 2]);

impl<T: Bits> InWarp<T> {
    /// The elements of its two slots.
    pub const LEN: u32 = 2 * Slot::<T>::len(TILE);

    #[inline(always)]
    pub fn new(start: Shared<T>) -> Self {
        Self([Slot(start), Slot(start.at(Self::LEN / 2))])
    }
}

impl<T: Bits> Search<T> for InWarp<T> {
    #[inline(always)]
    fn find(&mut self, own: Candidate<T>, _: u32, write: impl Fn(Shared<T>)) -> Found<T> {
        let [slot, other] = self.0;
        self.0 = [other, slot];
        let priority = slot.fill(own, write);
        sync_warp();
        Found { slot, priority }
    }
}

/// Among the rows of a block.
pub(super) struct InBlock<T> {
    sets: [Slots<T>; 2],
    warp: u32,
}

impl<T: Bits> InBlock<T> {
    #[inline(always)]
    pub fn new(start: Shared<T>, width: u32) -> Self {
        let second = start.at(Slots::<T>::len(width, warps_in_block()));
        Self { sets: [Slots { start, width }, Slots { start: second, width }], warp: warp_id() }
    }

    #[inline(always)]
    fn next_set(&mut self) -> Slots<T> {
        self.sets = [self.sets[1], self.sets[0]];
        self.sets[0]
    }
}

impl<T: Bits> Search<T> for InBlock<T> {
    #[inline(always)]
    fn find(&mut self, own: Candidate<T>, _: u32, write: impl Fn(Shared<T>)) -> Found<T> {
        let (slots, warp) = (self.next_set(), self.warp);
        slots.slot(warp).fill(
            own,
            #[inline(always)]
            |entries| {
                slots.enter(warp, own);
                write(entries);
            },
        );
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
    /// A row and its priority, twice.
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
        let Found { slot, priority } = self.block.find(own, len, write);
        self.round += 1;
        let (warp, warps, members) = (self.block.warp, warps_in_block(), self.group.size());
        let exchange = FlagInData::in_round(self.words, self.round).skip::<T>(self.round % 2 * 2);
        let place = |member: u32, part: u32| (0, 4 * member + part);
        if warp == 0 {
            let is_sent = (lane_id() < len) & (priority >= WARP_SIZE);
            exchange.send(place(self.group.member, 1), T::with_bits(priority.into()));
            exchange.send(
                place(self.group.member, 0),
                if is_sent { slot.entries().at(lane_id()).load() } else { T::ZERO },
            );
        }

        let (mut best, mut best_entry, mut member) = (Candidate::NONE, T::ZERO, warp);
        while member < members {
            let [entry, priority]: [T; 2] = exchange.receive(|part| Some(place(member, part)));
            let better =
                best.or_better(Candidate { entry: entry.shuffle(0), priority: priority.bits() as u32 });
            (best, best_entry) = (better, if better.priority == best.priority { best_entry } else { entry });
            member += warps;
        }

        let slots = self.block.next_set();
        slots.slot(warp).entries().at(lane_id()).store(best_entry);
        if lane_id() == 0 {
            slots.enter(warp, best);
            Divisor::new(best.entry).store(slots.slot(warp).0);
        }
        slots.best()
    }
}

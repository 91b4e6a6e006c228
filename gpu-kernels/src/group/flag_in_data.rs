//! The flag-in-data exchange between the blocks of a group, as in NCCL's low-latency protocol (LL).
//!
//! Each eight-byte word holds 32 bits of a value and, as its flag, the number of the round. A reader polls the word
//! itself, so an exchange costs one trip through L2 and no fence. A warp sends a row of 32 values, one per lane.
//!
//! Rounds alternate between two sets of buffers. That is enough, because nobody starts round r + 2 before all have sent
//! r + 1, and so have read r.

use crate::tile::{Bits, TILE};
use simt::warp::{lane_id, sync_warp, warp_vote_ballot};
use simt::{Global, atomic, thread};

/// The 32-bit words that a group of `size` blocks needs, which must be zero when the kernel starts.
pub const fn exchange_words<T>(size: u32) -> u32 {
    if size == 1 { 0 } else { 2 * (size + 2) * TILE * row_len::<T>() * 2 }
}

/// The same for this many rows that are each sent [once](FlagInData::once).
pub const fn words_for_rows<T>(rows: u32) -> u32 {
    rows * row_len::<T>() * 2
}

const fn row_len<T>() -> u32 {
    TILE * (size_of::<T>() as u32 / 4)
}

/// One round's buffers: one for each member and two for the group, of 32 rows each. A place is a buffer and a row.
#[derive(Clone, Copy)]
pub struct FlagInData {
    buffers: Global<u64>,
    round: u32,
}

impl FlagInData {
    /// Rounds count from one.
    #[inline(always)]
    pub fn new<T>(all: Global<u32>, group: u32, size: u32, round: u32) -> Self {
        let own = all.at(group * exchange_words::<T>(size) + round % 2 * (exchange_words::<T>(size) / 2));
        Self { buffers: own.cast().at(lane_id()), round }
    }

    /// One buffer of any number of rows, for a single round.
    #[inline(always)]
    pub fn once(words: Global<u32>) -> Self {
        Self::in_round(words, 1)
    }

    /// The same for any round, where the caller sees to it that no row is sent again before all have read it.
    #[inline(always)]
    pub fn in_round(words: Global<u32>, round: u32) -> Self {
        Self { buffers: words.cast().at(lane_id()), round }
    }

    /// The same buffers, for sending in another lane's place.
    #[inline(always)]
    pub fn as_lane(self, lane: u32) -> Self {
        Self { buffers: self.buffers.offset(i64::from(lane) - i64::from(lane_id())), ..self }
    }

    /// The same without its first rows.
    #[inline(always)]
    pub fn skip<T>(self, rows: u32) -> Self {
        Self { buffers: self.buffers.at(rows * row_len::<T>()), ..self }
    }

    #[inline(always)]
    fn word<T>(self, (member, row): (u32, u32), half: usize) -> Global<u64> {
        self.buffers.at((member * TILE + row) * row_len::<T>() + half as u32 * TILE)
    }

    /// Sends this lane's value of a row.
    #[inline(always)]
    pub fn send<T: Bits>(self, place: (u32, u32), value: T) {
        for half in 0..size_of::<T>() / 4 {
            let bits = (value.bits() >> (32 * half)) as u32;
            atomic::store_relaxed(self.word::<T>(place, half), u64::from(self.round) << 32 | u64::from(bits));
        }
    }

    /// Has a warp wait for up to `N` rows at once. The others are zero.
    #[inline(always)]
    pub fn receive<T: Bits, const N: usize>(self, place: impl Fn(u32) -> Option<(u32, u32)>) -> [T; N] {
        loop {
            let mut words = [[u64::from(self.round) << 32; 2]; N];
            for i in 0..N {
                if let Some(place) = place(i as u32) {
                    for half in 0..size_of::<T>() / 4 {
                        words[i][half] = atomic::load_relaxed(self.word::<T>(place, half));
                    }
                }
            }
            let mut arrived = true;
            for i in 0..2 * N {
                arrived &= (words[i / 2][i % 2] >> 32) as u32 == self.round;
            }
            if arrived {
                sync_warp(); // Lanes leave the wait one by one.
                return words.map(|[low, high]| T::with_bits(high << 32 | u64::from(low as u32)));
            }
            thread::spin();
        }
    }

    /// Reads a row once, without waiting for it. Other work can hide the time that this takes.
    #[inline(always)]
    pub fn peek<T: Bits>(self, place: (u32, u32)) -> [u64; 2] {
        let mut words = [u64::from(self.round) << 32; 2];
        for half in 0..size_of::<T>() / 4 {
            words[half] = atomic::load_relaxed(self.word::<T>(place, half));
        }
        words
    }

    /// Has a warp take a row from what it has [peeked](Self::peek), or wait for it if that was too early.
    #[inline(always)]
    pub fn receive_peeked<T: Bits>(self, place: (u32, u32), [low, high]: [u64; 2]) -> T {
        let is_missing = ((low >> 32) as u32 != self.round) | ((high >> 32) as u32 != self.round);
        if warp_vote_ballot(is_missing) == 0 {
            T::with_bits(high << 32 | u64::from(low as u32))
        } else {
            self.receive::<T, 1>(|_| Some(place))[0]
        }
    }

    /// Has a warp combine one row of the members `first`, `first + step`, … below `size`.
    #[inline(always)]
    pub fn gather<T: Bits>(
        self,
        row: u32,
        [mut first, step, size]: [u32; 3],
        combine: impl Fn(T, T) -> T,
    ) -> T {
        let mut result = T::ZERO;
        while first < size {
            let [a, b, c, d] = self.receive(|i| (first + i * step < size).then_some((first + i * step, row)));
            result = combine(result, combine(combine(a, b), combine(c, d)));
            first += 4 * step;
        }
        result
    }
}

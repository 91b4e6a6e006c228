//! The all-gather of two values from each row, across a group: by [`FlagInData`], or for a single block by a barrier.
//!
//! A block that receives in one round also sends in the next, if there is one, so none falls two rounds behind.

use super::memory::{Memory, each_entry};
use crate::group::FlagInData;
use crate::tile::{Bits, TILE, strided, warps_in_block};
use core::array::from_fn;
use simt::thread::sync_threads;
use simt::warp::{lane_id, warp_id};
use simt::{Global, keep_rolled};

/// The pairs that a thread waits for at once. More save trips through L2, and take registers.
const AT_ONCE: usize = 4;

/// The place of the kth values from a run of 32 rows. A buffer serves 512 rows, which is more than a block holds.
#[inline(always)]
fn place(run: u32, k: u32) -> (u32, u32) {
    ((2 * run + k) / TILE, (2 * run + k) % TILE)
}

pub(super) struct Exchange<T> {
    memory: Memory<T>,
    words: Global<u32>,
    matrix: u32,
    group_size: u32,
    round: u32,
}

impl<T: Bits> Exchange<T> {
    #[inline(always)]
    pub fn new(memory: Memory<T>, words: Global<u32>, matrix: u32, group_size: u32) -> Self {
        Self { memory, words, matrix, group_size, round: 1 }
    }

    #[inline(always)]
    fn this_round(&self) -> FlagInData {
        FlagInData::new::<T>(self.words, self.matrix, self.group_size, self.round)
    }

    /// Has one thread give row i's pair.
    #[inline(always)]
    pub fn send(&self, i: u32, pair: [T; 2]) {
        if self.group_size == 1 {
            return self.memory.store_pair(i, pair);
        }
        (0..2).for_each(|k| self.this_round().as_lane(i % TILE).send(place(i / TILE, k), pair[k as usize]));
    }

    /// Has the block wait for the pairs from row `first` on, and one thread call `work` on each, with its entry
    /// of x. It may be called on zeros too. After the next barrier all can read the pairs from memory.
    #[inline(always)]
    pub fn collect(&mut self, first: u32, mut work: impl FnMut(T, [T; 2])) {
        let (memory, warps) = (self.memory, warps_in_block());
        if self.group_size == 1 {
            sync_threads();
            return each_entry(first, memory.n, |i| work(memory.x(i).load(), memory.pair(i)));
        }
        strided(first / TILE + warp_id(), AT_ONCE as u32 * warps, memory.n.div_ceil(TILE), |start| {
            keep_rolled();
            let rows: [u32; AT_ONCE] = from_fn(|k| (start + k as u32 * warps) * TILE + lane_id());
            let is_live = rows.map(|i| (first <= i) & (i < memory.n));
            let x: [T; AT_ONCE] = from_fn(|k| if is_live[k] { memory.x(rows[k]).load() } else { T::ZERO });
            let values: [T; 2 * AT_ONCE] = self
                .this_round()
                .receive(|k| is_live[k as usize / 2].then_some(place(start + k / 2 * warps, k % 2)));
            for k in 0..AT_ONCE {
                let pair = [values[2 * k], values[2 * k + 1]];
                work(x[k], pair);
                if is_live[k] {
                    memory.store_pair(rows[k], pair);
                }
            }
        });
        self.round += 1;
    }
}

//! How two values from each row reach all of a team: by [`Mail`], or for a single block by a barrier.
//!
//! A block that collects a round also posts in the next, if there is one, so none falls two rounds behind.

use super::memory::{Memory, each_entry};
use crate::tile::{BLOCK, Bits, Mail, share, warps_in_block};
use core::array::from_fn;
use simt::thread::sync_threads;
use simt::warp::{lane_id, warp_id};
use simt::{Global, keep_rolled};

/// The pairs that a thread waits for at once. More save trips through L2, and take registers.
const AT_ONCE: usize = 4;

/// The place of the kth values from a run of 32 rows. A box serves 512 rows, which is more than a block holds.
#[inline(always)]
fn place(run: u32, k: u32) -> (u32, u32) {
    ((2 * run + k) / BLOCK, (2 * run + k) % BLOCK)
}

pub(super) struct Exchange<T> {
    memory: Memory<T>,
    mail: Global<u32>,
    matrix: u32,
    team_size: u32,
    round: u32,
}

impl<T: Bits> Exchange<T> {
    #[inline(always)]
    pub fn new(memory: Memory<T>, mail: Global<u32>, matrix: u32, team_size: u32) -> Self {
        Self { memory, mail, matrix, team_size, round: 1 }
    }

    #[inline(always)]
    fn mail(&self) -> Mail {
        Mail::new::<T>(self.mail, self.matrix, self.team_size, self.round)
    }

    /// Has one thread give row i's pair.
    #[inline(always)]
    pub fn post(&self, i: u32, pair: [T; 2]) {
        if self.team_size == 1 {
            return self.memory.store_pair(i, pair);
        }
        (0..2).for_each(|k| self.mail().as_lane(i % BLOCK).post(place(i / BLOCK, k), pair[k as usize]));
    }

    /// Has the block wait for the pairs from row `first` on, and one thread call `work` on each, with its entry
    /// of x. It may be called on zeros too. After the next barrier all can read the pairs from memory.
    #[inline(always)]
    pub fn collect(&mut self, first: u32, mut work: impl FnMut(T, [T; 2])) {
        let (memory, warps) = (self.memory, warps_in_block());
        if self.team_size == 1 {
            sync_threads();
            return each_entry(first, memory.n, |i| work(memory.x(i).load(), memory.pair(i)));
        }
        share(first / BLOCK + warp_id(), AT_ONCE as u32 * warps, memory.n.div_ceil(BLOCK), |start| {
            keep_rolled();
            let rows: [u32; AT_ONCE] = from_fn(|k| (start + k as u32 * warps) * BLOCK + lane_id());
            let is_live = rows.map(|i| (first <= i) & (i < memory.n));
            let x: [T; AT_ONCE] = from_fn(|k| if is_live[k] { memory.x(rows[k]).load() } else { T::ZERO });
            let values: [T; 2 * AT_ONCE] = self
                .mail()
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

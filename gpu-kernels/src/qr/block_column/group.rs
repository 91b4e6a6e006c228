//! The warps that share a block column: those of one block or, for a tall matrix, of several.
//!
//! All get every sum with the same bits, since all add in the same order. The blocks of a group wait for
//! each other, so a launch with groups of more than one is cooperative.

use super::memory::{self, MAX_WARPS};
use crate::group::{FlagInData, Group, TicketQueue};
use crate::tile::{Bits, TILE, Tile, reduce_scatter_four, strided, warps_in_block};
use core::array::from_fn;
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Global, Real, keep_rolled, rolled};

/// The most threads in a block.
pub const MAX_THREADS: u32 = MAX_WARPS * WARP_SIZE;

/// As a launch bound, this leaves each thread 168 registers, so that 12 warps fit on a multiprocessor.
pub const LEAN_THREADS: u32 = 12 * WARP_SIZE;

/// The tasks of a launch, and who does them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Schedule {
    /// The next task, which starts at zero.
    pub ticket: Global<u32>,
    /// [`exchange_words`](crate::group::exchange_words) for each group.
    pub exchange: Global<u32>,
    /// The blocks in a group.
    pub group_size: u32,
    /// The number of matrices.
    pub count: u32,
    /// The tasks of each.
    pub block_columns: u32,
    /// The matrices whose tasks are interleaved. Fewer stay in L2; more wait less.
    pub sub_batch: u32,
}

/// One warp's place in its group.
pub(super) struct GroupWarp {
    pub warp: u32,
    group: Group,
    /// The sums within the block so far.
    turn: u32,
    /// The exchanges between blocks so far.
    round: u32,
    /// The tasks so far.
    tasks: u32,
    schedule: Schedule,
}

impl GroupWarp {
    #[inline(always)]
    pub fn new(schedule: Schedule) -> Self {
        let group = Group::new(schedule.group_size);
        Self { warp: warp_id(), group, turn: 0, round: 0, tasks: 0, schedule }
    }

    /// The warps in a block.
    #[inline(always)]
    pub fn warps(&self) -> u32 {
        warps_in_block()
    }

    /// The blocks in the group.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.group.size()
    }

    /// This warp's index among all of the group's, and their number.
    #[inline(always)]
    pub fn rank(&self) -> (u32, u32) {
        self.group.rank(self.warp)
    }

    /// Whether this is its block's last warp.
    #[inline(always)]
    pub fn is_last_warp(&self) -> bool {
        self.warp == self.warps() - 1
    }

    /// Whether this is the group's last warp.
    #[inline(always)]
    pub fn is_last_rank(&self) -> bool {
        self.is_last_warp() && self.group.member == self.size() - 1
    }

    /// The next matrix and block column. Every task starts after those that it waits for: single blocks draw
    /// theirs from a counter, and larger groups, which are all running, take turns.
    #[inline(always)]
    pub fn next_task<T: Real>(&mut self) -> Option<(u32, u32)> {
        let Schedule { ticket, count, block_columns, sub_batch, .. } = self.schedule;
        // Made anew for each use, the queue takes no register in between.
        let queue = || TicketQueue { counter: ticket, slot: memory::ticket::<T>() };
        if thread_idx_x() == 0 {
            let in_turn = self.group.index + self.tasks * self.group.count();
            queue().slot.store(if self.size() == 1 { queue().take() } else { in_turn });
        }
        sync_threads();
        let task = queue().read();
        self.tasks += 1;

        let first = task / (sub_batch * block_columns).max(1) * sub_batch;
        let (rest, width) = (task - first * block_columns, count.saturating_sub(first).min(sub_batch).max(1));
        (task < count * block_columns).then_some((first + rest % width, rest / width))
    }

    /// Where a warp puts the row that the next [`combine_columns`](Self::combine_columns) hands to all.
    #[inline(always)]
    pub fn shared_row<T: Real>(&self) -> simt::Shared<T> {
        memory::exchange(self.turn, MAX_WARPS)
    }

    /// Combines what all lanes have for each of a fragment's columns. Lane c gets the result for column c,
    /// and entry c of the [`shared_row`](Self::shared_row) of the block `owner`, if there is one.
    #[inline(always)]
    pub fn combine_columns<T: Bits>(
        &mut self,
        parts: [T; 4],
        owner: Option<u32>,
        combine: impl Fn(T, T) -> T + Copy,
    ) -> (T, T) {
        let lane = lane_id();
        let own = reduce_scatter_four(parts, 1, combine);
        let mut row = self.shared_row::<T>().at(lane);
        let mut result = self.across_warps(column_of_lane(), own, combine);

        if self.size() > 1 {
            let exchange = self.next_round::<T>();
            if self.warp == 0 {
                exchange.send((self.group.member, 0), result);
                if owner == Some(self.group.member) {
                    exchange.send((self.group.member, 1), row.load());
                }
            }
            let gathered = exchange.gather(0, [self.warp, self.warps(), self.size()], combine);
            row = self.shared_row::<T>().at(lane);
            if let Some(owner) = owner.filter(|_| self.is_last_warp()) {
                row.store(exchange.receive::<T, 1>(|_| Some((owner, 1)))[0]);
            }
            result = self.across_warps(lane, gathered, combine);
        }
        (result, if owner.is_some() { row.load() } else { T::ZERO })
    }

    /// Lane c gets the result for column c, from the lane of each warp that has that `column`.
    #[inline(always)]
    fn across_warps<T: Real>(&mut self, column: u32, value: T, combine: impl Fn(T, T) -> T) -> T {
        let rows = memory::exchange::<T>(self.turn, 0);
        rows.at(self.warp * TILE + column).store(value);
        sync_threads();
        self.turn += 1;
        let part =
            |warp: u32| if warp < self.warps() { rows.at(warp * TILE + lane_id()).load() } else { T::ZERO };
        let four = |first: u32| {
            combine(combine(part(first), part(first + 1)), combine(part(first + 2), part(first + 3)))
        };
        const { assert!(MAX_WARPS == 8) };
        combine(four(0), four(4))
    }

    /// Sums the first `rows` of all warps' [`memory::partial`] into [`memory::total`]. Each warp makes some runs
    /// of four rows, and calls `finish` with the first row of each. A barrier stands at either end.
    #[inline(always)]
    pub fn sum_projections<T: Bits>(&mut self, rows: u32, finish: impl Fn(u32)) {
        sync_threads();
        let (warp, warps, size) = (self.warp, self.warps(), self.size());
        let (down, right) = (lane_id() / 8, lane_id() % 8 * 4);
        let in_block = |run: u32| {
            let mut sums = [T::ZERO; 4];
            for other in 0..MAX_WARPS {
                if other < warps {
                    let part: [T; 4] = memory::partial(other).at(4 * run + down, right).load_array();
                    sums = from_fn(|e| sums[e] + part[e]);
                }
            }
            sums
        };

        // Between blocks, each warp adds up a few rows of all members, and then all read the results.
        let exchange = self.next_round::<T>();
        if size > 1 {
            strided(warp, warps, rows / 4, |run| {
                let sums = in_block(run);
                (0..4).for_each(|e| exchange.send((self.group.member, 4 * run + e as u32), sums[e]));
            });
            let (rank, ranks) = self.rank();
            strided(rank, ranks, rows, |row| {
                exchange.send((size, row), exchange.gather(row, [0, 1, size], T::add))
            });
        }
        strided(warp, warps, rows / 4, |run| {
            let sums = if size > 1 { exchange.receive(|e| Some((size, 4 * run + e))) } else { in_block(run) };
            memory::total().at(4 * run + down, right).store_array(sums);
            sync_warp();
            finish(4 * run);
        });
        sync_threads();
    }

    /// Has one warp of the group send a tile to every block, along with the next [sum](Self::sum_projections).
    #[inline(always)]
    pub fn send_tile<T: Bits>(&self, tile: Tile<T>, to: Tile<T>) {
        let (down, right) = (lane_id() / 8, lane_id() % 8 * 4);
        for run in 0..rolled(TILE / 4) {
            keep_rolled();
            let entries: [T; 4] = tile.at(4 * run + down, right).load_array();
            to.at(4 * run + down, right).store_array(entries);
            if self.size() > 1 {
                (0..4).for_each(|e| {
                    self.exchange::<T>(self.round + 1)
                        .send((self.size() + 1, 4 * run + e), entries[e as usize])
                });
            }
        }
    }

    /// Has one warp of each block take that tile, after the sum.
    #[inline(always)]
    pub fn receive_tile<T: Bits>(&self, to: Tile<T>) {
        let (down, right) = (lane_id() / 8, lane_id() % 8 * 4);
        for half in 0..if self.size() > 1 { rolled(2) } else { 0 } {
            keep_rolled();
            let runs: [T; 16] =
                self.exchange::<T>(self.round).receive(|i| Some((self.size() + 1, 16 * half + i)));
            (0..4).for_each(|run| {
                to.at(16 * half + 4 * run as u32 + down, right)
                    .store_array::<4>(from_fn(|e| runs[4 * run + e]))
            });
        }
        sync_warp();
    }

    #[inline(always)]
    fn next_round<T>(&mut self) -> FlagInData {
        self.round += 1;
        self.exchange::<T>(self.round)
    }

    #[inline(always)]
    fn exchange<T>(&self, round: u32) -> FlagInData {
        FlagInData::new::<T>(self.schedule.exchange, self.group.index, self.size(), round)
    }
}

/// Four lanes hold parts of four of a fragment's columns. This is the one that a lane keeps in their reduce-scatter.
#[inline(always)]
pub(super) fn column_of_lane() -> u32 {
    lane_id() / 4 + lane_id() % 4 * 8
}

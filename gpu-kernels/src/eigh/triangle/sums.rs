//! The sums of a step: within a block through shared memory, and across a group by one [`FlagInData`] exchange.
//!
//! A round's buffer has these rows of 32 values:
//!
//! | rows | hold |
//! |---|---|
//! | the first | for the leaders: each class's part of the first entry of `B·x`, then that of b, and α |
//! | the next eight | each block's parts of `xᵀ·x` and of `xᵀ·B·x` |
//! | for each segment | b, and each class's part of `B·x` |
//!
//! Every block's leader waits for every other block in each round, so none falls two rounds behind.

use super::memory::{MAX_WIDTH, Memory};
use super::share::{Layout, MAX_CLASSES, Share};
use crate::group::{self, FlagInData, Group};
use crate::tile::{Bits, TILE, all_reduce, all_reduce_among, reduce_scatter, warps_in_block};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::thread::sync_threads;
use simt::warp::{WARP_SIZE, lane_id};
use simt::{Global, keep_rolled};

/// The rows before the segments', which is also how many a warp waits for at once.
const HEAD_ROWS: u32 = 9;
/// The lanes of the first row that follow the classes'.
const B_LANE: u32 = MAX_CLASSES;
const ALPHA_LANE: u32 = MAX_CLASSES + 1;

/// The buffers of 32 rows that those take.
const fn buffers(layout: Layout) -> u32 {
    1 + (HEAD_ROWS + layout.side * (1 + layout.classes)) / TILE
}

/// The words that a group needs.
pub const fn exchange_words<T>(layout: Layout) -> u32 {
    if layout.classes == 1 { 0 } else { group::exchange_words::<T>(1 + buffers(layout)) }
}

/// What the reflector and the step are made from.
pub(super) struct Head<T> {
    pub alpha: T,
    /// `xᵀ·x` and `xᵀ·B·x`.
    pub squares: T,
    pub quadratic: T,
    /// The first entry of b and of `B·x`.
    pub pair: [T; 2],
}

/// One warp's part in the sums. Its segment is the one with its number.
pub(super) struct Sums<T> {
    pub memory: Memory<T>,
    pub share: Share,
    pub warp: u32,
    group: Group,
    words: Global<u32>,
    round: u32,
}

impl<T: Bits> Sums<T> {
    #[inline(always)]
    pub fn new(memory: Memory<T>, share: Share, (group, warp): (Group, u32), words: Global<u32>) -> Self {
        Self { memory, share, warp, group, words, round: 0 }
    }

    /// The last warp leads, since its segment is the first to be finished.
    #[inline(always)]
    pub fn is_leading_warp(&self) -> bool {
        self.warp == warps_in_block() - 1
    }

    #[inline(always)]
    pub fn is_leader(&self) -> bool {
        self.is_leading_warp() && lane_id() == 0
    }

    /// Whether this is the group's first block.
    #[inline(always)]
    pub fn is_first(&self) -> bool {
        self.group.member == 0
    }

    /// Of the blocks that have a segment, one does what must be done only once.
    #[inline(always)]
    pub fn is_home(&self) -> bool {
        self.share.is_diagonal
    }

    #[inline(always)]
    fn is_alone(&self) -> bool {
        self.share.layout.classes == 1
    }

    #[inline(always)]
    fn exchange(&self) -> FlagInData {
        FlagInData::new::<T>(self.words, self.group.index, 1 + buffers(self.share.layout), self.round)
    }

    /// The leading warp gets the largest of all the group's values.
    #[inline(always)]
    pub fn largest(&mut self, own: T) -> T {
        self.start_round([own; 2], T::larger);
        if self.is_leading_warp() && !self.is_alone() {
            self.of_group(false, T::larger).1[0]
        } else {
            self.of_block(T::larger)[0]
        }
    }

    /// Starts a step's round, with this thread's parts of `xᵀ·x` and `xᵀ·B·x`, and α if it has that. It has a barrier.
    #[inline(always)]
    pub fn begin(&mut self, own: [T; 2], alpha: Option<T>) {
        alpha.inspect(|&alpha| self.memory.alpha().store(alpha));
        self.start_round(own, T::add);
    }

    /// Has a warp whose segment is live find its entries of b and of `B·x`.
    #[inline(always)]
    pub fn of_own_row(&self, own_row: u32, next: u32) -> [T; 2] {
        let (memory, classes) = (self.memory, self.share.layout.classes);
        let own = self.in_block(self.warp, lane_id(), next);
        if self.is_alone() {
            return own;
        }

        let (exchange, other) = (self.exchange(), self.share.other_class(self.warp));
        let rows = exchange.skip::<T>(HEAD_ROWS + (own_row / TILE - 1) * (1 + classes));
        let has_column = other == self.share.class_of_row(next);
        rows.send((0, 1 + other), own[1]);
        if has_column {
            rows.send((0, 0), own[0]);
        }
        if own_row == next {
            exchange.as_lane(other).send((0, 0), own[1]);
            if has_column {
                exchange.as_lane(B_LANE).send((0, 0), own[0]);
                exchange.as_lane(ALPHA_LANE).send((0, 0), memory.alpha().load());
            }
        }

        let (mut pair, mut done) = ([T::ZERO; 2], 0);
        while done <= classes {
            keep_rolled();
            let mut parts: [T; HEAD_ROWS as usize] =
                rows.skip::<T>(done).receive(|i| (i <= classes - done).then_some((0, i)));
            (pair[0], parts[0]) = select_unpredictable(done == 0, (parts[0], T::ZERO), (pair[0], parts[0]));
            pair[1] += pairwise(parts, T::add);
            done += HEAD_ROWS;
        }
        pair
    }

    /// An entry of b, and this block's part of that of `B·x`.
    #[inline(always)]
    fn in_block(&self, segment: u32, i: u32, next: u32) -> [T; 2] {
        let (memory, width) = (self.memory, self.share.layout.width);
        let four = |k: usize| match k == 0 || 4 * (k as u32) < width {
            true => pairwise::<T, 4>(
                from_fn(|other| memory.partial(segment, (4 * k + other) as u32, i).load()),
                T::add,
            ),
            false => T::ZERO,
        };
        [
            memory.column(segment, i, next).load(),
            pairwise::<T, { MAX_WIDTH as usize / 4 }>(from_fn(four), T::add),
        ]
    }

    /// Has the leading warp finish the round's sums.
    #[inline(always)]
    pub fn head(&self, next: u32) -> Head<T> {
        if self.is_alone() {
            let pair = self.in_block(self.share.layout.side - next / TILE, next % TILE, next);
            let [squares, quadratic] = self.of_block(T::add);
            return Head { alpha: self.memory.alpha().load(), squares, quadratic, pair };
        }
        let (first_row, [squares, quadratic]) = self.of_group(true, T::add);
        let product = all_reduce_among(first_row, 0..MAX_CLASSES.ilog2(), T::add);
        Head {
            alpha: first_row.shuffle(ALPHA_LANE),
            squares,
            quadratic,
            pair: [first_row.shuffle(B_LANE), product],
        }
    }

    /// Starts a round: each warp leaves what its lanes combine to, and waits at a barrier.
    #[inline(always)]
    fn start_round(&mut self, own: [T; 2], combine: impl Fn(T, T) -> T + Copy) {
        let of_warp = all_reduce_among(reduce_scatter(own, 1, combine), 1..WARP_SIZE.ilog2(), combine);
        if lane_id() < 2 {
            self.memory.sum(self.warp, lane_id()).store(of_warp);
        }
        sync_threads();
        self.round += 1;
    }

    /// Combines those of the block's warps.
    #[inline(always)]
    fn of_block(&self, combine: impl Fn(T, T) -> T + Copy) -> [T; 2] {
        let all: [T; 32] = self.memory.sum(0, 0).load_array();
        from_fn(|k| pairwise::<T, 16>(from_fn(|warp| all[2 * warp + k]), combine))
    }

    /// Has the leading warp combine those of the group's. It also returns the first row, if it is to wait for that.
    #[inline(always)]
    fn of_group(&self, with_first_row: bool, combine: impl Fn(T, T) -> T + Copy) -> (T, [T; 2]) {
        let (lane, exchange, Group { member, .. }) = (lane_id(), self.exchange(), self.group);
        let of_block = self.of_block(combine);
        if lane == member % TILE {
            (0..2).for_each(|k| exchange.send((0, 1 + member / TILE * 2 + k), of_block[k as usize]));
        }
        let is_sent = |row: u32| match row {
            0 => with_first_row & ((lane < self.share.layout.classes) | (lane / 2 == B_LANE / 2)),
            _ => (row - 1) / 2 * TILE + lane < self.group.size(),
        };
        let rows: [T; HEAD_ROWS as usize] = exchange.receive(|row| is_sent(row).then_some((0, row)));
        (
            rows[0],
            from_fn(|k| all_reduce(pairwise::<T, 4>(from_fn(|i| rows[1 + 2 * i + k]), combine), combine)),
        )
    }
}

/// Combines values as a tree, which is a shorter chain than one after the other.
#[inline(always)]
fn pairwise<T: Copy, const N: usize>(mut values: [T; N], combine: impl Fn(T, T) -> T) -> T {
    for level in 0..N.next_power_of_two().ilog2() {
        for i in 0..N {
            if i % (2 << level) == 0 && i + (1 << level) < N {
                values[i] = combine(values[i], values[i + (1 << level)]);
            }
        }
    }
    values[0]
}

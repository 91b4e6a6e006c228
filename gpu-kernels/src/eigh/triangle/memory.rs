//! A block's shared memory: a few numbers, the vectors, the partial sums, a table of the tiles, and the tiles that have
//! no registers.

use super::share::Layout;
use crate::eigh::tridiagonal::{Norm, Step};
use crate::tile::{Bits, Scale, TILE, strided};
use simt::Shared;
use simt::thread::{block_dim_x, sync_threads, thread_idx_x};
use simt::warp::lane_id;

/// The most warps in a block. They have all the registers of a multiprocessor.
pub const fn max_warps<T>() -> u32 {
    if size_of::<T>() == 4 { 16 } else { 12 }
}

/// The tiles that a warp keeps in its registers.
pub(super) const fn in_registers<T>() -> u32 {
    8 / size_of::<T>() as u32
}

/// The most segments in a class.
pub const MAX_WIDTH: u32 = 12;

/// Where the numbers lie: each warp's two sums, the step, the scale with the norm, and α.
const STEP: u32 = 2 * 16;
const STATE: u32 = STEP + 8;
const ALPHA: u32 = STATE + 8;
const HEAD: u32 = ALPHA + 4;

/// What a segment has of x, v and −w, and then of the four columns among which b is.
const SEGMENT_LEN: u32 = 7 * TILE;
/// The padding lets a warp read one entry of all a segment's partial sums without bank conflicts.
const PARTIAL_LEN: u32 = TILE + 1;

/// Those of a segment, which are read four at a time.
#[inline(always)]
const fn partials(layout: Layout) -> u32 {
    layout.width.next_multiple_of(4)
}

const fn before_table(layout: Layout) -> u32 {
    (HEAD + layout.segments() * (SEGMENT_LEN + partials(layout) * PARTIAL_LEN)).next_multiple_of(4)
}

const fn before_tiles<T>(layout: Layout) -> u32 {
    before_table(layout) + layout.tiles() * (16 / size_of::<T>() as u32)
}

/// The shared memory of a block of so many warps.
pub const fn shared_bytes<T>(layout: Layout, warps: u32) -> u32 {
    (before_tiles::<T>(layout) + layout.tiles().saturating_sub(warps * in_registers::<T>()) * TILE * TILE)
        * size_of::<T>() as u32
}

#[derive(Clone, Copy)]
pub(super) struct Memory<T> {
    start: Shared<T>,
    layout: Layout,
}

impl<T: Bits> Memory<T> {
    #[inline(always)]
    pub fn new(layout: Layout) -> Self {
        Self { start: Shared::base(), layout }
    }

    /// Zeroes all before the table. A barrier stands at either end.
    #[inline(always)]
    pub fn clear(self) {
        sync_threads();
        strided(thread_idx_x(), block_dim_x(), before_table(self.layout), |i| {
            self.start.at(i).store(T::ZERO)
        });
        sync_threads();
    }

    /// One of a warp's two sums.
    #[inline(always)]
    pub fn sum(self, warp: u32, which: u32) -> Shared<T> {
        self.start.at(2 * warp + which)
    }

    #[inline(always)]
    pub fn alpha(self) -> Shared<T> {
        self.start.at(ALPHA)
    }

    #[inline(always)]
    pub fn store_step(self, step: Step<T>) {
        self.start.at(STEP).store_array(step.to_array());
    }

    /// That step, under the number j.
    #[inline(always)]
    pub fn step(self, j: u32) -> Step<T> {
        Step::from_array(j, self.start.at(STEP).load_array())
    }

    #[inline(always)]
    pub fn store_state(
        self,
        (Scale { forth, back, is_finite }, Norm { rows, dropped }): (Scale<T>, Norm<T>),
    ) {
        let is_finite = if is_finite { T::ONE } else { T::ZERO };
        self.start.at(STATE).store_array([
            rows[0],
            rows[1],
            dropped,
            T::ZERO,
            forth,
            back,
            is_finite,
            T::ZERO,
        ]);
    }

    #[inline(always)]
    pub fn state(self) -> (Scale<T>, Norm<T>) {
        let [whole, last, dropped, _, forth, back, is_finite, _] = self.start.at(STATE).load_array();
        (Scale { forth, back, is_finite: is_finite > T::ZERO }, Norm { rows: [whole, last], dropped })
    }

    #[inline(always)]
    fn segment(self, segment: u32) -> Shared<T> {
        self.start.at(HEAD + segment * SEGMENT_LEN)
    }

    /// Has a warp write a segment of x, v and w.
    #[inline(always)]
    pub fn store_entries(self, segment: u32, [x, v, w]: [T; 3]) {
        let places = vectors(self.segment(segment).at(lane_id()));
        (0..3).for_each(|which| places[which].store([x, v, -w][which]));
    }

    /// An entry of b, which is column `next`.
    #[inline(always)]
    pub fn column(self, segment: u32, i: u32, next: u32) -> Shared<T> {
        four_columns(self.segment(segment)).at(4 * i + next % 4)
    }

    /// An entry of the part of `B·x` that comes from the `other`th segment of a class.
    #[inline(always)]
    pub fn partial(self, segment: u32, other: u32, i: u32) -> Shared<T> {
        self.start.at(self.partial_offset(segment, 0) + i).at(other * PARTIAL_LEN)
    }

    #[inline(always)]
    fn partial_offset(self, segment: u32, other: u32) -> u32 {
        HEAD + self.layout.segments() * SEGMENT_LEN + (segment * partials(self.layout) + other) * PARTIAL_LEN
    }

    #[inline(always)]
    fn table(self, tile: u32) -> Shared<[u32; 4]> {
        self.start.at(before_table(self.layout)).cast().at(tile)
    }

    /// Enters the tile between two segments in the table.
    #[inline(always)]
    pub fn list(self, tile: u32, [rows, columns]: [u32; 2]) {
        let (segment, shift) = (|own: u32| HEAD + own * SEGMENT_LEN, self.layout.shift());
        let partials =
            [self.partial_offset(rows, columns >> shift), self.partial_offset(columns, rows >> shift)];
        self.table(tile).store([segment(rows), segment(columns), partials[0], partials[1]]);
    }

    /// Where the segments of a tile's rows and of its columns start, and its partial sums for each. The flag says that the
    /// two are the same.
    #[inline(always)]
    pub fn look_up(self, tile: u32) -> ([Shared<T>; 4], bool) {
        let offsets = self.table(tile).load();
        (offsets.map(|offset| self.start.at(offset)), offsets[0] == offsets[1])
    }

    /// A tile, counted from the first that is not in registers.
    #[inline(always)]
    pub fn tile(self, index: u32) -> Shared<T> {
        self.start.at(before_tiles::<T>(self.layout) + index * TILE * TILE)
    }
}

/// The entries of x, v and −w at a place in a segment.
#[inline(always)]
pub(super) fn vectors<T>(place: Shared<T>) -> [Shared<T>; 3] {
    [0, 1, 2].map(|which| place.at(which * TILE))
}

/// A segment's rows of the four columns.
#[inline(always)]
pub(super) fn four_columns<T>(segment: Shared<T>) -> Shared<T> {
    segment.at(3 * TILE)
}

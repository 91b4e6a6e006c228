//! A warp's tiles. The block deals them to its warps in turn, so those that last longest are the ones in registers.
//!
//! Lane `8g + t` has rows `8g..8g + 8` and columns `4t..4t + 4` of a tile. One below the diagonal stands for its mirror image
//! too, and is multiplied from both sides. One on the diagonal is kept whole.
//!
//! Lanes with t ≥ 4 keep their last four rows first. So in the rows' first reduce-scatter every lane sends the same registers.

use super::memory::{Memory, four_columns, in_registers, vectors};
use super::share::{Layout, Share};
use crate::Matrix;
use crate::eigh::symmetric_entry;
use crate::tile::{Bits, Scale, TILE, dot, reduce_scatter_four, warps_in_block};
use core::array::from_fn;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_shuffle_idx, warp_vote_ballot};
use simt::{Shared, keep_rolled};

type Entries<T> = [[T; 4]; 8];

pub(super) struct Tiles<T> {
    registers: [Entries<T>; 2],
    /// Lane i has the first row and column of the warp's ith tile, in the two halves of a word. It is zero for none.
    corners: u32,
    memory: Memory<T>,
    layout: Layout,
    warp: u32,
}

/// A lane's part of a tile. The compiler knows at each use which of the two it is.
enum Slot<'a, T> {
    Registers(&'a mut Entries<T>),
    Shared(Shared<T>),
}

impl<T: Bits> Slot<'_, T> {
    #[inline(always)]
    fn row(&self, i: usize) -> [T; 4] {
        match self {
            Self::Registers(entries) => entries[i],
            Self::Shared(start) => start.at(i as u32 * 4 * WARP_SIZE).load_array(),
        }
    }

    #[inline(always)]
    fn set_row(&mut self, i: usize, row: [T; 4]) {
        match self {
            Self::Registers(entries) => entries[i] = row,
            Self::Shared(start) => start.at(i as u32 * 4 * WARP_SIZE).store_array(row),
        }
    }
}

/// This lane's row i, and its first column, within a tile.
#[inline(always)]
fn own_row(i: usize) -> u32 {
    (lane_id() / 8 * 8 + ((lane_id() & 4) ^ (i as u32 & 4))) + i as u32 % 4
}

#[inline(always)]
fn own_column() -> u32 {
    lane_id() % 8 * 4
}

impl<T: Bits> Tiles<T> {
    /// Has each warp list its tiles.
    #[inline(always)]
    pub fn new(memory: Memory<T>, share @ Share { layout, .. }: Share, warp: u32) -> Self {
        let (index, mut corners) = (warp + lane_id() * warps_in_block(), 0);
        if index < layout.tiles() {
            let [rows, columns] = share.tile(index);
            memory.list(index, [rows, columns]);
            corners = share.first_row(columns) << 16 | share.first_row(rows);
        }
        sync_warp();
        Self { registers: [[[T::ZERO; 4]; 8]; 2], corners, memory, layout, warp }
    }

    /// Reads them from a lower triangle.
    #[inline(always)]
    pub fn load(&mut self, a: Matrix<T>) {
        let corner = self.corner_in(a);
        self.registers = [[[T::ZERO; 4]; 8]; 2];
        self.each(
            TILE,
            #[inline(always)]
            |own, mut slot| {
                let (top, left) = corner(own);
                for i in 0..8 {
                    let entry = |k: usize| {
                        symmetric_entry(a, top.wrapping_add(own_row(i)), left.wrapping_add(k as u32))
                    };
                    slot.set_row(i, from_fn(entry));
                }
            },
        );
    }

    /// Writes the lower triangle of the last rows, as many as `remainder` has.
    #[inline(always)]
    pub fn store(&mut self, remainder: Matrix<T>) {
        let corner = self.corner_in(remainder);
        self.each(
            self.layout.end() - remainder.rows,
            #[inline(always)]
            |own, slot| {
                let (top, left) = corner(own);
                for i in 0..8 {
                    let row = slot.row(i);
                    (0..4).for_each(|k| remainder.at(top + own_row(i), left + k as u32).store(row[k]));
                }
            },
        );
    }

    /// A tile's first row, and this lane's first column, in a matrix that ends where the tiles do. In the padding they wrap around.
    #[inline(always)]
    fn corner_in(&self, matrix: Matrix<T>) -> impl Fn(u32) -> (u32, u32) + use<T> {
        let (corners, origin) = (self.corners, self.layout.end() - matrix.rows);
        move |own| {
            let corner = warp_shuffle_idx(corners, own);
            ((corner & 0xffff).wrapping_sub(origin), ((corner >> 16) + own_column()).wrapping_sub(origin))
        }
    }

    /// The largest [size](Scale::size) of this lane's entries.
    #[inline(always)]
    pub fn largest(&mut self) -> T {
        let mut largest = T::ZERO;
        self.each(TILE, |_, slot| {
            (0..8).for_each(|i| {
                slot.row(i).into_iter().for_each(|entry| largest = largest.larger(Scale::size(entry)))
            });
        });
        largest
    }

    #[inline(always)]
    pub fn scale(&mut self, scale: Scale<T>) {
        self.each(TILE, |_, mut slot| {
            (0..8).for_each(|i| slot.set_row(i, slot.row(i).map(|entry| scale.apply(entry))))
        });
    }

    /// Part 1 of a step. Writes the partial sums of `B·x`, and B's column `next`. Returns this lane's part of `xᵀ·B·x`.
    ///
    /// The last time that a tile does this, x is zero in its columns. So the partial sums that it leaves are zero too.
    #[inline(always)]
    pub fn update_and_multiply(&mut self, next: u32) -> T {
        let (memory, warp, mut quadratic) = (self.memory, self.warp, T::ZERO);
        let with_column = warp_vote_ballot(self.corners >> 16 == next / TILE * TILE);
        self.each(
            next / TILE * TILE,
            #[inline(always)]
            |own, mut slot| {
                let ([rows, columns, for_rows, for_columns], is_diagonal) =
                    memory.look_up(warp + own * warps_in_block());
                let [x, v, w]: [[T; 4]; 3] = vectors(columns.at(own_column())).map(Shared::load_array);
                let (mut across, mut down) = ([T::ZERO; 8], [T::ZERO; 4]);
                for half in 0..2 {
                    let first = 4 * half;
                    let [own_x, own_v, own_w]: [[T; 4]; 3] =
                        vectors(rows.at(own_row(first))).map(Shared::load_array);
                    for r in 0..4 {
                        let old = slot.row(first + r);
                        let row: [T; 4] = from_fn(|k| own_v[r].mul_add(w[k], own_w[r].mul_add(v[k], old[k])));
                        slot.set_row(first + r, row);
                        across[first + r] = dot(row, x);
                        down = from_fn(|k| row[k].mul_add(own_x[r], down[k]));
                    }
                }

                let across: [T; 4] = from_fn(|r| across[r] + across[4 + r].shuffle(lane_id() ^ 4));
                let [across, transposed] =
                    [(across, 1), (down, 8)].map(|(parts, bit)| reduce_scatter_four(parts, bit, T::add));
                for_rows.at(lane_id()).store(across);
                let term = dot(down, x);
                quadratic += term;
                if !is_diagonal {
                    for_columns.at(own_column() + lane_id() / 8).store(transposed);
                    quadratic += term;
                }
                if with_column >> own & 1 == 1 && own_column() == next % TILE / 4 * 4 {
                    (0..8).for_each(|i| four_columns(rows).at(4 * own_row(i)).store_array(slot.row(i)));
                }
            },
        );
        quadratic
    }

    /// Calls `work` on the warp's tiles whose columns start at `first` or later, each with its number among them.
    #[inline(always)]
    fn each(&mut self, first: u32, mut work: impl FnMut(u32, Slot<'_, T>)) {
        let mut live = warp_vote_ballot(self.corners >> 16 >= first);
        for own in 0..in_registers::<T>() {
            if live >> own & 1 == 1 {
                work(own, Slot::Registers(&mut self.registers[own as usize]));
            }
        }
        live >>= in_registers::<T>();
        let (mut own, mut tile) = (in_registers::<T>(), self.memory.tile(self.warp).at(4 * lane_id()));
        while live != 0 {
            keep_rolled();
            if live & 1 == 1 {
                work(own, Slot::Shared(tile));
            }
            (live, own, tile) = (live >> 1, own + 1, tile.at(warps_in_block() * TILE * TILE));
        }
    }
}

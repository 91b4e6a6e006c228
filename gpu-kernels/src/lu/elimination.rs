//! Gaussian elimination with partial pivoting (`getf2`): one thread per row, which it holds in registers.
//!
//! Rows never move between threads. A swap only changes the two threads' `position`.
//!
//! Each step finishes the first entry of every row, writes it to shared memory, and moves the others one register to
//! the left as it updates them. So the pivot's column is always register 0, and the steps can be a loop:
//!
//! ```text
//!   before step 1    a₁ a₂ a₃     the pivot's row    u₁ u₂ u₃      l = a₁ / u₁ is finished;
//!   after it         a₂ − l·u₂   a₃ − l·u₃                         a row of U takes l = 0, and finishes a₁.
//! ```

use super::pivot::swapped;
use super::search::{Search, candidate};
use crate::tile::{Bits, TILE, Tile};
use simt::thread::thread_idx_x;
use simt::warp::lane_id;
use simt::{Shared, keep_rolled};

/// A thread's row of a matrix with up to `W` columns.
pub(super) struct Row<T, const W: usize> {
    entries: [T; W],
    /// Its place in the first of the warp's tiles, which lie one after the other.
    home: Shared<T>,
    /// Where the swaps so far have taken it.
    pub position: u32,
    /// The row that was swapped with row k, where k is this thread's index modulo `W`. If there is no step k, it is k.
    pub pivot: u32,
    /// Whether the finished entries are finite.
    pub is_finite: bool,
}

impl<T: Bits, const W: usize> Row<T, W> {
    /// Reads this lane's row of its warp's tiles, which are zero past the matrix's last column.
    #[inline(always)]
    pub fn read(tiles: Shared<T>, position: u32) -> Self {
        let (home, mut entries) = (Tile::new(tiles, 0).at(lane_id(), 0), [T::ZERO; W]);
        for tile in 0..W / TILE as usize {
            let part: [T; TILE as usize] = home.at(tile as u32 * Tile::<T>::LEN).load_array();
            (0..part.len()).for_each(|j| entries[tile * part.len() + j] = part[j]);
        }
        Self { entries, home, position, pivot: thread_idx_x() % W as u32, is_finite: true }
    }

    /// Whether the entries that it was read with are all finite.
    #[inline(always)]
    pub fn starts_finite(&self) -> bool {
        let mut is_finite = true;
        for j in 0..W {
            is_finite &= self.entries[j].is_finite();
        }
        is_finite
    }

    /// Leaves this row of L and U where it was read. As the rows get shorter, shorter loops take over.
    #[inline(always)]
    pub fn eliminate(&mut self, search: &mut impl Search<T>, size: [u32; 2]) {
        self.shorten::<128, 112>(search, size);
        self.shorten::<112, 96>(search, size);
        self.shorten::<96, 80>(search, size);
        self.shorten::<80, 64>(search, size);
        self.shorten::<64, 48>(search, size);
        self.shorten::<48, 32>(search, size);
        self.shorten::<32, 24>(search, size);
        self.shorten::<24, 16>(search, size);
        self.shorten::<16, 8>(search, size);
        self.shorten::<8, 0>(search, size);
    }

    /// The steps that begin with at most `FROM` columns left, and more than `TO`.
    #[inline(always)]
    fn shorten<const FROM: usize, const TO: u32>(
        &mut self,
        search: &mut impl Search<T>,
        [rows, columns]: [u32; 2],
    ) {
        if FROM <= W {
            for k in columns.saturating_sub(FROM as u32)..columns.saturating_sub(TO) {
                keep_rolled();
                self.step::<FROM>(search, k, rows);
            }
        }
    }

    /// Past the last row of a wide matrix there is no candidate, and a step only finishes an entry of U.
    #[inline(always)]
    fn step<const LEN: usize>(&mut self, search: &mut impl Search<T>, k: u32, rows: u32) {
        let (entries, vectors) = (self.entries, LEN.min(W) / T::PER_VECTOR);
        let is_candidate = (k <= self.position) & (self.position < rows);
        let found = search.find(
            candidate(entries[0], self.position, is_candidate),
            LEN as u32,
            #[inline(always)]
            |slot| {
                for v in 0..vectors {
                    slot.cast().at(v as u32).store(T::vector(|e| entries[v * T::PER_VECTOR + e]));
                }
            },
        );

        let pivot = if k < rows { found.row() } else { k };
        self.position = swapped(self.position, k, pivot);
        if thread_idx_x() % W as u32 == k {
            self.pivot = pivot;
        }

        let is_below = is_candidate & (self.position != k);
        let l = found.slot.divisor().divide(if is_below { entries[0] } else { T::ZERO });
        for v in 0..vectors {
            let u = found.slot.entries().cast::<T::Vector>().at(v as u32).load();
            for e in 0..T::PER_VECTOR {
                let j = v * T::PER_VECTOR + e;
                if j > 0 {
                    self.entries[j - 1] = (-l).mul_add(u[e], entries[j]);
                }
            }
        }
        let finished = if is_below { l } else { entries[0] };
        self.is_finite &= finished.is_finite();
        self.home.at(if W as u32 == TILE { k } else { k / TILE * Tile::<T>::LEN + k % TILE }).store(finished);
    }
}

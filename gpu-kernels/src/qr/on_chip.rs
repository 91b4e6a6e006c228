//! QR (`geqr2`) of a matrix that fits in a block's registers: one block per matrix, and 16 columns per warp.
//!
//! It is [`small`](super::small) with eight lanes to a column. They take its rows in turn, and each lane has parts of four
//! columns, so that what it reads from shared memory serves all four:
//!
//! ```text
//!   0  8 16 24  0  8 …       the lanes that hold the entries of a warp's first rows and columns
//!   1  9 17 25  1  9
//!   ⋮                        step j:  1. the lanes of column j make its reflector, and share v and τ;
//!   7 15 23 31  7 15                  2. each eight lanes sum v·a for their own columns a,
//!   0  8 16 24  0  8                     and subtract τ times that multiple of v.
//! ```
//!
//! The one barrier of a step comes between the two. Shared memory has room for two v, so that a quick warp does not
//! overwrite what a slow one is reading. It also has each column's τ and scales.
//!
//! A loop cannot index registers by its counter. So after eight steps the finished rows are written out, and all others
//! move up by one register.

use super::Problem;
use super::scaling::{Scaling, Watch, largest};
use crate::tile::{Bits, Reflector, all_reduce_among};
use crate::{Matrix, Typed, status};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::thread::{block_dim_x, block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Kernel, Shared, keep_rolled};

/// The lanes that share a column.
const LANES: u32 = 8;
/// The columns that a lane has parts of.
const SLOTS: usize = 4;
/// The columns in one slot of a whole warp.
const PER_SLOT: u32 = WARP_SIZE / LANES;
/// The columns of a warp.
pub const WARP_COLUMNS: u32 = PER_SLOT * SLOTS as u32;
/// The most rows, and the most columns.
const MAX_ORDER: u32 = 192;

family! {
    /// For up to 96 rows.
    pub fn qr_on_chip_96<T: f32>(Problem<T>) = qr::<T, 12>, max_threads = 512, min_blocks = 1;
    /// For up to 128.
    pub fn qr_on_chip_128<T: f32>(Problem<T>) = qr::<T, 16>, max_threads = 512, min_blocks = 1;
    /// For up to 192.
    pub fn qr_on_chip_192<T: f32>(Problem<T>) = qr::<T, 24>, max_threads = 384, min_blocks = 1;
}

/// The kernel with the fewest registers that hold an m × n matrix. f64 has none, since it would gain little.
pub fn kernel<T: Typed>(m: u32, n: u32) -> Option<Kernel<Problem<T>>> {
    let kernels = [(96, qr_on_chip_96()), (128, qr_on_chip_128()), (MAX_ORDER, qr_on_chip_192())];
    kernels.into_iter().find(|&(rows, _)| (1..=rows).contains(&m) && (1..=MAX_ORDER).contains(&n))?.1
}

/// The shared memory of a block: two v, four notes for each column, and a status for each thread.
pub const fn shared_bytes<T>() -> u32 {
    6 * MAX_ORDER * size_of::<T>() as u32 + MAX_ORDER / WARP_COLUMNS * WARP_SIZE * 4
}

fn qr<T: Bits, const HEIGHT: usize>(problem: Problem<T>) {
    let matrix = block_idx_x();
    let (raw, tau) = (problem.factored.raw.get(matrix), problem.factored.tau.get(matrix));
    let (mut own, mut watch, mut top) = (Part::<T, HEIGHT>::load(problem.a.get(matrix)), Watch::NEW, 0);

    // As the columns shorten, the steps go on in a loop over fewer registers.
    for phase in 0..HEIGHT / 4 {
        let live = HEIGHT - 4 * phase;
        while top + (live as u32 - 4) * LANES < raw.rows {
            keep_rolled();
            for j in top..tau.columns.min(top + LANES) {
                keep_rolled();
                match (j / PER_SLOT).wrapping_sub(own.warp * SLOTS as u32) {
                    0 => own.make_reflector(j, own.slots[0], live),
                    1 => own.make_reflector(j, own.slots[1], live),
                    2 => own.make_reflector(j, own.slots[2], live),
                    3 => own.make_reflector(j, own.slots[3], live),
                    _ => {}
                }
                sync_threads();
                if own.warp >= j / WARP_COLUMNS {
                    own.reflect(j, live);
                }
            }
            own.retire(top, live, [raw, tau], &mut watch);
            top += LANES;
        }
    }

    let statuses = own.shared.at(6 * MAX_ORDER).cast();
    let verdict = status::worst(statuses, watch.status(), 0, block_dim_x());
    let column = thread_idx_x();
    if column == 0 {
        problem.status.at(matrix).store(verdict);
    }
    if verdict != status::OK && column < raw.columns {
        (0..raw.rows).for_each(|row| raw.at(row, column).store(T::NAN));
        if column < tau.columns {
            tau.at(0, column).store(T::NAN);
        }
    }
}

/// A lane's part of the rows that are not yet written out.
struct Part<T, const HEIGHT: usize> {
    slots: [[T; HEIGHT]; SLOTS],
    warp: u32,
    shared: Shared<T>,
}

impl<T: Bits, const HEIGHT: usize> Part<T, HEIGHT> {
    /// Reads the matrix, and scales its columns. Past its edges the entries are zero.
    #[inline(always)]
    fn load(a: Matrix<T>) -> Self {
        let mut own = Self { slots: [[T::ZERO; HEIGHT]; SLOTS], warp: warp_id(), shared: Shared::base() };
        for slot in 0..SLOTS {
            let (column, mut next) = (own.column(slot), a.at(own_row(), own.column(slot)));
            let rows = if column < a.columns { a.rows.saturating_sub(own_row()) } else { 0 };
            for i in 0..HEIGHT {
                if i as u32 * LANES < rows {
                    own.slots[slot][i] = next.load();
                }
                next = next.offset(i64::from(LANES) * a.row_stride);
            }
        }
        for slot in 0..SLOTS {
            let scaling = Scaling::new(across_column(largest(own.slots[slot]), T::larger));
            own.slots[slot] = from_fn(|i| own.slots[slot][i] * scaling.forth);
            if own_row() == 0 {
                own.notes(own.column(slot)).store_array([T::ZERO, T::ZERO, T::ZERO, scaling.back]);
            }
        }
        sync_warp(); // Another lane may write the first reflector's notes.
        own
    }

    #[inline(always)]
    fn column(&self, slot: usize) -> u32 {
        self.warp * WARP_COLUMNS + slot as u32 * PER_SLOT + lane_id() / LANES
    }

    /// Step 1. The column keeps its x, which becomes v on the way out.
    #[inline(always)]
    fn make_reflector(&self, j: u32, mut x: [T; HEIGHT], live: usize) {
        let pivot_row = j % LANES;
        let alpha = x[0].shuffle(lane_id() - own_row() + pivot_row);
        x[0] = select_unpredictable(own_row() > pivot_row, x[0], T::ZERO);
        let mut squares = [T::ZERO; 4];
        (0..live).for_each(|i| squares[i % 4] = x[i].mul_add(x[i], squares[i % 4]));
        let Reflector { beta, tau, scale } = Reflector::new(
            alpha,
            across_column((squares[0] + squares[1]) + (squares[2] + squares[3]), T::add),
        );

        if lane_id() / LANES == j % PER_SLOT {
            let v = |i: usize| select_unpredictable(i == 0 && own_row() == pivot_row, T::ONE, x[i] * scale);
            for four in 0..live / 4 {
                self.shared_v(j, four).store_array::<4>(from_fn(|e| v(4 * four + e)));
            }
            if own_row() == 0 {
                (0..3).for_each(|i| self.notes(j).at(i as u32).store([beta, tau, scale][i]));
            }
        }
    }

    /// Step 2.
    #[inline(always)]
    fn reflect(&mut self, j: u32, live: usize) {
        let (tau, mut v) = (self.notes(j).at(1).load(), [T::ZERO; HEIGHT]);
        for four in 0..live / 4 {
            let entries: [T; 4] = self.shared_v(j, four).load_array();
            (0..4).for_each(|e| v[4 * four + e] = entries[e]);
        }
        for slot in 0..SLOTS {
            let (column, a) = (self.column(slot), &mut self.slots[slot]);
            let dot = across_column((1..live).fold(v[0] * a[0], |sum, i| v[i].mul_add(a[i], sum)), T::add);
            let multiple = dot * select_unpredictable(column > j, -tau, T::ZERO);
            (0..live).for_each(|i| a[i] = multiple.mul_add(v[i], a[i]));
        }
    }

    /// Four registers of this lane's part of step j's v. Those of eight lanes are neighbours, so no two share a bank.
    #[inline(always)]
    fn shared_v(&self, j: u32, four: usize) -> Shared<T> {
        self.shared.at(4 * own_row()).at(j % 2 * MAX_ORDER).at(4 * LANES * four as u32)
    }

    /// A column's β, τ, what turns its x into v, and what undoes its scaling.
    #[inline(always)]
    fn notes(&self, column: u32) -> Shared<T> {
        self.shared.at(2 * MAX_ORDER + 4 * column)
    }

    /// Writes the eight rows from `top` on, and moves the others up.
    #[inline(always)]
    fn retire(&mut self, top: u32, live: usize, [raw, taus]: [Matrix<T>; 2], watch: &mut Watch<T>) {
        for slot in 0..SLOTS {
            let (row, column) = (top + own_row(), self.column(slot));
            if row < raw.rows && column < raw.columns {
                let [beta, tau, scale, back] = self.notes(column).load_array();
                let entry = select_unpredictable(row == column, beta, self.slots[slot][0]);
                raw.at(row, column)
                    .store(watch.scale(entry, select_unpredictable(row > column, scale, back)));
                if row == column {
                    taus.at(0, column).store(tau);
                }
            }
            let a = &mut self.slots[slot];
            (1..live).for_each(|i| a[i - 1] = a[i]);
            a[live - 1] = T::ZERO;
        }
        sync_warp(); // The notes have been read before the next are written.
    }
}

/// This lane's row among each eight.
#[inline(always)]
fn own_row() -> u32 {
    lane_id() % LANES
}

#[inline(always)]
fn across_column<T: Bits>(value: T, combine: impl Fn(T, T) -> T) -> T {
    all_reduce_among(value, 0..LANES.ilog2(), combine)
}

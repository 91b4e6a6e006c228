//! Cholesky (`potrf`) for 32 < n ≤ 36: one warp per matrix, as in [`warp`](super::warp), after a narrow border.
//!
//! ```text
//!   c                 The first n − 32 columns are the border. Lane i has its row of the corner c, if
//!   c c               there is one, and the row of b beside row i of the tile B.
//!   b b B
//!   b b B B           Each border column is finished and subtracted from what lies to its right.
//!   b b B B B         That leaves a whole tile, which is factored as usual.
//! ```
//!
//! Shared memory holds the tile, a panel of columns for its factorization, and the border. A second row of tiles would
//! cost more than twice as much for these few columns.

use super::Problem;
use super::warp::LastColumns;
use crate::status::diagnose;
use crate::tile::{TILE, Tile, Window, factor, sqrt_from_inverse};
use crate::{Matrix, status};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Real, Shared, copy, keep_rolled};

/// The widest border. Each column costs a strided read and write, so a wider one loses to whole tiles.
pub const MAX_BORDER: u32 = 4;

/// The matrices in a block. Few, so that a finished block makes room early.
pub const WARPS: u32 = 4;

family! {
    /// The grid has a warp for each matrix.
    pub fn cholesky_wide_warp<T: f32 | f64>(Problem<T>) = cholesky,
        max_threads = WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 3 } else { 7 };
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>() -> u32 {
    WARPS * warp_len::<T>() * size_of::<T>() as u32
}

const fn warp_len<T: Real>() -> u32 {
    Tile::<T>::LEN + LastColumns::<T>::LEN + MAX_BORDER * (TILE + MAX_BORDER)
}

fn cholesky<T: Real>(problem: Problem<T>) {
    let warp = warp_id();
    let index = block_idx_x() * WARPS + warp;
    if index >= problem.count {
        return;
    }
    let memory = Shared::base().at(warp * warp_len::<T>());
    let (tile, columns) = (Tile::new(memory, 0), LastColumns::new(memory.at(Tile::<T>::LEN)));
    let border =
        Border { start: memory.at(Tile::<T>::LEN + LastColumns::<T>::LEN), width: problem.n() - TILE };

    let (a, shift) = (problem.a.get(index), problem.shift.get(index));
    tile.fetch_lower(border.tile_of(a));
    border.for_each_element(|row, column, staged| {
        copy::start_prefix(staged, a.at(row, column), if column <= row { size_of::<T>() as u32 } else { 0 });
    });
    copy::wait_all();
    sync_warp(); // Each lane is about to read what others fetched.

    let failed_in_border = border.factor(tile, shift);
    let failed_in_tile = factor(tile, columns, 0, shift).map(|row| border.width + row);
    sync_warp(); // Each lane is about to store what others computed.

    let failed_row = failed_in_border.or(failed_in_tile);
    let status = failed_row.map_or(status::OK, |row| diagnose(problem.a.get(index), shift, row));
    let l = problem.l.get(index);
    let or_nan = |value: T| if status == status::OK { value } else { T::NAN };
    tile.store_with(border.tile_of(l), |_, _, value| or_nan(value));
    border.for_each_element(|row, column, staged| {
        l.at(row, column).store(or_nan(staged.load()));
        if row >= border.width {
            l.at(column, row).store(or_nan(T::ZERO));
        }
    });
    if lane_id() == 0 {
        problem.report(index, status);
    }
}

/// The border in shared memory. Each column has its 32 entries of b, and then those of c.
#[derive(Clone, Copy)]
struct Border<T> {
    start: Shared<T>,
    width: u32,
}

impl<T: Real> Border<T> {
    #[inline(always)]
    fn beside(self, column: u32) -> Shared<T> {
        self.start.at(column * (TILE + MAX_BORDER))
    }

    #[inline(always)]
    fn corner(self, row: u32, column: u32) -> Shared<T> {
        self.beside(column).at(TILE + row)
    }

    #[inline(always)]
    fn tile_of(self, matrix: Matrix<T>) -> Window<T> {
        Window::new(
            Matrix { start: matrix.at(self.width, self.width), rows: TILE, columns: TILE, ..matrix },
            0,
            0,
            0,
        )
    }

    /// Calls `visit(row, column, place)` for this lane's elements, counted in the whole matrix.
    #[inline(always)]
    fn for_each_element(self, visit: impl Fn(u32, u32, Shared<T>)) {
        for column in 0..self.width {
            keep_rolled();
            visit(self.width + lane_id(), column, self.beside(column).at(lane_id()));
            if lane_id() < self.width {
                visit(lane_id(), column, self.corner(lane_id(), column));
            }
        }
    }

    /// Finishes the border, and subtracts it from the tile. Returns the first pivot that fails.
    #[inline(always)]
    fn factor(self, tile: Tile<T>, shift: T) -> Option<u32> {
        let lane = lane_id();
        let mut row: [T; TILE as usize] = tile.at(lane, 0).load_array();
        let mut failed = None;
        for j in 0..self.width {
            keep_rolled();
            let (pivot, in_corner) = (self.corner(j, j).load() + shift, (j..self.width).contains(&lane));
            let scale = pivot.inverse_sqrt();
            failed = failed.or((!scale.is_finite()).then_some(j));
            let b = self.beside(j).at(lane).load() * scale;
            let c = if in_corner { self.corner(lane, j).load() * scale } else { T::ZERO };
            sync_warp(); // All have read the pivot.
            self.beside(j).at(lane).store(b);
            if in_corner {
                self.corner(lane, j).store(if lane == j { sqrt_from_inverse(pivot, scale) } else { c });
            }
            sync_warp(); // The column is whole.

            for k in j + 1..self.width {
                keep_rolled();
                let subtract =
                    |from: Shared<T>, l: T| from.store((-l).mul_add(self.corner(k, j).load(), from.load()));
                subtract(self.beside(k).at(lane), b);
                if in_corner && lane >= k {
                    subtract(self.corner(lane, k), c);
                }
            }
            let column: [T; TILE as usize] = self.beside(j).load_array();
            for k in 0..TILE as usize {
                row[k] = (-b).mul_add(column[k], row[k]);
            }
            sync_warp(); // The next pivot is updated.
        }
        tile.at(lane, 0).store_array(row);
        failed
    }
}

//! A [`Job`] up to order 32: one warp per matrix.
//!
//! The factorization has a lane for each row, and leaves the factors in a tile of shared memory. The solves have a lane for
//! each right-hand side, and take 32 of those at a time through a second tile. For only a few, most lanes would idle.
//! So those go one at a time, with a lane for each unknown.

use super::Job;
use crate::lu::determinant::Product;
use crate::lu::diagonal::Fault;
use crate::lu::elimination::Row;
use crate::lu::pivot::Divisor;
use crate::lu::search::InWarp;
use crate::lu::swaps::origin;
use crate::status::{NOT_FINITE, OK, SINGULAR, worse};
use crate::tile::{Bits, TILE, Tile, Window, strided, unrolled};
use core::hint::select_unpredictable;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_reduce_max, warp_shuffle_idx, warp_vote_ballot};
use simt::{Real, Shared, copy, keep_rolled};

const N: usize = TILE as usize;
/// The most right-hand sides that go one at a time.
pub const FEW_VECTORS: usize = 4;

family! {
    /// For up to [`FEW_VECTORS`] right-hand sides, or none. The grid has a block for each matrix.
    pub fn lu_warp<T: f32 | f64>(Job<T>) = run::<T, false>,
        max_threads = WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 16 } else if simt::BUILT_FOR_HOPPER { 32 } else { 28 };
    /// For more, which take more registers.
    pub fn lu_warp_solve<T: f32 | f64>(Job<T>) = run::<T, true>,
        max_threads = WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 12 } else { 16 };
}

/// The shared memory of a block: the factors, the search's slots, and room for many right-hand sides.
pub const fn shared_bytes<T: Bits>(has_many: bool) -> u32 {
    (1 + has_many as u32) * Tile::<T>::BYTES + InWarp::<T>::LEN * size_of::<T>() as u32
}

fn run<T: Bits, const HAS_MANY: bool>(job: Job<T>) {
    let (index, lane, [m, n]) = (block_idx_x(), lane_id(), job.a.size());
    let (factors, has_step) = (Tile::new(Shared::base(), 0), lane < m.min(n));
    let (own_pivot, mut pivot) = (job.pivots.get(index).at(0, lane), lane);
    factors.fetch(Window::new(job.a.get(index), 0, 0, 0));
    if job.is_factored && has_step {
        pivot = (own_pivot.load() as u32).wrapping_sub(1);
    }
    copy::wait_all();
    sync_warp();

    let (input_is_finite, mut is_finite) = (in_all_rows(factors.row_is_finite(lane)), true);
    if !job.is_factored {
        (pivot, is_finite) = factor(factors, [m, n]);
    }
    let entry = if has_step { factors.at(lane, lane).load() } else { T::ONE };
    let fault = if has_step { Fault::of(lane, entry, pivot, m, job.statuses) } else { Fault::NONE };
    let earlier = job.first_status(index, input_is_finite, in_all_rows(is_finite));
    let mut status = fault.across_warp().status_after(earlier);

    if job.keeps_factors() {
        let window = Window::new(job.lu.get(index), 0, 0, 0);
        if status < OK {
            window.fill(T::NAN)
        } else {
            factors.store(window)
        }
        if has_step {
            own_pivot.store(pivot as i32 + 1);
        }
    }
    if job.determinants.are_wanted() {
        let product = Product::ONE.times(entry, pivot != lane).across_warp();
        if lane == 0 {
            job.determinants.store(index, product, status);
        }
    }
    if job.x.first.columns > 0 {
        status = solve::<T, HAS_MANY>(job, factors, pivot, status);
    }
    if lane == 0 {
        job.statuses.store(index, status);
    }
}

#[inline(always)]
fn in_all_rows(holds: bool) -> bool {
    warp_vote_ballot(!holds) == 0
}

/// Factors a tile in place. Returns this lane's pivot, and whether its row is finite.
#[inline(always)]
fn factor<T: Bits>(tile: Tile<T>, size: [u32; 2]) -> (u32, bool) {
    let mut row = Row::<T, N>::read(tile.at(0, 0), lane_id());
    row.eliminate(&mut InWarp::new(tile.at(TILE, 0)), size);
    let finished: [T; N] = tile.at(lane_id(), 0).load_array();
    sync_warp(); // Each lane is about to overwrite another's row.
    tile.at(row.position, 0).store_array(finished);
    sync_warp();
    (row.pivot, row.is_finite)
}

/// Takes the factors' status, and returns that of the solve.
#[inline(always)]
fn solve<T: Bits, const HAS_MANY: bool>(job: Job<T>, factors: Tile<T>, pivot: u32, inherited: i32) -> i32 {
    let (origin, x) = (origin(lane_id(), pivot, 0), job.x.get(block_idx_x()));
    let rows = if job.is_transposed { [lane_id(), origin] } else { [origin, lane_id()] };
    let status = match inherited {
        OK if HAS_MANY => solve_many(job, factors, rows),
        OK => solve_few(job, factors, rows),
        failed => failed,
    };
    if status != OK && !job.loss.keeps_columns(inherited) {
        (0..x.columns.div_ceil(TILE)).for_each(|j| Window::new(x, 0, j, 0).fill(T::NAN));
    }
    status
}

/// Lane i's unknown starts as one row of B, and ends as one row of X.
#[inline(always)]
fn solve_few<T: Bits>(job: Job<T>, factors: Tile<T>, [read_from, write_to]: [u32; 2]) -> i32 {
    let (lane, n, x) = (lane_id(), job.a.first.rows, job.x.get(block_idx_x()));
    let entry = |k| if job.is_transposed { factors.at(k, lane) } else { factors.at(lane, k) }.load();
    let (divisor, mut status) = (Divisor::new(entry(lane)), OK);
    for j in 0..x.columns {
        keep_rolled();
        let mut own = if read_from == j && job.inverts() { T::ONE } else { T::ZERO };
        if lane < n && !job.inverts() {
            own = job.b.get(block_idx_x()).at(read_from, j).load();
        }
        let failure = if in_all_rows(own.is_finite()) { SINGULAR } else { NOT_FINITE };
        let mut substitute = |k: u32, divides: bool, comes_later: bool| {
            let (coefficient, known) = (entry(k), if divides { divisor.divide(own) } else { own }.shuffle(k));
            let updated = select_unpredictable(comes_later, coefficient.mul_add(-known, own), own);
            own = select_unpredictable(lane == k, known, updated);
        };
        strided(0, 1, n, |k| substitute(k, job.is_transposed, lane > k));
        strided(0, 1, n, |step| substitute(n - 1 - step, !job.is_transposed, lane < n - 1 - step));

        if !in_all_rows(own.is_finite()) {
            (own, status) = (T::NAN, worse(status, failure));
        }
        if lane < n {
            x.at(write_to, j).store(own);
        }
    }
    sync_warp(); // A NaN would come after these stores.
    status
}

/// Lane i has the rows of B and of X for every lane's unknown i.
#[inline(always)]
fn solve_many<T: Bits>(job: Job<T>, factors: Tile<T>, [read_from, write_to]: [u32; 2]) -> i32 {
    let (lane, n, x) = (lane_id(), job.a.first.rows, job.x.get(block_idx_x()));
    let (tile, mut status) = (Tile::new(factors.at(TILE, InWarp::<T>::LEN), 0), OK);
    if job.is_transposed {
        transpose(factors);
    }
    for j in 0..x.columns.div_ceil(TILE) {
        keep_rolled();
        if job.inverts() {
            tile.set_diagonal(T::ONE);
        } else {
            tile.fetch(Window::new(job.b.get(block_idx_x()), 0, j, 0));
            copy::wait_all();
        }
        sync_warp();
        let (place, mut own) = (|rows, i| tile.at(warp_shuffle_idx(rows, i as u32), lane), [T::ZERO; N]);
        unrolled(N, n, |i| own[i] = place(read_from, i).load());
        let run = |i: usize, j: usize| factors.at(i as u32, j as u32).load_array();
        status = worse(status, job.solve::<N, 4>(&mut own, run, |_, diagonal| Divisor::new(diagonal)));
        unrolled(N, n, |i| place(write_to, i).store(own[i]));
        sync_warp();
        tile.store(Window::new(x, 0, j, 0));
        sync_warp(); // The tile is free, and a NaN would come after these stores.
    }
    warp_reduce_max(status as u32) as i32
}

#[inline(always)]
fn transpose<T: Real>(tile: Tile<T>) {
    let row: [T; N] = tile.at(lane_id(), 0).load_array();
    sync_warp();
    (0..N).for_each(|j| tile.at(j as u32, lane_id()).store(row[j]));
    sync_warp();
}

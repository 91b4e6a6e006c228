//! QR (`geqr2`) of tiny matrices: one thread per matrix, which stays in its slot of shared memory.
//!
//! A slot holds the columns one after the other, then τ, then what scales each column back. This is the textbook
//! algorithm, with the reflector and the column that it is applied to in registers. Warp barriers stand on either side
//! of the arithmetic, because in [`Staging`] a lane moves other lanes' elements.

use super::Problem;
use super::scaling::{Scaling, Watch};
use crate::Typed;
use crate::status;
use crate::tile::{Bits, Reflector, STAGING_WARPS, Staging, Walk, unrolled};
use simt::Kernel;
use simt::warp::{WARP_SIZE, warp_vote_ballot};
use simt::{Real, Shared, keep_rolled};

/// The threads in a block, and so its matrices.
pub const THREADS: u32 = STAGING_WARPS * WARP_SIZE;
/// The most rows.
pub const MAX_ROWS: u32 = 12;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    problem: Problem<T>,
    /// Of the input, the raw result and τ.
    orders: [Walk; 3],
}

impl<T: Real> Args<T> {
    /// The argument for a problem.
    pub fn new(problem: Problem<T>) -> Self {
        let matrices = [problem.a, problem.factored.raw, problem.factored.tau];
        Self { problem, orders: matrices.map(|matrices| Walk::over(matrices, problem.count)) }
    }
}

family! {
    /// For up to 4 rows.
    pub fn qr_tiny_4<T: f32 | f64>(Args<T>) = qr::<T, 4>, max_threads = THREADS;
    /// For up to 12 rows.
    pub fn qr_tiny_12<T: f32 | f64>(Args<T>) = qr::<T, 12>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 8 } else { 0 };
}

/// The kernel with the fewest registers that hold a column of `rows` entries, and the rows that it has room for.
pub fn kernel<T: Typed>(rows: u32) -> Option<(u32, Kernel<Args<T>>)> {
    let (height, kernel) =
        [(4, qr_tiny_4()), (12, qr_tiny_12())].into_iter().find(|&(height, _)| rows <= height)?;
    Some((height, kernel?))
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>(m: u32, n: u32) -> u32 {
    Staging::<T>::shared_bytes((m + 2) * n)
}

fn qr<T: Bits, const HEIGHT: usize>(Args { problem, orders }: Args<T>) {
    let (m, n) = (problem.a.first.rows, problem.a.first.columns);
    let (staging, by_columns) =
        (Staging::new((m + 2) * n, problem.count), |row, column| Some(column * m + row));
    staging.fetch(problem.a, orders[0], by_columns);

    let mut status = status::OK;
    if let (Some(index), slot) = staging.own() {
        status = factor::<T, HEIGHT>(slot, m, n);
        problem.status.at(index).store(status);
    }
    let failed = warp_vote_ballot(status != status::OK);
    staging.store(problem.factored.raw, orders[1], by_columns, failed);
    staging.store(problem.factored.tau, orders[2], |_, j| Some(m * n + j), failed);
}

#[inline(always)]
fn factor<T: Bits, const HEIGHT: usize>(slot: Shared<T>, m: u32, n: u32) -> i32 {
    let (taus, backs, mut watch) = (slot.at(m * n), slot.at(m * n + n), Watch::NEW);
    for column in 0..n {
        keep_rolled();
        let entries: [T; HEIGHT] = load(slot.at(column * m), m);
        let scaling = Scaling::of(entries);
        unrolled(HEIGHT, m, |i| slot.at(column * m + i as u32).store(entries[i] * scaling.forth));
        backs.at(column).store(scaling.back);
    }

    // As the columns shorten, the steps go on in a loop over fewer registers.
    let mut j = 0;
    for phase in 0..HEIGHT / 4 {
        let live = HEIGHT - 4 * phase;
        while j < n && m - j > live as u32 - 4 {
            keep_rolled();
            let rows = m - j;
            let (own, mut v, mut squares) = (slot.at(j * m + j), [T::ZERO; HEIGHT], T::ZERO);
            for_below(live, rows, |i| v[i] = own.at(i as u32).load());
            for_below(live, rows, |i| squares = v[i].mul_add(v[i], squares));
            let Reflector { beta, tau, scale } = Reflector::new(own.load(), squares);
            own.store(watch.scale(beta, backs.at(j).load()));
            taus.at(j).store(tau);
            for_below(live, rows, |i| {
                v[i] *= scale;
                own.at(i as u32).store(v[i]);
            });

            for column in j + 1..n {
                keep_rolled();
                let (other, mut entries) = (slot.at(column * m + j), [T::ZERO; HEIGHT]);
                let (top, back) = (other.load(), backs.at(column).load());
                let mut dot = top;
                for_below(live, rows, |i| entries[i] = other.at(i as u32).load());
                for_below(live, rows, |i| dot = v[i].mul_add(entries[i], dot));
                let w = tau * dot;
                other.store(watch.scale(top - w, back));
                for_below(live, rows, |i| other.at(i as u32).store((-w).mul_add(v[i], entries[i])));
            }
            j += 1;
        }
    }
    watch.status()
}

#[inline(always)]
fn load<T: Real, const HEIGHT: usize>(column: Shared<T>, rows: u32) -> [T; HEIGHT] {
    let mut entries = [T::ZERO; HEIGHT];
    unrolled(HEIGHT, rows, |i| entries[i] = column.at(i as u32).load());
    entries
}

/// Calls `work` on `1..rows`, where `rows` is `live` or up to three fewer.
#[inline(always)]
fn for_below(live: usize, rows: u32, mut work: impl FnMut(usize)) {
    for i in 1..live {
        if i < live - 3 || (i as u32) < rows {
            work(i);
        }
    }
}

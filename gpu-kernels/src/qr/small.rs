//! QR (`geqr2`) of matrices with few rows: one thread per column, all of it in registers.
//!
//! A block takes as many matrices as it has threads for. So a warp holds two of order 16, or one of
//! order 32, and a column more costs a thread more. Step j finishes row j:
//!
//! ```text
//!        j
//!    R R R R R       the owner of column j shares x through shared memory;
//!    v R R R R       every thread forms x·a, which for the owner is the square of the norm;
//!  j v v α a a       the owner shares τ and the scale of v;
//!    v v x a a       the threads to its right subtract their multiples of x.
//!    v v x a a
//! ```
//!
//! A barrier follows each write to shared memory. A loop cannot index registers by its counter. So the subtraction
//! also moves each column up by one register, and row j is always in the first.

use super::Problem;
use super::scaling::{Scaling, Watch};
use crate::Typed;
use crate::status;
use crate::tile::{Bits, Reflector, unrolled};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::Kernel;
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::{Global, Real, Shared, keep_rolled};

/// The most threads in a block, and so the most columns.
pub const MAX_THREADS: u32 = 256;
/// The most rows. Past that, the block-column kernel is as fast.
pub const MAX_ROWS: u32 = 72;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub problem: Problem<T>,
    /// The matrices in a block.
    pub per_block: u32,
}

family! {
    /// For up to 4 rows.
    pub fn qr_small_4<T: f32 | f64>(Args<T>) = qr::<T, 4>, max_threads = MAX_THREADS;
    /// For up to 16 rows.
    pub fn qr_small_16<T: f32 | f64>(Args<T>) = qr::<T, 16>,
        max_threads = MAX_THREADS, min_blocks = if T::DTYPE.is_double() { 2 } else { 0 };
    /// For up to 40 rows, with 128 registers in f32.
    pub fn qr_small_40<T: f32 | f64>(Args<T>) = qr::<T, 40>,
        max_threads = MAX_THREADS, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
    /// For up to 72 rows, with 168 registers in f32.
    pub fn qr_small_72<T: f32 | f64>(Args<T>) = qr::<T, 72>,
        max_threads = if T::DTYPE.is_double() { MAX_THREADS } else { MAX_THREADS * 3 / 2 }, min_blocks = 1;
}

/// The kernel with the fewest registers that hold a column of `rows` entries, and the rows that it has room for.
pub fn kernel<T: Typed>(rows: u32) -> Option<(u32, Kernel<Args<T>>)> {
    let (height, kernel) = [(4, qr_small_4()), (16, qr_small_16()), (40, qr_small_40()), (72, qr_small_72())]
        .into_iter()
        .find(|&(height, _)| rows <= height)?;
    Some((height, kernel?))
}

/// The shared memory of a block: for each matrix, two copies of x and a reflector; then a status for each thread.
pub const fn shared_bytes<T: Real>(height: u32, per_block: u32) -> u32 {
    per_block * stride(height as usize) * size_of::<T>() as u32 + MAX_THREADS * 4
}

/// The elements of shared memory that each matrix has.
pub(super) const fn stride(height: usize) -> u32 {
    2 * height as u32 + 4
}

fn qr<T: Bits, const HEIGHT: usize>(Args { problem, per_block }: Args<T>) {
    let Problem { a, factored, status, count } = problem;
    let (m, n, first) = (a.first.rows, a.first.columns.max(1), block_idx_x() * per_block);
    // Spare threads repeat the last matrix, and write nothing.
    let (local, column) = ((thread_idx_x() / n).min(per_block.min(count - first) - 1), thread_idx_x() % n);
    let (index, active) = (first + local, local == thread_idx_x() / n);
    let shared = Shared::<T>::base().at(local * stride(HEIGHT));

    let loaded = load_column::<T, HEIGHT>(a.get(index).at(0, column), a.first.row_stride, m);
    let (raw, tau) = (factored.raw.get(index), factored.tau.get(index));
    let (mut next, mut watch) = (raw.at(0, column), Watch::NEW);
    let emit = |entry: T, factor: T| {
        if active {
            next.store(watch.scale(entry, factor));
        }
        next = next.offset(raw.row_stride);
    };
    let share = Share { shared, column, active, rows: m, reflectors: factored.reflectors() };
    factor_columns(loaded, share, emit, |j, value| tau.at(0, j).store(value));

    let statuses = Shared::<T>::base().at(per_block * stride(HEIGHT)).cast::<i32>();
    let verdict = status::worst(statuses, watch.status(), local * n, n);
    if active && column == 0 {
        status.at(index).store(verdict);
    }
    if active && verdict != status::OK {
        (0..m).for_each(|row| raw.at(row, column).store(T::NAN));
        if column < tau.columns {
            tau.at(0, column).store(T::NAN);
        }
    }
}

/// A thread's share in the factorization of a matrix.
#[derive(Clone, Copy)]
pub(super) struct Share<T> {
    /// The matrix's [`stride`] elements.
    pub shared: Shared<T>,
    pub column: u32,
    /// If not, the thread only keeps the others company at the barriers.
    pub active: bool,
    pub rows: u32,
    pub reflectors: u32,
}

/// Has the block factor its matrices. `emit` gets this thread's column of the raw form from the top down, each entry with
/// the factor that it lacks. `emit_tau` gets the column's index and τ.
#[inline(always)]
pub(super) fn factor_columns<T: Bits, const HEIGHT: usize>(
    (mut entries, scaling): ([T; HEIGHT], Scaling<T>),
    Share { shared, column, active, rows: m, reflectors }: Share<T>,
    mut emit: impl FnMut(T, T),
    emit_tau: impl Fn(u32, T),
) {
    // Down to the diagonal the factor undoes the scaling, and below it makes v.
    let mut factor = scaling.back;

    // As the columns shorten, the steps go on in a loop over fewer registers.
    let (mut j, cut) = (0, if HEIGHT <= 16 { 4 } else { 8 });
    for phase in 0..HEIGHT / cut {
        let live = HEIGHT - phase * cut;
        while j < reflectors && m - j > (live - cut) as u32 {
            keep_rolled();
            let (x, owns) = (shared.at(4 + j % 2 * HEIGHT as u32), active && column == j);
            if owns {
                for_fours(live, |i| x.at(i as u32).store_array::<4>(from_fn(|e| entries[i + e])));
            }
            sync_threads();

            let mut sums = [T::ZERO; 4];
            for_below(x, live, |i, x| sums[i % 4] = x.mul_add(entries[i], sums[i % 4]));
            let (dot, mut top) = ((sums[0] + sums[1]) + (sums[2] + sums[3]), entries[0]);
            if owns {
                let reflector = Reflector::new(top, dot);
                shared.store_array([reflector.tau, reflector.scale, T::ZERO, T::ZERO]);
                emit_tau(j, reflector.tau);
                top = reflector.beta;
            }
            sync_threads();

            let [tau, scale, ..] = shared.load_array::<4>();
            let w = select_unpredictable(column > j, tau * scale.mul_add(dot, top), T::ZERO);
            emit(top - w, factor);
            factor = select_unpredictable(column == j, scale, factor);
            let multiple = -w * scale;
            for_below(x, live, |i, x| entries[i - 1] = multiple.mul_add(x, entries[i]));
            j += 1;
            entries[live - 1] = T::ZERO;
        }
    }
    unrolled(HEIGHT, m - j, |i| emit(entries[i], factor));
}

/// Reads and scales a column of `rows` entries. The rest of the array is zero.
#[inline(always)]
pub(super) fn load_column<T: Bits, const HEIGHT: usize>(
    mut next: Global<T>,
    stride: i64,
    rows: u32,
) -> ([T; HEIGHT], Scaling<T>) {
    let mut entries = [T::ZERO; HEIGHT];
    unrolled(HEIGHT, rows, |i| (entries[i], next) = (next.load(), next.offset(stride)));
    let scaling = Scaling::of(entries);
    (from_fn(|i| entries[i] * scaling.forth), scaling)
}

#[inline(always)]
fn for_fours(live: usize, mut work: impl FnMut(usize)) {
    for four in 0..live / 4 {
        work(4 * four);
    }
}

/// Calls `work(i, x[i])` for i in `1..live`. All threads of a matrix read the same 16 bytes at a time.
#[inline(always)]
fn for_below<T: Real>(x: Shared<T>, live: usize, mut work: impl FnMut(usize, T)) {
    for_fours(live, |first| {
        let four: [T; 4] = x.at(first as u32).load_array();
        for e in 0..4 {
            if first + e > 0 {
                work(first + e, four[e]);
            }
        }
    });
}

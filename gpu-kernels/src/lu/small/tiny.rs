//! A [`Job`] for tiny matrices: one thread per matrix, all of it in registers.
//!
//! A register cannot be picked by a variable, so a swap offers the pivot's place to every row below it. [`Staging`] gives
//! each lane a slot in shared memory, through which pass in turn its matrix, its factors, its pivots and its right-hand sides.

use super::{Job, is_finite};
use crate::lu::determinant::Product;
use crate::lu::diagonal::Fault;
use crate::lu::pivot::{Divisor, size, swapped};
use crate::lu::substitution::each_index;
use crate::status::{OK, worse};
use crate::tile::{Bits, STAGING_WARPS, Staging, Walk, unrolled};
use crate::{Matrices, Typed};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::warp::{WARP_SIZE, sync_warp, warp_vote_ballot};
use simt::{Kernel, Real, keep_rolled};

/// The threads in a block.
pub const THREADS: u32 = STAGING_WARPS * WARP_SIZE;
/// The right-hand sides that a slot holds at once.
pub const VECTORS: u32 = 12;

/// The largest order that fits in a thread's registers.
pub const fn max_order<T: Typed>() -> u32 {
    if T::DTYPE.is_double() { 10 } else { 12 }
}

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    job: Job<T>,
    a: Walk,
    lu: Walk,
    pivots: Walk,
    /// Of B and of X, for as many columns as a slot holds, and for the last ones.
    vectors: [[Walk; 2]; 2],
}

impl<T: Real> Args<T> {
    /// The argument for a job.
    pub fn new(job: Job<T>) -> Self {
        let order = |all: Matrices<T>| Walk::over(all, job.count);
        let last = job.x.first.columns.saturating_sub(1) / VECTORS * VECTORS;
        let vectors = [0, last]
            .map(|first| [job.b, job.x].map(|all| order(some_columns(all, first.min(all.first.columns)))));
        Self { job, a: order(job.a), lu: order(job.lu), pivots: order(job.pivots.cast()), vectors }
    }
}

#[inline(always)]
fn some_columns<T: Copy>(all: Matrices<T>, first: u32) -> Matrices<T> {
    Matrices { first: all.first.block_column(first, VECTORS), ..all }
}

family! {
    /// For up to 4 rows and columns. The grid has a thread for each matrix.
    pub fn lu_tiny_4<T: f32 | f64>(Args<T>) = run::<T, 4>, max_threads = THREADS;
    /// The same for up to 6.
    pub fn lu_tiny_6<T: f32 | f64>(Args<T>) = run::<T, 6>, max_threads = THREADS;
    /// The same for up to 8.
    pub fn lu_tiny_8<T: f32 | f64>(Args<T>) = run::<T, 8>, max_threads = THREADS;
    /// The same for up to 10.
    pub fn lu_tiny_10<T: f32 | f64>(Args<T>) = run::<T, 10>, max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 0 } else { 6 };
    /// The same for up to 12.
    pub fn lu_tiny_12<T: f32>(Args<T>) = run::<T, 12>, max_threads = THREADS;
}

/// The kernel for matrices of this size with so many right-hand sides, and the shared memory of its blocks.
pub fn kernel<T: Typed + Real>([m, n]: [u32; 2], vectors: u32) -> (Option<Kernel<Args<T>>>, u32) {
    let (kernel, order) = match m.max(n) {
        ..=4 => (lu_tiny_4(), 4),
        5 | 6 => (lu_tiny_6(), 6),
        7 | 8 => (lu_tiny_8(), 8),
        9 | 10 => (lu_tiny_10(), 10),
        _ => (lu_tiny_12(), 12),
    };
    (kernel, Staging::<T>::shared_bytes(order * m.max(vectors.min(VECTORS))))
}

fn run<T: Bits, const N: usize>(args @ Args { job, .. }: Args<T>) {
    let ([m, n], steps) = (job.a.size(), job.a.first.rows.min(job.a.first.columns));
    let staging = Staging::<T>::new(N as u32 * m.max(job.x.first.columns.min(VECTORS)), job.count);
    let ((index, slot), words) = (staging.own(), staging.as_words());
    let (is_active, word) = (index.is_some(), |k: usize| words.own().1.cast::<u32>().at(k as u32));
    let by_rows = |row: u32, column: u32| Some(row * N as u32 + column);

    let mut a = [[T::ZERO; N]; N];
    staging.fetch(job.a, args.a, by_rows);
    for_each_entry::<N>([if is_active { m } else { 0 }, n], |i, j| {
        a[i][j] = slot.at((i * N + j) as u32).load()
    });
    let (input_is_finite, mut pivots) = (all_are_finite(&a), from_fn(|k| k as u32));
    if job.is_factored {
        sync_warp(); // The slots are free.
        words.fetch(job.pivots.cast(), args.pivots, by_rows);
        unrolled(N, if is_active { steps } else { 0 }, |k| pivots[k] = word(k).load().wrapping_sub(1));
    } else {
        factor(&mut a, &mut pivots, [m, n]);
    }

    let mut fault = Fault::NONE;
    unrolled(N, steps, |k| fault = fault.max(Fault::of(k as u32, a[k][k], pivots[k], m, job.statuses)));
    let earlier = index.map_or(OK, |index| job.first_status(index, input_is_finite, all_are_finite(&a)));
    let mut status = fault.status_after(earlier);

    if job.keeps_factors() {
        for_each_entry::<N>([m, n], |i, j| slot.at((i * N + j) as u32).store(a[i][j]));
        staging.store(job.lu, args.lu, by_rows, warp_vote_ballot(status < OK));
        sync_warp(); // The slots are free.
        unrolled(N, steps, |k| word(k).store(pivots[k] + 1));
        words.store(job.pivots.cast(), args.pivots, by_rows, 0);
    }
    if let Some(index) = index.filter(|_| job.determinants.are_wanted()) {
        let mut product = Product::ONE;
        unrolled(N, steps, |k| product = product.times(a[k][k], pivots[k] != k as u32));
        job.determinants.store(index, product, status);
    }
    if job.x.first.columns > 0 {
        status = solve(args, staging, a, pivots, status);
    }
    if let Some(index) = index {
        job.statuses.store(index, status);
    }
}

/// Past row m and column n, the matrix is zero.
#[inline(always)]
fn factor<T: Bits, const N: usize>(a: &mut [[T; N]; N], pivots: &mut [u32; N], [m, n]: [u32; 2]) {
    each_index::<N>(
        #[inline(always)]
        |k| {
            if k as u32 >= m.min(n) {
                return;
            }
            let mut largest = size(a[k][k]);
            for i in 0..N {
                if i > k {
                    let own = (size(a[i][k]), i as u32);
                    (largest, pivots[k]) = select_unpredictable(own.0 > largest, own, (largest, pivots[k]));
                }
            }
            for i in 0..N {
                if i > k && (i as u32) < m {
                    let is_pivot = pivots[k] == i as u32;
                    for j in 0..N {
                        let (upper, lower) = (a[k][j], a[i][j]);
                        a[k][j] = select_unpredictable(is_pivot, lower, upper);
                        a[i][j] = select_unpredictable(is_pivot, upper, lower);
                    }
                }
            }
            let divisor = Divisor::new(a[k][k]);
            for i in 0..N {
                if i > k && (i as u32) < m {
                    a[i][k] = divisor.divide(a[i][k]);
                    for j in 0..N {
                        if j > k {
                            a[i][j] = (-a[i][k]).mul_add(a[k][j], a[i][j]);
                        }
                    }
                }
            }
        },
    );
}

/// Takes the factors' status, and returns that of the solve.
#[inline(always)]
fn solve<T: Bits, const N: usize>(
    args @ Args { job, .. }: Args<T>,
    staging: Staging<T>,
    mut factors: [[T; N]; N],
    pivots: [u32; N],
    inherited: i32,
) -> i32 {
    let ([n, vectors], (index, slot), mut status) = (job.x.size(), staging.own(), inherited);
    let by_columns = |row: u32, column: u32| Some(column * N as u32 + row);
    if job.is_transposed {
        factors = from_fn(|i| from_fn(|j| factors[j][i]));
    }
    let mut origins: [u32; N] = from_fn(|i| i as u32);
    for_each_entry::<N>([N as u32; 2], |i, back| {
        origins[i] = swapped(origins[i], (N - 1 - back) as u32, pivots[N - 1 - back]);
    });
    let row = |i: usize, is_permuted: bool| if is_permuted { origins[i] } else { i as u32 };

    for first in (0..vectors.div_ceil(VECTORS)).map(|piece| piece * VECTORS) {
        keep_rolled();
        let [b_order, x_order] = if first + VECTORS < vectors { args.vectors[0] } else { args.vectors[1] };
        sync_warp(); // The slots are free.
        if !job.inverts() {
            staging.fetch(some_columns(job.b, first), b_order, by_columns);
        }
        // A lane that has no matrix has zeros, and so a zero pivot.
        for j in 0..if inherited == OK { VECTORS.min(vectors - first) } else { 0 } {
            keep_rolled();
            let (column, mut x) = (slot.at(j * N as u32), [T::ZERO; N]);
            unrolled(N, n, |i| {
                let from = row(i, !job.is_transposed);
                x[i] = if job.inverts() {
                    select_unpredictable(from == first + j, T::ONE, T::ZERO)
                } else {
                    column.at(from).load()
                };
            });
            status = worse(status, job.solve::<N, 2>(&mut x, |i, left| from_fn(|e| factors[i][left + e])));
            unrolled(N, n, |i| column.at(row(i, job.is_transposed)).store(x[i]));
        }
        staging.store(some_columns(job.x, first), x_order, by_columns, warp_vote_ballot(inherited != OK));
    }

    sync_warp(); // A NaN would come after those stores.
    if let Some(index) = index.filter(|_| status != inherited && !job.loss.keeps_columns(inherited)) {
        (0..vectors).for_each(|j| (0..n).for_each(|i| job.x.get(index).at(i, j).store(T::NAN)));
    }
    status
}

#[inline(always)]
fn for_each_entry<const N: usize>([m, n]: [u32; 2], mut visit: impl FnMut(usize, usize)) {
    for i in 0..N {
        for j in 0..N {
            if ((i as u32) < m) & ((j as u32) < n) {
                visit(i, j);
            }
        }
    }
}

#[inline(always)]
fn all_are_finite<T: Bits, const N: usize>(a: &[[T; N]; N]) -> bool {
    let mut are_finite = true;
    for i in 0..N {
        are_finite &= is_finite(&a[i]);
    }
    are_finite
}

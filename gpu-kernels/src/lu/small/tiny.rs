//! A [`Job`] for tiny matrices: one thread per matrix.
//!
//! [`Staging`] gives each lane a slot in shared memory, through which pass in turn its matrix, its factors, its pivots and
//! its right-hand sides. A matrix that is too large for the registers stays in its slot, and the rest use a second one.

use super::Job;
use super::storage::{Registers, Slot, Storage, for_each_entry, place, row_len};
use crate::lu::determinant::Product;
use crate::lu::diagonal::Fault;
use crate::lu::pivot::{Divisor, swapped};
use crate::status::{OK, worse};
use crate::tile::{Bits, STAGING_WARPS, Staging, Walk, unrolled};
use crate::{Matrices, Typed};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, sync_warp, warp_vote_ballot};
use simt::{Kernel, Real, Shared, keep_rolled};

const THREADS: u32 = STAGING_WARPS * WARP_SIZE;

/// The most rows and columns.
pub const MAX_ORDER: u32 = 16;

family! {
    /// For up to 4 rows and columns. The grid has a thread for each matrix.
    pub fn lu_tiny_4<T: f32 | f64>(Args<T>) = run::<T, 4>, max_threads = THREADS;
    /// The same for up to 6.
    pub fn lu_tiny_6<T: f32 | f64>(Args<T>) = run::<T, 6>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 0 } else { 10 };
    /// The same for up to 8.
    pub fn lu_tiny_8<T: f32 | f64>(Args<T>) = run::<T, 8>, max_threads = THREADS;
    /// The same for up to 10.
    pub fn lu_tiny_10<T: f32 | f64>(Args<T>) = run::<T, 10>,
        max_threads = Layout::of::<T>(10).threads(), min_blocks = if T::DTYPE.is_double() { 0 } else { 6 };
    /// The same for up to 12.
    pub fn lu_tiny_12<T: f32 | f64>(Args<T>) = run::<T, 12>, max_threads = Layout::of::<T>(12).threads();
    /// The same for up to 14.
    pub fn lu_tiny_14<T: f32 | f64>(Args<T>) = run::<T, 14>, max_threads = WARP_SIZE;
    /// The same for up to 16.
    pub fn lu_tiny_16<T: f32 | f64>(Args<T>) = run::<T, 16>, max_threads = WARP_SIZE;
}

/// The kernel for matrices of this size, and its layout.
pub fn kernel<T: Typed>([m, n]: [u32; 2]) -> (Option<Kernel<Args<T>>>, Layout) {
    let order = m.max(n).max(4).next_multiple_of(2);
    let kernel = match order {
        4 => lu_tiny_4(),
        6 => lu_tiny_6(),
        8 => lu_tiny_8(),
        10 => lu_tiny_10(),
        12 => lu_tiny_12(),
        14 => lu_tiny_14(),
        MAX_ORDER => lu_tiny_16(),
        _ => None,
    };
    (kernel, Layout::of::<T>(order))
}

/// How a kernel uses its block.
#[derive(Clone, Copy)]
pub struct Layout {
    order: u32,
    is_in_registers: bool,
}

impl Layout {
    const fn of<T: Typed>(order: u32) -> Self {
        Self { order, is_in_registers: order <= if T::DTYPE.is_double() { 8 } else { 12 } }
    }

    /// The threads in a block. Large slots leave room for only a few warps, so those come one by one.
    pub const fn threads(self) -> u32 {
        if self.is_in_registers { THREADS } else { WARP_SIZE }
    }

    /// The right-hand sides that a slot holds at once.
    pub const fn vectors(self) -> u32 {
        if self.is_in_registers { 12 } else { 4 }
    }

    /// The shared memory of a block.
    pub fn shared_bytes<T: Real>(self, job: &Job<T>) -> u32 {
        self.threads() * self.slots(job).iter().sum::<u32>() * size_of::<T>() as u32
    }

    /// The lengths of the first slot, and of the second.
    #[inline(always)]
    fn slots<T: Real>(self, job: &Job<T>) -> [u32; 2] {
        let (row, vectors) = (row_len(self.order), job.x.first.columns.clamp(1, self.vectors()));
        match self.is_in_registers {
            true => [(row * vectors.max(job.a.first.rows)) | 1, 0],
            false => [(row * self.order) | 1, (row * vectors) | 1],
        }
    }

    /// This warp's slots for the matrices, and those for all else.
    #[inline(always)]
    fn staging<T: Real>(self, job: &Job<T>) -> [Staging<T>; 2] {
        let [first, second] = self.slots(job);
        let from = |start, len| {
            Staging::of_warp(block_idx_x(), Shared::base().at(start * WARP_SIZE), len, job.count)
        };
        if self.is_in_registers {
            [Staging::new(first, job.count); 2]
        } else {
            [from(0, first), from(first, second)]
        }
    }

    #[inline(always)]
    fn some_vectors<T: Copy>(self, all: Matrices<T>, first: u32) -> Matrices<T> {
        Matrices { first: all.first.block_column(first, self.vectors()), ..all }
    }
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
    pub fn new(job: Job<T>, layout: Layout) -> Self {
        let order = |all: Matrices<T>| Walk::over(all, job.count);
        let last = job.x.first.columns.saturating_sub(1) / layout.vectors() * layout.vectors();
        let vectors = [0, last].map(|first| {
            [job.b, job.x].map(|all| order(layout.some_vectors(all, first.min(all.first.columns))))
        });
        Self { job, a: order(job.a), lu: order(job.lu), pivots: order(job.pivots.cast()), vectors }
    }
}

fn run<T: Bits + Typed, const N: usize>(args: Args<T>) {
    if const { Layout::of::<T>(N as u32).is_in_registers } {
        run_in::<T, N, Registers<T, N>>(args)
    } else {
        run_in::<T, N, Slot<T, N>>(args)
    }
}

#[inline(always)]
fn run_in<T: Bits + Typed, const N: usize, S: Storage<T, N>>(args @ Args { job, .. }: Args<T>) {
    let ([m, n], steps) = (job.a.size(), job.a.first.rows.min(job.a.first.columns));
    let [staging, spare] = Layout::of::<T>(N as u32).staging(&job);
    let ((index, slot), words) = (staging.own(), spare.as_words());
    let (is_active, word) = (index.is_some(), |k: usize| words.own().1.cast::<u32>().at(k as u32));
    let by_rows = |row, column| Some(place::<N>(row, column));

    staging.fetch(job.a, args.a, by_rows);
    let mut a = S::take(slot, [if is_active { m } else { 0 }, n]);
    let (input_is_finite, mut pivots) = (a.is_finite(), from_fn(|k| k as u32));
    let factors_are_finite = job.is_factored || a.factor(&mut pivots, [m, n]);
    if job.is_factored {
        sync_warp(); // The slots are free.
        words.fetch(job.pivots.cast(), args.pivots, by_rows);
        unrolled(N, if is_active { steps } else { 0 }, |k| pivots[k] = word(k).load().wrapping_sub(1));
    }

    let mut fault = Fault::NONE;
    unrolled(N, steps, |k| fault = fault.max(Fault::of(k as u32, a.entry(k, k), pivots[k], m, job.statuses)));
    let earlier = index.map_or(OK, |index| job.first_status(index, input_is_finite, factors_are_finite));
    let mut status = fault.status_after(earlier);

    if job.keeps_factors() {
        a.put_back(slot, m);
        staging.store(job.lu, args.lu, by_rows, warp_vote_ballot(status < OK));
        sync_warp(); // The slots are free.
        unrolled(N, steps, |k| word(k).store(pivots[k] + 1));
        words.store(job.pivots.cast(), args.pivots, by_rows, 0);
    }
    if let Some(index) = index.filter(|_| job.determinants.are_wanted()) {
        let mut product = Product::ONE;
        unrolled(N, steps, |k| product = product.times(a.entry(k, k), pivots[k] != k as u32));
        job.determinants.store(index, product, status);
    }
    if job.x.first.columns > 0 {
        status = solve(args, spare, a, pivots, status);
    }
    if let Some(index) = index {
        job.statuses.store(index, status);
    }
}

/// Takes the factors' status, and returns that of the solve.
#[inline(always)]
fn solve<T: Bits + Typed, const N: usize, S: Storage<T, N>>(
    args @ Args { job, .. }: Args<T>,
    staging: Staging<T>,
    mut factors: S,
    pivots: [u32; N],
    inherited: i32,
) -> i32 {
    let ([n, vectors], (index, slot), mut status) = (job.x.size(), staging.own(), inherited);
    let layout = Layout::of::<T>(N as u32);
    let (by_columns, at_once) = (|row, column| Some(place::<N>(column, row)), layout.vectors());
    if job.is_transposed {
        factors.transpose();
    }
    let mut origins: [u32; N] = from_fn(|i| i as u32);
    for_each_entry::<N>(|i, back| {
        origins[i] = swapped(origins[i], (N - 1 - back) as u32, pivots[N - 1 - back]);
    });
    let row = |i: usize, is_permuted: bool| if is_permuted { origins[i] } else { i as u32 };
    let run = |i, left| from_fn(|e| factors.entry(i, left + e));
    let divisors: [_; N] = from_fn(
        #[inline(always)]
        |i| Divisor::new(factors.entry(i, i)),
    );

    for first in (0..vectors.div_ceil(at_once)).map(|piece| piece * at_once) {
        keep_rolled();
        let [b_order, x_order] = if first + at_once < vectors { args.vectors[0] } else { args.vectors[1] };
        sync_warp(); // The slots are free.
        if !job.inverts() {
            staging.fetch(layout.some_vectors(job.b, first), b_order, by_columns);
        }
        // A lane that has no matrix has zeros, and so a zero pivot.
        for j in 0..if inherited == OK { at_once.min(vectors - first) } else { 0 } {
            keep_rolled();
            let (column, mut x) = (slot.at(place::<N>(j, 0)), [T::ZERO; N]);
            if job.inverts() {
                x = from_fn(|i| {
                    select_unpredictable(row(i, !job.is_transposed) == first + j, T::ONE, T::ZERO)
                });
            } else {
                unrolled(N, n, |i| x[i] = column.at(row(i, !job.is_transposed)).load());
            }
            status = worse(status, job.solve::<N, 2>(&mut x, run, |i, _| divisors[i]));
            unrolled(N, n, |i| column.at(row(i, job.is_transposed)).store(x[i]));
        }
        staging.store(
            layout.some_vectors(job.x, first),
            x_order,
            by_columns,
            warp_vote_ballot(inherited != OK),
        );
    }

    sync_warp(); // A NaN would come after those stores.
    if let Some(index) = index.filter(|_| status != inherited && !job.loss.keeps_columns(inherited)) {
        (0..vectors).for_each(|j| (0..n).for_each(|i| job.x.get(index).at(i, j).store(T::NAN)));
    }
    status
}

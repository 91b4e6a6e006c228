//! The first launch of an operation that spans many blocks. It clears the [`Failures`], and zeroes the counters
//! behind the operation's tickets, flags and barriers.
//!
//! For Cholesky it also chooses the [`Scales`] from the diagonal, as LAPACK's `poequb` does, with one thread per row.

use crate::tile::{Element, Scales, own_item};
use crate::{Failures, Matrices, Shift};
use simt::Global;
use simt::thread::{block_idx_x, thread_idx_x};

/// The threads in a block.
pub const THREADS: u32 = 128;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// Are cleared.
    pub failures: Failures,
    /// Are zeroed.
    pub counters: Global<u32>,
    /// Any scales to choose.
    pub equilibration: Equilibration<T>,
    /// The number of counters.
    pub counter_count: u32,
    /// The number of matrices.
    pub count: u32,
}

/// Matrices whose diagonals decide their scales.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Equilibration<T> {
    /// The matrices.
    pub a: Matrices<T>,
    /// What is added to their diagonals.
    pub shift: Shift<T>,
    /// Receives a scale for each row, and for the padding after the last.
    pub scales: Scales<T>,
}

impl<T: Element> Equilibration<T> {
    /// For an operation that has no scales.
    pub fn none() -> Self {
        Self { a: Matrices::dense(Global::NULL, 0, 0), shift: Shift::NONE, scales: Scales::NONE }
    }
}

impl<T: Element> Args<T> {
    /// The threads that the grid needs: one for each counter, and one for each scale or else each matrix.
    pub fn threads(&self) -> u32 {
        self.counter_count.max(self.count * self.equilibration.scales.per_matrix().max(1))
    }
}

family! {
    /// The grid has [`Args::threads`] threads.
    pub fn prologue<T: f32 | f64>(Args<T>) = clear, max_threads = THREADS;
}

fn clear<T: Element>(Args { failures, counters, equilibration, counter_count, count }: Args<T>) {
    let counter = block_idx_x() * THREADS + thread_idx_x();
    if counter < counter_count {
        counters.at(counter).store(0);
    }

    let Equilibration { a, shift, scales } = equilibration;
    let (matrix, row) = own_item(THREADS, scales.per_matrix());
    if matrix >= count {
        return;
    }
    let shift = shift.get(matrix);
    if !scales.is_none() {
        let diagonal = if row < a.first.rows { a.get(matrix).at(row, row).load() + shift } else { T::ONE };
        scales.from(matrix, 0).choose(row, diagonal);
    }
    if row == 0 {
        failures.clear(matrix);
        if !shift.is_finite() {
            failures.not_finite(matrix);
        }
    }
}

//! The cyclic Jacobi method for tiny matrices: one thread per matrix, which stays in its slot of shared memory.
//!
//! A slot holds V, and then the packed lower triangle of A. In the end the eigenvalues take the place of that
//! triangle's first entries. Warp barriers stand on either side of the arithmetic, because in [`Staging`] a lane moves
//! other lanes' elements.

use super::{Problem, is_negligible, sorted};
use crate::status;
use crate::tile::{Bits, MAX_SWEEPS, Rotation, STAGING_WARPS, Scale, Staging, Walk, packed_lower};
use simt::warp::{WARP_SIZE, warp_vote_ballot};
use simt::{Real, Shared};

/// The threads in a block, and so its matrices.
pub const THREADS: u32 = STAGING_WARPS * WARP_SIZE;

/// The largest order. Past it, a slot leaves too few warps on a multiprocessor.
pub const MAX_ORDER: u32 = 12;

/// The argument of the kernels that give a matrix to each thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    pub(super) problem: Problem<T>,
    /// Of the input, the values and the vectors.
    pub(super) orders: [Walk; 3],
    /// Whether the matrices are known to be tridiagonal, as the leaves of divide and conquer are.
    pub(super) is_tridiagonal: bool,
}

impl<T: Real> Args<T> {
    /// The argument for a problem.
    pub fn new(problem: Problem<T>, is_tridiagonal: bool) -> Self {
        let matrices = [problem.a, problem.values, problem.vectors];
        Self { problem, orders: matrices.map(|matrices| Walk::over(matrices, problem.count)), is_tridiagonal }
    }
}

family! {
    /// The grid has a thread for each matrix.
    pub fn eigh_tiny<T: f32 | f64>(Args<T>) = eigh,
        max_threads = THREADS, min_blocks = 8;
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>(n: u32) -> u32 {
    Staging::<T>::shared_bytes(n * n + packed_lower(n, 0))
}

fn eigh<T: Bits>(Args { problem, orders, .. }: Args<T>) {
    let n = problem.n();
    let staging = Staging::new(n * n + packed_lower(n, 0), problem.count);
    staging.fetch(problem.a, orders[0], |row, column| {
        (column <= row).then_some(n * n + packed_lower(row, column))
    });

    let mut status = status::OK;
    if let (Some(index), slot) = staging.own() {
        status = Slot { v: slot, a: slot.at(n * n), n, rows: problem.vectors.first.rows }.decompose();
        problem.status.at(index).store(status);
    }
    let failed = warp_vote_ballot(status != status::OK);
    staging.store(problem.values, orders[1], |_, j| Some(n * n + j), failed);
    staging.store(problem.vectors, orders[2], |row, column| Some(column * n + row), failed);
}

#[derive(Clone, Copy)]
struct Slot<T> {
    v: Shared<T>,
    a: Shared<T>,
    n: u32,
    /// Of V: n, or none.
    rows: u32,
}

impl<T: Bits> Slot<T> {
    #[inline(always)]
    fn a(self, i: u32, j: u32) -> Shared<T> {
        self.a.at(packed_lower(i.max(j), i.min(j)))
    }

    #[inline(always)]
    fn v(self, row: u32, column: u32) -> Shared<T> {
        self.v.at(column * self.n + row)
    }

    #[inline(always)]
    fn decompose(self) -> i32 {
        let (n, entries) = (self.n, || (0..packed_lower(self.n, 0)).map(|i| self.a.at(i)));
        let scale = Scale::new(entries().fold(T::ZERO, |most, at| most.larger(Scale::size(at.load()))));
        entries().for_each(|at| at.store(scale.apply(at.load())));
        for column in 0..n {
            (0..self.rows)
                .for_each(|row| self.v(row, column).store(if row == column { T::ONE } else { T::ZERO }));
        }

        let converged = (0..simt::rolled(MAX_SWEEPS)).any(|_| !self.sweep());

        // The diagonal moves to the front of the triangle, and is sorted there.
        (0..n).for_each(|j| self.a.at(j).store(self.a(j, j).load()));
        scale.status(converged, sorted::sort(self.a, self.v, [n, self.rows], scale))
    }

    /// Rotates each pair in turn, and returns whether any needed it.
    #[inline(always)]
    fn sweep(self) -> bool {
        let mut rotated = false;
        for q in 1..self.n {
            for p in 0..q {
                let [first, second, off] = [self.a(p, p), self.a(q, q), self.a(q, p)];
                if is_negligible(off.load()) {
                    continue;
                }
                let (rotation, moved) = Rotation::unless(false, first.load(), second.load(), off.load());
                let turn = |x: Shared<T>, y: Shared<T>| {
                    let turned = rotation.turn([x.load(), y.load()]);
                    x.store(turned[0]);
                    y.store(turned[1]);
                };
                (0..self.n).filter(|&i| i != p && i != q).for_each(|i| turn(self.a(i, p), self.a(i, q)));
                (0..self.rows).for_each(|row| turn(self.v(row, p), self.v(row, q)));
                first.store(first.load() - moved);
                second.store(second.load() + moved);
                off.store(T::ZERO);
                rotated = true;
            }
        }
        rotated
    }
}

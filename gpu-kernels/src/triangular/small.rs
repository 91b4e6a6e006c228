//! Solves and inverses up to order 48 in one launch (`trtrs`, `potrs`, `trtri`, `potri`): one thread per right-hand
//! side, all of it in registers.
//!
//! A block takes as many systems as it has threads and shared memory for. All its threads move the data, in the order of
//! memory, so any layout is coalesced:
//!
//! ```text
//!   vectors:    thread 0: x0 x1 x2 ·   thread 1: x0 x1 x2 ·   …     an odd stride keeps them in different banks
//!   triangles:  system 0: l00 l10 l11 l20 l21 l22 ·   …             read by all the threads of a system at once
//! ```
//!
//! If L's matrix is to be copied too, what lies above its diagonal follows each triangle, transposed.
//!
//! A barrier stands on either side of the arithmetic, because a thread moves other threads' elements. Up to order
//! [`DIRECT_ORDER`] that costs more than it saves: a system is a sector or two, so each thread reads and writes its own.
//!
//! A system with more right-hand sides than a block has threads is cut into *pieces*, and then its status is left to the
//! [epilogue](crate::status::epilogue).

use super::Systems;
use crate::status::{self, Inherited, Loss};
use crate::tile::{Spread, packed_lower, strided, unrolled};
use crate::{Matrices, Typed};
use simt::grid::allow_next_launch;
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::{Global, Kernel, Real, Shared, copy};

/// The threads in a block, and so the right-hand sides in a piece.
pub const THREADS: u32 = 128;
/// The largest order.
pub const MAX_ORDER: u32 = 48;
/// The largest that does not pass through shared memory.
pub const DIRECT_ORDER: u32 = 4;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch. Unless B is input, it is the identity.
    pub systems: Systems<T>,
    /// Receives a copy of the whole of L's matrices, unless it is empty.
    pub copy: Matrices<T>,
    /// Those of L, B, X and the copy, from [`spreads`].
    pub spreads: [Spread; 4],
    /// L's statuses.
    pub inherited: Inherited,
    /// Receives the statuses, if each system is one piece. It may be null.
    pub status: Global<i32>,
    /// What a failure turns to NaN.
    pub loss: Loss,
    /// The number of systems.
    pub count: u32,
    /// The systems in a block.
    pub per_block: u32,
    /// Whether the matrix is `L·Lᵀ`, and not L.
    pub is_factor: bool,
}

impl<T> Args<T> {
    /// Whether X is the inverse of `L·Lᵀ`, which is written as one triangle and its mirror image.
    #[inline(always)]
    fn is_symmetric(&self) -> bool {
        self.is_factor && !self.systems.b_is_input
    }
}

family! {
    /// For n ≤ 4. The grid has a block for each piece of each [`Args::per_block`] systems.
    pub fn solve_small_4<T: f32 | f64>(Args<T>) = solve::<T, 4>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 12 } else { 0 };
    /// The same for n ≤ 8.
    pub fn solve_small_8<T: f32 | f64>(Args<T>) = solve::<T, 8>, max_threads = THREADS;
    /// The same for n ≤ 16.
    pub fn solve_small_16<T: f32 | f64>(Args<T>) = solve::<T, 16>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 6 } else { 8 };
    /// The same for n ≤ 32.
    pub fn solve_small_32<T: f32 | f64>(Args<T>) = solve::<T, 32>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 4 } else { 6 };
    /// The same for n ≤ 48, where a second tile would be mostly empty.
    pub fn solve_small_48<T: f32 | f64>(Args<T>) = solve::<T, 48>,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 3 } else { 4 };
}

/// The kernel with the fewest registers that hold `n` unknowns.
pub fn kernel<T: Typed>(n: u32) -> Option<Kernel<Args<T>>> {
    match n {
        ..=DIRECT_ORDER => solve_small_4(),
        5..=8 => solve_small_8(),
        9..=16 => solve_small_16(),
        17..=32 => solve_small_32(),
        _ => solve_small_48(),
    }
}

/// How a block moves L, a piece of B and of X, and the copy.
pub fn spreads<T: Copy>(Systems { l, b, x, .. }: Systems<T>, copy: Matrices<T>) -> [Spread; 4] {
    [l, b, x, copy]
        .map(|all| Spread::over(all.part(0..all.first.rows.min(THREADS), 0..all.first.columns), THREADS))
}

/// The shared memory of a block: a status for each thread, the vectors, and the triangles.
pub const fn shared_bytes<T: Real>(n: u32, vectors: u32, copies: bool, per_block: u32) -> u32 {
    let vectors = if n > DIRECT_ORDER { vectors * vector_stride(n) } else { 0 };
    let triangles = if n > DIRECT_ORDER || copies { triangle_stride(n, copies) } else { 0 };
    THREADS * 4 + per_block * (vectors + triangles) * size_of::<T>() as u32
}

const fn vector_stride(n: u32) -> u32 {
    n | 1
}

const fn triangle_stride(n: u32, copies: bool) -> u32 {
    (if copies { n * n } else { packed_lower(n, 0) }) | 1
}

/// What one block has of the batch.
#[derive(Clone, Copy)]
struct Share {
    first: u32,
    count: u32,
    first_vector: u32,
    vectors: u32,
    n: u32,
    /// Whether this block copies L's matrices.
    copies: bool,
}

impl Share {
    #[inline(always)]
    fn new<T>(args: &Args<T>) -> Self {
        let (all, n) = (args.systems.x.first.rows, args.systems.x.first.columns);
        let pieces = all.div_ceil(THREADS).max(1);
        let (first, first_vector) =
            (block_idx_x() / pieces * args.per_block, block_idx_x() % pieces * THREADS);
        let (count, vectors) = (args.per_block.min(args.count - first), THREADS.min(all - first_vector));
        Self { first, count, first_vector, vectors, n, copies: first_vector == 0 && args.copy.first.rows > 0 }
    }

    #[inline(always)]
    fn vector<T>(self, system: u32, row: u32) -> Shared<T> {
        Shared::<i32>::base().at(THREADS).cast().at((system * self.vectors + row) * vector_stride(self.n))
    }

    #[inline(always)]
    fn triangle<T>(self, system: u32) -> Shared<T> {
        let first = self.vector(if self.n > DIRECT_ORDER { self.count } else { 0 }, 0);
        first.at(system * triangle_stride(self.n, self.copies))
    }

    /// Has the block visit the staged entries of L's matrices, or of those like them.
    #[inline(always)]
    fn for_each_entry<T: Copy>(self, spread: Spread, all: Matrices<T>, visit: impl Fn(Global<T>, Shared<T>)) {
        let staged = |row: u32, column: u32| match column <= row {
            true => Some(self.triangle(0).at(packed_lower(row, column))),
            false => self
                .copies
                .then(|| self.triangle(0).at(packed_lower(self.n, 0) + packed_lower(column - 1, row))),
        };
        spread.for_each(
            all.skip(self.first.into()),
            self.count,
            staged,
            triangle_stride(self.n, self.copies),
            visit,
        );
    }

    /// Has the block replace each staged diagonal with its reciprocals, which all right-hand sides then share.
    #[inline(always)]
    fn invert_diagonals<T: Real, const MAX: usize>(self, systems: &Systems<T>) {
        if self.copies {
            sync_threads(); // The copy has read them.
        }
        let team = MAX.next_power_of_two() as u32;
        let row = thread_idx_x() % team;
        strided(thread_idx_x() / team, THREADS / team, if row < self.n { self.count } else { 0 }, |system| {
            let entry = self.triangle::<T>(system).at(packed_lower(row, row));
            entry.store(systems.inverse_diagonal(row, || entry.load()));
        });
        sync_threads();
    }

    /// Has the block visit its part of B or of X. Of a symmetric X, only one triangle is taken from shared memory.
    #[inline(always)]
    fn for_each_unknown<T: Copy>(
        self,
        spread: Spread,
        all: Matrices<T>,
        is_symmetric: bool,
        visit: impl Fn(Global<T>, Shared<T>),
    ) {
        let piece =
            all.skip(self.first.into()).part(self.first_vector..self.first_vector + self.vectors, 0..self.n);
        let staged = |row: u32, column: u32| {
            let (row, column) = if is_symmetric && column < row { (column, row) } else { (row, column) };
            Some(self.vector(0, row).at(column))
        };
        spread.for_each(piece, self.count, staged, self.vectors * vector_stride(self.n), visit);
    }
}

fn solve<T: Real, const MAX: usize>(args: Args<T>) {
    allow_next_launch();
    let (systems, share, is_staged) = (args.systems, Share::new(&args), MAX as u32 > DIRECT_ORDER);
    let fetch = |global, staged| copy::start(staged, global);
    let store = |global: Global<T>, staged: Shared<T>| global.store(staged.load());
    if is_staged || share.copies {
        share.for_each_entry(args.spreads[0], systems.l, fetch);
        if is_staged && systems.b_is_input {
            share.for_each_unknown(args.spreads[1], systems.b, false, fetch);
        }
        copy::wait_all();
        sync_threads();
    }
    if share.copies {
        share.for_each_entry(args.spreads[3], args.copy, store);
    }
    if is_staged {
        share.invert_diagonals::<T, MAX>(&systems);
    }

    let (system, row) = (thread_idx_x() / share.vectors.max(1), thread_idx_x() % share.vectors.max(1));
    let (active, index, own) = (system < share.count, share.first + system, share.first_vector + row);
    let (vector, triangle) = (share.vector::<T>(system, row), share.triangle::<T>(system));
    // L, with the reciprocals of its diagonal.
    let l = |i: u32, j: u32| match is_staged {
        true => triangle.at(packed_lower(i, j)).load(),
        false if i == j => systems.inverse_diagonal(i, || systems.l.get(index).at(i, i).load()),
        false => systems.l.get(index).at(i, j).load(),
    };
    let b = |i: u32| match is_staged {
        _ if !systems.b_is_input => unit(i == row),
        true => vector.at(i).load(),
        false => systems.b.get(index).at(own, i).load(),
    };
    let (mut x, mut own_status, mut inherited) = ([T::ZERO; MAX], status::OK, status::OK);
    if active {
        inherited = args.inherited.get(index);
        unrolled(MAX, share.n, |i| x[i] = b(i as u32));
        substitute(share.n, l, &mut x);
        if args.is_factor {
            substitute_transposed(share.n, l, &mut x);
        }
        own_status = diagnose(x, b, l, share.n);
    }

    let mut is_lost = own_status != status::OK;
    if systems.x.first.rows <= THREADS {
        let threads = if active { share.vectors } else { 0 };
        let worst = status::worst(Shared::base(), own_status, system * share.vectors, threads);
        let status = if inherited == status::OK { worst } else { inherited };
        is_lost |= status != status::OK && !args.loss.keeps_columns(inherited);
        if active && row == 0 && !args.status.is_null() {
            args.status.at(index).store(status);
        }
    } else if active {
        systems.report(index, own_status != status::NOT_FINITE, !is_lost);
    }

    unrolled(MAX, if active { share.n } else { 0 }, |i| {
        let (value, i, x) = (if is_lost { T::NAN } else { x[i] }, i as u32, systems.x.get(index));
        if is_staged {
            vector.at(i).store(value);
        } else if !args.is_symmetric() {
            x.at(own, i).store(value);
        } else if i >= own {
            x.at(own, i).store(value);
            x.at(i, own).store(value);
        }
    });
    if is_staged {
        sync_threads();
        share.for_each_unknown(args.spreads[2], systems.x, args.is_symmetric(), store);
    }
}

#[inline(always)]
fn unit<T: Real>(is_one: bool) -> T {
    if is_one { T::ONE } else { T::ZERO }
}

/// Solves with L, from the top. Row i of L gives unknown i.
#[inline(always)]
fn substitute<T: Real, const MAX: usize>(n: u32, l: impl Fn(u32, u32) -> T, x: &mut [T; MAX]) {
    for i in 0..MAX {
        let entry = |j: usize| l(i as u32, j as u32);
        if (i as u32) < n {
            for j in 0..MAX {
                if j < i {
                    x[i] = entry(j).mul_add(-x[j], x[i]);
                }
            }
            x[i] *= entry(i);
        }
    }
}

/// Solves with Lᵀ, from the bottom. Row i of L takes unknown i out of those above it.
#[inline(always)]
fn substitute_transposed<T: Real, const MAX: usize>(n: u32, l: impl Fn(u32, u32) -> T, x: &mut [T; MAX]) {
    in_halves::<MAX>(
        #[inline(always)]
        |step| {
            let i = MAX - 1 - step;
            let entry = |j: usize| l(i as u32, j as u32);
            if (i as u32) < n {
                x[i] *= entry(i);
                for j in 0..MAX {
                    if j < i {
                        x[j] = entry(j).mul_add(-x[i], x[j]);
                    }
                }
            }
        },
    );
}

/// Calls `work` on `0..MAX`, in two loops. As one, it would be longer than LLVM unrolls.
#[inline(always)]
fn in_halves<const MAX: usize>(mut work: impl FnMut(usize)) {
    for i in 0..MAX / 2 {
        work(i);
    }
    for i in MAX / 2..MAX {
        work(i);
    }
}

/// The status of one solution. Only if that is not finite are its right-hand side and L looked through.
#[inline(always)]
fn diagnose<T: Real, const MAX: usize>(
    x: [T; MAX],
    b: impl Fn(u32) -> T,
    l: impl Fn(u32, u32) -> T,
    n: u32,
) -> i32 {
    let mut is_finite = true;
    for i in 0..MAX {
        is_finite &= x[i].is_finite();
    }
    // A zero's reciprocal is infinite, but only NaN stands for an entry that is not finite.
    let was_finite = |reciprocal: T| reciprocal.partial_cmp(&T::ZERO).is_some();
    if is_finite {
        status::OK
    } else if (0..n).all(|i| b(i).is_finite() && was_finite(l(i, i)) && (0..i).all(|j| l(i, j).is_finite())) {
        status::SINGULAR
    } else {
        status::NOT_FINITE
    }
}

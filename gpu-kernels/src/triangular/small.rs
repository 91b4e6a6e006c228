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
//! A barrier stands on either side of the arithmetic, because a thread moves other threads' elements. Up to order
//! [`DIRECT_ORDER`] that costs more than it saves: a system is a sector or two, so each thread reads and writes its own.
//!
//! A system with more right-hand sides than a block has threads is cut into *pieces*, and then its status is left to the
//! [epilogue](crate::status::epilogue).

use super::Systems;
use crate::status::{self, Inherited, Loss};
use crate::tile::{Walk, in_steps, packed_lower, unrolled};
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
    /// Those of L, B and X, from [`orders`].
    pub orders: [Walk; 3],
    /// Matrices like L, and where they are copied to on the way. They may be empty.
    pub copied: [Matrices<T>; 2],
    /// The order of that copy.
    pub copy_order: Walk,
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
        9..=32 => solve_small_32(),
        _ => solve_small_48(),
    }
}

/// The orders in which a block moves L, and a piece of B and of X.
pub fn orders<T: Copy>(Systems { l, b, x, .. }: Systems<T>) -> [Walk; 3] {
    [l, b, x].map(|all| Walk::over(all.part(0..all.first.rows.min(THREADS), 0..all.first.columns), 1))
}

/// The shared memory of a block: a status for each thread, the vectors, and the triangles.
pub const fn shared_bytes<T: Real>(n: u32, vectors: u32, per_block: u32) -> u32 {
    let staged = if n > DIRECT_ORDER { vectors * vector_stride(n) + triangle_stride(n) } else { 0 };
    THREADS * 4 + per_block * staged * size_of::<T>() as u32
}

const fn vector_stride(n: u32) -> u32 {
    n | 1
}

const fn triangle_stride(n: u32) -> u32 {
    packed_lower(n, 0) | 1
}

/// What one block has of the batch.
#[derive(Clone, Copy)]
struct Share {
    first: u32,
    count: u32,
    first_vector: u32,
    vectors: u32,
    n: u32,
}

impl Share {
    #[inline(always)]
    fn new<T>(args: &Args<T>) -> Self {
        let (all, n) = (args.systems.x.first.rows, args.systems.x.first.columns);
        let pieces = all.div_ceil(THREADS).max(1);
        let (first, first_vector) =
            (block_idx_x() / pieces * args.per_block, block_idx_x() % pieces * THREADS);
        let (count, vectors) = (args.per_block.min(args.count - first), THREADS.min(all - first_vector));
        Self { first, count, first_vector, vectors, n }
    }

    #[inline(always)]
    fn vector<T>(self, system: u32, row: u32) -> Shared<T> {
        Shared::<i32>::base().at(THREADS).cast().at((system * self.vectors + row) * vector_stride(self.n))
    }

    #[inline(always)]
    fn triangle<T>(self, system: u32) -> Shared<T> {
        self.vector(self.count, 0).at(system * triangle_stride(self.n))
    }

    /// The block's part of B or of X.
    #[inline(always)]
    fn piece_of<T: Copy>(self, all: Matrices<T>) -> Matrices<T> {
        all.skip(self.first.into()).part(self.first_vector..self.first_vector + self.vectors, 0..self.n)
    }
}

fn solve<T: Real, const MAX: usize>(args: Args<T>) {
    allow_next_launch();
    let (systems, share, is_staged) = (args.systems, Share::new(&args), MAX as u32 > DIRECT_ORDER);
    if is_staged {
        fetch(&args, share);
    }

    let (system, row) = (thread_idx_x() / share.vectors.max(1), thread_idx_x() % share.vectors.max(1));
    let (active, index, own) = (system < share.count, share.first + system, share.first_vector + row);
    let (vector, triangle) = (share.vector::<T>(system, row), share.triangle::<T>(system));
    let l = |i: u32, j: u32| match is_staged {
        _ if i == j && systems.unit_diagonal => T::ONE,
        true => triangle.at(packed_lower(i, j)).load(),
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
        substitute(&systems, l, &mut x);
        if args.is_factor {
            substitute_transposed(&systems, l, &mut x);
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
        store(&args, share);
    }
    if share.first_vector == 0 && args.copied[0].first.rows > 0 {
        let [from, to] = args.copied.map(|all| all.skip(share.first.into()));
        let place = |index: u32| args.copy_order.place(index);
        let elements = thread_idx_x()..share.count * share.n * share.n;
        in_steps(elements, THREADS, |i| place(i).of(from).load(), |i, value| place(i).of(to).store(value));
    }
}

#[inline(always)]
fn unit<T: Real>(is_one: bool) -> T {
    if is_one { T::ONE } else { T::ZERO }
}

/// Has the block bring in its triangles and right-hand sides, and wait for all.
#[inline(always)]
fn fetch<T: Real>(&Args { systems, orders, .. }: &Args<T>, share: Share) {
    let (l, b) = (systems.l.skip(share.first.into()), share.piece_of(systems.b));
    orders[0].for_each(share.count, |place| {
        let staged = share.triangle(place.matrix).at(packed_lower(place.row, place.column));
        if place.column <= place.row {
            copy::start(staged, place.of(l));
        }
    });
    orders[1].for_each(if systems.b_is_input { share.count } else { 0 }, |place| {
        if place.row < share.vectors {
            copy::start(share.vector(place.matrix, place.row).at(place.column), place.of(b));
        }
    });
    copy::wait_all();
    sync_threads();
}

/// Has the block write its solutions out, after a barrier.
#[inline(always)]
fn store<T: Real>(args @ &Args { systems, orders, .. }: &Args<T>, share: Share) {
    let (x, is_symmetric) = (share.piece_of(systems.x), args.is_symmetric());
    sync_threads();
    orders[2].for_each(share.count, |place| {
        let is_mirrored = is_symmetric && place.column < place.row;
        let (row, column) = if is_mirrored { (place.column, place.row) } else { (place.row, place.column) };
        if row < share.vectors {
            place.of(x).store(share.vector::<T>(place.matrix, row).at(column).load());
        }
    });
}

/// Solves with L, from the top. Row i of L gives unknown i.
#[inline(always)]
fn substitute<T: Real, const MAX: usize>(systems: &Systems<T>, l: impl Fn(u32, u32) -> T, x: &mut [T; MAX]) {
    for i in 0..MAX {
        let entry = |j: usize| l(i as u32, j as u32);
        if (i as u32) < systems.l.first.rows {
            for j in 0..MAX {
                if j < i {
                    x[i] = (-entry(j)).mul_add(x[j], x[i]);
                }
            }
            x[i] *= systems.inverse_diagonal(i as u32, || entry(i));
        }
    }
}

/// Solves with Lᵀ, from the bottom. Row i of L takes unknown i out of those above it.
#[inline(always)]
fn substitute_transposed<T: Real, const MAX: usize>(
    systems: &Systems<T>,
    l: impl Fn(u32, u32) -> T,
    x: &mut [T; MAX],
) {
    in_halves::<MAX>(
        #[inline(always)]
        |step| {
            let i = MAX - 1 - step;
            let entry = |j: usize| l(i as u32, j as u32);
            if (i as u32) < systems.l.first.rows {
                x[i] *= systems.inverse_diagonal(i as u32, || entry(i));
                for j in 0..MAX {
                    if j < i {
                        x[j] = (-entry(j)).mul_add(x[i], x[j]);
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
    if is_finite {
        status::OK
    } else if (0..n).all(|i| b(i).is_finite() && (0..i + 1).all(|j| l(i, j).is_finite())) {
        status::SINGULAR
    } else {
        status::NOT_FINITE
    }
}

//! One-sided Jacobi (Hestenes's method, LAPACK's `gesvj`) for small matrices: a few lanes for each pair of columns.
//!
//! Rotations from the right make the columns of A orthogonal. Then their lengths are Σ and their directions are U. The
//! identity stands below A and turns with it, and so becomes V.
//!
//! The pairs meet in *odd-even order*. Neighbours are rotated and then change places, so after a sweep of n rounds each
//! column has met each other one:
//!
//! ```text
//!   place         0   1   2   3   4   5        Pair k always has place 2k + 1, and keeps that column in registers.
//!   even rounds   └───┘   └───┘   └───┘        It reads the other from shared memory, and writes one back.
//!   odd rounds        └───┘   └───┘            A barrier ends each round, since the neighbour reads that next.
//! ```
//!
//! A block takes as many matrices as it has threads for. One that is done waits for the others, untouched.

mod columns;
mod pair;
mod results;

pub use columns::Seating;

use super::Problem;
use crate::Typed;
use crate::tile::{Bits, MAX_SWEEPS, Scale, Walk, largest_in_block, strided};
use columns::{Note, Team};
use pair::{Pair, Progress};
use simt::grid::allow_next_launch;
use simt::thread::sync_threads;
use simt::{Kernel, Shared, copy, keep_rolled, rolled};

/// The most threads in a block.
pub const MAX_THREADS: u32 = 512;
/// The most 16-byte vectors that a lane has of a column of A.
pub const MAX_VECTORS: u32 = 4;

/// Each matrix is scaled so that its largest entry is about two to this power. That leaves room for the squares of
/// very short columns.
const TOP: i32 = 30;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    problem: Problem<T>,
    seating: Seating,
    /// Of A, U and V.
    orders: [Walk; 3],
}

impl<T: Copy> Args<T> {
    /// The argument for a problem.
    pub fn new(problem: Problem<T>, seating: Seating) -> Self {
        Self { problem, seating, orders: [problem.a, problem.u, problem.v].map(|all| Walk::over(all, 1)) }
    }
}

family! {
    /// For one vector of A in a lane. The [`Seating`] gives the grid.
    pub fn svd_jacobi_1<T: f32 | f64>(Args<T>) = gesvj::<T, 1>,
        max_threads = MAX_THREADS, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
    /// The same for two.
    pub fn svd_jacobi_2<T: f32 | f64>(Args<T>) = gesvj::<T, 2>, max_threads = MAX_THREADS, min_blocks = 1;
    /// The same for three.
    pub fn svd_jacobi_3<T: f32 | f64>(Args<T>) = gesvj::<T, 3>, max_threads = MAX_THREADS, min_blocks = 1;
    /// The same for four.
    pub fn svd_jacobi_4<T: f32 | f64>(Args<T>) = gesvj::<T, 4>, max_threads = MAX_THREADS, min_blocks = 1;
}

/// The kernel for a seating.
pub fn kernel<T: Typed>(seating: Seating) -> Option<Kernel<Args<T>>> {
    match seating.vectors_of_a {
        1 => svd_jacobi_1(),
        2 => svd_jacobi_2(),
        3 => svd_jacobi_3(),
        _ => svd_jacobi_4(),
    }
}

fn gesvj<T: Bits, const VECTORS: usize>(Args { problem, seating, orders }: Args<T>) {
    allow_next_launch();
    let (team, n) = (Team::<T>::new(seating, problem.count), seating.n);
    team.for_each_element(orders[0], problem.a, |place, global| {
        copy::start(team.of(place.matrix).column(place.column).at(place.row), global);
    });
    team.for_each_column(|place| team.start_column(place));
    copy::wait_all();
    sync_threads();
    let largest = normalize(team);

    let mut pair = Pair::<T, VECTORS>::take(team);
    let (mut works, mut sweeps) = (team.has_matrix() && n > 1 && largest > T::ZERO && largest.is_finite(), 0);
    for sweep in 0..rolled(MAX_SWEEPS) {
        keep_rolled();
        if largest_in_block(Shared::base(), if works { T::ONE } else { T::ZERO }) == T::ZERO {
            break;
        }
        let mut progress = Progress::NONE;
        for round in sweep * n..(sweep + 1) * n {
            keep_rolled();
            progress = progress.and(pair.meet(round, works));
            sync_threads();
        }
        sweeps += u32::from(works);
        works &= !progress.of_team(team).has_converged();
    }
    pair.put_back();
    sync_threads();

    results::write(problem, team, orders, Scale::new(largest), sweeps, !works);
}

/// Has each team scale its matrix, and returns the largest magnitude that it had. One that is not finite becomes zero.
/// A barrier ends it.
#[inline(always)]
fn normalize<T: Bits>(team: Team<T>) -> T {
    let rows = |place: u32| (0..team.seating.m).map(move |row| team.column(place).at(row));
    team.for_each_column(|place| {
        let largest = rows(place).fold(T::ZERO, |most, at| most.larger(Scale::size(at.load())));
        team.note(Note::Size, place).store(largest);
    });
    sync_threads();
    let largest = team.largest(Note::Size, team.seating.n);
    let (scale, top) = (Scale::new(largest), T::power_of_two(TOP));
    team.for_each_column(|place| {
        strided(0, 1, team.seating.m, |row| {
            let at = team.column(place).at(row);
            at.store(scale.apply(at.load()) * top);
        });
    });
    sync_threads();
    largest
}

//! QR of matrices with up to 16 columns, and all that is done with it, in one launch: `geqrf`, `ormqr`, `orgqr` and
//! `gels`.
//!
//! A *team* of threads keeps a matrix in registers. It is part of a warp, or a whole block for a tall matrix. The rows are
//! distributed cyclically, as a rule eight to a thread:
//!
//! ```text
//!   thread 0   R R R  b       A thread touches only its own rows, so all that passes between threads is the sums
//!   thread 1   v R R  b       down the columns: by shuffles, and in a team of several warps through shared memory.
//!   thread 2   v v R  b
//!   thread 3   v v v  b       The columns of B pass through one at a time.
//!   thread 0   v v v  b
//! ```

mod factors;
mod team;

pub use team::{MAX_THREADS, SHARED_BYTES};

use super::Product;
use super::job::{Args, Job};
use crate::Typed;
use crate::status;
use crate::tile::{Bits, unrolled};
use core::array::from_fn;
use factors::Factors;
use simt::warp::WARP_SIZE;
use simt::{Kernel, keep_rolled};
use team::{MAX_COLUMNS, Team};

family! {
    /// For up to 4 columns. A block is one team, or whole warps that hold several.
    pub fn qr_narrow_4<T: f32 | f64>(Args<T>) = run::<T, 4, 8>,
        max_threads = MAX_THREADS, min_blocks = if T::DTYPE.is_double() { 2 } else { 3 };
    /// For up to 8.
    pub fn qr_narrow_8<T: f32 | f64>(Args<T>) = run::<T, 8, 8>,
        max_threads = MAX_THREADS, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
    /// For up to 12.
    pub fn qr_narrow_12<T: f32>(Args<T>) = run::<T, 12, 8>, max_threads = MAX_THREADS, min_blocks = 1;
    /// For up to 16.
    pub fn qr_narrow_16<T: f32>(Args<T>) = run::<T, 16, 8>, max_threads = MAX_THREADS, min_blocks = 1;
    /// For up to 12 in f64, which leaves room for only four rows in a thread.
    pub fn qr_narrow_short_12<T: f64>(Args<T>) = run::<T, 12, 4>, max_threads = MAX_THREADS, min_blocks = 1;
    /// The same for up to 16.
    pub fn qr_narrow_short_16<T: f64>(Args<T>) = run::<T, 16, 4>, max_threads = MAX_THREADS, min_blocks = 1;
}

/// The kernel with the fewest registers that hold this many columns.
pub fn kernel<T: Typed>(columns: u32) -> Option<Kernel<Args<T>>> {
    match columns {
        ..=4 => qr_narrow_4(),
        5..=8 => qr_narrow_8(),
        9..=12 => qr_narrow_12().or(qr_narrow_short_12()),
        _ => qr_narrow_16().or(qr_narrow_short_16()),
    }
}

/// The threads that hold a matrix: a power of two, or whole warps. `None` if it is empty or too large.
///
/// More rows in a thread share the cost of each sum; fewer leave fewer idle in a short matrix.
pub fn team_size<T: Typed>(rows: u32, columns: u32) -> Option<u32> {
    let needed = rows.div_ceil(if T::DTYPE.is_double() && columns > 8 { 4 } else { 8 }).max(columns).max(4);
    let size =
        if needed <= WARP_SIZE { needed.next_power_of_two() } else { needed.next_multiple_of(WARP_SIZE) };
    (rows > 0 && (1..=MAX_COLUMNS).contains(&columns) && size <= MAX_THREADS).then_some(size)
}

fn run<T: Bits, const N: usize, const ROWS: usize>(args: Args<T>) {
    let team = &mut Team::new(args.team_size, args.count);
    let (a, tau) = (args.a.get(team.matrix), args.factored.tau.get(team.matrix));
    let mut factors = Factors::<T, N, ROWS>::load(team, a, a.rows.min(a.columns));

    let mut inherited = if team.has_matrix { args.inherited.get(team.matrix) } else { status::OK };
    if args.job == Job::Multiply {
        unrolled(N, if team.has_matrix { tau.columns } else { 0 }, |j| {
            factors.tau[j] = tau.at(0, j as u32).load()
        });
    } else {
        let own = factors.factor(team);
        inherited = team.worst(own);
        store_factors(&args, team, &factors, inherited);
    }

    let own = for_each_column(&args, team, &factors);
    let (status, x) = (if inherited == status::OK { own } else { inherited }, args.x.get(team.matrix));
    if status != status::OK && !args.loss.keeps_columns(inherited) {
        for column in 0..x.columns {
            keep_rolled();
            team.store(x, column, [T::NAN; ROWS], status);
        }
    }
    if team.has_matrix && team.rank == 0 {
        args.status.at(team.matrix).store(status);
    }
}

/// Writes the raw form and τ, or R, as far as the job has them.
#[inline(always)]
fn store_factors<T: Bits, const N: usize, const ROWS: usize>(
    args: &Args<T>,
    team: &Team,
    factors: &Factors<T, N, ROWS>,
    status: i32,
) {
    let (raw, tau) = (args.factored.raw.get(team.matrix), args.factored.tau.get(team.matrix));
    unrolled(N, raw.columns, |c| {
        let is_kept = |i: usize| args.job == Job::Factor || (i == 0 && team.rank <= c as u32);
        team.store::<T, ROWS>(
            raw,
            c as u32,
            from_fn(|i| if is_kept(i) { factors.columns[c][i] } else { T::ZERO }),
            status,
        );
        if team.has_matrix && team.rank == c as u32 && team.rank < tau.columns {
            tau.at(0, team.rank).store(if status == status::OK { factors.tau[c] } else { T::NAN });
        }
    });
}

/// Makes each column of X, and returns the worst of their statuses. One that fails is NaN.
#[inline(always)]
fn for_each_column<T: Bits, const N: usize, const ROWS: usize>(
    args: &Args<T>,
    team: &mut Team,
    factors: &Factors<T, N, ROWS>,
) -> i32 {
    let (b, x, mut worst) = (args.b.get(team.matrix), args.x.get(team.matrix), status::OK);
    for index in 0..x.columns {
        keep_rolled();
        let mut column = match args.product {
            Product::Identity => from_fn(|i| if team.row(i) == index { T::ONE } else { T::ZERO }),
            _ => team.load(b, index),
        };
        let own = factors.multiply(team, &mut column, args.product == Product::QTransposed);
        let mut status = team.worst(own);
        if args.job == Job::Solve {
            column[0] = factors.substitute(team, column[0]);
            let is_singular = team.has_matrix && !column[0].is_finite();
            let solved = team.worst(if is_singular { status::SINGULAR } else { status::OK });
            status = if status == status::OK { solved } else { status };
        }
        team.store(x, index, column, status);
        worst = status::worse(worst, status);
    }
    worst
}

//! The whole of any QR operation on a small matrix in one launch: `geqrf`, `ormqr`, `orgqr` and `gels`. It is for
//! batches so small that each further launch would take as long as the work. One block per matrix:
//!
//! ```text
//!   1. thread j factors column j of A, as in `small`, or reads it if A is a raw form already;
//!   2. the raw form meets in shared memory, with a barrier before anyone reads it;
//!   3. thread j makes column j of X in its registers: it multiplies by Q, and solves with R.
//! ```

use super::Product;
use super::job::{Args, Job};
use super::scaling::{Scaling, Watch};
use super::small::{self, Share, factor_columns, load_column};
use super::small_apply::reflect;
use crate::tile::{Bits, strided, unrolled};
use crate::{Matrix, status};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::thread::{block_dim_x, block_idx_x, thread_idx_x};
use simt::{Real, Shared, keep_rolled};

/// The most rows and columns of A.
pub const MAX_ORDER: u32 = 40;
/// The most threads in a block. It needs one for each column of A, and they take those of X in turn.
pub const MAX_THREADS: u32 = 128;

const HEIGHT: usize = MAX_ORDER as usize;
/// A column of the raw form, with its τ after it.
const COLUMN_LEN: u32 = MAX_ORDER + 4;

type Column<T> = [T; HEIGHT];

family! {
    /// The grid has a block for each matrix.
    pub fn qr_fused<T: f32 | f64>(Args<T>) = run, max_threads = MAX_THREADS, min_blocks = 1;
}

/// The shared memory of a block: two statuses for each thread, what the factorization shares, and the raw form.
pub const fn shared_bytes<T: Real>(columns: u32) -> u32 {
    2 * MAX_THREADS * 4 + (small::stride(HEIGHT) + columns * COLUMN_LEN) * size_of::<T>() as u32
}

fn run<T: Bits>(args: Args<T>) {
    let (matrix, thread, statuses) = (block_idx_x(), thread_idx_x(), Shared::<i32>::base());
    let (a, b, x) = (args.a.get(matrix), args.b.get(matrix), args.x.get(matrix));
    let shared = statuses.at(2 * MAX_THREADS).cast::<T>();
    let factors = Factors { columns: shared.at(small::stride(HEIGHT)), reflectors: a.rows.min(a.columns) };

    let own = match args.job {
        Job::Multiply => factors.read(a, args.factored.tau.get(matrix), args.inherited.get(matrix)),
        _ => factors.factor(a, shared),
    };
    let inherited = status::worst(statuses, own, 0, block_dim_x());
    factors.write(args.factored.raw.get(matrix), args.factored.tau.get(matrix), args.job, inherited);

    let mut own = status::OK;
    strided(thread, block_dim_x(), x.columns, |index| {
        let (column, status) = make_column(&args, factors, b, index);
        store(x, index, column, status);
        own = status::worse(own, status);
    });
    let own = status::worst(statuses.at(MAX_THREADS), own, 0, block_dim_x());

    let status = if inherited == status::OK { own } else { inherited };
    if status != status::OK && !args.loss.keeps_columns(inherited) {
        strided(thread, block_dim_x(), x.columns, |index| store(x, index, [T::NAN; HEIGHT], status));
    }
    if thread == 0 {
        args.status.at(matrix).store(status);
    }
}

/// A column of X, and the status of its first step that has failed.
#[inline(always)]
fn make_column<T: Bits>(args: &Args<T>, factors: Factors<T>, b: Matrix<T>, index: u32) -> (Column<T>, i32) {
    let mut column = from_fn(|i| select_unpredictable(i as u32 == index, T::ONE, T::ZERO));
    if args.product != Product::Identity {
        column = [T::ZERO; HEIGHT];
        unrolled(HEIGHT, b.rows, |i| column[i] = b.at(i as u32, index).load());
    }
    let (is_solve, transposed) = (args.job == Job::Solve, args.product == Product::QTransposed);
    let mut status = if is_finite(column) { status::OK } else { status::NOT_FINITE };
    // A tall solve is R⁻¹·Qᵀ·b, and a wide one Q·R⁻ᵀ·b. The loop keeps one copy of each step's code.
    for step in 0..if is_solve { 2 } else { 1 } {
        keep_rolled();
        let own = match is_solve && (step == 1) == transposed {
            true => factors.substitute(&mut column, !transposed),
            false => factors.multiply(&mut column, transposed),
        };
        status = if status == status::OK { own } else { status };
    }
    (column, status)
}

/// Writes a column, or NaN unless the status is OK.
#[inline(always)]
fn store<T: Real>(to: Matrix<T>, index: u32, column: Column<T>, status: i32) {
    unrolled(HEIGHT, to.rows, |i| {
        to.at(i as u32, index).store(if status == status::OK { column[i] } else { T::NAN })
    });
}

#[inline(always)]
fn is_finite<T: Real>(column: Column<T>) -> bool {
    let mut is_finite = true;
    (0..HEIGHT).for_each(|i| is_finite &= column[i].is_finite());
    is_finite
}

/// The raw form in shared memory, by columns. The rows past the last are zero.
#[derive(Clone, Copy)]
struct Factors<T> {
    columns: Shared<T>,
    reflectors: u32,
}

impl<T: Bits> Factors<T> {
    #[inline(always)]
    fn column(self, j: u32) -> Shared<T> {
        self.columns.at(j * COLUMN_LEN)
    }

    #[inline(always)]
    fn tau(self, j: u32) -> Shared<T> {
        self.column(j).at(MAX_ORDER)
    }

    /// Has the block copy reflectors in, without R. Returns their status.
    #[inline(always)]
    fn read(self, raw: Matrix<T>, tau: Matrix<T>, inherited: i32) -> i32 {
        let (j, mut column) = (thread_idx_x(), [T::ZERO; HEIGHT]);
        if j < self.reflectors {
            unrolled(HEIGHT, raw.rows, |i| {
                if i as u32 > j {
                    column[i] = raw.at(i as u32, j).load();
                }
            });
            self.tau(j).store(tau.at(0, j).load());
            self.column(j).store_array(column);
        }
        inherited
    }

    /// Has the block factor A. Returns this thread's status.
    #[inline(always)]
    fn factor(self, a: Matrix<T>, shared: Shared<T>) -> i32 {
        // Spare threads repeat the last column, and write nothing.
        let (column, active) = (thread_idx_x().min(a.columns - 1), thread_idx_x() < a.columns);
        let (loaded, mut next) =
            (load_column::<T, HEIGHT>(a.at(0, column), a.row_stride, a.rows), self.column(column));
        if active {
            next.store_array([T::ZERO; HEIGHT]);
        }
        let mut watch = Watch::NEW;
        let emit = |entry, factor| {
            if active {
                next.store(watch.scale(entry, factor));
            }
            next = next.at(1);
        };
        let share = Share { shared, column, active, rows: a.rows, reflectors: self.reflectors };
        factor_columns(loaded, share, emit, |j, tau| self.tau(j).store(tau));
        watch.status()
    }

    /// Has the block write the raw form and τ, or R, as far as the job has them.
    #[inline(always)]
    fn write(self, raw: Matrix<T>, tau: Matrix<T>, job: Job, status: i32) {
        let j = thread_idx_x();
        if job != Job::Multiply && j < raw.columns {
            let column: Column<T> = self.column(j).load_array();
            let is_kept = |i: usize| (job == Job::Factor) | (i as u32 <= j);
            store(raw, j, from_fn(|i| select_unpredictable(is_kept(i), column[i], T::ZERO)), status);
            if j < tau.columns {
                tau.at(0, j).store(if status == status::OK { self.tau(j).load() } else { T::NAN });
            }
        }
    }

    /// LAPACK's `orm2r`: multiplies a column by Q or its transpose. Returns its status.
    #[inline(always)]
    fn multiply(self, column: &mut Column<T>, transposed: bool) -> i32 {
        let scaling = Scaling::of(*column);
        *column = from_fn(|i| column[i] * scaling.forth);
        for step in 0..self.reflectors {
            keep_rolled();
            let j = if transposed { step } else { self.reflectors - 1 - step };
            let stored: Column<T> = self.column(j).load_array();
            let unit = |i: usize| select_unpredictable(i as u32 == j, T::ONE, T::ZERO);
            let v = from_fn(|i| select_unpredictable(i as u32 > j, stored[i], unit(i)));
            reflect(column, v, || self.tau(j).load());
        }
        let mut watch = Watch::NEW;
        *column = from_fn(|i| watch.scale(column[i], scaling.back));
        watch.status()
    }

    /// Solves with R or its transpose, in the column's first rows. Returns its status.
    #[inline(always)]
    fn substitute(self, column: &mut Column<T>, transposed: bool) -> i32 {
        let n = self.reflectors;
        for step in 0..n {
            keep_rolled();
            let (j, mut own) = (if transposed { step } else { n - 1 - step }, T::ZERO);
            (0..HEIGHT).for_each(|i| own = select_unpredictable(i as u32 == j, column[i], own));
            let solved = own / self.column(j).at(j).load();
            let (first, stride, left) = if transposed {
                (self.columns.at(j), COLUMN_LEN, j + 1..n)
            } else {
                (self.column(j), 1, 0..j)
            };
            for i in 0..HEIGHT {
                if left.contains(&(i as u32)) {
                    column[i] = (-solved).mul_add(first.at(i as u32 * stride).load(), column[i]);
                }
                column[i] = select_unpredictable(i as u32 == j, solved, column[i]);
            }
        }
        if is_finite(*column) { status::OK } else { status::SINGULAR }
    }
}

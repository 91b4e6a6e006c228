//! The launches around an operation whose kernels record [`Failures`]: one clears the workspace, and the
//! other turns the failures into statuses.

use crate::failure::{diagonal_is_finite, lower_is_finite};
use crate::tile::{BLOCK, Window, in_eights, share};
use crate::{Failures, Matrices, Matrix, status};
use simt::thread::{block_idx_x, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Global, Real, kernel};

/// The threads in a block of either kernel.
pub const THREADS: u32 = 256;

/// The argument of [`BRACKET_BEGIN`], which has a thread for each word.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Begin {
    /// Are cleared.
    pub failures: Failures,
    /// Are zeroed.
    pub counters: Global<u32>,
    /// How many there are of each.
    pub lengths: [u32; 2],
}

/// What a failure turns to NaN in its matrix's result.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loss {
    /// All of it.
    #[default]
    Matrix,
    /// The columns that are not finite. A failed factorization, or a triangle that is not finite, takes all of it.
    Columns,
    /// The same, after a step that has marked its own lost columns with NaN. So its status takes no others.
    MarkedColumns,
}

/// The argument of the last kernel, which has `slices` warps for each matrix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Finish<T> {
    /// The triangular matrices, as lower ones, without their diagonal if that is taken as ones.
    pub l: Matrices<T>,
    /// The solutions, which become NaN where a matrix has failed.
    pub x: Matrices<T>,
    /// A second result, which does too. It may be empty.
    pub beside: Matrices<T>,
    /// What the solving kernels saw.
    pub failures: Failures,
    /// Unless null, the statuses of the factorization that made `l`, which come first.
    pub inherited: Global<i32>,
    /// Receives the statuses.
    pub status: Global<i32>,
    /// The status of a result that is spoiled though all input is finite.
    pub spoiled: i32,
    /// What becomes NaN.
    pub loss: Loss,
    /// From one inherited status to the next.
    pub inherited_stride: u32,
    /// The number of matrices.
    pub count: u32,
    /// The warps that share the filling of one.
    pub slices: u32,
}

kernel! {
    /// For both types.
    pub const BRACKET_BEGIN: Kernel<Begin> = begin, max_threads = THREADS;
    /// For f32.
    pub const BRACKET_FINISH_F32: Kernel<Finish<f32>> = finish, max_threads = THREADS;
    /// For f64.
    pub const BRACKET_FINISH_F64: Kernel<Finish<f64>> = finish, max_threads = THREADS;
}

fn begin(Begin { failures, counters, lengths }: Begin) {
    let index = block_idx_x() * THREADS + thread_idx_x();
    if index < lengths[0] {
        failures.clear(index);
    }
    if index < lengths[1] {
        counters.at(index).store(0);
    }
}

fn finish<T: Real>(args: Finish<T>) {
    let (item, slices) = (block_idx_x() * (THREADS / WARP_SIZE) + warp_id(), args.slices.max(1));
    let (matrix, slice) = (item / slices, item % slices);
    if matrix >= args.count {
        return;
    }
    let inherited = if args.inherited.is_null() {
        status::OK
    } else {
        args.inherited.at(matrix * args.inherited_stride).load()
    };
    let seen = args.failures.status(matrix);
    if slice == 0 {
        let status = match (inherited, seen) {
            (status::OK, status::OK | status::NOT_FINITE) => seen,
            (status::OK, _) if lower_is_finite(args.l.get(matrix)) => args.spoiled,
            (status::OK, _) => status::NOT_FINITE,
            _ => inherited,
        };
        if lane_id() == 0 {
            args.status.at(matrix).store(status);
        }
    }

    if inherited == status::OK && seen == status::OK {
        return;
    }
    let keeps_columns = match args.loss {
        Loss::Matrix => false,
        Loss::Columns => inherited == status::OK,
        Loss::MarkedColumns => true,
    };
    // Any other entry of a triangle that is not finite shows in every column by itself.
    if keeps_columns && diagonal_is_finite(args.l.get(matrix)) {
        let x = args.x.get(matrix);
        share(slice * WARP_SIZE + lane_id(), slices * WARP_SIZE, x.columns, |j| fill_unless_finite(x, j));
    } else {
        spoil(args.x.get(matrix), slice, slices);
        spoil(args.beside.get(matrix), slice, slices);
    }
}

/// Has a thread fill a column with NaN, unless all of it is finite.
#[inline(always)]
fn fill_unless_finite<T: Real>(x: Matrix<T>, column: u32) {
    let mut is_finite = true;
    in_eights(0..x.rows, |row| x.at(row, column).load(), |_, entry: T| is_finite &= entry.is_finite());
    if !is_finite {
        (0..x.rows).for_each(|row| x.at(row, column).store(T::NAN));
    }
}

/// Has a warp fill its slice of a matrix with NaN.
#[inline(always)]
fn spoil<T: Real>(x: Matrix<T>, slice: u32, slices: u32) {
    let columns = x.columns.div_ceil(BLOCK);
    share(slice, slices, x.rows.div_ceil(BLOCK) * columns, |block| {
        Window::new(x, block / columns.max(1), block % columns.max(1), 0).fill(T::NAN);
    });
}

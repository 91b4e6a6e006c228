//! Cholesky for tiny matrices: a thread to a matrix, all of it in registers.
//!
//! A warp takes 32 neighbouring matrices. It reads and writes them in the order of memory, and shared
//! memory sorts the elements into one packed lower triangle for each lane:
//!
//! ```text
//!   lane 0: a00 a10 a11 a20 a21 a22 ·   lane 1: a00 a10 …
//! ```
//!
//! Triangles are an odd number of elements apart, so the lanes hit different banks. A warp barrier
//! stands on either side of the arithmetic, where elements change hands.

use super::Problem;
use crate::tile::{Place, Walk, sqrt_from_inverse};
use crate::{Matrices, status};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id, warp_vote_ballot};
use simt::{Global, Real, Shared, copy, kernel};

/// The warps in a block. Two keep the largest size within 48 KiB of shared memory.
pub const WARPS: u32 = 2;
/// The largest order of the kernels that use few registers.
pub const SMALL: usize = 6;
/// The largest order whose f32 triangle fits in registers.
pub const LARGE_F32: usize = 16;
/// The largest order whose f64 triangle does.
pub const LARGE_F64: usize = 12;

/// Lanes work out their places in this many matrices, and reuse them for the rest. More waste fewer
/// lanes at the end of a run; fewer save index arithmetic.
const RUN: u32 = 4;

/// The argument of the tiny kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    problem: Problem<T>,
    input_order: Walk,
    output_order: Walk,
}

impl<T: Real> Args<T> {
    /// The argument for a problem.
    pub fn new(problem: Problem<T>) -> Self {
        let order = |matrices| Walk::over(matrices, problem.count);
        Self { problem, input_order: order(problem.a), output_order: order(problem.l) }
    }
}

kernel! {
    /// For n ≤ [`SMALL`].
    pub const CHOLESKY_TINY_SMALL_F32: Kernel<Args<f32>> = cholesky::<f32, SMALL>, max_threads = WARPS * WARP_SIZE;
    /// For n ≤ [`SMALL`].
    pub const CHOLESKY_TINY_SMALL_F64: Kernel<Args<f64>> = cholesky::<f64, SMALL>, max_threads = WARPS * WARP_SIZE;
    /// For n ≤ [`LARGE_F32`].
    pub const CHOLESKY_TINY_LARGE_F32: Kernel<Args<f32>> = cholesky::<f32, LARGE_F32>, max_threads = WARPS * WARP_SIZE;
    /// For n ≤ [`LARGE_F64`].
    pub const CHOLESKY_TINY_LARGE_F64: Kernel<Args<f64>> = cholesky::<f64, LARGE_F64>, max_threads = WARPS * WARP_SIZE;
}

/// The shared memory of a block.
pub const fn shared_bytes<T>(n: u32) -> u32 {
    WARPS * WARP_SIZE * stride(n) * size_of::<T>() as u32
}

const fn packed(row: u32, column: u32) -> u32 {
    row * (row + 1) / 2 + column
}

const fn stride(n: u32) -> u32 {
    packed(n, 0) | 1
}

fn cholesky<T: Real, const MAX: usize>(Args { problem, input_order, output_order }: Args<T>) {
    let staging = Staging::new(problem.n(), problem.count);
    staging.fetch(problem.a, input_order);

    let mut status = status::OK;
    if let (Some(index), triangle) = staging.own() {
        (_, status) = factor::<T, MAX>(triangle, problem.n(), problem.shift.get(index));
        problem.status.at(index).store(status);
    }
    let failed = warp_vote_ballot(status != status::OK);
    sync_warp();

    staging.for_each_element(problem.l, output_order, |matrix, global, staged| {
        let value = staged.map_or(T::ZERO, Shared::load);
        global.store(if failed >> matrix & 1 == 0 { value } else { T::NAN });
    });
}

/// A warp's matrices in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Staging<T> {
    triangles: Shared<T>,
    n: u32,
    first: u32,
    count: u32,
}

impl<T: Real> Staging<T> {
    /// This warp's share of `total` matrices.
    #[inline(always)]
    pub fn new(n: u32, total: u32) -> Self {
        let warp = warp_id();
        let first = (block_idx_x() * WARPS + warp) * WARP_SIZE;
        let triangles = Shared::base().at(warp * WARP_SIZE * stride(n));
        Self { triangles, n, first, count: total.saturating_sub(first).min(WARP_SIZE) }
    }

    /// Brings the lower triangles in.
    #[inline(always)]
    pub fn fetch(self, a: Matrices<T>, order: Walk) {
        self.for_each_element(a, order, |_, global, staged| {
            if let Some(staged) = staged {
                copy::start(staged, global);
            }
        });
        copy::wait_all();
        sync_warp();
    }

    /// The index of this lane's matrix, if it has one, and its triangle.
    #[inline(always)]
    pub fn own(self) -> (Option<u32>, Shared<T>) {
        (
            (lane_id() < self.count).then(|| self.first + lane_id()),
            self.triangles.at(lane_id() * stride(self.n)),
        )
    }

    /// Writes a vector from each lane to a column of its matrix in `x`, by way of the triangles.
    #[inline(always)]
    pub fn store_vectors<const MAX: usize>(self, vector: [T; MAX], x: Matrices<T>, column: u32, order: Walk) {
        for i in 0..MAX {
            if (i as u32) < self.n {
                self.own().1.at(i as u32).store(vector[i]);
            }
        }
        sync_warp();
        for pass in 0..self.n {
            let place = Place { column, ..order.place(pass * WARP_SIZE + lane_id()) };
            if place.matrix < self.count {
                let value = self.triangles.at(place.matrix * stride(self.n) + place.row).load();
                place.of(x.skip(self.first.into())).store(value);
            }
        }
        sync_warp();
    }

    /// Deals the elements out to the lanes. `visit` gets an element's matrix, its address, and its
    /// place in a triangle if it has one.
    #[inline(always)]
    fn for_each_element(
        self,
        matrices: Matrices<T>,
        order: Walk,
        visit: impl Fn(u32, Global<T>, Option<Shared<T>>),
    ) {
        let Self { triangles, n, first, count } = self;
        let matrices = matrices.skip(first.into());
        for pass in 0..(RUN * n * n).div_ceil(WARP_SIZE) {
            let place = order.place(pass * WARP_SIZE + lane_id());
            let mut global = place.of(matrices);
            let mut staged = triangles.at(place.matrix * stride(n) + packed(place.row, place.column));
            let end = if place.matrix < RUN { count } else { 0 };
            for run in 0..WARP_SIZE / RUN {
                let matrix = place.matrix + run * RUN;
                if matrix < end {
                    visit(matrix, global, (place.column <= place.row).then_some(staged));
                }
                (global, staged) =
                    (global.offset(i64::from(RUN) * matrices.batch_stride), staged.at(RUN * stride(n)));
            }
        }
    }
}

/// Factors a packed triangle in place, row by row. Returns the factor, with reciprocals on its diagonal
/// and zeros past row n, and its status.
#[inline(always)]
pub(super) fn factor<T: Real, const MAX: usize>(
    triangle: Shared<T>,
    n: u32,
    shift: T,
) -> ([[T; MAX]; MAX], i32) {
    let mut l = [[T::ZERO; MAX]; MAX];
    let (mut status, mut finite) = (status::OK, shift.is_finite());
    for i in 0..MAX {
        if i as u32 >= n {
            break;
        }
        let row = triangle.at(packed(i as u32, 0));
        for j in 0..MAX {
            if j <= i {
                l[i][j] = row.at(j as u32).load();
                finite &= l[i][j].is_finite();
            }
        }
        for j in 0..MAX {
            if j < i {
                let scale = l[j][j];
                l[i][j] *= scale;
                row.at(j as u32).store(l[i][j]);
                for k in 0..MAX {
                    if j < k && k <= i {
                        l[i][k] = (-l[i][j]).mul_add(l[k][j], l[i][k]);
                    }
                }
            }
        }
        let pivot = l[i][i] + shift;
        l[i][i] = pivot.inverse_sqrt();
        row.at(i as u32).store(sqrt_from_inverse(pivot, l[i][i]));
        if status == status::OK && !l[i][i].is_finite() {
            status = i as i32 + 1;
        }
    }
    (l, if finite { status } else { status::NOT_FINITE })
}

//! LAPACK's `geqrf`: each task turns one block column of the input into its part of the result.

use super::column::{BlockColumn, FROM_MEMORY, IN_REGISTERS};
use super::group::GroupWarp;
use super::reflect::Panel;
use super::t_factor::{TFactors, store_t_factor};
use super::{BySlots, LEAN_THREADS, MAX_THREADS, Schedule, cholesky_qr, memory};
use crate::Factored;
use crate::tile::{Element, FULL_PRECISION, PLAIN_TF32, TILE, Tile, Window, solve};
use crate::{Failures, Matrices};
use core::hint::select_unpredictable;
use simt::flag::ReadyFlag;
use simt::thread::{device_fence, sync_threads, thread_idx_x};
use simt::warp::{lane_id, sync_warp};
use simt::{Global, atomic};

/// A factorization multiplies by the transpose of each earlier panel.
const TRANSPOSED: bool = true;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The input, which may be the same memory as the result.
    pub a: Matrices<T>,
    /// The result. If it has τ for only the first few block columns, the others are left ready to be factored.
    pub factored: Factored<T>,
    /// Scratch memory.
    pub t_factors: TFactors<T>,
    /// For each matrix, how many blocks have finished their part of a block column. It starts at zero.
    pub progress: Global<u32>,
    /// Where failures are recorded.
    pub failures: Failures,
    /// The tasks.
    pub schedule: Schedule,
    /// Cholesky QR is tried on tall panels with at least this many columns, which must not be zero.
    pub cholesky_qr_from: u32,
}

family! {
    /// With one slot, the occupancy is 12 warps in f32.
    pub fn geqrf_1_slot<T: f32 | f64>(Args<T>) = qr::<T, 1, IN_REGISTERS, FULL_PRECISION>,
        max_threads = if T::DTYPE.is_double() { MAX_THREADS } else { LEAN_THREADS }, min_blocks = 1;
    /// With two, it is 8. In f64 these take half of all registers.
    pub fn geqrf_2_slots<T: f32 | f64>(Args<T>) = qr::<T, 2, IN_REGISTERS, FULL_PRECISION>,
        max_threads = MAX_THREADS, min_blocks = 1;
    /// Three fill the gap between two powers of two.
    pub fn geqrf_3_slots<T: f32>(Args<T>) = qr::<T, 3, IN_REGISTERS, FULL_PRECISION>,
        max_threads = MAX_THREADS, min_blocks = 1;
    /// Four take half of all registers.
    pub fn geqrf_4_slots<T: f32>(Args<T>) = qr::<T, 4, IN_REGISTERS, FULL_PRECISION>,
        max_threads = MAX_THREADS, min_blocks = 1;
    /// The same, with one TF32 product in the place of 3xTF32.
    pub fn geqrf_4_slots_tf32<T: f32>(Args<T>) = qr::<T, 4, IN_REGISTERS, PLAIN_TF32>,
        max_threads = MAX_THREADS, min_blocks = 1;
    /// For any number of rows.
    pub fn geqrf_streamed<T: f32 | f64>(Args<T>) = qr::<T, 1, FROM_MEMORY, FULL_PRECISION>,
        max_threads = MAX_THREADS, min_blocks = 1;
}

/// The accurate kernels.
pub fn kernels<T: Element>() -> BySlots<Args<T>> {
    [geqrf_streamed(), geqrf_1_slot(), geqrf_2_slots(), geqrf_3_slots(), geqrf_4_slots()]
}

/// The kernels of the reduced modes.
pub fn reduced_kernels<T: Element>() -> BySlots<Args<T>> {
    [None, None, None, None, geqrf_4_slots_tf32()]
}

fn qr<T: Element, const SLOTS: usize, const STREAMED: bool, const ACCURATE: bool>(args: Args<T>) {
    let Args { a, factored, t_factors, progress, failures, schedule, .. } = args;
    let (mut group, panels) = (GroupWarp::new(schedule), factored.reflectors().div_ceil(TILE));
    while let Some((matrix, own)) = group.next_task::<T>() {
        let (raw, first) = (factored.raw.get(matrix), own * TILE);
        let input = |tile: Tile<T>, index| tile.fetch(Window::new(a.get(matrix), index, own, 0));
        let (mut c, back) =
            BlockColumn::<T, SLOTS, STREAMED>::new(&mut group, raw.block_column(first, TILE), input);

        let mut known = 0;
        for index in 0..own.min(panels) {
            if known < (index + 1) * group.size() {
                known = ReadyFlag::new(progress.at(matrix)).wait((index + 1) * group.size());
            }
            c.reflect::<ACCURATE>(&mut group, Panel { raw, index }, t_factors.get(matrix, index), TRANSPOSED);
        }

        let steps = factored.reflectors().saturating_sub(first).min(TILE);
        let mut finished = None;
        if steps >= args.cholesky_qr_from && raw.rows - first >= cholesky_qr::LEAST_ROWS {
            c.park();
            finished = c.cholesky_qr(&mut group, own, steps);
            if finished.is_none() {
                c.unpark();
            }
        }
        let finished = finished.unwrap_or_else(
            #[inline(always)]
            || c.column_by_column(&mut group, own, steps),
        );

        let is_needed = steps > 0 && own + 1 < schedule.block_columns;
        if is_needed && finished.makes_t {
            let triangle = (memory::total(), finished.t_diagonal);
            store_t_factor(finished.numerator, triangle, steps, t_factors.get(matrix, own));
        }
        let divide = |index, tile| {
            if let Some(divisor) = finished.divisor.filter(|_| index > own) {
                solve(tile, divisor, 0);
                sync_warp();
            }
        };
        let status = c.store(divide, |row, entry| {
            let entry = if row.wrapping_sub(first) < finished.height {
                finished.rows.at(row - first, lane_id()).load()
            } else {
                entry
            };
            let in_v = (lane_id() < steps) & (row > first + lane_id());
            (entry, select_unpredictable(in_v, finished.scale, back))
        });
        failures.record(matrix, status);

        if group.is_last_rank() && lane_id() < steps {
            factored.tau.get(matrix).at(0, first + lane_id()).store(finished.tau);
        }
        if is_needed {
            sync_threads(); // The block's part of V and T is written.
            if thread_idx_x() == 0 {
                device_fence();
                atomic::fetch_add(progress.at(matrix), 1);
            }
        }
    }
}

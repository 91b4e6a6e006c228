//! The factorization: each task turns one strip of the input into its part of the result.

use super::reflect::Panel;
use super::strip::Strip;
use super::team::Team;
use super::triangles::store_triangle;
use super::{LEAN_THREADS, MAX_THREADS, Schedule, Triangles, memory};
use crate::qr::Factored;
use crate::tile::{BLOCK, Block, Element, Window};
use crate::{Failures, Matrices};
use core::hint::select_unpredictable;
use simt::flag::ReadyFlag;
use simt::thread::{device_fence, sync_threads, thread_idx_x};
use simt::warp::lane_id;
use simt::{Global, atomic, kernel};

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The input, which may be the same memory as the result.
    pub a: Matrices<T>,
    /// The result. If it has τ for only the first few strips, the others are left ready to be factored.
    pub factored: Factored<T>,
    /// Scratch memory.
    pub triangles: Triangles<T>,
    /// For each matrix, how many blocks have finished their part of a strip. It starts at zero.
    pub progress: Global<u32>,
    /// Where failures are recorded.
    pub failures: Failures,
    /// The tasks.
    pub schedule: Schedule,
}

kernel! {
    /// With one slot, 12 warps fit on a multiprocessor.
    pub const QR_STRIPS_1_F32: Kernel<Args<f32>> = qr::<f32, 1, false, true>, max_threads = LEAN_THREADS, min_blocks = 1;
    /// With two, 8 do.
    pub const QR_STRIPS_2_F32: Kernel<Args<f32>> = qr::<f32, 2, false, true>, max_threads = MAX_THREADS, min_blocks = 1;
    /// Three fill the gaps between powers of two.
    pub const QR_STRIPS_3_F32: Kernel<Args<f32>> = qr::<f32, 3, false, true>, max_threads = MAX_THREADS, min_blocks = 1;
    /// Four take half of all registers.
    pub const QR_STRIPS_4_F32: Kernel<Args<f32>> = qr::<f32, 4, false, true>, max_threads = MAX_THREADS, min_blocks = 1;
    /// With four slots, and one product in the place of three.
    pub const QR_STRIPS_REDUCED: Kernel<Args<f32>> = qr::<f32, 4, false, false>, max_threads = MAX_THREADS, min_blocks = 1;
    /// For any number of rows.
    pub const QR_STRIPS_STREAMED_F32: Kernel<Args<f32>> = qr::<f32, 1, true, true>, max_threads = MAX_THREADS, min_blocks = 1;
    /// With one slot.
    pub const QR_STRIPS_1_F64: Kernel<Args<f64>> = qr::<f64, 1, false, true>, max_threads = MAX_THREADS, min_blocks = 1;
    /// Two take half of all registers.
    pub const QR_STRIPS_2_F64: Kernel<Args<f64>> = qr::<f64, 2, false, true>, max_threads = MAX_THREADS, min_blocks = 1;
    /// For any number of rows.
    pub const QR_STRIPS_STREAMED_F64: Kernel<Args<f64>> = qr::<f64, 1, true, true>, max_threads = MAX_THREADS, min_blocks = 1;
}

fn qr<T: Element, const SLOTS: usize, const STREAMED: bool, const ACCURATE: bool>(args: Args<T>) {
    let Args { a, factored, triangles, progress, failures, schedule } = args;
    let (mut team, panels) = (Team::new(schedule), factored.reflectors().div_ceil(BLOCK));
    while let Some((matrix, own)) = team.next_task::<T>() {
        let (raw, first) = (factored.raw.get(matrix), own * BLOCK);
        let input = |block: Block<T>, index| block.fetch(Window::new(a.get(matrix), index, own, 0));
        let (mut strip, back) = Strip::<T, SLOTS, STREAMED>::new(&mut team, raw.strip(first, BLOCK), input);

        let mut known = 0;
        for index in 0..own.min(panels) {
            if known < (index + 1) * team.size() {
                known = ReadyFlag::new(progress.at(matrix)).wait((index + 1) * team.size());
            }
            strip.reflect::<ACCURATE>(&mut team, Panel { raw, index }, triangles.get(matrix, index), true);
        }

        let steps = factored.reflectors().saturating_sub(first).min(BLOCK);
        let finished = strip.factor(&mut team, own, steps);
        let status = strip.store(|row, entry| {
            let entry = if row.wrapping_sub(first) < steps {
                finished.rows.at(row - first, lane_id()).load()
            } else {
                entry
            };
            let in_v = (lane_id() < steps) & (row > first + lane_id());
            (entry, select_unpredictable(in_v, finished.scale, back))
        });
        failures.record(matrix, status);

        let (rank, ranks) = team.rank();
        if rank == ranks - 1 && lane_id() < steps {
            factored.tau.get(matrix).at(0, first + lane_id()).store(finished.tau);
        }
        if steps > 0 && own + 1 < schedule.strips {
            if rank == ranks - 1 {
                store_triangle(
                    memory::total(),
                    finished.tau,
                    steps,
                    finished.rows,
                    triangles.get(matrix, own),
                );
            }
            sync_threads(); // The block's part of V and T is written.
            if thread_idx_x() == 0 {
                device_fence();
                atomic::fetch_add(progress.at(matrix), 1);
            }
        }
    }
}

//! Makes each panel's T from its reflectors, for a product with Q: a task to a panel.
//!
//! `T⁻¹` has the upper triangle of `VᵀV`, with `1/τ` on the diagonal. So T is a row solve of the
//! identity, which multiplies by τ and never divides: a τ of zero does no harm.

use super::reflect::Panel;
use super::team::Team;
use super::{MAX_THREADS, Schedule, Triangles, memory};
use crate::Matrix;
use crate::qr::Factored;
use crate::tile::{BLOCK, Block, Columns, Element, Fragment, Projection, Window, share, solve};
use simt::warp::{lane_id, sync_warp};
use simt::{Real, kernel};

/// The argument of the kernel, whose warps have one slot.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The reflectors.
    pub factored: Factored<T>,
    /// The result.
    pub triangles: Triangles<T>,
    /// The tasks.
    pub schedule: Schedule,
}

kernel! {
    /// For f32.
    pub const QR_TRIANGLES_F32: Kernel<Args<f32>> = triangles, max_threads = MAX_THREADS, min_blocks = 1;
    /// For f64.
    pub const QR_TRIANGLES_F64: Kernel<Args<f64>> = triangles, max_threads = MAX_THREADS, min_blocks = 1;
}

fn triangles<T: Element>(Args { factored, triangles, schedule }: Args<T>) {
    let mut team = Team::new(schedule);
    while let Some((matrix, index)) = team.next_task::<T>() {
        let (panel, (rank, ranks)) = (Panel { raw: factored.raw.get(matrix), index }, team.rank());
        let (v, mut gram) = (memory::staged::<T>(team.warp, 0), Projection::<T, 2>::ZERO);
        share(index + rank, ranks, panel.raw.rows.div_ceil(BLOCK), |rows| {
            panel.load(v, rows);
            gram.add::<true>(&Fragment::read(v), v);
        });
        gram.write(memory::partial(team.warp));
        team.sum_projections::<T>(BLOCK, |_| ());

        if rank == 0 {
            let tau = factored.tau.get(matrix).strip(index * BLOCK, BLOCK);
            let own = if lane_id() < tau.columns { tau.at(0, lane_id()).load() } else { T::ZERO };
            store_triangle(memory::total(), own, tau.columns, v, triangles.get(matrix, index));
        }
    }
}

/// Has a warp write T, from the first `steps` rows of `VᵀV` and each lane's τ. It overwrites both blocks.
#[inline(always)]
pub(super) fn store_triangle<T: Real>(gram: Block<T>, tau: T, steps: u32, scratch: Block<T>, t: Matrix<T>) {
    let lane = lane_id();
    sync_warp(); // The scratch block's last contents have been used.
    if lane >= steps {
        gram.at(lane, 0).store_array([T::ZERO; BLOCK as usize]);
    }
    scratch.set_diagonal(T::ONE);
    solve(scratch, Columns::replace(gram, tau), 0);
    sync_warp();
    scratch.store(Window::new(t, 0, 0, 0));
}

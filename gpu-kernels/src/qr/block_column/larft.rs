//! LAPACK's `larft`: makes each panel's T factor from its reflectors, for a product with Q. One task per panel.
//!
//! The group sums `VᵀV` over all rows, and its first warp turns that into T.

use super::group::GroupWarp;
use super::reflect::Panel;
use super::t_factor::{TFactors, store_t_factor};
use super::{MAX_THREADS, Schedule, memory};
use crate::Factored;
use crate::tile::{Element, FULL_PRECISION, Fragment, Projection, TILE, strided};
use simt::warp::lane_id;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The reflectors.
    pub factored: Factored<T>,
    /// The result.
    pub t_factors: TFactors<T>,
    /// The tasks.
    pub schedule: Schedule,
}

family! {
    /// Its warps have one slot.
    pub fn larft<T: f32 | f64>(Args<T>) = form_t_factors,
        max_threads = MAX_THREADS, min_blocks = 1;
}

fn form_t_factors<T: Element>(Args { factored, t_factors, schedule }: Args<T>) {
    let mut group = GroupWarp::new(schedule);
    while let Some((matrix, index)) = group.next_task::<T>() {
        let (panel, (rank, ranks)) = (Panel { raw: factored.raw.get(matrix), index }, group.rank());
        let (v, mut gram) = (memory::staged::<T>(group.warp, 0), Projection::<T, 2>::ZERO);
        strided(index + rank, ranks, panel.raw.rows.div_ceil(TILE), |rows| {
            panel.load(v, rows);
            gram.add::<FULL_PRECISION>(&Fragment::read(v), v);
        });
        gram.write(memory::partial(group.warp));
        group.sum_projections::<T>(TILE, |_| ());

        if rank == 0 {
            let tau = factored.tau.get(matrix).block_column(index * TILE, TILE);
            let own = if lane_id() < tau.columns { tau.at(0, lane_id()).load() } else { T::ZERO };
            v.set_diagonal(T::ONE);
            store_t_factor(v, (memory::total(), own), tau.columns, t_factors.get(matrix, index));
        }
    }
}

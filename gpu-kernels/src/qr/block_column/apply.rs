//! Multiplies by Q or Qᵀ, as LAPACK's `ormqr` and `orgqr` do. A task applies all panels to one block column of the
//! product.

use super::column::{BlockColumn, FROM_MEMORY, IN_REGISTERS};
use super::group::GroupWarp;
use super::reflect::Panel;
use super::{BySlots, LEAN_THREADS, MAX_THREADS, Schedule, TFactors};
use crate::qr::{Application, Product};
use crate::tile::{Element, FULL_PRECISION, TILE, Tile, Window};

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The products.
    pub application: Application<T>,
    /// The T of each panel.
    pub t_factors: TFactors<T>,
    /// The tasks.
    pub schedule: Schedule,
}

family! {
    /// With one slot.
    pub fn ormqr_1_slot<T: f32 | f64>(Args<T>) = apply::<T, 1, IN_REGISTERS>,
        max_threads = if T::DTYPE.is_double() { MAX_THREADS } else { LEAN_THREADS }, min_blocks = 1;
    /// With two.
    pub fn ormqr_2_slots<T: f32 | f64>(Args<T>) = apply::<T, 2, IN_REGISTERS>,
        max_threads = MAX_THREADS, min_blocks = 1;
    /// With four.
    pub fn ormqr_4_slots<T: f32>(Args<T>) = apply::<T, 4, IN_REGISTERS>,
        max_threads = MAX_THREADS, min_blocks = 1;
    /// For any number of rows.
    pub fn ormqr_streamed<T: f32 | f64>(Args<T>) = apply::<T, 1, FROM_MEMORY>,
        max_threads = MAX_THREADS, min_blocks = 1;
}

/// All of those.
pub fn kernels<T: Element>() -> BySlots<Args<T>> {
    [ormqr_streamed(), ormqr_1_slot(), ormqr_2_slots(), None, ormqr_4_slots()]
}

fn apply<T: Element, const SLOTS: usize, const STREAMED: bool>(
    Args { application, t_factors, schedule }: Args<T>,
) {
    let Application { factored, b, x, failures, product, .. } = application;
    let mut group = GroupWarp::new(schedule);
    while let Some((matrix, task)) = group.next_task::<T>() {
        // Of Q itself the last block columns take longest, so they start first.
        let own = schedule.block_columns - 1 - task;
        let input = |tile: Tile<T>, index| match product {
            Product::Identity => tile.set_diagonal(if index == own { T::ONE } else { T::ZERO }),
            _ => tile.fetch(Window::new(b.get(matrix), index, own, 0)),
        };
        let home = x.get(matrix).block_column(own * TILE, TILE);
        let (mut c, back) = BlockColumn::<T, SLOTS, STREAMED>::new(&mut group, home, input);

        // A block column of an upper triangle is zero in all the rows that later panels reach.
        let reach =
            if matches!(product, Product::Identity | Product::QOfTriangle) { own + 1 } else { u32::MAX };
        let (panels, transposed) =
            (factored.reflectors().div_ceil(TILE).min(reach), product == Product::QTransposed);
        for step in 0..panels {
            let index = if transposed { step } else { panels - 1 - step };
            let panel = Panel { raw: factored.raw.get(matrix), index };
            c.reflect::<FULL_PRECISION>(&mut group, panel, t_factors.get(matrix, index), transposed);
        }

        c.park();
        failures.record(matrix, c.store(|_, _| (), |_, entry| (entry, back)));
    }
}

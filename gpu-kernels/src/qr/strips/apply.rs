//! Multiplies by Q or Qᵀ: each task takes one strip of the product through all the panels.

use super::reflect::Panel;
use super::strip::Strip;
use super::team::Team;
use super::{LEAN_THREADS, MAX_THREADS, Schedule, Triangles};
use crate::qr::{Application, Product};
use crate::tile::{BLOCK, Block, Element, Window};
use simt::kernel;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The products.
    pub application: Application<T>,
    /// The T of each panel.
    pub triangles: Triangles<T>,
    /// The tasks.
    pub schedule: Schedule,
}

kernel! {
    /// With one slot.
    pub const QR_APPLY_1_F32: Kernel<Args<f32>> = apply::<f32, 1, false>, max_threads = LEAN_THREADS, min_blocks = 1;
    /// With two.
    pub const QR_APPLY_2_F32: Kernel<Args<f32>> = apply::<f32, 2, false>, max_threads = MAX_THREADS, min_blocks = 1;
    /// With four.
    pub const QR_APPLY_4_F32: Kernel<Args<f32>> = apply::<f32, 4, false>, max_threads = MAX_THREADS, min_blocks = 1;
    /// For any number of rows.
    pub const QR_APPLY_STREAMED_F32: Kernel<Args<f32>> = apply::<f32, 1, true>, max_threads = MAX_THREADS, min_blocks = 1;
    /// With one slot.
    pub const QR_APPLY_1_F64: Kernel<Args<f64>> = apply::<f64, 1, false>, max_threads = MAX_THREADS, min_blocks = 1;
    /// With two.
    pub const QR_APPLY_2_F64: Kernel<Args<f64>> = apply::<f64, 2, false>, max_threads = MAX_THREADS, min_blocks = 1;
    /// For any number of rows.
    pub const QR_APPLY_STREAMED_F64: Kernel<Args<f64>> = apply::<f64, 1, true>, max_threads = MAX_THREADS, min_blocks = 1;
}

fn apply<T: Element, const SLOTS: usize, const STREAMED: bool>(
    Args { application, triangles, schedule }: Args<T>,
) {
    let Application { factored, b, x, failures, product, .. } = application;
    let mut team = Team::new(schedule);
    while let Some((matrix, task)) = team.next_task::<T>() {
        // Of Q itself the last strips take longest, so they start first.
        let own = schedule.strips - 1 - task;
        let input = |block: Block<T>, index| match product {
            Product::Identity => block.set_diagonal(if index == own { T::ONE } else { T::ZERO }),
            _ => block.fetch(Window::new(b.get(matrix), index, own, 0)),
        };
        let home = x.get(matrix).strip(own * BLOCK, BLOCK);
        let (mut strip, back) = Strip::<T, SLOTS, STREAMED>::new(&mut team, home, input);

        // A strip of the identity is zero in all the rows that later panels reach.
        let reach = if product == Product::Identity { own + 1 } else { u32::MAX };
        let (panels, transposed) =
            (factored.reflectors().div_ceil(BLOCK).min(reach), product == Product::QTransposed);
        for step in 0..panels {
            let index = if transposed { step } else { panels - 1 - step };
            let panel = Panel { raw: factored.raw.get(matrix), index };
            strip.reflect::<true>(&mut team, panel, triangles.get(matrix, index), transposed);
        }

        failures.record(matrix, strip.store(|_, entry| (entry, back)));
    }
}

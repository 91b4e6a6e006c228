//! Writes the reflectors to the tape, each scaled by a power of two, with their ones and zeros. One warp per tile of V,
//! which is padded to whole squares.

use super::tape::{SIDE, Tape, WIDTH, scales_for, write_tile};
use crate::qr::scaling::largest;
use crate::tile::{Bits, OwnTile, TILE};
use crate::{Factored, Failures};
use core::array::from_fn;
use simt::warp::{lane_id, sync_warp};
use simt::{atomic, copy, is_hopper};

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// The reflectors.
    pub factored: Factored<f32>,
    /// Their tapes.
    pub tape: Tape,
    /// The number of matrices.
    pub count: u32,
    /// Where a reflector that is not finite is recorded.
    pub failures: Failures,
    /// How many products each matrix serves, and so fails: one, or all.
    pub served: u32,
}

impl Args {
    /// Of the padded V, for which each kernel has the grid of [`OwnTile`].
    #[inline(always)]
    pub fn size(&self) -> [u32; 2] {
        [self.tape.groups * WIDTH, self.tape.blocks() * WIDTH]
    }
}

family! {
    /// Finds the tape's exponents, and looks for what is not finite.
    pub fn wide_measure<T: f32>(Args) = measure, max_threads = OwnTile::<T>::THREADS;
    /// Writes V and Vᵀ.
    pub fn wide_pack<T: f32>(Args) = pack, max_threads = OwnTile::<T>::THREADS;
}

fn measure(args @ Args { factored, tape, failures, served, .. }: Args) {
    let Some((OwnTile { matrix, j, .. }, column)) = own_column(&args) else { return };
    let reflector = j * TILE + lane_id();
    let exponent = largest(column).exponent();
    if exponent > 0 {
        atomic::fetch_max(tape.exponents.get(matrix).at(0, reflector), exponent as u32);
    }
    let mut is_finite =
        factored.tau.get(matrix).at(0, reflector.min(factored.reflectors() - 1)).load().is_finite();
    column.into_iter().for_each(|entry| is_finite &= entry.is_finite());
    if !is_finite {
        (matrix..matrix + served).for_each(|product| failures.not_finite(product));
    }
}

fn pack(args @ Args { tape, .. }: Args) {
    let Some((OwnTile { matrix, i, j, tile }, column)) = own_column(&args) else { return };
    let [scale, _] = scales_for(tape.exponent(matrix, j * TILE + lane_id()));
    (0..TILE).for_each(|row| tile.at(row, lane_id()).store(column[row as usize] * scale));
    sync_warp(); // Each lane is about to split what others scaled.
    let (group, block, place) = (i / SIDE, j / SIDE, (i % SIDE, j % SIDE));
    write_tile(tile, place, tape.v_transposed(matrix, block, group), true, 1.0);
    write_tile(tile, place, tape.v(matrix, block, group), false, 1.0);
}

/// This warp's tile, unless it lies above its block, and this lane's column of it.
#[inline(always)]
fn own_column(args: &Args) -> Option<(OwnTile<f32>, [f32; TILE as usize])> {
    let own @ OwnTile { i, j, tile, .. } = OwnTile::of(args.count, args.size())?;
    if !is_hopper() || i / SIDE < j / SIDE {
        return None;
    }
    tile.fetch_lower(own.window(args.factored.raw));
    copy::wait_all();
    sync_warp(); // Each lane is about to read what others fetched.
    if i == j {
        tile.at(lane_id(), lane_id()).store(1.0);
    }
    Some((own, from_fn(|row| tile.at(row as u32, lane_id()).load())))
}

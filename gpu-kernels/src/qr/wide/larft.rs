//! LAPACK's `larft` for 128 reflectors: one block of four warps makes one T, and writes it to the tape.
//!
//! `T⁻¹` has the upper triangle of `VᵀV`, with `1/τ` on the diagonal. So T comes from a triangular solve for the
//! identity, which multiplies by τ and never divides. Its rows do not depend on each other, and warp i makes the ith 32.
//! The tiles of G = VᵀV and of T share a square in shared memory, but for T's diagonal ones:
//!
//! ```text
//!   G T T T     T
//!   G G T T     T
//!   G G G T     T
//!   G G G G     T
//! ```

use super::reader::Reader;
use super::tape::{SIDE, SLICE_LEN, TOP, Tape, WIDTH, scales_for, write_tile};
use crate::Matrices;
use crate::qr::scaling::largest;
use crate::tile::format::{Chunk, SPLIT_STEPS, product_by_wgmma};
use crate::tile::{
    BLOCK_TILE, BLOCK_TILE_THREADS, Bits, Columns, TILE, Tile, all_reduce, solve, subtract_product,
};
use simt::mma::accumulator_position;
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{lane_id, sync_warp, warp_id};
use simt::wgmma::{f16_m64n64k16, f16_m64n128k16};
use simt::{Global, Shared, is_hopper, keep_rolled, rolled};

/// The threads in a block.
pub const THREADS: u32 = BLOCK_TILE_THREADS;

const STAGE_SLICES: u32 = 2;
const TILES_BYTES: u32 = SIDE * (SIDE + 1) * Tile::<f32>::BYTES;

/// The shared memory of a block: the tiles, in whose place the tape is read first; the reader's barriers; and a value
/// for each warp.
pub const SHARED_BYTES: u32 = TILES_BYTES + Reader::<STAGE_SLICES>::BARRIER_BYTES + SIDE * 4;

/// A T whose entries are all smaller than this power of two is scaled no further. So the product of its scale and a
/// column's does not underflow.
const LEAST_EXPONENT: i32 = -10;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// The tapes, which have their V already.
    pub tape: Tape,
    /// One row for each matrix, with a τ for each reflector.
    pub tau: Matrices<f32>,
}

family! {
    /// The grid has a block for each T of each matrix.
    pub fn wide_larft<T: f32>(Args) = larft, max_threads = THREADS, min_blocks = 2;
}

fn larft(Args { tape, tau }: Args) {
    if !is_hopper() {
        return;
    }
    const { assert!(Reader::<STAGE_SLICES>::STAGES_BYTES <= TILES_BYTES) };
    let (warp, blocks) = (warp_id(), tape.blocks().max(1));
    let (matrix, block) = (block_idx_x() / blocks, block_idx_x() % blocks);
    let barriers = Shared::<u8>::base().at(TILES_BYTES).cast::<u64>();

    // A reflector that has been scaled down needs a τ that is larger by the square of that.
    let reflector = block * WIDTH + thread_idx_x();
    let own_tau = if reflector < tau.first.columns { tau.get(matrix).at(0, reflector).load() } else { 0.0 };
    let scale = f32::power_of_two(tape.exponent(matrix, reflector));

    let (top, bottom) = gram(tape.v_transposed(matrix, block, block), SIDE * (tape.groups - block), barriers);
    sync_threads(); // The tape's stages are free for the tiles.
    store_lower(top, 16 * warp);
    store_lower(bottom, BLOCK_TILE + 16 * warp);
    sync_threads(); // G is whole.
    Columns::replace(gram_tile(warp, warp), own_tau * scale * scale);
    sync_threads(); // All diagonal tiles are ready to solve with.

    let maxima = barriers.at(2).cast::<f32>();
    let own_largest = all_reduce(solve_rows(warp), f32::larger);
    if lane_id() == 0 {
        maxima.at(warp).store(own_largest);
    }
    sync_threads(); // T is whole, and G has been used.
    let [forth, back] =
        scales_for(largest(maxima.load_array::<{ SIDE as usize }>()).exponent().max(LEAST_EXPONENT));
    for j in 0..rolled(SIDE) {
        keep_rolled();
        if j < warp {
            t_tile(warp, j).set_diagonal(0.0);
            sync_warp();
        }
        write_tile(t_tile(warp, j), (warp, j), tape.t(matrix, block), tape.transposed, forth);
    }
    if thread_idx_x() == 0 {
        tape.t_scales.get(matrix).at(0, block).store(back);
    }
}

#[inline(always)]
fn gram_tile(i: u32, j: u32) -> Tile<f32> {
    Tile::new(Shared::base(), i * SIDE + j)
}

#[inline(always)]
fn t_tile(i: u32, j: u32) -> Tile<f32> {
    if i == j { gram_tile(SIDE, i) } else { gram_tile(i, j) }
}

/// This thread's part of the top left quarter and of the lower half of `VᵀV`, from so many k-slices of Vᵀ.
#[inline(always)]
fn gram(v_transposed: Global<Chunk>, slices: u32, barriers: Shared<u64>) -> ([f32; 32], [f32; 64]) {
    let mut reader = Reader::<STAGE_SLICES>::new(v_transposed, barriers);
    let (mut top, mut bottom) = ([0.0; 32], [0.0; 64]);
    let (stages, stage_len) = (slices / STAGE_SLICES, i64::from(Reader::<STAGE_SLICES>::STAGE_LEN));
    for next in 1..stages + 1 {
        keep_rolled();
        let stage = reader.next(|| (next < stages).then(|| v_transposed.offset(i64::from(next) * stage_len)));
        for slice in 0..rolled(STAGE_SLICES) {
            keep_rolled();
            let (all, lower) = (stage.at(slice * SLICE_LEN), stage.at(slice * SLICE_LEN + SLICE_LEN / 2));
            let product =
                product_by_wgmma([all, all], SPLIT_STEPS, f16_m64n64k16::<false>, f16_m64n64k16::<true>);
            (0..32).for_each(|i| top[i] += product[i]);
            let product =
                product_by_wgmma([lower, all], SPLIT_STEPS, f16_m64n128k16::<false>, f16_m64n128k16::<true>);
            (0..64).for_each(|i| bottom[i] += product[i]);
        }
    }
    (top, bottom)
}

/// Has a warp write its 16 rows of G from `top` on, without the scale that both factors had on the tape.
#[inline(always)]
fn store_lower<const N: usize>(sums: [f32; N], top: u32) {
    let (down, right) = accumulator_position(lane_id(), 0);
    for j in 0..N as u32 / 16 {
        if j <= top / TILE {
            let own = gram_tile(top / TILE, j).corner(top % TILE + down, right);
            for i in 0..16 {
                let (row, column) = accumulator_position(0, i);
                own.at(row, column).store(sums[(16 * j + i) as usize] * f32::power_of_two(-2 * TOP));
            }
        }
    }
}

/// Has a warp make the ith row of T's tiles. Returns the largest magnitude in this lane's row.
#[inline(always)]
fn solve_rows(i: u32) -> f32 {
    let mut so_far = 0.0;
    for j in i..rolled(SIDE) {
        keep_rolled();
        let own = t_tile(i, j);
        own.set_diagonal(if i == j { 1.0 } else { 0.0 });
        sync_warp();
        for k in i..j {
            keep_rolled();
            subtract_product::<f32, TILE, TILE>(own, t_tile(i, k), gram_tile(j, k), 0);
            sync_warp();
        }
        solve(own, Columns::new(gram_tile(j, j).at(0, 0)), 0);
        so_far = largest(own.at(lane_id(), 0).load_array::<{ TILE as usize }>()).larger(so_far);
    }
    so_far
}

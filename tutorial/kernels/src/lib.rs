//! Scales a vector to unit length in one launch.
//!
//! Each thread sums the squares of its own elements. Shuffles add those up in each warp, shared memory in each
//! block, and after a grid barrier every block adds up the sums of all blocks.
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

use simt::grid::GridBarrier;
use simt::thread::{block_idx_x, grid_dim_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id, warp_shuffle_xor};
use simt::{Global, Real, Shared, kernel};

pub const THREADS: u32 = 128;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    pub values: Global<f32>,
    pub len: u32,
    /// One for each block.
    pub sums: Global<f32>,
    /// One word, which starts as zero.
    pub arrivals: Global<u32>,
}

/// Calls `work` with each of this thread's elements. Neighbouring threads take neighbouring ones.
fn for_own_elements(args: Args, mut work: impl FnMut(Global<f32>)) {
    let mut index = block_idx_x() * THREADS + thread_idx_x();
    while index < args.len {
        work(args.values.at(index));
        index = index.saturating_add(grid_dim_x() * THREADS);
    }
}

kernel! {
    pub const HALVE: Kernel<Args> = halve, max_threads = THREADS;
}

fn halve(args: Args) {
    for_own_elements(args, |element| element.store(0.5 * element.load()));
}

/// The sum over a warp, in all its lanes.
fn warp_sum(mut value: f32) -> f32 {
    for step in 0..5 {
        value += f32::from_bits(warp_shuffle_xor(value.to_bits(), 1 << step));
    }
    value
}

const WARPS: u32 = THREADS / WARP_SIZE;
pub const SHARED_BYTES: u32 = WARPS * size_of::<f32>() as u32;

/// The sum over a block, in all its threads.
fn block_sum(value: f32) -> f32 {
    let slots = Shared::<f32>::base();
    let (warp, sum) = (warp_id(), warp_sum(value));
    if lane_id() == 0 {
        slots.at(warp).store(sum);
    }
    sync_threads(); // All slots are written before any is read.
    let total = (0..WARPS).map(|warp| slots.at(warp).load()).sum();
    sync_threads(); // All are read before the next call writes one.
    total
}

kernel! {
    /// Needs a cooperative launch of at most `THREADS` blocks, with `SHARED_BYTES` for each.
    pub const NORMALIZE: Kernel<Args> = normalize, max_threads = THREADS;
}

fn normalize(args: Args) {
    let mut squares = 0.0;
    for_own_elements(args, |element| {
        let value = element.load();
        squares = value.mul_add(value, squares);
    });
    let own = block_sum(squares);
    if thread_idx_x() == 0 {
        args.sums.at(block_idx_x()).store(own);
    }

    GridBarrier::new(args.arrivals).sync();

    let block = thread_idx_x();
    let total = block_sum(if block < grid_dim_x() { args.sums.at(block).load() } else { 0.0 });
    let scale = if total > 0.0 { total.inverse_sqrt() } else { 1.0 };
    for_own_elements(args, |element| element.store(scale * element.load()));
}

kernel! {
    /// Each thread of a block takes the block's sum. It is here for the tests.
    pub const BLOCK_SUM: Kernel<Args> = sum_each_block, max_threads = THREADS;
    /// Reverses one block's elements, but lacks a barrier.
    pub const FAULTY_REVERSE: Kernel<Args> = faulty_reverse, max_threads = THREADS;
}

fn sum_each_block(args: Args) {
    let element = args.values.at(block_idx_x() * THREADS + thread_idx_x());
    element.store(block_sum(element.load()));
}

fn faulty_reverse(args: Args) {
    let (slots, own) = (Shared::<f32>::base(), thread_idx_x());
    slots.at(own).store(args.values.at(own).load());
    args.values.at(own).store(slots.at(THREADS - 1 - own).load());
}

//! Indices, warp operations, arithmetic, and synchronisation across the grid.

use crate::Args;
use simt::flag::ReadyFlag;
use simt::grid::GridBarrier;
use simt::thread::{
    block_dim_x, block_idx_x, grid_dim_x, nanoseconds, pause, spin, sync_threads, thread_idx_x,
};
use simt::warp::{lane_id, warp_id, warp_reduce_max, warp_shuffle_idx, warp_shuffle_xor, warp_vote_ballot};
use simt::{Real, Shared, atomic, fp16, is_hopper, kernel, rolled};

kernel! {
    /// Each thread writes eight facts about its place.
    pub const INDICES: Kernel<Args> = indices, max_threads = 128;
    /// Each lane writes two shuffles of its input, a vote on it, and a shuffled f64. The largest input follows.
    pub const WARP: Kernel<Args> = warp, max_threads = 32;
    /// Each thread turns an f64 into nine results.
    pub const ARITHMETIC: Kernel<Args> = arithmetic, max_threads = 32;
    /// Word 0 sums the inputs, and word 1 counts up to the tickets that mark the rest.
    pub const ATOMICS: Kernel<Args> = atomics, max_threads = 64;
    /// Blocks pass their rows around a ring three times, with a grid barrier after each pass.
    pub const GRID_BARRIER: Kernel<Args> = grid_barrier, max_threads = 64;
    /// Each block adds the input to the row of the block that drew the ticket before its own.
    pub const READY_FLAGS: Kernel<Args> = ready_flags, max_threads = 64;
    /// Each block waits for a word from the one before it, and passes on that word plus its input.
    pub const RELAY: Kernel<Args> = relay, max_threads = 32;
    /// Waits until the clock has moved by more than the input, and writes how far.
    pub const CLOCK: Kernel<Args> = clock, max_threads = 32;
}

fn indices(args: Args) {
    let facts = [
        thread_idx_x(),
        block_idx_x(),
        block_dim_x(),
        grid_dim_x(),
        lane_id(),
        warp_id(),
        rolled(7),
        is_hopper().into(),
    ];
    for i in 0..facts.len() {
        args.output.at((block_idx_x() * block_dim_x() + thread_idx_x()) * 8 + i as u32).store(facts[i]);
    }
}

fn warp(args: Args) {
    let (lane, value) = (lane_id(), args.input.at(lane_id()).load());
    let wide = (f64::from(value) + 0.1).shuffle(31 - lane);
    let results = [
        warp_shuffle_idx(value, lane + 5),
        warp_shuffle_xor(value, 9),
        warp_vote_ballot(value % 3 == 0),
        wide.to_bits() as u32,
    ];
    args.output.cast().at(lane).store(results);
    args.output.cast().at(128 + lane).store(warp_reduce_max(value << 20));
}

fn arithmetic(args: Args) {
    let x: f64 = args.input.cast().at(lane_id()).load();
    let narrow = x as f32;
    let [first, second] = fp16::unpack(fp16::pack([narrow, -2.0 * narrow]));
    let results = [
        x.inverse_sqrt(),
        narrow.inverse_sqrt().into(),
        Real::mul_add(x, x, -(x * x)),
        Real::mul_add(narrow, narrow, -(narrow * narrow)).into(),
        first.into(),
        second.into(),
        x.reciprocal(),
        narrow.reciprocal().into(),
        narrow.quick_inverse_sqrt().into(),
    ];
    for i in 0..results.len() {
        args.output.cast().at(lane_id() * 9 + i as u32).store(results[i]);
    }
}

fn atomics(args: Args) {
    let value = args.input.at(block_idx_x() * block_dim_x() + thread_idx_x()).load();
    atomic::fetch_add(args.output, value);
    args.output.at(2 + atomic::fetch_add(args.output.at(1), 1)).store(1);
    atomic::fetch_min(args.input.at(grid_dim_x() * block_dim_x()), value);
    atomic::fetch_max(args.input.at(grid_dim_x() * block_dim_x() + 1), value);
}

fn grid_barrier(args: Args) {
    let mut barrier = GridBarrier::new(args.output);
    let at = |pass: u32, block: u32| {
        args.output.at(1 + (pass * grid_dim_x() + block % grid_dim_x()) * 64 + thread_idx_x())
    };
    let mut value = args.input.at(block_idx_x() * 64 + thread_idx_x()).load();
    for pass in 0..rolled(3) {
        at(pass, block_idx_x()).store(value);
        barrier.sync();
        value = at(pass, block_idx_x() + 1).load();
    }
    at(3, block_idx_x()).store(value);
}

fn ready_flags(args: Args) {
    let (thread, slot, finished) = (thread_idx_x(), Shared::<u32>::base(), ReadyFlag::new(args.output.at(1)));
    if thread == 0 {
        let ticket = atomic::fetch_add(args.output, 1);
        slot.store(ticket);
        finished.wait(ticket);
    }
    sync_threads();
    let ticket = slot.load();
    let at = |row: u32| args.output.at(2 + row * 64 + thread);
    at(ticket + 1).store(at(ticket).load() + args.input.at(thread).load());
    sync_threads();
    if thread == 63 {
        finished.raise(ticket + 1);
    }
}

fn relay(args: Args) {
    let at = |block: u32| args.output.cast::<u64>().at(block * 32 + lane_id());
    let mut word = 0;
    while block_idx_x() > 0 && word == 0 {
        spin();
        word = atomic::load_relaxed(at(block_idx_x() - 1));
    }
    atomic::store_relaxed(at(block_idx_x()), word + args.input.cast::<u64>().at(lane_id()).load());
}

fn clock(args: Args) {
    let (start, least) = (nanoseconds(), args.input.load());
    while nanoseconds().wrapping_sub(start) <= least {
        pause();
    }
    args.output.at(lane_id()).store(nanoseconds().wrapping_sub(start));
}

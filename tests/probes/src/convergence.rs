//! Kernels in the shapes that tempt a compiler to copy a collective into both arms of a branch.
//! Each has four collectives in its source, and a test counts them in its PTX.

use crate::Args;
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{sync_warp, warp_shuffle_idx, warp_vote_ballot};
use simt::{Shared, kernel, mma};

kernel! {
    /// Around `sync_threads`.
    pub const AROUND_BLOCK_BARRIER: Kernel<Args> = |args| around(args, |x| (sync_threads(), x).1), max_threads = 32;
    /// Around `sync_warp`.
    pub const AROUND_WARP_BARRIER: Kernel<Args> = |args| around(args, |x| (sync_warp(), x).1), max_threads = 32;
    /// Around a shuffle.
    pub const AROUND_SHUFFLE: Kernel<Args> = |args| around(args, |x| warp_shuffle_idx(x, 0)), max_threads = 32;
    /// Around a vote.
    pub const AROUND_VOTE: Kernel<Args> = |args| around(args, |x| warp_vote_ballot(x > 1)), max_threads = 32;
    /// Around a load of patches.
    pub const AROUND_PATCHES: Kernel<Args> = |args| around(args, |x| mma::load_patches(Shared::base().at(x))[0]),
        max_threads = 32;
    /// Around a product.
    pub const AROUND_PRODUCT: Kernel<Args> =
        |args| around(args, |x| mma::f16_m16n8k16([x; 4], [x; 2], [0.0; 4])[0].to_bits()), max_threads = 32;
}

#[inline(always)]
fn around(args: Args, collective: impl Fn(u32) -> u32) {
    let (thread, limit) = (thread_idx_x(), args.input.load());
    let (input, output) = (args.input.at(thread), args.output.at(thread));

    // The same test on both sides.
    let result = collective(if thread < limit { input.load() } else { 0 });
    if thread < limit {
        output.store(result);
    }

    // A flag that the first branch sets.
    let (value, live) = if thread > limit { (input.load(), true) } else { (0, false) };
    let result = collective(value);
    if live {
        output.store(result);
    }

    // An option that the first branch fills.
    let option = (thread % 2 < limit).then(|| input.load());
    let result = collective(thread);
    if let Some(value) = option {
        output.store(value + result);
    }

    // A test that does not change in a loop.
    let mut result = thread;
    for _ in 0..limit {
        if thread % 4 < limit {
            output.store(result);
        }
        result = collective(result);
    }
}

//! Shared memory, and asynchronous copies into it. Each probe moves words between threads.

use crate::Args;
use simt::bulk::{self, CopyBarrier};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::sync_warp;
use simt::{Shared, Word, copy, is_hopper, kernel};

/// The threads of these probes.
pub const THREADS: u32 = 64;

kernel! {
    /// For each width of word in turn, reverses 64 of them through shared memory into 256 output words.
    pub const SHARED: Kernel<Args> = shared, max_threads = THREADS;
    /// The same by asynchronous copies, of which thread t reads only the first `t % 5 * 4` bytes.
    pub const COPIES: Kernel<Args> = copies, max_threads = THREADS;
    /// Brings three runs of 256 words in by bulk copies, through one barrier, and swaps each one's halves.
    pub const BULK_COPIES: Kernel<Args> = bulk_copies, max_threads = THREADS;
}

fn shared(args: Args) {
    reverse::<u32>(args, 0);
    reverse::<i32>(args, 1);
    reverse::<f32>(args, 2);
    reverse::<u64>(args, 3);
    reverse::<f64>(args, 4);
    reverse::<[f32; 2]>(args, 5);
    reverse::<[u32; 4]>(args, 6);
    reverse::<[f32; 4]>(args, 7);
    reverse::<[f64; 2]>(args, 8);
}

/// Reverses the lanes of each warp, and then swaps the warps.
#[inline(always)]
fn reverse<T: Word>(args: Args, part: u32) {
    let (thread, first, second) = (thread_idx_x(), Shared::<T>::base(), Shared::<T>::base().at(THREADS));
    first.at(thread).store(args.input.cast().at(thread).load());
    sync_warp();
    second.at(thread).store(first.at(thread ^ 31).load());
    sync_threads();
    args.output.at(256 * part).cast().at(thread).store(second.at(thread ^ 32).load());
    sync_threads();
}

fn copies(args: Args) {
    start::<u32>(args, 0);
    start::<u64>(args, 1);
    start::<[u32; 4]>(args, 2);
    copy::wait::<2>();
    finish::<u32>(args, 0);
    copy::wait::<1>();
    finish::<u64>(args, 1);
    copy::wait_all();
    finish::<[u32; 4]>(args, 2);
}

#[inline(always)]
fn start<T: Word>(args: Args, part: u32) {
    let (thread, to) = (thread_idx_x(), Shared::<u32>::base().at(256 * part).cast::<T>());
    copy::start_prefix(
        to.at(thread),
        args.input.cast().at(thread),
        (thread % 5 * 4).min(size_of::<T>() as u32),
    );
    copy::commit();
}

#[inline(always)]
fn finish<T: Word>(args: Args, part: u32) {
    sync_threads();
    let from = Shared::<u32>::base().at(256 * part).cast::<T>();
    args.output.at(256 * part).cast().at(thread_idx_x()).store(from.at(THREADS - 1 - thread_idx_x()).load());
}

fn bulk_copies(args: Args) {
    if !is_hopper() {
        return;
    }
    let (thread, words) = (thread_idx_x(), Shared::<u32>::base());
    let barrier = CopyBarrier::new(words.at(256).cast());
    if thread == 0 {
        barrier.init();
    }
    for phase in 0..3 {
        bulk::fence_shared();
        sync_threads();
        if thread == 0 {
            bulk::fence_global();
            barrier.expect(1024);
            barrier.start(words, args.input.at(256 * phase + 128), 512);
            barrier.start(words.at(128), args.input.at(256 * phase), 512);
        }
        barrier.wait(phase);
        args.output.at(256 * phase).cast().at(thread).store(words.cast::<[u32; 4]>().at(thread).load());
    }
}

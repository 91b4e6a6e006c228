//! A thread's place in the launch, and the barrier of its block. Launches are one-dimensional.

#[cfg(not(target_arch = "nvptx64"))]
use crate::emulator::current;
#[cfg(target_arch = "nvptx64")]
use crate::intrinsics;

/// This thread's index in its block.
#[inline(always)]
pub fn thread_idx_x() -> u32 {
    bodies! { gpu => intrinsics::thread_idx_x(), emulator => current().index }
}

/// The number of threads in a block.
#[inline(always)]
pub fn block_dim_x() -> u32 {
    bodies! { gpu => intrinsics::block_dim_x(), emulator => current().block.grid.threads }
}

/// This block's index in the grid.
#[inline(always)]
pub fn block_idx_x() -> u32 {
    bodies! { gpu => intrinsics::block_idx_x(), emulator => current().block.index }
}

/// The number of blocks in the grid.
#[inline(always)]
pub fn grid_dim_x() -> u32 {
    bodies! { gpu => intrinsics::grid_dim_x(), emulator => current().block.grid.blocks }
}

/// Waits until every thread of the block is here. What each wrote before, all can read after.
#[inline(always)]
#[track_caller]
pub fn sync_threads() {
    bodies! { gpu => intrinsics::block_barrier(0), emulator => current().sync_block() }
}

/// The same for the block's first `count` warps, while the others go on. It is a *named barrier*.
#[inline(always)]
#[track_caller]
pub fn sync_first_warps(count: u32) {
    bodies! {
        gpu => intrinsics::partial_barrier(1, count * crate::warp::WARP_SIZE),
        emulator => current().sync_first_warps(count),
    }
}

/// Orders this thread's earlier accesses before its later ones, as the whole device sees them.
#[inline(always)]
pub fn device_fence() {
    // The emulator's global memory is sequentially consistent.
    bodies! { gpu => ptx!("fence.acq_rel.gpu;"), emulator => () }
}

/// Lets other threads run. Every loop that waits for another thread calls this, or [`spin`].
#[inline(always)]
pub fn pause() {
    bodies! { gpu => ptx!("nanosleep.u32 20;"), emulator => current().pause() }
}

/// [`pause`] for a wait that is shorter than a sleep. On the GPU it does nothing.
#[inline(always)]
pub fn spin() {
    bodies! { gpu => (), emulator => current().pause() }
}

/// A clock in nanoseconds that all multiprocessors share. It wraps every four seconds.
#[inline(always)]
pub fn nanoseconds() -> u32 {
    bodies! {
        gpu => {
            let now;
            ptx!("mov.u32 {}, %globaltimer_lo;", out(reg32) now);
            now
        },
        emulator => std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u32),
    }
}

//! Asynchronous copies from global to shared memory, which pass through no register.
//!
//! A thread [`start`]s copies, [`commit`]s them as a group, and [`wait`]s for its own groups. Other
//! threads can read the data after a barrier that follows the wait.

#[cfg(not(target_arch = "nvptx64"))]
use crate::emulator::current;
use crate::{Global, Shared, Word};

/// Starts copying one word.
#[inline(always)]
pub fn start<T: Word>(to: Shared<T>, from: Global<T>) {
    start_prefix(to, from, size_of::<T>() as u32);
}

/// Starts copying the first `bytes` of one word, a multiple of four. The rest becomes zero. Unless that is all of
/// it, the whole word must be valid to read.
#[inline(always)]
pub fn start_prefix<T: Word>(to: Shared<T>, from: Global<T>, bytes: u32) {
    bodies! {
        // Only a 16-byte copy can bypass the L1 cache.
        gpu => if size_of::<T>() == 16 {
            ptx!("cp.async.cg.shared.global [{}], [{}], 16, {};",
                in(reg32) to.address(), in(reg64) from.address(), in(reg32) bytes)
        } else {
            ptx!("cp.async.ca.shared.global [{}], [{}], {}, {};",
                in(reg32) to.address(), in(reg64) from.address(), const size_of::<T>(), in(reg32) bytes)
        },
        emulator => current().start_copy(to.address(), from.address(), size_of::<T>() as u32, bytes),
    }
}

/// Closes the group of copies that this thread has started since its last commit. It may be empty.
#[inline(always)]
pub fn commit() {
    bodies! { gpu => ptx!("cp.async.commit_group;"), emulator => current().commit_copies() }
}

/// Waits for all of this thread's groups but the newest `PENDING`.
#[inline(always)]
pub fn wait<const PENDING: u32>() {
    bodies! {
        gpu => ptx!("cp.async.wait_group {};", const PENDING),
        emulator => current().wait_for_copies(PENDING),
    }
}

/// Commits, then waits for every copy that this thread has started.
#[inline(always)]
pub fn wait_all() {
    commit();
    wait::<0>();
}

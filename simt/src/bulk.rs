//! Hopper's copy engine: one thread asks for kilobytes, and a barrier in shared memory counts them in.
//!
//! Call these only where [`is_hopper`](crate::is_hopper) holds.

#[cfg(not(target_arch = "nvptx64"))]
use crate::emulator::current;
use crate::{Global, Shared};

/// An `mbarrier` that passes from one phase to the next each time the expected bytes have arrived.
#[derive(Clone, Copy, Debug)]
pub struct CopyBarrier(Shared<u64>);

impl CopyBarrier {
    /// The barrier that lives in a word of shared memory.
    #[inline(always)]
    pub fn new(at: Shared<u64>) -> Self {
        Self(at)
    }

    /// Starts phase 0. One thread calls this, then [`fence_shared`]; a block barrier follows.
    #[inline(always)]
    pub fn init(self) {
        bodies! {
            gpu => ptx!("mbarrier.init.shared::cta.b64 [{}], 1;", in(reg32) self.0.address()),
            emulator => current().init_barrier(self.0.address()),
        }
    }

    /// Says how many bytes complete the current phase. One thread calls this, once in a phase.
    #[inline(always)]
    pub fn expect(self, bytes: u32) {
        bodies! {
            gpu => ptx!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};",
                in(reg32) self.0.address(), in(reg32) bytes),
            emulator => current().expect_bytes(self.0.address(), bytes),
        }
    }

    /// Starts a copy that counts towards the current phase. Addresses and size are multiples of 16.
    #[inline(always)]
    pub fn start<T>(self, to: Shared<T>, from: Global<T>, bytes: u32) {
        bodies! {
            gpu => ptx!("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}], {}, [{}];",
                in(reg32) to.address(), in(reg64) from.address(), in(reg32) bytes, in(reg32) self.0.address()),
            emulator => current().start_bulk_copy(self.0.address(), to.address(), from.address(), bytes),
        }
    }

    /// Waits until `phase` is complete, after which this thread can read its bytes. Only the
    /// parity of `phase` counts, so a thread must not fall two phases behind.
    #[inline(always)]
    pub fn wait(self, phase: u32) {
        while !self.try_wait(phase % 2) {}
    }

    #[inline(always)]
    fn try_wait(self, parity: u32) -> bool {
        bodies! {
            // Rust has no register class for the predicate, so `selp` turns it into a word.
            gpu => {
                let done: u32;
                ptx!("{{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [{1}], {2}; selp.u32 {0}, 1, 0, p; }}",
                    out(reg32) done, in(reg32) self.0.address(), in(reg32) parity);
                done != 0
            },
            emulator => current().try_wait(self.0.address(), parity),
        }
    }
}

/// Orders this thread's accesses to shared memory before those of the copy engine and of `wgmma`,
/// which take another path to it. A writing thread calls this ahead of the block barrier.
#[inline(always)]
pub fn fence_shared() {
    bodies! { gpu => ptx!("fence.proxy.async.shared::cta;"), emulator => current().fence_proxy() }
}

/// Lets the copy engine see the writes to global memory that this thread has acquired.
#[inline(always)]
pub fn fence_global() {
    bodies! { gpu => ptx!("fence.proxy.async.global;"), emulator => current().require_hopper() }
}

//! Atomic operations on global memory, at the scope of the device.

use crate::Global;

macro_rules! read_modify_write {
    ($($(#[$doc:meta])* $name:ident: $operation:literal, $emulated:path;)+) => {$(
        $(#[$doc])*
        /// It returns the old value, and orders no other access.
        #[inline(always)]
        pub fn $name(at: Global<u32>, value: u32) -> u32 {
            bodies! {
                gpu => {
                    let old;
                    ptx!(concat!("atom.relaxed.gpu.global.", $operation, ".u32 {}, [{}], {};"),
                        out(reg32) old, in(reg64) at.address(), in(reg32) value);
                    old
                },
                emulator => {
                    let old = at.load();
                    at.store($emulated(old, value));
                    old
                },
            }
        }
    )+};
}

read_modify_write! {
    /// Adds `value`, wrapping around.
    fetch_add: "add", u32::wrapping_add;
    /// Keeps the smaller of the word and `value`.
    fetch_min: "min", u32::min;
    /// Keeps the larger.
    fetch_max: "max", u32::max;
}

/// Reads a word. If [`store_release`] wrote it, what came before that store is visible after this load.
#[inline(always)]
pub fn load_acquire(at: Global<u32>) -> u32 {
    bodies! {
        gpu => {
            let value;
            ptx!("ld.acquire.gpu.global.u32 {}, [{}];", out(reg32) value, in(reg64) at.address());
            value
        },
        emulator => at.load(),
    }
}

/// Writes a word after every write that this thread has made, or has seen through a barrier.
#[inline(always)]
pub fn store_release(at: Global<u32>, value: u32) {
    bodies! {
        gpu => ptx!("st.release.gpu.global.u32 [{}], {};", in(reg64) at.address(), in(reg32) value),
        emulator => at.store(value),
    }
}

/// Reads eight bytes at once, past any stale cache. It orders no other access.
#[inline(always)]
pub fn load_relaxed(at: Global<u64>) -> u64 {
    bodies! {
        gpu => {
            let value;
            ptx!("ld.relaxed.gpu.global.u64 {}, [{}];", out(reg64) value, in(reg64) at.address());
            value
        },
        emulator => at.load(),
    }
}

/// Writes eight bytes at once, for [`load_relaxed`]. A value that carries its own flag needs no fence.
#[inline(always)]
pub fn store_relaxed(at: Global<u64>, value: u64) {
    bodies! {
        gpu => ptx!("st.relaxed.gpu.global.u64 [{}], {};", in(reg64) at.address(), in(reg64) value),
        emulator => at.store(value),
    }
}

/// The same for four bytes.
#[inline(always)]
pub fn store_relaxed_word(at: Global<u32>, value: u32) {
    bodies! {
        gpu => ptx!("st.relaxed.gpu.global.u32 [{}], {};", in(reg64) at.address(), in(reg32) value),
        emulator => at.store(value),
    }
}

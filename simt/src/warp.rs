//! The 32 threads that run in step. All 32 lanes must reach each operation here together.

#[cfg(not(target_arch = "nvptx64"))]
use crate::emulator::current;
#[cfg(target_arch = "nvptx64")]
use crate::intrinsics;
use crate::thread::thread_idx_x;

pub use crate::hardware::WARP_SIZE;

/// This thread's index in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    thread_idx_x() % WARP_SIZE
}

/// This warp's index in its block.
///
/// It comes from a shuffle, which tells ptxas that all lanes agree on it: a branch on it then needs
/// no code to bring the lanes back together.
#[inline(always)]
#[track_caller]
pub fn warp_id() -> u32 {
    warp_shuffle_idx(thread_idx_x() / WARP_SIZE, 0)
}

/// Waits until every lane is here. What each wrote before, all can read after.
#[inline(always)]
#[track_caller]
pub fn sync_warp() {
    bodies! { gpu => intrinsics::warp_barrier(u32::MAX), emulator => current().sync_warp() }
}

/// The `value` of lane `source % 32`.
#[inline(always)]
#[track_caller]
pub fn warp_shuffle_idx(value: u32, source: u32) -> u32 {
    bodies! {
        gpu => intrinsics::shuffle_idx(u32::MAX, value, source, WARP_SIZE - 1),
        emulator => current().collective((value, source), |lanes| {
            lanes.map(|(_, source)| lanes[(source % WARP_SIZE) as usize].0)
        }),
    }
}

/// The `value` of the lane whose index differs from this one's in the bits of `mask`.
#[inline(always)]
#[track_caller]
pub fn warp_shuffle_xor(value: u32, mask: u32) -> u32 {
    bodies! {
        gpu => intrinsics::shuffle_xor(u32::MAX, value, mask, WARP_SIZE - 1),
        emulator => warp_shuffle_idx(value, lane_id() ^ mask),
    }
}

/// A word whose bit `i` is the `vote` of lane `i`.
#[inline(always)]
#[track_caller]
pub fn warp_vote_ballot(vote: bool) -> u32 {
    bodies! {
        gpu => intrinsics::ballot(u32::MAX, vote),
        emulator => current().collective(vote, |votes| {
            [votes.iter().rev().fold(0, |ballot, &vote| ballot << 1 | u32::from(vote)); 32]
        }),
    }
}

/// The largest `value` of all lanes.
#[inline(always)]
#[track_caller]
pub fn warp_reduce_max(value: u32) -> u32 {
    bodies! {
        gpu => intrinsics::reduce_max(value, u32::MAX),
        emulator => current().collective(value, |values| [values.iter().copied().fold(0, u32::max); 32]),
    }
}

//! The shared memory of a block that works on strips.

use super::MAX_WARPS;
use crate::tile::{BLOCK, Block, warps_in_block};
use simt::{Real, Shared};

/// A row for each warp's part of a sum, and one that a single warp shares.
const EXCHANGE_LEN: u32 = (MAX_WARPS + 1) * BLOCK;
/// Two exchanges, which take turns, and 16 bytes for the ticket.
const HEAD_LEN: u32 = 2 * EXCHANGE_LEN + 4;

/// The shared memory for warps that each hold `slots` fragments.
pub const fn shared_bytes<T: Real>(warps: u32, slots: u32) -> u32 {
    HEAD_LEN * size_of::<T>() as u32 + (2 + warps * (1 + slots)) * Block::<T>::BYTES
}

#[inline(always)]
pub(super) fn exchange<T: Real>(turn: u32, row: u32) -> Shared<T> {
    Shared::base().at(turn % 2 * EXCHANGE_LEN + row * BLOCK)
}

#[inline(always)]
pub(super) fn ticket<T: Real>() -> Shared<u32> {
    Shared::<T>::base().at(2 * EXCHANGE_LEN).cast()
}

#[inline(always)]
fn block<T: Real>(index: u32) -> Block<T> {
    Block::new(Shared::base().at(HEAD_LEN), index)
}

/// T.
#[inline(always)]
pub(super) fn triangle<T: Real>() -> Block<T> {
    block(0)
}

/// The sum of all warps' projections.
#[inline(always)]
pub(super) fn total<T: Real>() -> Block<T> {
    block(1)
}

/// A warp's projection. Between sums it is that warp's own.
#[inline(always)]
pub(super) fn partial<T: Real>(warp: u32) -> Block<T> {
    block(2 + warp)
}

/// Where one of a warp's fragments comes in and goes out, and in between, the rows of V that go with it.
#[inline(always)]
pub(super) fn staged<T: Real>(warp: u32, slot: u32) -> Block<T> {
    block(2 + (1 + slot) * warps_in_block() + warp)
}

//! The shared memory of a block that works on block columns.

use crate::tile::{TILE, Tile, warps_in_block};
use simt::{Real, Shared};

/// The most warps in a block.
pub const MAX_WARPS: u32 = 8;

/// A row for each warp's part of a sum, and one that a single warp broadcasts.
const EXCHANGE_LEN: u32 = (MAX_WARPS + 1) * TILE;
/// Two of those, which alternate, and 16 bytes for the ticket and the verdict.
const HEAD_LEN: u32 = 2 * EXCHANGE_LEN + 4;

/// The shared memory for warps that each hold `slots` fragments.
pub const fn shared_bytes<T: Real>(warps: u32, slots: u32) -> u32 {
    HEAD_LEN * size_of::<T>() as u32 + (2 + partials(warps) + warps * slots) * Tile::<T>::BYTES
}

/// Each warp has a [`partial`], and Cholesky QR borrows three.
#[inline(always)]
const fn partials(warps: u32) -> u32 {
    if warps < 3 { 3 } else { warps }
}

#[inline(always)]
pub(super) fn exchange<T: Real>(turn: u32, row: u32) -> Shared<T> {
    Shared::base().at(turn % 2 * EXCHANGE_LEN + row * TILE)
}

#[inline(always)]
pub(super) fn ticket<T: Real>() -> Shared<u32> {
    Shared::<T>::base().at(2 * EXCHANGE_LEN).cast()
}

/// Whether Cholesky QR is safe for this block column.
#[cfg(feature = "qr-factor")]
#[inline(always)]
pub(super) fn verdict<T: Real>() -> Shared<u32> {
    ticket::<T>().at(1)
}

#[inline(always)]
fn tile<T: Real>(index: u32) -> Tile<T> {
    Tile::new(Shared::base().at(HEAD_LEN), index)
}

/// The T factor of the panel that is being applied.
#[inline(always)]
pub(super) fn t_factor<T: Real>() -> Tile<T> {
    tile(0)
}

/// The sum of all warps' projections.
#[inline(always)]
pub(super) fn total<T: Real>() -> Tile<T> {
    tile(1)
}

/// A warp's projection. Between sums it is that warp's own.
#[inline(always)]
pub(super) fn partial<T: Real>(warp: u32) -> Tile<T> {
    tile(2 + warp)
}

/// Where one of a warp's fragments comes in and goes out, and in between, the rows of V that go with it.
#[inline(always)]
pub(super) fn staged<T: Real>(warp: u32, slot: u32) -> Tile<T> {
    tile(2 + partials(warps_in_block()) + slot * warps_in_block() + warp)
}

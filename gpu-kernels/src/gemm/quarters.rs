//! The inner loop on sm_80, which has no `wgmma` and so needs registers for the operands too.

use crate::tile::format::Chunk;
use crate::tile::packed::SLICE_CHUNKS;
use core::array::from_fn;
use simt::{Shared, keep_rolled, rolled};

/// Adds a warp's product with 128 rows of B, which `product` makes for 32 of them at a time.
///
/// The loop is rolled, so it cannot index registers: each pass adds to the first 16 sums, and rotates them to the end.
#[inline(always)]
pub(super) fn add_by_quarters(
    sums: &mut [f32; 64],
    b: Shared<Chunk>,
    product: impl Fn(Shared<Chunk>) -> [f32; 16],
) {
    for quarter in 0..rolled(4) {
        keep_rolled();
        let product = product(b.at(quarter * SLICE_CHUNKS / 2));
        *sums = from_fn(|i| if i < 48 { sums[i + 16] } else { sums[i - 48] + product[i - 48] });
    }
}

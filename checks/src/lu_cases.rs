//! Each tier of LU, with sizes that reach its branches.

use host::unstable::{LuBlocking, LuTier};
use host::{Context, Lu};

/// A tier of LU, and the sizes on both sides of its inner boundaries.
#[derive(Clone, Copy, Debug)]
pub struct LuCase {
    /// A short name.
    pub name: &'static str,
    /// The tier.
    pub tier: LuTier,
    /// An order that has it go through all its steps.
    pub order: usize,
    /// Other rows and columns that it takes on any GPU.
    pub sizes: &'static [[usize; 2]],
}

impl LuCase {
    /// A factorization that uses this tier.
    pub fn lu<'a>(&self, ctx: &'a Context) -> Lu<'a> {
        Lu::new(ctx).force_tier(self.tier)
    }
}

/// The cases of LU.
pub fn lu_cases() -> Vec<LuCase> {
    let case = |name, tier, order, sizes| LuCase { name, tier, order, sizes };
    let sizes =
        |width, tail, block_rows, group_rows| LuBlocking { width, tail, block_rows, group_rows, ahead: 0 };
    let blocked =
        |width, tail, block_rows, group_rows| LuTier::Blocked(sizes(width, tail, block_rows, group_rows));
    let look_ahead = LuTier::Blocked(LuBlocking { ahead: 1, ..sizes(64, 32, 64, 64) });
    vec![
        case("tiny_4", LuTier::Tiny, 3, &[[1, 1], [2, 2], [4, 4], [1, 4], [4, 2]][..]),
        case("tiny_8", LuTier::Tiny, 7, &[[5, 5], [6, 6], [8, 8], [3, 8], [8, 1]]),
        case("tiny_12", LuTier::Tiny, 11, &[[9, 9], [10, 10], [12, 12], [2, 12], [10, 5]]),
        case("tiny_16", LuTier::Tiny, 13, &[[16, 16], [2, 15], [14, 5]]),
        case("warp", LuTier::Warp, 21, &[[1, 1], [8, 8], [9, 9], [32, 32], [5, 32], [31, 4]]),
        case(
            "panel",
            blocked(128, 128, 1024, 512),
            37,
            &[[2, 2], [64, 64], [65, 65], [96, 96], [300, 3], [3, 90], [70, 128]],
        ),
        case(
            "crout",
            blocked(LuBlocking::WHOLE, 32, 1024, 512),
            70,
            &[[33, 33], [96, 96], [1, 200], [24, 300], [25, 70], [40, 131], [130, 67]],
        ),
        case("products", blocked(64, 64, 1024, 512), 131, &[[65, 65], [97, 97], [100, 170], [164, 100]]),
        case("look_ahead", look_ahead, 133, &[[97, 97], [100, 170], [230, 165]]),
        case("groups", blocked(64, 32, 32, 32), 67, &[[33, 33], [130, 1], [290, 34], [34, 70]]),
        case("streamed", blocked(64, 32, 0, 0), 35, &[[1, 1], [1100, 3], [3, 9], [66, 66]]),
    ]
}

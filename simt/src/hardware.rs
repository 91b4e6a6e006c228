//! Facts about the GPU that both the operations and their emulation rest on.

/// An instruction set that kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Architecture {
    /// Ampere's, which every later GPU runs too.
    Sm80,
    /// Hopper's own, with [`wgmma`](crate::wgmma) and [`bulk`](crate::bulk) copies.
    Sm90a,
}

/// The number of lanes in a warp.
pub const WARP_SIZE: u32 = 32;

/// The row and column, in a warp's 16 rows of a result, of a lane's `index`th accumulator.
/// Each four accumulators cover eight more columns.
#[inline(always)]
pub const fn accumulator_position(lane: u32, index: u32) -> (u32, u32) {
    (lane / 4 + index / 2 % 2 * 8, index / 4 * 8 + lane % 4 * 2 + index % 2)
}

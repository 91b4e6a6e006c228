//! The tape: all that a product with Q multiplies by, packed for the tensor cores, in the order of its use.
//!
//! It is made of *squares* of 128×128, each of four k-slices. V's rows are cut into *groups* of 128. Block b has nothing
//! above group b, so with three groups and two blocks the tape for Qᵀ is
//!
//! ```text
//!   V₀₀ᵀ V₁₀ᵀ V₂₀ᵀ  T₀  V₀₀ V₁₀ V₂₀      V₁₁ᵀ V₂₁ᵀ  T₁  V₁₁ V₂₁
//! ```
//!
//! For Q the blocks come in the opposite order.

use crate::Matrices;
use crate::tile::format::{Chunk, Fp16};
use crate::tile::packed::SLICE_CHUNKS;
use crate::tile::{Bits, TILE, Tile};
use simt::Global;
use simt::warp::lane_id;
use simt::wgmma::swizzled;

/// The reflectors in a block, and the order of a square.
pub const WIDTH: u32 = 128;
/// The tiles along a square's side, which are also its k-slices.
pub(super) const SIDE: u32 = WIDTH / TILE;
/// The chunks in a k-slice of a square.
pub(super) const SLICE_LEN: u32 = 2 * SLICE_CHUNKS;

/// The exponent that the largest of some values is scaled to. It is near the top of FP16's range, so that the low
/// halves of the others are not subnormal.
pub(super) const TOP: i32 = 13;

/// The power of two that brings a value with this exponent to the [`TOP`], and its reciprocal.
#[inline(always)]
pub(super) fn scales_for(exponent: i32) -> [f32; 2] {
    let shift = (TOP - exponent).min(f32::MAX_EXPONENT - 1);
    [f32::power_of_two(shift), f32::power_of_two(-shift)]
}

/// The tapes of a batch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tape {
    /// A row for each square.
    pub squares: Matrices<Chunk>,
    /// One row, with the factor that undoes the scaling of each block's T.
    pub t_scales: Matrices<f32>,
    /// One row, with the exponent of each reflector's largest entry, which is never negative. They start at zero, and
    /// fill whole blocks. A row of no length says that all are zero, as they are for LAPACK's reflectors.
    pub exponents: Matrices<u32>,
    /// The groups of rows.
    pub groups: u32,
    /// The columns of V. The last block may lack some.
    pub reflectors: u32,
    /// Whether it is for Qᵀ.
    pub transposed: bool,
}

impl Tape {
    /// The chunks in a square.
    pub const SQUARE_LEN: u32 = SIDE * SLICE_LEN;

    /// The squares of the first blocks.
    #[inline(always)]
    pub fn squares_of(blocks: u32, groups: u32) -> u32 {
        blocks * (2 * groups + 2 - blocks)
    }

    /// The number of blocks.
    #[inline(always)]
    pub fn blocks(&self) -> u32 {
        self.reflectors.div_ceil(WIDTH)
    }

    #[inline(always)]
    pub(super) fn exponent(&self, matrix: u32, reflector: u32) -> i32 {
        if self.exponents.first.columns == 0 {
            0
        } else {
            self.exponents.get(matrix).at(0, reflector).load() as i32
        }
    }

    /// Where a block has the transpose of one of V's groups.
    #[inline(always)]
    pub(super) fn v_transposed(&self, matrix: u32, block: u32, group: u32) -> Global<Chunk> {
        let squares = |blocks| Self::squares_of(blocks, self.groups);
        let start =
            if self.transposed { squares(block) } else { squares(self.blocks()) - squares(block + 1) };
        self.squares.get(matrix).at(start + group - block, 0)
    }

    #[inline(always)]
    pub(super) fn t(&self, matrix: u32, block: u32) -> Global<Chunk> {
        self.v_transposed(matrix, block, self.groups)
    }

    #[inline(always)]
    pub(super) fn v(&self, matrix: u32, block: u32, group: u32) -> Global<Chunk> {
        self.v_transposed(matrix, block, self.groups + 1 + group - block)
    }
}

/// Has a warp scale, split and write tile (i, j) of a matrix to its square, or to that of its transpose.
#[inline(always)]
pub(super) fn write_tile(
    tile: Tile<f32>,
    (i, j): (u32, u32),
    square: Global<Chunk>,
    transposed: bool,
    scale: f32,
) {
    let stride = Tile::<f32>::STRIDE;
    let (i, j, row_step, term_step) = if transposed { (j, i, 1, stride) } else { (i, j, stride, 1) };
    for pass in 0..TILE / 8 {
        let (row, quarter) = (8 * pass + lane_id() / 4, lane_id() % 4);
        let term =
            |k: usize| tile.at(0, row * row_step + (8 * quarter + k as u32) * term_step).load() * scale;
        let (mut hi, mut lo) = ([0; 4], [0; 4]);
        for pair in 0..4 {
            (hi[pair], lo[pair]) = Fp16::split_pair([term(2 * pair), term(2 * pair + 1)]);
        }
        square.at(j * SLICE_LEN + swizzled(i * TILE + row, quarter)).store(hi);
        square.at(j * SLICE_LEN + swizzled(i * TILE + row, quarter + 4)).store(lo);
    }
}

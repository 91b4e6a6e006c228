//! C: which block has which tile of it, and the epilogue, from the accumulators to C with any strides and alignment.

use super::band::Band;
use crate::Matrices;
use crate::tile::BLOCK_TILE;
use core::array::from_fn;
use core::ops::Range;
use simt::Real;
use simt::mma::accumulator_position;
use simt::thread::block_idx_x;
use simt::warp::{lane_id, warp_vote_ballot};

/// The order of a block's tile of C.
pub(super) const TILE: u32 = 2 * BLOCK_TILE;

/// The rows of tiles that are worked on together. The blocks that run at once then cover a square of C, and so find
/// most of A and B in L2.
const ROWS_TOGETHER: u32 = 16;

/// C, and how a product enters it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Output {
    /// C. It is written fastest where its rows are contiguous.
    pub matrices: Matrices<f32>,
    /// Outside this band, C is neither read nor written.
    pub wanted: Band,
    /// What the product is multiplied by.
    pub alpha: f32,
    /// Whether it is added to C. If not, C is not read.
    pub accumulates: bool,
}

impl Output {
    /// The rows and columns of tiles in an m × n C.
    #[inline(always)]
    pub fn tiles_in(lengths: [u32; 2]) -> [u32; 2] {
        lengths.map(|length| length.div_ceil(TILE))
    }

    /// The blocks for each matrix.
    pub fn blocks(self) -> u32 {
        Self::tiles_in(self.matrices.size()).iter().product()
    }

    /// This block's matrix, and the first row and column of its tile. Blocks go down [`ROWS_TOGETHER`] tiles, then right.
    #[inline(always)]
    pub(super) fn own_tile(self) -> (u32, u32, u32) {
        let [rows, columns] = Self::tiles_in(self.matrices.size());
        let (per_matrix, per_group) = ((rows * columns).max(1), (ROWS_TOGETHER * columns).max(1));
        let (matrix, tile) = (block_idx_x() / per_matrix, block_idx_x() % per_matrix);
        let (first_row, within) = (tile / per_group * ROWS_TOGETHER, tile % per_group);
        let height = (rows - first_row).clamp(1, ROWS_TOGETHER);
        (matrix, (first_row + within % height) * TILE, within / height * TILE)
    }

    /// Whether any entry in these rows and columns is wanted.
    #[inline(always)]
    pub(super) fn is_wanted(self, rows: Range<u32>, columns: Range<u32>) -> bool {
        let wanted = self.wanted.columns(rows, self.matrices.first.columns);
        wanted.start.max(columns.start) < wanted.end.min(columns.end)
    }

    /// Has a warp store its 16 × 128 sums, which start at row `top` and column `left`.
    ///
    /// A lane has two rows, and in each a pair of neighbours from every eight columns. All loads of a row come before
    /// its first store, or each would wait for the store before it.
    #[inline(always)]
    pub(super) fn store(self, matrix: u32, top: u32, left: u32, sums: [f32; 64]) {
        let (c, (down, right)) = (self.matrices.get(matrix), accumulator_position(lane_id(), 0));
        for half in 0..2 {
            let row = top + down + 8 * half as u32;
            let wanted = self.wanted.columns(row..row + 1, if row < c.rows { c.columns } else { 0 });
            let first = c.at(row, left + right);
            let result = |pair: usize, e: usize, old: f32| {
                Real::mul_add(sums[4 * pair + 2 * half + e], self.alpha, old)
            };

            let is_whole = wanted.start <= left && left + TILE <= wanted.end;
            let has_aligned_pairs = c.column_stride == 1 && first.address().is_multiple_of(8);
            if warp_vote_ballot(!(is_whole && has_aligned_pairs)) == 0 {
                let at = |pair: usize| first.at(8 * pair as u32).cast::<[f32; 2]>();
                let old: [_; 16] = from_fn(|pair| if self.accumulates { at(pair).load() } else { [0.0; 2] });
                for pair in 0..16 {
                    at(pair).store(from_fn(|e| result(pair, e, old[pair][e])));
                }
            } else {
                let offset = |i: usize| (i / 2 * 8 + i % 2) as u32;
                let at = |i: usize| first.offset(i64::from(offset(i)) * c.column_stride);
                let (from_start, width) = ((left + right).wrapping_sub(wanted.start), wanted.len() as u32);
                let is_wanted = |i: usize| from_start.wrapping_add(offset(i)) < width;
                let old: [_; 32] =
                    from_fn(|i| if self.accumulates & is_wanted(i) { at(i).load() } else { 0.0 });
                for i in 0..32 {
                    if is_wanted(i) {
                        at(i).store(result(i / 2, i % 2, old[i]));
                    }
                }
            }
        }
    }
}

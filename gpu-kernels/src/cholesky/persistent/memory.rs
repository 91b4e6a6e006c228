//! What the persistent kernel keeps in global and in shared memory.

use super::Schedule;
use super::diagonal::FactoredDiagonal;
use crate::Matrices;
use crate::tile::packed::{Chunk, Packing, SLICE_BYTES, SLICE_CHUNKS};
use crate::tile::{BLOCK_TILE, BlockTile, Element};
use simt::flag::ReadyFlag;
use simt::{Global, Shared};

/// It streams one row of tiles for A, and one for B.
pub(super) type Pipeline = crate::tile::Pipeline<2, 2>;

/// How blocks pass finished tiles to each other.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Exchange {
    /// For each matrix, the packed tiles below the diagonal, row by row, and then each factored diagonal tile.
    pub tiles: Global<Chunk>,
    /// The next ticket, and then for each row of tiles how many are finished. All start at zero.
    pub counters: Global<u32>,
}

impl Schedule {
    /// The [`Exchange::counters`] that a launch needs.
    pub fn counters(self) -> u32 {
        1 + self.count * self.rows
    }

    /// The length of [`Exchange::tiles`] for each matrix.
    #[inline(always)]
    pub fn chunks_per_matrix<T: Element, P: Packing<T>>(self) -> i64 {
        self.chunks_above(self.rows, P::SLICES) + i64::from(self.columns * FactoredDiagonal::<T>::CHUNKS)
    }

    #[inline(always)]
    fn chunks_above(self, row: u32, slices_per_tile: u32) -> i64 {
        let side = row.min(self.columns);
        let tiles = side * side.saturating_sub(1) / 2 + (row - side) * self.columns;
        i64::from(tiles) * i64::from(slices_per_tile * SLICE_CHUNKS)
    }
}

/// One row of tiles of one matrix, in the exchange.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// Its packed tiles, from left to right.
    pub slices: Global<Chunk>,
    /// Its factored diagonal tile.
    pub factored: Global<Chunk>,
    /// How many of its tiles are there, where each half of the diagonal one counts as one.
    pub finished: ReadyFlag,
}

impl Exchange {
    /// The tiles below the square part, once a launch at full precision has ended. They are a packed operand of the GEMM kernel as they
    /// lie.
    pub fn below_square<T: Element>(
        self,
        schedule @ Schedule { rows, columns, .. }: Schedule,
    ) -> Matrices<Chunk> {
        let start = self.tiles.offset(schedule.chunks_above(columns, T::SLICES));
        let tiles = Matrices::dense(start, rows - columns, columns * T::SLICES * SLICE_CHUNKS);
        Matrices { batch_stride: schedule.chunks_per_matrix::<T, T>(), ..tiles }
    }

    #[inline(always)]
    pub(super) fn row<T: Element, P: Packing<T>>(self, schedule: Schedule, matrix: u32, row: u32) -> Row {
        let tiles = self.tiles.offset(i64::from(matrix) * schedule.chunks_per_matrix::<T, P>());
        Row {
            slices: tiles.offset(schedule.chunks_above(row, P::SLICES)),
            factored: tiles
                .offset(schedule.chunks_above(schedule.rows, P::SLICES))
                .at(row * FactoredDiagonal::<T>::CHUNKS),
            finished: ReadyFlag::new(self.counters.at(1 + matrix * schedule.rows + row)),
        }
    }
}

/// A block's shared memory. The pipeline's stages serve the products, and are then reused as in the second line:
///
/// ```text
///   | stages                        | tile | barriers | scales | output scales | ticket | published |
///   | diagonal or packed | factored |
/// ```
#[derive(Clone, Copy)]
pub(super) struct Scratch<T> {
    pub stages: Shared<Chunk>,
    pub packed: Shared<Chunk>,
    pub diagonal: BlockTile<T>,
    pub tile: BlockTile<T>,
    pub factored: FactoredDiagonal<T>,
    pub barriers: Shared<u64>,
    /// The input's scale for each row of the tile, and then for each column.
    pub scales: Shared<T>,
    /// The output's scale for each row.
    pub output_scales: Shared<T>,
    pub ticket: Shared<u32>,
    /// How many halves of the diagonal tile above are ready: a word for each of the two times that a task looks.
    pub published: Shared<u32>,
}

impl<T: Element> Scratch<T> {
    const FACTORED_AT: u32 = max(T::SLICES * SLICE_BYTES, BlockTile::<T>::BYTES);
    const TILE_AT: u32 = max(Pipeline::STAGES_BYTES, Self::FACTORED_AT + FactoredDiagonal::<T>::CHUNKS * 16);
    const BARRIERS_AT: u32 = Self::TILE_AT + BlockTile::<T>::BYTES;
    const SCALES_AT: u32 = Self::BARRIERS_AT + Pipeline::BARRIER_BYTES;
    const OUTPUT_SCALES_AT: u32 = Self::SCALES_AT + 2 * BLOCK_TILE * size_of::<T>() as u32;
    const TICKET_AT: u32 = Self::OUTPUT_SCALES_AT + BLOCK_TILE * size_of::<T>() as u32;
    pub const BYTES: u32 = Self::TICKET_AT + 12;

    #[inline(always)]
    pub fn new() -> Self {
        let bytes = Shared::<u8>::base();
        Self {
            stages: bytes.cast(),
            packed: bytes.cast(),
            diagonal: BlockTile(bytes.cast()),
            tile: BlockTile(bytes.at(Self::TILE_AT).cast()),
            factored: FactoredDiagonal(bytes.at(Self::FACTORED_AT).cast()),
            barriers: bytes.at(Self::BARRIERS_AT).cast(),
            scales: bytes.at(Self::SCALES_AT).cast(),
            output_scales: bytes.at(Self::OUTPUT_SCALES_AT).cast(),
            ticket: bytes.at(Self::TICKET_AT).cast(),
            published: bytes.at(Self::TICKET_AT + 4).cast(),
        }
    }
}

const fn max(a: u32, b: u32) -> u32 {
    if a > b { a } else { b }
}

//! A 32×32 window on a matrix in global memory, and how a warp covers it with coalesced accesses.

use super::TILE;
use crate::Matrix;
use core::ops::Range;
use simt::warp::lane_id;
use simt::{Global, Real, keep_rolled, rolled};

/// The rows in one pass of the loop over unaligned rows. More save loop overhead, and cost code.
const SCALAR_RUN: u32 = 16;

/// The part of a matrix that a tile stands for. It may hang over any edge.
#[derive(Clone, Copy)]
pub struct Window<T> {
    matrix: Matrix<T>,
    top: i32,
    left: i32,
}

/// What one lane moves with one instruction.
#[derive(Clone, Copy)]
pub(super) struct Piece<T> {
    /// The row in the window.
    pub row: u32,
    /// The first column in the window.
    pub column: u32,
    pub global: Global<T>,
    /// Whether it is a 16-byte vector, and not one element.
    pub is_vector: bool,
}

impl<T: Real> Window<T> {
    /// The window on tile (`row`, `column`) of a matrix that is thought of as having `padding` more
    /// rows above it and columns to its left.
    #[inline(always)]
    pub fn new(matrix: Matrix<T>, row: u32, column: u32, padding: u32) -> Self {
        let first = |tile: u32| (tile * TILE) as i32 - padding as i32;
        Self { matrix, top: first(row), left: first(column) }
    }

    /// Sets every element.
    #[inline(always)]
    pub fn fill(self, value: T) {
        self.for_each_piece(|piece| match piece.is_vector {
            true => piece.global.cast().store(T::vector(|_| value)),
            false => piece.global.store(value),
        });
    }

    #[inline(always)]
    pub(super) fn meets_upper_triangle(self) -> bool {
        self.top <= self.left
    }

    /// The elements from the start of a piece up to and including the matrix's diagonal.
    #[inline(always)]
    pub(super) fn lower_elements(self, piece: Piece<T>) -> u32 {
        (self.top + piece.row as i32 + 1 - self.left - piece.column as i32).max(0) as u32
    }

    #[inline(always)]
    pub(super) fn overhangs(self) -> bool {
        let sticks_out = |first: i32, length: u32| (first < 0) | (first + TILE as i32 > length as i32);
        sticks_out(self.top, self.matrix.rows) | sticks_out(self.left, self.matrix.columns)
    }

    /// The rows and columns of the window that the matrix has.
    #[inline(always)]
    fn inside(self) -> (Range<u32>, Range<u32>) {
        let clip = |index: i32| index.clamp(0, TILE as i32) as u32;
        let span = |first: i32, length: u32| clip(-first)..clip(length as i32 - first);
        (span(self.top, self.matrix.rows), span(self.left, self.matrix.columns))
    }

    /// Spreads the elements that are inside the matrix over the lanes of a warp.
    #[inline(always)]
    pub(super) fn for_each_piece(self, mut visit: impl FnMut(Piece<T>)) {
        let (lane, (rows, columns)) = (lane_id(), self.inside());
        let (height, width) = (rows.end - rows.start, columns.end - columns.start);
        let vector = T::PER_VECTOR as u32;

        if self.matrix.has_vector_rows() {
            let (top, column) = (lane / (TILE / vector), lane % (TILE / vector) * vector);
            let mut pieces = self.pieces((top, column), (vector, 0), true);
            if !self.overhangs() {
                (0..TILE / vector).for_each(|_| visit(pieces()));
            } else if columns.contains(&column) {
                for _ in 0..rolled(TILE / vector) {
                    let piece = pieces();
                    if rows.contains(&piece.row) {
                        visit(piece);
                    }
                }
            }
        } else if !self.overhangs() && self.matrix.is_row_major() {
            let mut pieces = self.pieces((0, lane), (1, 0), false);
            for _ in 0..rolled(TILE / SCALAR_RUN) {
                keep_rolled();
                (0..SCALAR_RUN).for_each(|_| visit(pieces()));
            }
        } else {
            // Lanes lie along the direction that is dense in memory, unless the window is four times as long the other
            // way.
            let along_rows =
                if self.matrix.is_row_major() { 4 * width > height } else { 4 * height <= width };
            let (first, step, steps, inside) = match along_rows {
                true => ((rows.start, lane), (1, 0), height, columns.contains(&lane)),
                false => ((lane, columns.start), (0, 1), width, rows.contains(&lane)),
            };
            if inside {
                let mut pieces = self.pieces(first, step, false);
                (0..steps).for_each(|_| visit(pieces()));
            }
        }
    }

    /// Yields a lane's pieces, from a first row and column in equal steps.
    #[inline(always)]
    fn pieces(
        self,
        (row, column): (u32, u32),
        (down, right): (u32, u32),
        is_vector: bool,
    ) -> impl FnMut() -> Piece<T> {
        let Matrix { start, row_stride, column_stride, .. } = self.matrix;
        let offset = |row: i32, column: i32| i64::from(row) * row_stride + i64::from(column) * column_stride;
        let (global, stride) = (
            start.offset(offset(self.top + row as i32, self.left + column as i32)),
            offset(down as i32, right as i32),
        );
        let mut next = Piece { row, column, global, is_vector };
        move || {
            let piece = next;
            next = Piece {
                row: piece.row + down,
                column: piece.column + right,
                global: piece.global.offset(stride),
                is_vector,
            };
            piece
        }
    }
}

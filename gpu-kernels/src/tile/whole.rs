//! Tiles of a workspace, which has no edges and no odd strides. They take a tenth of the code of a [`Window`](super::Window).

use super::{TILE, Tile};
use crate::Matrix;
use simt::warp::lane_id;
use simt::{Global, Real, Shared, copy, keep_rolled, rolled};

/// A tile that lies wholly in a matrix whose rows are aligned vectors.
#[derive(Clone, Copy)]
pub struct WholeTile<T> {
    corner: Global<T>,
    row_stride: u32,
}

impl<T: Real> WholeTile<T> {
    /// Tile (`row`, `column`) of such a matrix.
    #[inline(always)]
    pub fn new(matrix: Matrix<T>, row: u32, column: u32) -> Self {
        let corner = matrix.start.offset(i64::from(row * TILE) * matrix.row_stride).at(column * TILE);
        Self { corner, row_stride: matrix.row_stride as u32 }
    }

    #[inline(always)]
    pub(super) fn at(self, row: u32, column: u32) -> Global<T> {
        self.corner.at(row * self.row_stride + column)
    }

    /// Has a warp start copying it to shared memory.
    #[inline(always)]
    pub fn fetch_into(self, tile: Tile<T>) {
        self.each_vector(tile, |global, shared| copy::start::<T::Vector>(shared.cast(), global.cast()));
    }

    /// Has a warp copy a tile from there to it.
    #[inline(always)]
    pub fn store_from(self, tile: Tile<T>) {
        self.each_vector(tile, |global, shared| global.cast().store(shared.cast::<T::Vector>().load()));
    }

    #[inline(always)]
    fn each_vector(self, tile: Tile<T>, visit: impl Fn(Global<T>, Shared<T>)) {
        let (vector, lane) = (T::PER_VECTOR as u32, lane_id());
        let (top, column) = (lane / (TILE / vector), lane % (TILE / vector) * vector);
        let (mut global, mut shared) = (self.at(top, column), tile.corner(top, column));
        // Unrolled, the loop would have its addresses computed ahead of the caller's, and kept in registers.
        for _ in 0..rolled(TILE / vector / 4) {
            keep_rolled();
            for _ in 0..4 {
                visit(global, shared.at(0, 0));
                (global, shared) = (global.at(vector * self.row_stride), shared.corner(vector, 0));
            }
        }
    }
}

//! Tiles in shared memory, and their way to and from global memory.

use super::{TILE, Window};
use simt::warp::{lane_id, sync_warp};
use simt::{Real, Shared, copy};

/// A row-major 32×32 tile in shared memory.
#[derive(Clone, Copy)]
pub struct Tile<T>(Shared<T>);

impl<T: Real> Tile<T> {
    /// Rows are padded by 16 bytes, so that reading down a column has no bank conflicts.
    pub const STRIDE: u32 = TILE + T::PER_VECTOR as u32;
    /// The elements that a tile takes.
    pub const LEN: u32 = TILE * Self::STRIDE;
    /// The bytes that a tile takes.
    pub const BYTES: u32 = Self::LEN * size_of::<T>() as u32;

    /// Tile `index` of an array of them.
    #[inline(always)]
    pub fn new(array: Shared<T>, index: u32) -> Self {
        Self(array.at(index * Self::LEN))
    }

    /// The address of an element.
    #[inline(always)]
    pub fn at(self, row: u32, column: u32) -> Shared<T> {
        self.0.at(row * Self::STRIDE + column)
    }

    /// What lies below and to the right of an element.
    #[inline(always)]
    pub fn corner(self, row: u32, column: u32) -> Self {
        Self(self.at(row, column))
    }

    /// Whether a row holds no NaN and no infinity.
    #[inline(always)]
    pub fn row_is_finite(self, row: u32) -> bool {
        let values: [T; TILE as usize] = self.at(row, 0).load_array();
        let mut finite = true;
        for j in 0..values.len() {
            finite &= values[j].is_finite();
        }
        finite
    }

    /// Has a warp make the tile a multiple of the identity. Each lane writes only its own row.
    #[inline(always)]
    pub fn set_diagonal(self, value: T) {
        self.at(lane_id(), 0).store_array([T::ZERO; TILE as usize]);
        self.at(lane_id(), lane_id()).store(value);
    }

    /// Has a warp start copying a window in. What lies outside the matrix becomes zero.
    /// `copy::wait_all` and a barrier must follow.
    #[inline(always)]
    pub fn fetch(self, window: Window<T>) {
        self.clear_overhang(window);
        window.for_each_piece(|piece| match piece.is_vector {
            true => copy::start::<T::Vector>(self.at(piece.row, piece.column).cast(), piece.global.cast()),
            false => copy::start(self.at(piece.row, piece.column), piece.global),
        });
    }

    /// [`fetch`](Self::fetch), but what lies above the matrix's diagonal is not read, and becomes zero.
    #[inline(always)]
    pub fn fetch_lower(self, window: Window<T>) {
        if !window.meets_upper_triangle() {
            return self.fetch(window);
        }
        self.clear_overhang(window);
        window.for_each_piece(|piece| {
            let to = self.at(piece.row, piece.column);
            let elements = window.lower_elements(piece);
            if piece.is_vector {
                let bytes = elements.min(T::PER_VECTOR as u32) * size_of::<T>() as u32;
                copy::start_prefix::<T::Vector>(to.cast(), piece.global.cast(), bytes);
            } else {
                copy::start_prefix(to, piece.global, if elements > 0 { size_of::<T>() as u32 } else { 0 });
            }
        });
    }

    #[inline(always)]
    fn clear_overhang(self, window: Window<T>) {
        if window.overhangs() {
            self.at(lane_id(), 0).store_array([T::ZERO; TILE as usize]);
            sync_warp();
        }
    }

    /// Has a warp copy the tile out.
    #[inline(always)]
    pub fn store(self, window: Window<T>) {
        self.store_with(window, |_, _, value| value);
    }

    /// Has a warp write `map(row, column, element)` for each element, counted from the tile's corner.
    #[inline(always)]
    pub fn store_with(self, window: Window<T>, mut map: impl FnMut(u32, u32, T) -> T) {
        window.for_each_piece(|piece| {
            let from = self.at(piece.row, piece.column);
            if piece.is_vector {
                let vector = from.cast::<T::Vector>().load();
                piece.global.cast().store(T::vector(|e| map(piece.row, piece.column + e as u32, vector[e])));
            } else {
                piece.global.store(map(piece.row, piece.column, from.load()));
            }
        });
    }
}

/// A 64×64 tile in shared memory: four quadrants, each a [`Tile`].
#[derive(Clone, Copy)]
pub struct BlockTile<T>(pub Shared<T>);

impl<T: Real> BlockTile<T> {
    /// The bytes that a tile takes.
    pub const BYTES: u32 = 4 * Tile::<T>::BYTES;

    /// One of its quadrants.
    #[inline(always)]
    pub fn quadrant(self, row: u32, column: u32) -> Tile<T> {
        Tile::new(self.0, 2 * row + column)
    }

    /// The address of an element.
    #[inline(always)]
    pub fn at(self, row: u32, column: u32) -> Shared<T> {
        self.corner(row, column).0
    }

    /// What lies below and to the right of an element, within its quadrant.
    #[inline(always)]
    pub fn corner(self, row: u32, column: u32) -> Tile<T> {
        self.quadrant(row / TILE, column / TILE).corner(row % TILE, column % TILE)
    }
}

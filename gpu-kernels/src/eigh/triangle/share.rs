//! Which block of a group has which tiles.
//!
//! Segments are numbered from the end of the matrix, whose padding is at the start, and are dealt in turn to a few
//! *classes*. A block has two classes. It takes either all tiles between the two, or all tiles within each. With four
//! classes there are eight blocks, and these have the tiles of any four by four segments:
//!
//! ```text
//!   class 0   0
//!         1   2  0
//!         2   3  4  1
//!         3   5  6  7  1
//! ```
//!
//! So a block needs only a part of each vector, however large the matrix is, and all run out of tiles together. A single
//! block has one class.

use crate::tile::TILE;

/// So many give 128 blocks.
pub const MAX_CLASSES: u32 = 16;

/// How a group shares a matrix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Layout {
    /// The segments of the matrix.
    pub side: u32,
    /// The classes.
    pub classes: u32,
    /// The most segments in one.
    pub width: u32,
    /// 2¹⁶ over the classes, rounded up, which spares each step a division.
    inverse: u32,
}

impl Layout {
    /// For a matrix of order `n`.
    pub const fn new(n: u32, classes: u32) -> Self {
        let side = n.div_ceil(TILE);
        Self { side, classes, width: side.div_ceil(classes), inverse: (1u32 << 16).div_ceil(classes) }
    }

    /// The blocks in a group.
    pub const fn blocks(self) -> u32 {
        (self.classes * self.classes).div_ceil(2)
    }

    /// One if a block has two classes, and else zero.
    #[inline(always)]
    pub(super) const fn shift(self) -> u32 {
        (self.classes > 1) as u32
    }

    /// The most segments in a block.
    #[inline(always)]
    pub const fn segments(self) -> u32 {
        self.width << self.shift()
    }

    /// The most tiles in a block.
    #[inline(always)]
    pub const fn tiles(self) -> u32 {
        self.segments() * (self.width + 1) / 2
    }

    /// The row after the last, where the first segment starts at row 32.
    #[inline(always)]
    pub(super) const fn end(self) -> u32 {
        (self.side + 1) * TILE
    }
}

/// One block's part. Its own segments are numbered from the end too, and belong to its two classes in turn.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub layout: Layout,
    classes: [u32; 2],
    /// Whether it has the tiles within its classes.
    pub is_diagonal: bool,
}

impl Share {
    #[inline(always)]
    pub fn new(layout: Layout, member: u32) -> Self {
        let diagonal = layout.classes.div_ceil(2);
        let (mut first, mut second) = (member.saturating_sub(diagonal), 1);
        while first >= second {
            (first, second) = (first - second, second + 1);
        }
        let classes = if member < diagonal { [2 * member, 2 * member + 1] } else { [first, second] };
        Self { layout, classes, is_diagonal: member < diagonal }
    }

    #[inline(always)]
    fn class(self, own: u32) -> u32 {
        if own & self.layout.shift() == 0 { self.classes[0] } else { self.classes[1] }
    }

    /// The class on the other side of a segment's tiles.
    #[inline(always)]
    pub fn other_class(self, own: u32) -> u32 {
        self.class(own ^ u32::from(!self.is_diagonal))
    }

    /// The class of the segment that has a row.
    #[inline(always)]
    pub fn class_of_row(self, row: u32) -> u32 {
        let segment = self.layout.side - row / TILE;
        segment - ((segment * self.layout.inverse) >> 16) * self.layout.classes
    }

    /// The first row of one of its segments, or zero if there is no such segment.
    #[inline(always)]
    pub fn first_row(self, own: u32) -> u32 {
        let Layout { side, classes, .. } = self.layout;
        let segment = (own >> self.layout.shift()) * classes + self.class(own);
        if self.class(own) < classes { side.saturating_sub(segment) * TILE } else { 0 }
    }

    /// The segments of a tile's rows and of its columns. Tiles are numbered from the end, column by column, so the first
    /// ones last longest.
    #[inline(always)]
    pub fn tile(self, mut index: u32) -> [u32; 2] {
        let (shift, mut column) = (self.layout.shift(), 0);
        let last_row = |column: u32| column + u32::from(self.is_diagonal);
        while index >= (last_row(column) + shift) >> shift {
            index -= (last_row(column) + shift) >> shift;
            column += 1;
        }
        [(index << shift) + ((last_row(column) + 1) & shift), column]
    }
}

#[cfg(test)]
mod tests {
    use super::{Layout, MAX_CLASSES, Share, TILE};

    #[test]
    fn every_tile_of_the_lower_triangle_has_one_block() {
        for (side, classes) in (1..40).flat_map(|side| (1..=MAX_CLASSES).map(move |classes| (side, classes)))
        {
            let (layout, mut seen) = (Layout::new(side * TILE, classes), [[0; 40]; 40]);
            for share in (0..layout.blocks()).map(|member| Share::new(layout, member)) {
                for index in 0..layout.tiles() {
                    let [row, column] = share.tile(index).map(|own| (share.first_row(own) / TILE) as usize);
                    seen[row][column] += u32::from(column > 0);
                }
            }
            let is_wanted = |row: usize, column: usize| (1..=row).contains(&column) && row <= side as usize;
            assert!((0..1600).all(|at| seen[at / 40][at % 40] == u32::from(is_wanted(at / 40, at % 40))));
        }
    }
}

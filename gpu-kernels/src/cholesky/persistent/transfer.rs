//! A task's traffic with the caller's matrices: scaling on the way in, and undoing it on the way out.

use super::Args;
use super::schedule::Task;
use crate::tile::{Accumulator, BLOCK, Element, SCALED_BOUND, TILE, Tile, Window, packed};
use simt::Shared;

impl<T: Element> Args<T> {
    /// Tile (`task.row`, `column`) of `S·A·S`, with zeros above the diagonal.
    ///
    /// Rows past the end of A are those of a multiple of the identity. In the square part that keeps
    /// the padding positive definite; below it, it makes the row solve yield the triangular inverse.
    #[inline(always)]
    pub(super) fn load(&self, task: Task, column: u32, warp: u32) -> Accumulator<T> {
        let a = self.a.get(task.matrix);
        let mut tile = Accumulator::zeros(warp);
        let (top, left) = (task.row * TILE + tile.origin().0, column * TILE + tile.origin().1);
        let origin = crate::Matrix { start: a.at(top, left), ..a };
        let width = self.schedule.columns * TILE;
        let identity_top = if top >= width { top - width } else { top };

        if column < task.row && (task.row + 1) * TILE <= a.rows {
            tile.update(|down, right, _| origin.at(down, right).load());
        } else {
            tile.update(|down, right, _| match top + down < a.rows {
                true if left + right <= top + down => origin.at(down, right).load(),
                false if left + right == identity_top + down => T::from_f64(SCALED_BOUND.into()),
                _ => T::ZERO,
            });
        }

        if !self.input_scales.is_none() {
            let (rows, columns) =
                (self.input_scales.from(task.matrix, top), self.input_scales.from(task.matrix, left));
            let row_scales = [rows.get(0), rows.get(8)];
            let column_scales: [[T; 2]; 8] = core::array::from_fn(|patch| {
                [columns.get(8 * patch as u32), columns.get(8 * patch as u32 + 1)]
            });
            let mut finite = true;
            tile.update(|down, right, value| {
                finite &= value.is_finite();
                value * row_scales[down as usize / 8] * column_scales[right as usize / 8][right as usize % 2]
            });
            if !finite {
                self.failures.not_finite(task.matrix);
            }
        }
        tile
    }

    /// Writes tile (`task.row`, `column`) of L, and zeros in its mirror image: a block to a warp.
    #[inline(always)]
    pub(super) fn store(&self, tile: Tile<T>, unscale: Shared<T>, task: Task, column: u32, warp: u32) {
        let l = self.l.get(task.matrix);
        let (i, j) = (2 * task.row + warp / 2, 2 * column + warp % 2);
        if j <= i {
            let unscale = unscale.at(warp / 2 * BLOCK);
            let block = tile.block(warp / 2, warp % 2);
            block.store_with(Window::new(l, i, j, 0), |row, _, value| value * unscale.at(row).load());
        }
        if j < i {
            Window::new(l, j, i, 0).fill(T::ZERO);
        }
    }

    /// Writes a tile from below the square part to [`split`](Self::split), if that is wanted.
    #[inline(always)]
    pub(super) fn store_split(&self, tile: Tile<T>, task: Task) {
        let split = self.split.get(task.matrix);
        if split.rows == 0 || task.row < self.schedule.columns {
            return;
        }
        let (top, part) = ((task.row - self.schedule.columns) * TILE, split.columns / 4);
        packed::pack(tile, |slab, row, chunk, value| {
            let first_part = split.at(top + row, 8 * (task.stage - 1) + 4 * slab + chunk % 4);
            if chunk < 4 {
                first_part.store(value);
                first_part.at(2 * part).store(value);
                first_part.at(3 * part).store(value);
            } else {
                first_part.at(part).store(value);
            }
        });
    }
}

//! A task's traffic with the caller's matrices: scaling on the way in, and undoing it on the way out.

use super::Worker;
use crate::tile::packed::Packing;
use crate::tile::{Accumulator, BLOCK_TILE, BlockTile, Element, SCALED_BOUND, TILE, Window};
use simt::Shared;
use simt::thread::thread_idx_x;
use simt::warp::lane_id;

impl<T: Element, P: Packing<T>> Worker<'_, T, P> {
    /// Brings the scales of the task's rows and columns into shared memory. A barrier must follow.
    #[inline(always)]
    pub(super) fn stage_scales(&self, column: u32) {
        let Self { args, scratch, task, .. } = *self;
        let (thread, offset) = (thread_idx_x(), thread_idx_x() % BLOCK_TILE);
        let first = if thread < BLOCK_TILE { task.row * BLOCK_TILE } else { column * BLOCK_TILE };
        let scale = args.input_scales.from(task.matrix, first).get(offset);
        let unscale = args.output_scales.from(task.matrix, task.row * BLOCK_TILE).get(offset).invert_scale();
        scratch.scales.at(thread).store(scale);
        if thread < BLOCK_TILE {
            scratch.unscale.at(thread).store(unscale);
        }
    }

    /// Starts copying the lower triangle's part of the task's tile in `column` of A: one warp per quadrant.
    ///
    /// Rows past the end of A are those of a multiple of the identity. In the square part that keeps
    /// the padding positive definite; below it, it makes the solve yield the triangular inverse.
    #[inline(always)]
    pub(super) fn fetch(&self, tile: BlockTile<T>, column: u32) {
        let (i, j) = (2 * self.task.row + self.warp / 2, 2 * column + self.warp % 2);
        let (a, quadrant) = (self.args.a.get(self.task.matrix), tile.quadrant(self.warp / 2, self.warp % 2));
        quadrant.fetch_lower(Window::new(a, i, j, 0));
        if (i == j || i == j + 2 * self.args.schedule.columns) && i * TILE + lane_id() >= a.rows {
            quadrant.at(lane_id(), lane_id()).store(T::from_f64(SCALED_BOUND.into()));
        }
    }

    /// Adds `S·A·S` to the products: into the fetched tile, and from the fetched diagonal tile.
    #[inline(always)]
    pub(super) fn add_input(&self, tile: Accumulator<T>, diagonal: &mut Accumulator<T>) {
        let Self { args, scratch, task, is_diagonal, .. } = *self;
        let (row, column) = tile.origin();
        let row_scales = [scratch.scales.at(row).load(), scratch.scales.at(row + 8).load()];
        let mut finite = true;
        let mut add = |input: BlockTile<T>, column_scales: Shared<T>, down: u32, right: u32, sum: T| {
            let value = BlockTile(input.at(row, column)).at(down, right).load();
            finite &= value.is_finite();
            (value * row_scales[down as usize / 8]).mul_add(column_scales.at(column).at(right).load(), sum)
        };
        if task.stage > 0 {
            tile.store_with(scratch.tile, |down, right, sum| {
                add(scratch.tile, scratch.scales.at(BLOCK_TILE), down, right, sum)
            });
        }
        if is_diagonal {
            diagonal.update(|down, right, sum| add(scratch.diagonal, scratch.scales, down, right, sum));
        }
        if !finite && !args.input_scales.is_none() {
            args.failures.not_finite(task.matrix);
        }
    }

    /// Writes the task's tile in `column` of L, and zeros in its mirror image: one warp per quadrant.
    #[inline(always)]
    pub(super) fn store(&self, tile: BlockTile<T>, column: u32) {
        let Self { args, scratch, task, warp, .. } = *self;
        let l = args.l.get(task.matrix);
        let (i, j) = (2 * task.row + warp / 2, 2 * column + warp % 2);
        if j <= i {
            let unscale = scratch.unscale.at(warp / 2 * TILE);
            let quadrant = tile.quadrant(warp / 2, warp % 2);
            quadrant.store_with(Window::new(l, i, j, 0), |row, _, value| value * unscale.at(row).load());
        }
        if j < i {
            Window::new(l, j, i, 0).fill(T::ZERO);
        }
    }
}

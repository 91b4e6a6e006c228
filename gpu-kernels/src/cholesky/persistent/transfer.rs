//! A task's traffic with the caller's matrices: scaling on the way in, and undoing it on the way out.

use super::Worker;
use super::memory::Scratch;
use crate::tile::packed::Packing;
use crate::tile::{Accumulator, BLOCK_TILE, BlockTile, Element, SCALED_BOUND, TILE, Window};
use simt::Shared;
use simt::thread::thread_idx_x;
use simt::warp::lane_id;

impl<T: Element, P: Packing<T>> Worker<'_, T, P> {
    /// Starts copying the scales of the task's rows and columns.
    #[inline(always)]
    pub(super) fn fetch_scales(&self, column: u32) {
        let Self { args, scratch, task, .. } = *self;
        let (thread, offset) = (thread_idx_x(), thread_idx_x() % BLOCK_TILE);
        let first = if thread < BLOCK_TILE { task.row * BLOCK_TILE } else { column * BLOCK_TILE };
        args.input_scales.from(task.matrix, first).fetch(offset, scratch.scales.at(thread));
        if thread < BLOCK_TILE {
            args.output_scales.from(task.matrix, first).fetch(offset, scratch.output_scales.at(thread));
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

    /// Adds `S·A·S` to the products, in the place of the fetched tile.
    #[inline(always)]
    pub(super) fn add_input(&self, products: Accumulator<T>) {
        let (Scratch { tile, scales, .. }, mut finite) = (self.scratch, true);
        products.store_with(tile, self.adder(products.origin(), tile, scales.at(BLOCK_TILE), &mut finite));
        self.report_input(finite);
    }

    /// Adds the same from the fetched diagonal tile.
    #[inline(always)]
    pub(super) fn add_diagonal_input(&self, products: &mut Accumulator<T>) {
        let (Scratch { diagonal, scales, .. }, mut finite) = (self.scratch, true);
        products.update(self.adder(products.origin(), diagonal, scales, &mut finite));
        self.report_input(finite);
    }

    /// What adds a scaled element of `input` to a sum, given its offsets from an accumulator's origin.
    #[inline(always)]
    fn adder(
        &self,
        (row, column): (u32, u32),
        input: BlockTile<T>,
        column_scales: Shared<T>,
        finite: &mut bool,
    ) -> impl FnMut(u32, u32, T) -> T {
        let row_scales = [row, row + 8].map(|row| self.scratch.scales.at(row).load());
        move |down, right, sum| {
            let value = BlockTile(input.at(row, column)).at(down, right).load();
            *finite &= value.is_finite();
            (value * row_scales[down as usize / 8]).mul_add(column_scales.at(column).at(right).load(), sum)
        }
    }

    #[inline(always)]
    fn report_input(&self, is_finite: bool) {
        if !is_finite && !self.args.input_scales.is_none() {
            self.args.failures.not_finite(self.task.matrix);
        }
    }

    /// Writes the task's tile in `column` of L, and zeros in its mirror image: one warp per quadrant.
    #[inline(always)]
    pub(super) fn store(&self, tile: BlockTile<T>, column: u32) {
        let Self { args, scratch, task, warp, .. } = *self;
        let l = args.l.get(task.matrix);
        let (i, j) = (2 * task.row + warp / 2, 2 * column + warp % 2);
        if j <= i {
            let scales = scratch.output_scales.at(warp / 2 * TILE);
            let quadrant = tile.quadrant(warp / 2, warp % 2);
            quadrant.store_with(Window::new(l, i, j, 0), |row, _, value| {
                value * scales.at(row).load().invert_scale()
            });
        }
        if j < i {
            Window::new(l, j, i, 0).fill(T::ZERO);
        }
    }
}

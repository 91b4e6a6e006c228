//! Moves a few small matrices between global and shared memory, with a whole block and little index arithmetic.
//!
//! A *line* is a row or a column, whichever is dense in memory. The threads form a box of whole lines, and of whole
//! matrices if there are threads to spare. The box then steps through the lines and the matrices, so each thread divides
//! once to find its place, and after that only adds.

use super::{Place, Walk};
use crate::Matrices;
use simt::thread::thread_idx_x;
use simt::{Global, Shared, keep_rolled};

/// How a block's threads cover matrices of one shape and layout.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// The order of the threads in the box.
    within: Walk,
    /// The rows and the columns from one place of the box to the next. One of them is zero.
    step: [u32; 2],
    /// The matrices in the box.
    depth: u32,
}

impl Spread {
    /// For matrices with no more than `threads` rows or columns.
    pub fn over<T: Copy>(matrices: Matrices<T>, threads: u32) -> Self {
        let ([rows, columns], is_row_major) =
            (matrices.size().map(|x| x.max(1)), matrices.first.is_row_major());
        let (height, width) = match is_row_major {
            true => (rows.min(threads / columns), columns),
            false => (rows, columns.min(threads / rows)),
        };
        Self {
            within: Walk::over(matrices.part(0..height, 0..width), 1),
            step: if is_row_major { [height, 0] } else { [0, width] },
            depth: threads / (height * width),
        }
    }

    /// Has the block call `visit` on each element of `count` matrices that has a place in shared memory. `staged` gives
    /// that place for a row and a column of the first matrix, and `stride` is the way to the next.
    #[inline(always)]
    pub fn for_each<T: Copy>(
        self,
        matrices: Matrices<T>,
        count: u32,
        staged: impl Fn(u32, u32) -> Option<Shared<T>>,
        stride: u32,
        visit: impl Fn(Global<T>, Shared<T>),
    ) {
        let own @ Place { matrix: first, mut row, mut column } = self.within.place(thread_idx_x());
        let ([down, right], [rows, columns]) = (self.step, matrices.size());
        let line_step =
            i64::from(down) * matrices.first.row_stride + i64::from(right) * matrices.first.column_stride;
        let mut line = own.of(matrices);
        while (first < self.depth.min(count)) & (row < rows) & (column < columns) {
            keep_rolled();
            if let Some(staged) = staged(row, column) {
                let (mut matrix, mut global, mut staged) = (first, line, staged.at(first * stride));
                while matrix < count {
                    keep_rolled();
                    visit(global, staged);
                    global = global.offset(i64::from(self.depth) * matrices.batch_stride);
                    (matrix, staged) = (matrix + self.depth, staged.at(self.depth * stride));
                }
            }
            (row, column, line) = (row + down, column + right, line.offset(line_step));
        }
    }
}

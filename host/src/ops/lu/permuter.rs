//! Launches the kernels that apply pivots to the rows of other matrices.

use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::lu::permute::{self, Copying, Tracing};
use gpu_kernels::tile::{Element, TILE, Walk};

pub(super) struct Permuter<T> {
    trace: Function<Tracing>,
    copy: Function<Copying<T>>,
}

impl<T: Element> Permuter<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Ok(Self {
            trace: Function::own(ctx, permute::lu_origins::<f32>())?,
            copy: Function::own(ctx, permute::lu_permute())?,
        })
    }

    /// Finds each row's origin under the swaps, or under their inverse.
    ///
    /// # Safety
    /// The pivots and the origins must be valid for `count` matrices until the work ends.
    pub unsafe fn trace(
        &self,
        stream: Stream<'_>,
        pivots: Matrices<i32>,
        origins: Matrices<u32>,
        count: u32,
        is_inverse: bool,
    ) -> Result<()> {
        let grid = Grid::covering(count * origins.first.columns.next_multiple_of(TILE), permute::THREADS);
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe { self.trace.launch(stream, grid, Tracing { pivots, origins, count, is_inverse }) }
    }

    /// # Safety
    /// All three must be valid for `count` matrices until the work ends, and the origins have been traced.
    pub unsafe fn copy(
        &self,
        stream: Stream<'_>,
        [from, to]: [Matrices<T>; 2],
        origins: Matrices<u32>,
        count: u32,
    ) -> Result<()> {
        let order = Walk::over(to, count);
        // SAFETY: the caller's promise, and the grid is that of the sweep.
        unsafe {
            self.copy.launch(
                stream,
                Grid::new(order.blocks(), Walk::THREADS),
                Copying { from, to, origins, order },
            )
        }?;
        stream.end_stage("permutation")
    }
}

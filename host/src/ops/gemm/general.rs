//! `C = α·A·Bᵀ` for factors of any shape and strides, at the full precision of their type.
//!
//! Tiny and thin products would be mostly padding if they were packed, so the [tiny] and the [small] kernel take those.

use super::limited::{LimitedProduct, launch_small};
use super::{Ranges, Split};
use crate::plan::Carver;
use crate::runtime::{Context, Function, Grid, Layout, Result, Stream};
use gpu_kernels::gemm::{small, sum, tiny};
use gpu_kernels::tile::{Element, TILE, Walk};
use gpu_kernels::{Matrices, Matrix};
use simt::Global;

/// A C with no more entries than this, in all its matrices together, leaves the large kernels' blocks too few.
const FEW_ENTRIES: usize = 1 << 16;

/// Up to this many terms in a tile, with four more for each entry, a thread for each entry is quicker than a warp.
const TINY_WORK: u32 = 4000;

pub(crate) struct GeneralProduct<T> {
    size: [u32; 2],
    tiny: Option<Function<tiny::Args<T>>>,
    large: Option<LimitedProduct>,
    small: Function<small::Args<T>>,
    /// How the small kernel cuts its sums.
    ranges: u32,
    sum: Function<sum::Args<T>>,
}

impl<T: Element> GeneralProduct<T> {
    /// For up to `count` products of an m × k A and an n × k B. `split` is for f32.
    pub fn load(ctx: &Context, split: Split, count: usize, [m, n, k]: [u32; 3]) -> Result<Self> {
        let is_long = k > Ranges::LONGEST && count.saturating_mul(m as usize * n as usize) <= FEW_ENTRIES;
        let is_large = m.min(n) > TILE && k > 0 && !is_long;
        let is_tiny = k <= 2 * TILE && m.min(TILE) * n.min(TILE) * (k + 4) <= TINY_WORK;
        Ok(Self {
            tiny: is_tiny.then(|| Function::own(ctx, tiny::gemm_tiny())).transpose()?,
            size: [m, n],
            large: is_large.then(|| LimitedProduct::load::<T>(ctx, split, count, [m, n, k])).transpose()?,
            small: Function::own(ctx, small::gemm_small())?,
            ranges: if is_large {
                1
            } else {
                Ranges::new(count, [m, n, k.max(1)], Ranges::LONGEST, ctx.properties()).count
            },
            sum: Function::own(ctx, sum::gemm_sum())?,
        })
    }

    fn carve_ranges(&self, carver: &mut Carver, count: u32) -> Matrices<T> {
        carver.matrices(if self.ranges > 1 { count * self.ranges } else { 0 }, self.size[0], self.size[1])
    }

    pub fn workspace_bytes(&self, count: u32) -> usize {
        let for_ranges = || Carver::measure(|carver| self.carve_ranges(carver, count));
        self.large.as_ref().map_or_else(for_ranges, |large| large.workspace_bytes)
    }

    /// Takes C, A and B. Either factor may be one matrix for all.
    ///
    /// # Safety
    /// They must have the shapes that this was loaded for, and they and the workspace be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        [c, a, b]: [Matrices<T>; 3],
        alpha: f64,
        count: u32,
        workspace: Global<u8>,
    ) -> Result<()> {
        let (ranges, is_readable) = (self.ranges, !T::DTYPE.is_double() || suits_blas(a) && suits_blas(b));
        let entries = count as usize * self.size[0] as usize * self.size[1] as usize;
        let args = small::Args { a, b, c, alpha: T::from_f64(alpha), ranges };
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match (&self.tiny, &self.large) {
                _ if entries == 0 => Ok(()),
                (Some(tiny), _) if entries <= 1 << 30 => {
                    let args = tiny::Args { products: args, order: Walk::over(c, count), count };
                    tiny.launch(stream, Grid::covering(entries as u32, tiny::THREADS), args)
                }
                (_, Some(large)) if is_readable => large.launch(stream, [c, a, b], alpha, count, workspace),
                _ if ranges == 1 => launch_small(&self.small, stream, args, count),
                _ => {
                    let partial = self.carve_ranges(&mut Carver::new(workspace), count);
                    launch_small(&self.small, stream, small::Args { c: partial, ..args }, count)?;
                    let grid = Grid::covering(entries as u32, sum::THREADS);
                    self.sum.launch(stream, grid, sum::Args { partial, c, ranges, count })
                }
            }
        }?;
        stream.end_stage("products")
    }
}

/// A BLAS reads the same layouts that it writes.
pub(crate) fn suits_blas<T>(Matrices { first, batch_stride }: Matrices<T>) -> bool {
    let Matrix { rows, columns, row_stride, column_stride, .. } = first;
    let strides = [0, row_stride as isize, column_stride as isize];
    batch_stride >= 0 && Layout { shape: [1, rows as usize, columns as usize], strides }.is_writable()
}

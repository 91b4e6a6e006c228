//! The tiers that do a whole job in one launch.

use super::select::{LuTier, Shape};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::lu::small::{Job, tiny, warp};
use gpu_kernels::tile::Element;
use simt::warp::WARP_SIZE;

/// One warp goes through all the right-hand sides of its matrix. More than this are worth spreading over the GPU.
const MOST_VECTORS: usize = 128;

/// A kernel, and what the size of its blocks follows from.
pub(super) enum Small<T> {
    Tiny(Function<tiny::Args<T>>, tiny::Layout),
    Warp(Function<Job<T>>, u32),
}

impl<T: Element> Small<T> {
    /// `None` if the tier is no such one, or each of the `count` results has too many right-hand sides.
    pub fn load(
        ctx: &Context,
        shape: Shape,
        tier: LuTier,
        count: usize,
        vectors: usize,
    ) -> Result<Option<Self>> {
        let (Shape { m, n, .. }, fills_device) = (shape, Shape { count, ..shape }.is_many(ctx.properties()));
        let (tiny, layout) = tiny::kernel([m, n]);
        Ok(match tier {
            LuTier::Tiny
                if vectors <= if fills_device { MOST_VECTORS } else { layout.vectors() as usize } =>
            {
                Some(Self::Tiny(Function::own(ctx, tiny)?, layout))
            }
            LuTier::Tiny | LuTier::Warp if vectors <= MOST_VECTORS => {
                let has_many = vectors > warp::FEW_VECTORS;
                let kernel = if has_many { warp::lu_warp_solve() } else { warp::lu_warp() };
                Some(Self::Warp(Function::own(ctx, kernel)?, warp::shared_bytes::<T>(has_many)))
            }
            _ => None,
        })
    }

    /// # Safety
    /// The job must have the sizes that this was loaded for, and its memory be valid until the work ends.
    pub unsafe fn launch(&self, stream: Stream<'_>, job: Job<T>) -> Result<()> {
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match self {
                Self::Tiny(function, layout) => {
                    let grid =
                        Grid::covering(job.count, layout.threads()).shared_bytes(layout.shared_bytes(&job));
                    function.launch(stream, grid, tiny::Args::new(job, *layout))
                }
                Self::Warp(function, bytes) => {
                    function.launch(stream, Grid::new(job.count, WARP_SIZE).shared_bytes(*bytes), job)
                }
            }
        }?;
        stream.end_stage("factor and use")
    }
}

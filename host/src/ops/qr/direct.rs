//! The tiers in which one kernel factors whole matrices. The tree and the blocked driver are made of these.

use super::block_columns::BlockColumns;
use super::factorizer::Factorizer;
use super::on_chip::OnChip;
use super::one_launch::OneLaunch;
use super::shape::{Settings, Shape};
use super::small::Small;
use super::tier::QrTier;
use crate::plan::{Chunk, Select};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Factored;
use gpu_kernels::qr::job::Job;
use gpu_kernels::qr::{Problem, Product, tiny};
use gpu_kernels::tile::Element;
use simt::Global;

pub(super) fn built_in<T: Element>(ctx: &Context, shape: Shape) -> Result<Box<dyn Factorizer<T>>> {
    load(ctx, shape, shape.built_in::<T>(ctx.properties()))
}

/// Any tier that is not one of these stands for the built-in block columns.
pub(super) fn load<T: Element>(ctx: &Context, shape: Shape, tier: QrTier) -> Result<Box<dyn Factorizer<T>>> {
    Ok(match tier {
        QrTier::Tiny => Box::new(Tiny(Function::own(ctx, tiny::kernel(shape.m).map(|(_, kernel)| kernel))?)),
        QrTier::Small { threads } => Box::new(Small::load(ctx, shape, threads)?),
        QrTier::Narrow | QrTier::Fused => {
            Box::new(OneLaunch::load(Settings::new(ctx), tier, (shape, 0), Job::Factor, Product::Q)?)
        }
        QrTier::OnChip => Box::new(OnChip::load(ctx, shape)?),
        QrTier::BlockColumns(columns) => Box::new(BlockColumns::load(ctx, shape, columns)?),
        _ => Box::new(BlockColumns::built_in(ctx, shape)?),
    })
}

struct Tiny<T>(Function<tiny::Args<T>>);

impl<T: Element> Factorizer<T> for Tiny<T> {
    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, _: Global<u8>) -> Result<()> {
        let ([a, raw, tau], Chunk { status, count, .. }) = (chunk.first(), chunk);
        let grid = Grid::covering(count, tiny::THREADS)
            .shared_bytes(tiny::shared_bytes::<T>(a.first.rows, a.first.columns));
        let args = tiny::Args::new(Problem { a, factored: Factored { raw, tau }, status, count });
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe { self.0.launch(stream, grid, args) }?;
        stream.end_stage("factor")
    }
}

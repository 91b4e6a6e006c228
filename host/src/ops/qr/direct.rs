//! The tiers in which one kernel factors whole matrices. The tree and the blocked driver are made of these.

use super::block_columns::BlockColumns;
use super::one_launch::OneLaunch;
use super::shape::{Settings, Shape};
use super::small::Small;
use super::tier::QrTier;
use crate::plan::{Carver, Chunk, Select};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Factored;
use gpu_kernels::qr::job::Job;
use gpu_kernels::qr::{Problem, Product, tiny};
use gpu_kernels::tile::Element;
use simt::Global;

pub(super) enum Direct<T> {
    Tiny(Function<tiny::Args<T>>),
    Small(Small<T>),
    OneLaunch(OneLaunch<T>),
    BlockColumns(BlockColumns<T>),
}

impl<T: Element> Direct<T> {
    pub fn built_in(ctx: &Context, shape: Shape) -> Result<Self> {
        Self::load(ctx, shape, shape.built_in::<T>(ctx.properties()))
    }

    /// Any tier that is not one of these stands for the built-in block columns.
    pub fn load(ctx: &Context, shape: Shape, tier: QrTier) -> Result<Self> {
        match tier {
            QrTier::Tiny => {
                Function::own(ctx, tiny::kernel(shape.m).map(|(_, kernel)| kernel)).map(Self::Tiny)
            }
            QrTier::Small { threads } => Small::load(ctx, shape, threads).map(Self::Small),
            QrTier::Narrow | QrTier::Fused => {
                OneLaunch::load(Settings::new(ctx), tier, (shape, 0), Job::Factor, Product::Q)
                    .map(Self::OneLaunch)
            }
            QrTier::BlockColumns { config, sub_batch, peel } => {
                BlockColumns::load(ctx, shape, config, sub_batch, peel).map(Self::BlockColumns)
            }
            _ => BlockColumns::built_in(ctx, shape).map(Self::BlockColumns),
        }
    }

    pub fn workspace_bytes(&self, count: u32) -> usize {
        match self {
            Self::Tiny(_) | Self::OneLaunch(_) => 0,
            Self::Small(kernels) => Carver::measure(|carver| kernels.carve(carver, count)),
            Self::BlockColumns(kernels) => Carver::measure(|carver| kernels.carve(carver, count)),
        }
    }

    /// Takes A, and gives the raw form and τ.
    ///
    /// # Safety
    /// As for [`Operation::launch`](crate::plan::Operation::launch).
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        chunk: Chunk<'_, T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let ([a, raw, tau], Chunk { status, count, .. }) = (chunk.first(), chunk);
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe {
            match self {
                Self::Tiny(function) => {
                    let bytes = tiny::shared_bytes::<T>(a.first.rows, a.first.columns);
                    let args = tiny::Args::new(Problem { a, factored: Factored { raw, tau }, status, count });
                    function.launch(
                        stream,
                        Grid::covering(count, tiny::THREADS).shared_bytes(bytes),
                        args,
                    )?;
                    stream.end_stage("factor")
                }
                Self::Small(kernels) => kernels.launch(stream, chunk, workspace),
                Self::OneLaunch(kernel) => {
                    kernel.launch(stream, [Some(a), Some(raw), Some(tau), None, None], chunk)
                }
                Self::BlockColumns(kernels) => kernels.launch(stream, chunk, workspace),
            }
        }
    }
}

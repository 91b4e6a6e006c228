//! The factorization, LAPACK's `geqrf`: loads the kernels of a tier, and launches them.

use super::block_columns::BlockColumns;
use super::narrow::Narrow;
use super::select::{QrTier, Settings, Shape, most_in_a_launch};
use super::small::Small;
use crate::plan::{Carver, Chunk, Limits, Operand, Operation, Select, Signature};
use crate::runtime::{Error, Function, Grid, Result, Stream};
use gpu_kernels::Factored;
use gpu_kernels::qr::narrow::Job;
use gpu_kernels::qr::{Problem, Product, tiny};
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// Takes A, and gives the raw form and τ.
pub(super) struct Geqrf<T> {
    shape: Shape,
    tier: QrTier,
    kernels: Kernels<T>,
}

enum Kernels<T> {
    Tiny(Function<tiny::Args<T>>),
    Small(Small<T>),
    Narrow(Narrow<T>),
    BlockColumns(BlockColumns<T>),
}

impl<T: Element> Geqrf<T> {
    pub fn load(settings @ Settings { ctx, .. }: Settings<'_>, shape: [usize; 3]) -> Result<Self> {
        let shape @ Shape { m, .. } = settings.shape::<T>(shape)?;
        let tier = shape.select::<T>(ctx, settings.tier)?;
        let kernels = match tier {
            QrTier::Tiny => Kernels::Tiny(Function::own(ctx, tiny::kernel(m).map(|(_, kernel)| kernel))?),
            QrTier::Small { threads } => Kernels::Small(Small::load(ctx, shape, threads)?),
            QrTier::Narrow => {
                let kernel = Narrow::load(
                    Settings { tier: Some(tier), ..settings },
                    shape,
                    0,
                    Job::Factor,
                    Product::Q,
                )?;
                Kernels::Narrow(
                    kernel.ok_or_else(|| Error::InvalidInput("the matrices are not narrow".into()))?,
                )
            }
            QrTier::Products { .. } => {
                let tier = Some(shape.block_columns::<T>(ctx.properties()));
                return Self::load(
                    Settings { tier, ..settings },
                    [shape.count, m as usize, shape.n as usize],
                );
            }
            QrTier::BlockColumns { config, sub_batch, peel } => {
                Kernels::BlockColumns(BlockColumns::load(ctx, shape, config, sub_batch, peel)?)
            }
        };
        Ok(Self { shape, tier, kernels })
    }
}

impl<T: Element> Operation<T> for Geqrf<T> {
    fn signature(&self) -> Signature {
        let (count, [m, n]) = (self.shape.count, [self.shape.m, self.shape.n].map(|length| length as usize));
        let [a, raw] = ["input", "output"].map(|name| Operand::matrices::<T>(name, [count, m, n]));
        Signature::new(count, vec![a], vec![raw, Operand::values::<T>("array of τ", count, m.min(n))])
    }

    fn limits(&self) -> Limits {
        let Shape { m, n, .. } = self.shape;
        let allowance = m as usize * n as usize * size_of::<T>() / 2;
        Limits { allowance, most: most_in_a_launch(m, n), ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        match &self.kernels {
            Kernels::Tiny(_) | Kernels::Narrow(..) => 0,
            Kernels::Small(kernels) => Carver::measure(|carver| kernels.carve(carver, count)),
            Kernels::BlockColumns(kernels) => Carver::measure(|carver| kernels.carve(carver, count)),
        }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, raw, tau], Chunk { status, count, .. }) = (chunk.first(), chunk);
        let problem = Problem { a, factored: Factored { raw, tau }, status, count };
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match &self.kernels {
                Kernels::Tiny(function) => {
                    let bytes = tiny::shared_bytes::<T>(self.shape.m, self.shape.n);
                    let grid = Grid::covering(count, tiny::THREADS).shared_bytes(bytes);
                    function.launch(stream, grid, tiny::Args::new(problem))?;
                }
                Kernels::Small(kernels) => return kernels.launch(stream, chunk, workspace),
                Kernels::Narrow(kernel) => {
                    return kernel.launch(stream, [Some(a), Some(raw), Some(tau), None, None], chunk);
                }
                Kernels::BlockColumns(kernels) => return kernels.launch(stream, chunk, workspace),
            }
        }
        stream.end_stage("factor")
    }
}

impl<T> fmt::Display for Geqrf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}

//! The factorization, LAPACK's `geqrf`: loads the kernels of a tier, and launches them.

use super::blocked::geqrf::{Blocked, Sizes};
use super::direct;
use super::factorizer::Factorizer;
use super::peeled::Peeled;
use super::shape::{Settings, Shape, most_in_a_launch};
use super::tier::QrTier;
use super::tree::Tree;
use super::wide::geqrf::WideGeqrf;
use crate::plan::{Chunk, Limits, Operand, Operation, Select, Signature};
use crate::runtime::{Result, Stream};
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// Takes A, and gives the raw form and τ.
pub(crate) struct Geqrf<T> {
    shape: Shape,
    tier: QrTier,
    kernels: Box<dyn Factorizer<T>>,
}

impl<T: Element> Geqrf<T> {
    pub fn load(settings @ Settings { ctx, .. }: Settings<'_>, shape: [usize; 3]) -> Result<Self> {
        let shape = settings.shape::<T>(shape)?;
        let tier = shape.select::<T>(ctx, settings.tier)?;
        let tier = if tier.can_run::<T>(ctx) { tier } else { shape.by_block_columns::<T>(ctx.properties()) };
        let kernels: Box<dyn Factorizer<T>> = match tier {
            QrTier::Tree(sizes) => Box::new(Tree::load(ctx, shape, Some(sizes))?),
            QrTier::Blocked { width, tail, look_ahead, tree } => {
                Box::new(Blocked::load(ctx, shape, Sizes { width, tail, look_ahead, tree })?)
            }
            QrTier::Wide { tail, sharers } => Box::new(WideGeqrf::load(ctx, shape, tail, sharers)?),
            QrTier::Peeled { columns } => Box::new(Peeled::load(settings, shape, columns)?),
            _ => direct::load(ctx, shape, tier)?,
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
        // The drivers keep copies of the matrices, or of their panels.
        let has_copies = matches!(
            self.tier,
            QrTier::Tree(_) | QrTier::Blocked { .. } | QrTier::Wide { .. } | QrTier::Peeled { .. }
        );
        let allowance = m as usize * n as usize * size_of::<T>() / 2 * if has_copies { 7 } else { 1 };
        Limits { allowance, most: most_in_a_launch(m, n).min(self.kernels.most()), ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        self.kernels.workspace_bytes(count)
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.kernels.launch(stream, chunk, workspace) }
    }
}

impl<T> fmt::Display for Geqrf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}

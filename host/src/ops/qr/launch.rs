//! The factorization, LAPACK's `geqrf`: loads the kernels of a tier, and launches them.

use super::blocked::geqrf::{Blocked, Sizes};
use super::direct::Direct;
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
pub(super) struct Geqrf<T> {
    shape: Shape,
    tier: QrTier,
    kernels: Kernels<T>,
}

enum Kernels<T> {
    Direct(Direct<T>),
    Tree(Box<Tree<T>>),
    Blocked(Blocked<T>),
    Wide(WideGeqrf<T>),
    Peeled(Box<Peeled<T>>),
}

impl<T: Element> Geqrf<T> {
    pub fn load(settings @ Settings { ctx, .. }: Settings<'_>, shape: [usize; 3]) -> Result<Self> {
        let shape = settings.shape::<T>(shape)?;
        let tier = shape.select::<T>(ctx, settings.tier)?;
        let tier = if tier.can_run::<T>(ctx) { tier } else { shape.by_block_columns::<T>(ctx.properties()) };
        let kernels = match tier {
            QrTier::Tree(sizes) => Kernels::Tree(Box::new(Tree::load(ctx, shape, Some(sizes))?)),
            QrTier::Blocked { width, tail, look_ahead, tree } => {
                Kernels::Blocked(Blocked::load(ctx, shape, Sizes { width, tail, look_ahead, tree })?)
            }
            QrTier::Wide { tail, sharers } => Kernels::Wide(WideGeqrf::load(ctx, shape, tail, sharers)?),
            QrTier::Peeled { columns } => Kernels::Peeled(Box::new(Peeled::load(settings, shape, columns)?)),
            _ => Kernels::Direct(Direct::load(ctx, shape, tier)?),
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
        let limits = Limits { allowance, most: most_in_a_launch(m, n), ..Limits::NONE };
        // The drivers keep copies of the matrices, or of their panels.
        let with_copies = Limits { allowance: 7 * allowance, ..limits };
        match &self.kernels {
            Kernels::Direct(_) => limits,
            Kernels::Tree(tree) => with_copies.at_most(tree.most()),
            Kernels::Blocked(blocked) => with_copies.at_most(blocked.most()),
            Kernels::Wide(_) => with_copies,
            Kernels::Peeled(peeled) => peeled.limits().at_most(limits.most),
        }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        match &self.kernels {
            Kernels::Direct(direct) => direct.workspace_bytes(count),
            Kernels::Tree(tree) => tree.workspace_bytes(count),
            Kernels::Blocked(blocked) => blocked.workspace_bytes(count),
            Kernels::Wide(wide) => wide.workspace_bytes(count),
            Kernels::Peeled(peeled) => peeled.workspace_bytes(count),
        }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.kernels {
                Kernels::Direct(direct) => direct.launch(stream, chunk, workspace),
                Kernels::Tree(tree) => tree.launch(stream, chunk, workspace),
                Kernels::Blocked(blocked) => blocked.launch(stream, chunk, workspace),
                Kernels::Wide(wide) => wide.launch(stream, chunk, workspace),
                Kernels::Peeled(peeled) => peeled.launch(stream, chunk, workspace),
            }
        }
    }
}

impl<T> fmt::Display for Geqrf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}

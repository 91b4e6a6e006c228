//! The eigendecomposition, LAPACK's `syev`: loads the kernels of a tier, and launches them.

use super::on_chip::OnChip;
use super::select::{EighTier, Shape};
use super::syevd::Syevd;
use crate::plan::{Carver, Chunk, Limits, Operand, Operation, Precision, Select, Signature, Triangle};
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::eigh::Problem;
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// Keeps the index of each element of a chunk's scratch arrays within 32 bits.
const MOST_ROWS: usize = 1 << 25;

/// Takes A, and gives the eigenvalues, and the eigenvectors if they are wanted.
pub(crate) struct Syev<T> {
    shape: Shape,
    triangle: Triangle,
    tier: EighTier,
    multiprocessors: usize,
    kernels: Kernels<T>,
}

enum Kernels<T> {
    OnChip(OnChip<T>),
    Reduce(Box<Syevd<T>>),
}

impl<T: Element> Syev<T> {
    /// For the lower triangles of `count` matrices of order `n`, as a part of another operation.
    pub fn of_lower(ctx: &Context, count: usize, n: u32, vectors: bool) -> Result<Self> {
        let shape = Shape { count, n, vectors, precision: Precision::Accurate };
        Self::load(ctx, shape, Triangle::Lower, shape.select::<T>(ctx, None)?)
    }

    pub(super) fn load(ctx: &Context, shape: Shape, triangle: Triangle, tier: EighTier) -> Result<Self> {
        let kernels = match tier {
            EighTier::Reduce(sizes) if shape.n > sizes.leaf => {
                Kernels::Reduce(Box::new(Syevd::load(ctx, shape, sizes)?))
            }
            // With no elements there are only statuses to write, which the tiny kernel does.
            _ => {
                Kernels::OnChip(OnChip::load(ctx, if shape.n == 0 { EighTier::Tiny } else { tier }, shape.n)?)
            }
        };
        Ok(Self {
            shape,
            triangle,
            tier,
            multiprocessors: ctx.properties().multiprocessors as usize,
            kernels,
        })
    }
}

impl<T: Element> Operation<T> for Syev<T> {
    fn signature(&self) -> Signature {
        let (count, n) = (self.shape.count, self.shape.n as usize);
        let [a, vectors] = ["input", "output"].map(|name| Operand::matrices::<T>(name, [count, n, n]));
        let mut outputs = vec![Operand::values::<T>("array of eigenvalues", count, n)];
        outputs.extend(self.shape.vectors.then_some(vectors));
        Signature::new(count, vec![a], outputs)
    }

    fn limits(&self) -> Limits {
        let n = self.shape.n as usize;
        Limits {
            allowance: 3 * n * n * size_of::<T>(),
            most: (MOST_ROWS / n.max(1)).min(if let Kernels::Reduce(syevd) = &self.kernels {
                syevd.most()
            } else {
                usize::MAX
            }),
            wave: self.multiprocessors,
        }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        match &self.kernels {
            Kernels::OnChip(_) => 0,
            Kernels::Reduce(syevd) => Carver::measure(|carver| syevd.carve(carver, count)),
        }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, values], Chunk { status, count, .. }) = (chunk.first(), chunk);
        let vectors = if self.shape.vectors { chunk.last() } else { values.part(0..0, 0..0) };
        let problem = Problem { a: self.triangle.as_lower(a), values, vectors, status, count };
        // SAFETY: the caller's promise.
        unsafe {
            match &self.kernels {
                Kernels::OnChip(on_chip) => on_chip.launch(stream, problem, false),
                Kernels::Reduce(syevd) => syevd.launch(stream, problem, workspace),
            }
        }
    }
}

impl<T> fmt::Display for Syev<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}

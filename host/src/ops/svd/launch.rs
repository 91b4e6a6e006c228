//! The decomposition, LAPACK's `gesvd`: loads the kernels of a tier, turns wide matrices over, and launches.

use super::by_eigh::ByEigh;
use super::gram::Gram;
use super::jacobi::Jacobi;
use super::method::Method;
use super::newton_schulz::NewtonSchulz;
use super::scaler::Scaler;
use super::select::{Shape, SvdMethod, SvdTier};
use super::tall::Tall;
use crate::plan::{Carver, Chunk, Counters, Limits, Operand, Operation, Report, Reporter, Signature};
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::svd::Problem;
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// Takes A, and gives U, the singular values and Vᵀ, or the values alone.
pub(super) struct Gesvd<T> {
    shape: Shape,
    is_wide: bool,
    tier: SvdTier,
    method: Box<dyn Method<T>>,
}

impl<T: Element> Gesvd<T> {
    pub fn load(ctx: &Context, shape: Shape, is_wide: bool, tier: SvdTier) -> Result<Self> {
        let lacks_blas = tier.method == SvdMethod::Gram && ctx.device().start_blas().is_err();
        let tier = if lacks_blas { shape.by_newton_schulz() } else { tier };
        let inner = shape.after(tier.starts_with_qr);
        let mut method: Box<dyn Method<T>> = match tier.method {
            _ if shape.n == 0 => Box::new(Empty(Scaler::load(ctx)?, Reporter::load(ctx)?)),
            SvdMethod::Jacobi { lanes } => Box::new(Jacobi::load(ctx, inner, lanes)?),
            SvdMethod::Gram => Box::new(ByEigh::load(ctx, inner, Box::new(Gram::load(ctx, inner)?))?),
            SvdMethod::NewtonSchulz => {
                Box::new(ByEigh::load(ctx, inner, Box::new(NewtonSchulz::load(ctx, inner)?))?)
            }
        };
        if tier.starts_with_qr && shape.n > 0 {
            method = Box::new(Tall::load(ctx, shape, method)?);
        }
        Ok(Self { shape, is_wide, tier, method })
    }
}

/// U, the singular values and Vᵀ, for matrices of a shape.
pub(super) fn factors<T: Element>([count, m, n]: [usize; 3], complete: bool) -> [Operand; 3] {
    let [left, right] = if complete { [m, n] } else { [m.min(n); 2] };
    [
        Operand::matrices::<T>("U", [count, m, left]),
        Operand::values::<T>("array of singular values", count, m.min(n)),
        Operand::matrices::<T>("Vᵀ", [count, right, n]),
    ]
}

impl<T: Element> Operation<T> for Gesvd<T> {
    fn signature(&self) -> Signature {
        let [count, m, n] = self.shape.lengths();
        let a = if self.is_wide { [count, n, m] } else { [count, m, n] };
        let all = factors::<T>(a, self.shape.complete);
        let outputs = if self.shape.vectors { all.into() } else { vec![all[1]] };
        Signature::new(count, vec![Operand::matrices::<T>("input", a)], outputs)
    }

    fn limits(&self) -> Limits {
        let [_, m, n] = self.shape.lengths();
        Limits { allowance: 8 * m * n * size_of::<T>(), most: self.method.most(), ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        self.method.workspace_bytes(count)
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a], Chunk { inherited, status, count, .. }) = (chunk.first(), chunk);
        let nothing = a.part(0..0, 0..0);
        let [_, u, values, vt] =
            if self.shape.vectors { chunk.first() } else { [a, nothing, chunk.last(), nothing] };
        let [a, u, v] =
            if self.is_wide { [a.transposed(), vt.transposed(), u] } else { [a, u, vt.transposed()] };
        // SAFETY: the caller's promise.
        unsafe {
            self.method.launch(stream, Problem { a, u, values, v, inherited, status, count }, workspace)
        }
    }
}

impl<T> fmt::Display for Gesvd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}

/// For matrices with no columns. They only have statuses, and perhaps an identity as their U.
struct Empty<T>(Scaler<T, T>, Reporter<T>);

impl<T: Element> Method<T> for Empty<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| Counters::carve(carver, count, 0))
    }

    unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>, workspace: Global<u8>) -> Result<()> {
        let (Self(scaler, reporter), Problem { u, status, count, .. }) = (self, problem);
        let (chunk, counters) =
            (Chunk::new(&[], status, count), Counters::carve(&mut Carver::new(workspace), count, 0));
        // SAFETY: the caller's promise.
        unsafe {
            reporter
                .around(stream, chunk, counters, Report::on(u), || scaler.set_diagonal(stream, u, 1.0, count))
        }
    }
}

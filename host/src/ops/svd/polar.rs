//! The polar decomposition from the singular one: `A = (U·Vᵀ)·(V·Σ·Vᵀ)`.

use super::launch::factors;
use super::mirror::Mirror;
use crate::ops::gemm::{GeneralProduct, Split};
use crate::ops::qr::most_in_a_launch;
use crate::plan::{Carver, Chunk, Counters, Limits, Operand, Operation, Report, Reporter, Signature};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::svd::weigh::{self, Cutoff};
use gpu_kernels::tile::{Element, Walk};
use simt::Global;
use std::fmt;

/// Takes the reduced factors, and gives the orthogonal factor and the symmetric one.
pub(super) struct Polar<T> {
    a: [usize; 3],
    /// For each of those.
    products: [GeneralProduct<T>; 2],
    weigh: Function<weigh::Args<T>>,
    mirror: Mirror<T>,
    reporter: Reporter<T>,
}

impl<T: Element> Polar<T> {
    pub fn load(ctx: &Context, a @ [count, m, n]: [usize; 3]) -> Result<Self> {
        let product = |rows: usize| {
            GeneralProduct::load(ctx, Split::Tf32, count, [rows, n, m.min(n)].map(|x| x as u32))
        };
        Ok(Self {
            a,
            products: [product(m)?, product(n)?],
            weigh: Function::own(ctx, weigh::svd_weigh())?,
            mirror: Mirror::load(ctx)?,
            reporter: Reporter::load(ctx)?,
        })
    }

    /// The counters, `Σ·Vᵀ`, and the products' workspace.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, Matrices<T>, Global<u8>) {
        let ([_, m, n], [first, second]) =
            (self.a, self.products.each_ref().map(|x| x.workspace_bytes(count)));
        (
            Counters::carve(carver, count, 0),
            carver.matrices(count, m.min(n) as u32, n as u32),
            carver.take(first.max(second)),
        )
    }
}

impl<T: Element> Operation<T> for Polar<T> {
    fn signature(&self) -> Signature {
        let [count, m, n] = self.a;
        let outputs = [("orthogonal factor", m), ("symmetric factor", n)];
        let outputs = outputs.map(|(name, rows)| Operand::matrices::<T>(name, [count, rows, n]));
        Signature::new(count, factors::<T>(self.a, false).into(), outputs.into())
    }

    fn limits(&self) -> Limits {
        let [_, m, n] = self.a.map(|length| length as u32);
        Limits::NONE.at_most(most_in_a_launch(m.max(n), n))
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([u, values, vt, orthogonal, symmetric], count) = (chunk.first(), chunk.count);
        let (counters, weighed, scratch) = self.carve(&mut Carver::new(workspace), count);
        let (failures, order, cutoff) =
            (counters.failures, Walk::over(weighed, count), Cutoff { relative: T::ZERO, absolute: T::ZERO });
        // SAFETY: the caller's promise.
        let work = || unsafe {
            let args = weigh::Args { from: vt, to: weighed, order, values, cutoff, failures, divides: false };
            let blocks = if values.first.columns == 0 { 0 } else { order.blocks() };
            self.weigh.launch(stream, Grid::new(blocks, Walk::THREADS), args)?;
            self.products[0].launch(stream, [orthogonal, u, vt.transposed()], 1.0, count, scratch)?;
            self.products[1].launch(
                stream,
                [symmetric, weighed.transposed(), vt.transposed()],
                1.0,
                count,
                scratch,
            )?;
            self.mirror.launch(stream, [symmetric; 2], count)
        };
        let report = Report { results: [symmetric, orthogonal], ..Report::on(symmetric) };
        // SAFETY: the caller's promise.
        unsafe { self.reporter.around(stream, chunk, counters, report, work) }
    }
}

impl<T> fmt::Display for Polar<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("products")
    }
}

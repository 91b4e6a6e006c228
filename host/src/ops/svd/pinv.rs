//! The pseudo-inverse `V·Σ⁺·Uᵀ` from the factors, or its product with B: the second half of LAPACK's `gelsd`.

use super::launch::factors;
use super::scaler::Scaler;
use crate::ops::gemm::{GeneralProduct, Split};
use crate::ops::qr::most_in_a_launch;
use crate::plan::{Carver, Chunk, Counters, Limits, Operand, Operation, Report, Reporter, Signature};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::status::{Loss, watch};
use gpu_kernels::svd::weigh::{self, Cutoff};
use gpu_kernels::tile::{Element, Walk};
use simt::Global;
use std::fmt;

/// What a pseudo-inverse is made with.
#[derive(Clone, Copy)]
pub(super) struct Settings<T> {
    /// Whether the factors are square.
    pub complete: bool,
    pub cutoff: Cutoff<T>,
    pub loss: Loss,
}

/// Takes U, the singular values, Vᵀ and any B, and gives X.
pub(super) struct Pinv<T> {
    a: [usize; 3],
    b: Option<[usize; 3]>,
    settings: Settings<T>,
    /// `Uᵀ·B`.
    projection: Option<GeneralProduct<T>>,
    weigh: Function<weigh::Args<T>>,
    product: GeneralProduct<T>,
    scaler: Scaler<T, T>,
    watch: Function<watch::Args<T>>,
    reporter: Reporter<T>,
}

impl<T: Element> Pinv<T> {
    /// For the factors of matrices of shape `a`, which may be one for all of `b`.
    pub fn load(ctx: &Context, a: [usize; 3], b: Option<[usize; 3]>, settings: Settings<T>) -> Result<Self> {
        let [count, _, columns] = b.unwrap_or([a[0], a[1], a[1]]);
        let [m, n, k, columns] = [a[1], a[2], a[1].min(a[2]), columns].map(|length| length as u32);
        let product = |lengths| GeneralProduct::load(ctx, Split::Tf32, count, lengths);
        Ok(Self {
            a,
            b,
            settings,
            projection: b.map(|_| product([k, columns, m])).transpose()?,
            weigh: Function::own(ctx, weigh::svd_weigh())?,
            product: product([n, columns, k])?,
            scaler: Scaler::load(ctx)?,
            watch: Function::own(ctx, watch::watch())?,
            reporter: Reporter::load(ctx)?,
        })
    }

    /// The shape of X.
    fn x(&self) -> [usize; 3] {
        let [count, m, n] = self.a;
        self.b.map_or([count, n, m], |[count, _, columns]| [count, n, columns])
    }

    /// The counters, `Σ⁺·Uᵀ·B` or `Σ⁺·Vᵀ`, and the products' workspace.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, Matrices<T>, Global<u8>) {
        let (k, columns) = (self.a[1].min(self.a[2]), self.b.unwrap_or(self.a)[2]);
        let scratch =
            self.projection.iter().chain([&self.product]).map(|product| product.workspace_bytes(count));
        (
            Counters::carve(carver, count, 0),
            carver.matrices(count, k as u32, columns as u32),
            carver.take(scratch.fold(0, usize::max)),
        )
    }
}

impl<T: Element> Operation<T> for Pinv<T> {
    fn signature(&self) -> Signature {
        let b = self.b.map(|b| Operand::matrices::<T>("right-hand side", b));
        let inputs = factors::<T>(self.a, self.settings.complete).into_iter().chain(b).collect();
        Signature::new(self.x()[0], inputs, vec![Operand::matrices::<T>("output", self.x())])
    }

    fn limits(&self) -> Limits {
        let ([_, m, n], [_, _, columns]) = (self.a, self.x());
        let most =
            most_in_a_launch(m.max(n) as u32, if self.b.is_some() { columns } else { m.min(n) } as u32);
        Limits { allowance: n * columns * size_of::<T>(), most, ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([u, values, vt, b], x, count) = (chunk.first(), chunk.last(), chunk.count);
        let (counters, weighed, scratch) = self.carve(&mut Carver::new(workspace), count);
        let (k, failures, Settings { cutoff, loss, .. }) =
            (values.first.columns, counters.failures, self.settings);
        let (u, vt) = (u.part(0..u.first.rows, 0..k), vt.part(0..k, 0..vt.first.columns));
        let watch = |matrices, is_input| {
            let order = Walk::over(matrices, count);
            let (grid, args) = (
                Grid::new(order.blocks(), Walk::THREADS),
                watch::Args { matrices, order, failures, is_input },
            );
            // SAFETY: the caller's promise.
            unsafe { self.watch.launch(stream, grid, args) }
        };
        // SAFETY: the caller's promise.
        let work = || unsafe {
            if k == 0 {
                return self.scaler.set_diagonal(stream, x, 0.0, count);
            }
            let (mut from, mut factors) = (vt, [weighed.transposed(), u]);
            if let Some(projection) = &self.projection {
                watch(b, true)?;
                projection.launch(stream, [weighed, u.transposed(), b.transposed()], 1.0, count, scratch)?;
                (from, factors) = (weighed, [vt.transposed(), weighed.transposed()]);
            }
            let order = Walk::over(weighed, count);
            let args = weigh::Args { from, to: weighed, order, values, cutoff, failures, divides: true };
            self.weigh.launch(stream, Grid::new(order.blocks(), Walk::THREADS), args)?;
            self.product.launch(stream, [x, factors[0], factors[1]], 1.0, count, scratch)?;
            watch(x, false)
        };
        let report = Report { loss: if self.b.is_some() { loss } else { Loss::Matrix }, ..Report::on(x) };
        // SAFETY: the caller's promise.
        unsafe { self.reporter.around(stream, chunk, counters, report, work) }
    }
}

impl<T> fmt::Display for Pinv<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("products")
    }
}

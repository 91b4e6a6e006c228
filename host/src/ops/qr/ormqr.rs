//! Products with Q, LAPACK's `ormqr`, and Q itself, its `orgqr`.

use super::applier::{Applier, Counts};
use super::block_column_product::BlockColumnProduct;
use super::blocked::ormqr::BlockedProduct;
use super::larfb::Larfb;
use super::one_launch::OneLaunch;
use super::select_product::ProductShape;
use super::shape::{Settings, Shape, most_in_a_launch};
use super::small::SmallProduct;
use super::tier::{ColumnPlan, QrTier};
use super::wide::Wide;
use crate::plan::{
    Carver, Chunk, Counters, Limits, Operand, Operation, Report, Reporter, Select, Side, Signature,
};
use crate::runtime::{Context, Result, Stream, require};
use gpu_kernels::Factored;
use gpu_kernels::qr::job::Job;
use gpu_kernels::qr::{Application, Product};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// Takes the raw form, τ and B, and gives the product. For Q itself there is no B.
pub(crate) struct Ormqr<T> {
    /// Of the raw form, which may be one matrix for all. Only its first `reflectors` columns count.
    factor: Shape,
    reflectors: u32,
    /// Of the product, as it is with Q on the left.
    x: Shape,
    side: Side,
    product: Product,
    loss: Loss,
    tier: QrTier,
    kernels: Kernels<T>,
}

enum Kernels<T> {
    OneLaunch(OneLaunch<T>),
    Reported(Box<dyn Applier<T>>, Reporter<T>),
}

impl<T: Element> Ormqr<T> {
    /// `Q·B` or `Qᵀ·B`, with all the reflectors of factors of this shape.
    pub fn left(settings: Settings<'_>, factor: [usize; 3], b: [usize; 3], transpose: bool) -> Result<Self> {
        Self::load(settings, (factor, usize::MAX), b, Side::Left, transpose)
    }

    /// The same from either side, with at most this many reflectors.
    pub fn load(
        settings: Settings<'_>,
        factor: ([usize; 3], usize),
        b @ [count, rows, columns]: [usize; 3],
        side: Side,
        transpose: bool,
    ) -> Result<Self> {
        // `B·Q` is the transpose of `Qᵀ·Bᵀ`.
        let b = if side == Side::Left { b } else { [count, columns, rows] };
        let product = if transpose == (side == Side::Left) { Product::QTransposed } else { Product::Q };
        Ok(Self { side, ..Self::with(settings, factor, b, product)? })
    }

    /// `Q·B` for a B of the factors' shape, which may be known to be upper triangular. It keeps no copy of the reflectors.
    pub(super) fn lean(ctx: &Context, x: Shape, is_triangle: bool) -> Result<Self> {
        let product = if is_triangle { Product::QOfTriangle } else { Product::Q };
        let shape = ProductShape { x, reflectors: x.reflectors(), product, allows_products: true };
        let settings =
            Settings { tier: Some(shape.without_wide_blocks::<T>(ctx.properties())), ..Settings::new(ctx) };
        let size = [x.count, x.m as usize, x.n as usize];
        Self::with(settings, (size, usize::MAX), size, product)
    }

    /// The first `columns` columns of Q.
    pub fn orgqr(settings: Settings<'_>, factor: ([usize; 3], usize), columns: usize) -> Result<Self> {
        let [count, m, n] = factor.0;
        require!(columns <= m, "the Q of matrices of {m} × {n} has at most {m} columns, and not {columns}");
        Self::with(
            Settings { loss: Loss::Matrix, ..settings },
            factor,
            [count, m, columns],
            Product::Identity,
        )
    }

    fn with(
        settings @ Settings { ctx, loss, tier, .. }: Settings<'_>,
        (factor, most_reflectors): ([usize; 3], usize),
        x: [usize; 3],
        product: Product,
    ) -> Result<Self> {
        require_fit(factor, x)?;
        let (factor, x) = (settings.shape::<T>(factor)?, settings.shape::<T>(x)?);
        let reflectors = most_reflectors.min(factor.reflectors() as usize) as u32;
        let shape = ProductShape { x, reflectors, product, allows_products: settings.allows_products };
        // A factorization's tier holds for its Q too, where it can.
        let forced = tier.filter(|&tier| shape.allows::<T>(tier, ctx.properties()));
        let tier = shape.select::<T>(ctx, forced)?;
        let tier =
            if tier.can_run::<T>(ctx) { tier } else { shape.without_wide_blocks::<T>(ctx.properties()) };
        let reported = |applier| Reporter::load(ctx).map(|reporter| Kernels::Reported(applier, reporter));
        let kernels = match tier {
            QrTier::Narrow | QrTier::Fused => {
                OneLaunch::load(settings, tier, (shape.v(), x.n), Job::Multiply, product)
                    .map(Kernels::OneLaunch)
            }
            QrTier::BlockColumns(ColumnPlan { config, .. }) => {
                reported(Box::new(BlockColumnProduct::load(ctx, factor.count, shape, config)?))
            }
            QrTier::Products { width } => {
                reported(Box::new(Larfb::load(ctx, x, reflectors, width, product)?))
            }
            QrTier::Wide { sharers, .. } => {
                reported(Box::new(Wide::load::<T>(ctx, x, reflectors, product, sharers)?))
            }
            QrTier::Blocked { width, .. } => {
                reported(Box::new(BlockedProduct::load(ctx, factor.count, shape, width)?))
            }
            _ => reported(Box::new(SmallProduct::load(ctx, x.m)?)),
        }?;
        Ok(Self { factor, reflectors, x, side: Side::Left, product, loss, tier, kernels })
    }

    fn counts(&self, products: u32) -> Counts {
        Counts { factors: if self.factor.count == 1 { 1 } else { products }, products }
    }

    fn carve(&self, carver: &mut Carver, applier: &dyn Applier<T>, count: u32) -> (Counters, Global<u8>) {
        let counts = self.counts(count);
        (
            Counters::carve(carver, count, applier.counters(counts)),
            carver.take(applier.workspace_bytes(counts)),
        )
    }
}

impl<T: Element> Operation<T> for Ormqr<T> {
    fn signature(&self) -> Signature {
        let (factors, Shape { count, m, n, .. }) = (self.factor.count, self.x);
        let [rows, columns] =
            (if self.side == Side::Left { [m, n] } else { [n, m] }).map(|length| length as usize);
        let [b, x] = ["input", "output"].map(|name| Operand::matrices::<T>(name, [count, rows, columns]));
        let mut inputs = vec![
            Operand::matrices::<T>("raw form", [factors, m as usize, self.factor.n as usize]),
            Operand::values::<T>("array of τ", factors, self.reflectors as usize),
        ];
        inputs.extend((self.product != Product::Identity).then_some(b));
        Signature::new(count, inputs, vec![x])
    }

    fn limits(&self) -> Limits {
        let (m, n, columns) = (self.x.m, self.factor.n, self.x.n);
        // These tiers keep packed copies of the reflectors.
        let halves = if matches!(self.tier, QrTier::Wide { .. } | QrTier::Blocked { .. }) { 4 } else { 1 };
        let allowance = m as usize * (n + columns) as usize * size_of::<T>() / 2 * halves;
        let most =
            if let Kernels::Reported(applier, _) = &self.kernels { applier.most() } else { usize::MAX };
        Limits { allowance, most: most_in_a_launch(m, columns.max(n)).min(most), ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        match &self.kernels {
            Kernels::OneLaunch(_) => 0,
            Kernels::Reported(applier, _) => Carver::measure(|carver| self.carve(carver, &**applier, count)),
        }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([raw, tau, b], count) = (chunk.first(), chunk.count);
        let v = raw.part(0..self.x.m, 0..self.reflectors);
        // A wide raw form keeps its other columns, with which its rows may still be whole vectors.
        let raw = if self.reflectors < self.factor.reflectors() { v } else { raw };
        let [b, x] = [b, chunk.last()].map(|x| if self.side == Side::Left { x } else { x.transposed() });
        // SAFETY: the caller's promise.
        unsafe {
            let (applier, reporter) = match &self.kernels {
                Kernels::OneLaunch(kernel) => {
                    return kernel.launch_job(stream, [Some(v), None, Some(tau), Some(b), Some(x)], chunk);
                }
                Kernels::Reported(applier, reporter) => (applier, reporter),
            };
            let (counters, workspace) = self.carve(&mut Carver::new(workspace), &**applier, count);
            let (factored, failures) = (Factored { raw, tau }, counters.failures);
            let application = Application { factored, b, x, failures, product: self.product, count };
            reporter.around(stream, chunk, counters, Report { loss: self.loss, ..Report::on(x) }, || {
                applier.launch(stream, application, self.counts(count), (counters.start, workspace))
            })
        }
    }
}

impl<T> fmt::Display for Ormqr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}

/// Fails unless matrices of shape `a` have the rows of those of shape `b`, and a count that serves them.
pub(crate) fn require_fit(a: [usize; 3], b: [usize; 3]) -> Result<()> {
    let misfit = || format!("matrices of shape {a:?} do not fit right-hand sides of shape {b:?}");
    require!(a[1] == b[1], "{}: these need {} rows", misfit(), a[1]);
    require!(a[0] == b[0] || a[0] == 1, "{}: there must be one matrix, or {}", misfit(), b[0]);
    Ok(())
}

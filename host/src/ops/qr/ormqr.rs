//! Products with Q, LAPACK's `ormqr`, and Q itself, its `orgqr`.

use super::blocked::ormqr::BlockedProduct;
use super::config::LaunchConfig;
use super::groups::Groups;
use super::larfb::Larfb;
use super::one_launch::OneLaunch;
use super::select::{Settings, Shape, most_in_a_launch};
use super::select_product::ProductShape;
use super::tier::QrTier;
use crate::plan::{
    Carver, Chunk, Counters, Limits, Operand, Operation, Report, Reporter, Select, Side, Signature,
};
use crate::runtime::{Function, Grid, Result, Stream, require};
use gpu_kernels::Factored;
use gpu_kernels::qr::block_column::{TFactors, apply, larft};
use gpu_kernels::qr::job::Job;
use gpu_kernels::qr::{Application, Product, small_apply};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::{Element, TILE};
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
    reporter: Reporter<T>,
}

enum Kernels<T> {
    Small(Function<Application<T>>),
    OneLaunch(OneLaunch<T>),
    Products(Box<Larfb<T>>),
    Blocked(BlockedProduct<T>),
    BlockColumns { larft: Groups<larft::Args<T>>, apply: Groups<apply::Args<T>> },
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
        let mut tier =
            shape.select::<T>(ctx, tier.filter(|&tier| shape.allows::<T>(tier, ctx.properties())))?;
        if !tier.can_run::<T>(ctx) {
            tier = shape.built_in::<T>(ctx.properties());
        }
        let kernels = match tier {
            QrTier::Narrow | QrTier::Fused => {
                Kernels::OneLaunch(OneLaunch::load(settings, tier, (shape.v(), x.n), Job::Multiply, product)?)
            }
            QrTier::Products { width } => {
                Kernels::Products(Box::new(Larfb::load(ctx, x, reflectors, width, product)?))
            }
            QrTier::Blocked { width, .. } => {
                Kernels::Blocked(BlockedProduct::load(ctx, factor.count, shape, width)?)
            }
            QrTier::BlockColumns { config, .. } => {
                let tasks = x.count.saturating_mul(x.n.div_ceil(TILE) as usize);
                let panels = factor.count.saturating_mul(reflectors.div_ceil(TILE) as usize);
                let streamed = LaunchConfig { slots: 0, ..config };
                Kernels::BlockColumns {
                    larft: Groups::load::<T>(ctx, &[larft::larft()], streamed, (panels, x.m))?,
                    apply: Groups::load::<T>(ctx, &apply::kernels(), config, (tasks, x.m))?,
                }
            }
            _ => Kernels::Small(Function::own(ctx, small_apply::kernel(x.m).map(|(_, kernel)| kernel))?),
        };
        Ok(Self {
            factor,
            reflectors,
            x,
            side: Side::Left,
            product,
            loss,
            tier,
            kernels,
            reporter: Reporter::load(ctx)?,
        })
    }

    /// For a chunk of `count` products: the factors with their panels, and the products with their block columns.
    fn tasks(&self, count: u32) -> [[u32; 2]; 2] {
        let factors = if self.factor.count == 1 { 1 } else { count };
        [[factors, self.reflectors.div_ceil(TILE)], [count, self.x.n.div_ceil(TILE)]]
    }

    /// The last is the number of the counters that the first launch has.
    fn carve(&self, carver: &mut Carver, count: u32) -> (TFactors<T>, Counters, u32) {
        let [[factors, panels], [_, block_columns]] = self.tasks(count);
        let (rows, first, second) = match &self.kernels {
            Kernels::Small(_) | Kernels::OneLaunch(_) | Kernels::Products(_) => (0, 0, 0),
            Kernels::Blocked(_) => (0, 0, count * self.x.n),
            Kernels::BlockColumns { larft, apply } => {
                (panels * TILE, larft.counters(factors, panels), apply.counters(count, block_columns))
            }
        };
        (
            TFactors(carver.one_or_all(factors, rows, TILE)),
            Counters::carve(carver, count, first + second),
            first,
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
        let allowance = m as usize * (n + columns) as usize * size_of::<T>() / 2;
        let (allowance, most) = match &self.kernels {
            Kernels::Products(larfb) => (allowance, larfb.most()),
            Kernels::Blocked(blocked) => (4 * allowance, blocked.most()),
            _ => (allowance, usize::MAX),
        };
        Limits { allowance, most: most_in_a_launch(m, columns.max(n)).min(most), ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        match &self.kernels {
            Kernels::OneLaunch(_) => 0,
            Kernels::Products(larfb) => {
                Carver::measure(|carver| (self.carve(carver, count), larfb.carve(carver, count)))
            }
            Kernels::Blocked(blocked) => Carver::measure(|carver| {
                (self.carve(carver, count), carver.take::<u8>(blocked.workspace_bytes(count)))
            }),
            _ => Carver::measure(|carver| self.carve(carver, count)),
        }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([mut raw, tau, b], count) = (chunk.first(), chunk.count);
        if self.reflectors < self.factor.reflectors() {
            raw.first.columns = self.reflectors;
        }
        let [b, x] = [b, chunk.last()].map(|x| if self.side == Side::Left { x } else { x.transposed() });
        let carver = &mut Carver::new(workspace);
        let (t_factors, counters, first_counters) = self.carve(carver, count);
        let (factored, failures) = (Factored { raw, tau }, counters.failures);
        let application = Application { factored, b, x, failures, product: self.product, count };
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        let mut work = || unsafe {
            match &self.kernels {
                Kernels::Small(function) => {
                    function.launch(
                        stream,
                        Grid::covering(count * self.x.n, small_apply::THREADS),
                        application,
                    )?;
                }
                Kernels::OneLaunch(kernel) => {
                    let v = raw.part(0..self.x.m, 0..self.reflectors);
                    return kernel.launch(stream, [Some(v), None, Some(tau), Some(b), Some(x)], chunk);
                }
                Kernels::Products(larfb) => return larfb.launch(stream, application, carver),
                Kernels::Blocked(blocked) => {
                    return blocked.launch(stream, application, counters.start, carver.take(0));
                }
                Kernels::BlockColumns { larft, apply } => {
                    let [[factors, panels], [_, block_columns]] = self.tasks(count);
                    let args = |schedule| larft::Args { factored, t_factors, schedule };
                    larft.launch(stream, counters.start, [factors, panels, 1], args)?;
                    stream.end_stage("T factors")?;
                    let args = |schedule| apply::Args { application, t_factors, schedule };
                    apply.launch(
                        stream,
                        counters.start.at(first_counters),
                        [count, block_columns, 1],
                        args,
                    )?;
                }
            }
            stream.end_stage("product with Q")
        };
        if let Kernels::OneLaunch(_) = self.kernels {
            return work();
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.reporter.around(stream, chunk, counters, Report { loss: self.loss, ..Report::on(x) }, work)
        }
    }
}

impl<T> fmt::Display for Ormqr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}

/// Fails unless matrices of shape `a` have the rows of those of shape `b`, and a count that serves them.
pub(super) fn require_fit(a: [usize; 3], b: [usize; 3]) -> Result<()> {
    let misfit = || format!("matrices of shape {a:?} do not fit right-hand sides of shape {b:?}");
    require!(a[1] == b[1], "{}: these need {} rows", misfit(), a[1]);
    require!(a[0] == b[0] || a[0] == 1, "{}: there must be one matrix, or {}", misfit(), b[0]);
    Ok(())
}

//! Launches a product with Q by block columns: first the panels' T factors, and then the product.

use super::applier::{Applier, Counts};
use super::config::LaunchConfig;
use super::groups::Groups;
use super::select_product::ProductShape;
use super::shape::Shape;
use crate::plan::Carver;
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::qr::Application;
use gpu_kernels::qr::block_column::{TFactors, apply, larft};
use gpu_kernels::tile::{Element, TILE};
use simt::Global;

pub(super) struct BlockColumnProduct<T> {
    larft: Groups<larft::Args<T>>,
    apply: Groups<apply::Args<T>>,
    /// The tasks of each kernel for one matrix.
    panels: u32,
    block_columns: u32,
}

impl<T: Element> BlockColumnProduct<T> {
    pub fn load(
        ctx: &Context,
        factors: usize,
        ProductShape { x, reflectors, .. }: ProductShape,
        config: LaunchConfig,
    ) -> Result<Self> {
        let [panels, block_columns] = [reflectors, x.n].map(|length| length.div_ceil(TILE));
        let (streamed, tasks) = (LaunchConfig { slots: 0, ..config }, |count: usize, each| {
            (count.saturating_mul(each as usize), x.m)
        });
        let share = &Shape { n: reflectors, ..x }.share_of(ctx.properties());
        Ok(Self {
            larft: Groups::load::<T>(ctx, &[larft::larft()], streamed, tasks(factors, panels), share)?,
            apply: Groups::load::<T>(ctx, &apply::kernels(), config, tasks(x.count, block_columns), share)?,
            panels,
            block_columns,
        })
    }

    fn carve(&self, carver: &mut Carver, counts: Counts) -> TFactors<T> {
        TFactors(carver.one_or_all(counts.factors, self.panels * TILE, TILE))
    }
}

impl<T: Element> Applier<T> for BlockColumnProduct<T> {
    fn counters(&self, Counts { factors, products }: Counts) -> u32 {
        self.larft.counters(factors, self.panels) + self.apply.counters(products, self.block_columns)
    }

    fn workspace_bytes(&self, counts: Counts) -> usize {
        Carver::measure(|carver| self.carve(carver, counts))
    }

    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        application @ Application { factored, .. }: Application<T>,
        counts @ Counts { factors, products }: Counts,
        (counters, workspace): (Global<u32>, Global<u8>),
    ) -> Result<()> {
        let t_factors = self.carve(&mut Carver::new(workspace), counts);
        // SAFETY: the caller's promise.
        unsafe {
            let args = |schedule| larft::Args { factored, t_factors, schedule };
            self.larft.launch(stream, counters, [factors, self.panels, 1], args)?;
            stream.end_stage("T factors")?;
            let args = |schedule| apply::Args { application, t_factors, schedule };
            let counters = counters.at(self.larft.counters(factors, self.panels));
            self.apply.launch(stream, counters, [products, self.block_columns, 1], args)?;
        }
        stream.end_stage("product with Q")
    }
}

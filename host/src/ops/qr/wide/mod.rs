//! Launches the kernels that apply Q on `wgmma`, 128 reflectors at a time. They exist for f32 on Hopper.

pub(super) mod geqrf;

use super::applier::{Applier, Counts};
use super::shape::Shape;
use crate::plan::Carver;
use crate::runtime::{Context, Function, Grid, Properties, Result, Stream};
use gpu_kernels::qr::wide::{Tape, WIDTH, larfb, larft, pack};
use gpu_kernels::qr::{Application, Product};
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Failures, Matrices};
use simt::warp::WARP_SIZE;
use simt::{Architecture, Global};

pub(super) struct Wide {
    measure: Function<pack::Args>,
    pack: Function<pack::Args>,
    larft: Function<larft::Args>,
    larfb: Function<larfb::Args>,
    /// Of 128 rows.
    groups: u32,
    reflectors: u32,
    product: Product,
    /// The runs of 128 columns in a product, and the blocks that share each.
    across: u32,
    group_size: u32,
}

/// Groups of rows for each block, at the least. With fewer, summing P takes as long as the products.
const LEAST_SHARE: u32 = 2;

impl Wide {
    /// Each block reads all the others' parts of P, which with more takes longer than they save.
    pub const MOST_SHARERS: u32 = 8;

    pub fn exists<T: Element>(device: &Properties) -> bool {
        larfb::wide_larfb::<T>().is_some() && device.architecture == Architecture::Sm90a
    }

    /// The blocks that share 128 columns of these products: as many as fill the GPU, up to a limit.
    pub fn group_size(x: Shape, most: u32, device: &Properties) -> u32 {
        let room = x.share_of(device).resident_blocks(larfb::THREADS / WARP_SIZE) as usize
            / x.count.saturating_mul(x.n.div_ceil(WIDTH) as usize).max(1);
        1 << (room as u32).min(x.m.div_ceil(WIDTH) / LEAST_SHARE).min(most).max(1).ilog2()
    }

    /// About how long these products take on an H200.
    pub fn microseconds(x: Shape, reflectors: u32, device: &Properties) -> f64 {
        let sharers = Self::group_size(x, Self::MOST_SHARERS, device);
        let (groups, steps) = (x.m.div_ceil(WIDTH), reflectors.div_ceil(WIDTH));
        // A square of the tape takes 4.5 µs, and a sum of P two squares' time.
        let squares = (0..steps)
            .map(|step| f64::from(2 * (groups - step).div_ceil(sharers) + if sharers > 1 { 3 } else { 1 }));
        let in_turn =
            |each: u32| (x.count as f64 * f64::from(each) / f64::from(device.multiprocessors)).max(1.0);
        25.0 + 4.5 * squares.sum::<f64>() * in_turn(x.n.div_ceil(WIDTH))
            + 8.0 * f64::from(groups) * (in_turn(steps) - 0.7)
    }

    pub fn load<T: Element>(
        ctx: &Context,
        x: Shape,
        reflectors: u32,
        product: Product,
        most_sharers: u32,
    ) -> Result<Self> {
        Ok(Self {
            measure: Function::own(ctx, pack::wide_measure::<T>())?,
            pack: Function::own(ctx, pack::wide_pack::<T>())?,
            larft: Function::own(ctx, larft::wide_larft::<T>())?,
            larfb: Function::own(ctx, larfb::wide_larfb::<T>())?,
            groups: x.m.div_ceil(WIDTH),
            reflectors,
            product,
            across: x.n.div_ceil(WIDTH),
            group_size: Self::group_size(x, most_sharers, ctx.properties()),
        })
    }

    /// Of 128 reflectors.
    fn blocks(&self) -> u32 {
        self.reflectors.div_ceil(WIDTH)
    }

    /// The words for the exponents of each V.
    fn exponents(&self) -> u32 {
        self.blocks() * WIDTH
    }

    /// The groups of several blocks, each of which needs a word that starts at zero.
    pub fn barriers(&self, count: u32) -> u32 {
        if self.group_size > 1 { count * self.across } else { 0 }
    }

    /// The tapes and the exchange. Reflectors that a factorization has just made need no exponents.
    pub fn carve(
        &self,
        carver: &mut Carver,
        counts: Counts,
        exponents: Option<Global<u32>>,
    ) -> (Tape, Global<[f32; 4]>) {
        let (len, factors) = (exponents.map_or(0, |_| self.exponents()), counts.factors);
        let batch_stride = if factors == 1 { 0 } else { len.into() };
        let tape = Tape {
            squares: carver.one_or_all(
                factors,
                Tape::squares_of(self.blocks(), self.groups),
                Tape::SQUARE_LEN,
            ),
            t_scales: carver.one_or_all(factors, 1, self.blocks()),
            exponents: Matrices {
                batch_stride,
                ..Matrices::dense(exponents.unwrap_or(Global::NULL), 1, len)
            },
            groups: self.groups,
            reflectors: self.reflectors,
            transposed: self.product == Product::QTransposed,
        };
        let blocks = self.barriers(counts.products) * self.group_size;
        (tape, carver.take(blocks as usize * larfb::EXCHANGE_LEN as usize))
    }

    /// Writes the tapes of `factors` V, for `count` products. If those have exponents, which must be zero, it also
    /// records the reflectors that are not finite.
    ///
    /// # Safety
    /// All that the arguments name must be valid until the work ends.
    pub unsafe fn write<T: Element>(
        &self,
        stream: Stream<'_>,
        factored: Factored<T>,
        (tape, failures): (Tape, Failures),
        [factors, count]: [u32; 2],
    ) -> Result<()> {
        let factored = Factored { raw: factored.raw.cast(), tau: factored.tau.cast() };
        let args = pack::Args { factored, tape, count: factors, failures, served: count / factors };
        let by_tiles = Grid::by_tiles::<f32>(factors, args.size());
        let by_blocks = Grid::new(factors * self.blocks(), larft::THREADS).shared_bytes(larft::SHARED_BYTES);
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes. Only f32 has loaded.
        unsafe {
            if tape.exponents.first.columns > 0 {
                self.measure.launch(stream, by_tiles, args)?;
            }
            self.pack.launch(stream, by_tiles, args)?;
            stream.end_stage("copies")?;
            self.larft.launch(stream, by_blocks, larft::Args { tape, tau: factored.tau })?;
        }
        stream.end_stage("T factors")
    }

    /// # Safety
    /// The tapes must have been written, and all that the arguments name be valid for `count` products until the work ends.
    pub unsafe fn apply<T: Element>(
        &self,
        stream: Stream<'_>,
        [b, x]: [Matrices<T>; 2],
        (tape, exchange): (Tape, Global<[f32; 4]>),
        (arrivals, failures): (Global<u32>, Failures),
        count: u32,
    ) -> Result<()> {
        let args = larfb::Args {
            tape,
            b: b.cast(),
            x: x.cast(),
            failures,
            is_identity: self.product == Product::Identity,
            group_size: self.group_size,
            arrivals,
            exchange,
        };
        let grid = Grid::new(count * self.across * self.group_size, larfb::THREADS);
        let grid = if self.group_size > 1 { grid.cooperative() } else { grid };
        // SAFETY: as for `write`.
        unsafe { self.larfb.launch(stream, grid.shared_bytes(larfb::SHARED_BYTES), args) }
    }
}

impl<T: Element> Applier<T> for Wide {
    fn counters(&self, counts: Counts) -> u32 {
        counts.factors * self.exponents() + self.barriers(counts.products)
    }

    fn workspace_bytes(&self, counts: Counts) -> usize {
        Carver::measure(|carver| self.carve(carver, counts, None))
    }

    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        Application { factored, b, x, failures, .. }: Application<T>,
        counts @ Counts { factors, products }: Counts,
        (exponents, workspace): (Global<u32>, Global<u8>),
    ) -> Result<()> {
        let memory @ (tape, _) = self.carve(&mut Carver::new(workspace), counts, Some(exponents));
        let arrivals = exponents.at(factors * self.exponents());
        // SAFETY: the caller's promise.
        unsafe {
            self.write(stream, factored, (tape, failures), [factors, products])?;
            self.apply(stream, [b, x], memory, (arrivals, failures), products)?;
        }
        stream.end_stage("product with Q")
    }
}

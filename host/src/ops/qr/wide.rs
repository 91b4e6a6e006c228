//! Launches the kernels that apply Q on `wgmma`, 128 reflectors at a time. They exist for f32 on Hopper.

use super::applier::{Applier, Counts};
use crate::plan::Carver;
use crate::runtime::{Context, Function, Grid, Properties, Result, Stream};
use gpu_kernels::qr::wide::{Tape, WIDTH, larfb, larft, pack};
use gpu_kernels::qr::{Application, Product};
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Failures, Matrices};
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
}

impl Wide {
    pub fn exists<T: Element>(device: &Properties) -> bool {
        larfb::wide_larfb::<T>().is_some() && device.architecture == Architecture::Sm90a
    }

    /// For a V of this size.
    pub fn load<T: Element>(ctx: &Context, [rows, reflectors]: [u32; 2], product: Product) -> Result<Self> {
        Ok(Self {
            measure: Function::own(ctx, pack::wide_measure::<T>())?,
            pack: Function::own(ctx, pack::wide_pack::<T>())?,
            larft: Function::own(ctx, larft::wide_larft::<T>())?,
            larfb: Function::own(ctx, larfb::wide_larfb::<T>())?,
            groups: rows.div_ceil(WIDTH),
            reflectors,
            product,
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

    /// The tapes of `factors` V. Reflectors that a factorization has just made need no exponents.
    pub fn carve(&self, carver: &mut Carver, factors: u32, exponents: Option<Global<u32>>) -> Tape {
        let len = exponents.map_or(0, |_| self.exponents());
        let batch_stride = if factors == 1 { 0 } else { len.into() };
        Tape {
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
        }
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
    /// The tapes must have been written, and they, B and X be valid for `count` products until the work ends.
    pub unsafe fn apply<T: Element>(
        &self,
        stream: Stream<'_>,
        [b, x]: [Matrices<T>; 2],
        (tape, failures): (Tape, Failures),
        count: u32,
    ) -> Result<()> {
        let args = larfb::Args {
            tape,
            b: b.cast(),
            x: x.cast(),
            failures,
            is_identity: self.product == Product::Identity,
        };
        let grid = Grid::new(count * x.first.columns.div_ceil(WIDTH), larfb::THREADS);
        // SAFETY: as for `write`.
        unsafe { self.larfb.launch(stream, grid.shared_bytes(larfb::SHARED_BYTES), args) }
    }
}

impl<T: Element> Applier<T> for Wide {
    fn counters(&self, counts: Counts) -> u32 {
        counts.factors * self.exponents()
    }

    fn workspace_bytes(&self, counts: Counts) -> usize {
        Carver::measure(|carver| self.carve(carver, counts.factors, None))
    }

    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        Application { factored, b, x, failures, .. }: Application<T>,
        Counts { factors, products }: Counts,
        (exponents, workspace): (Global<u32>, Global<u8>),
    ) -> Result<()> {
        let tape = self.carve(&mut Carver::new(workspace), factors, Some(exponents));
        // SAFETY: the caller's promise.
        unsafe {
            self.write(stream, factored, (tape, failures), [factors, products])?;
            self.apply(stream, [b, x], (tape, failures), products)?;
        }
        stream.end_stage("product with Q")
    }
}

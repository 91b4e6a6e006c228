//! A block of reflectors V, applied to C by GEMMs: LAPACK's `larft` and `larfb`.
//!
//! ```text
//!   form    1. write out V, and Y = V·diag(τ);
//!           2. G = VᵀY;
//!   apply   3. P = CᵀY;
//!           4. solve W·(I + a strict triangle of G) = P;
//!           5. C -= V·Wᵀ.
//! ```
//!
//! That is the compact WY form with T left as its inverse: the UT transform of Joffrain and others (2006).

use crate::ops::gemm::{Factor, Multiplier, Ranges, Scratch};
use crate::ops::triangular::{Form, Solve};
use crate::plan::{Carver, Chunk, Operation, Side, Triangle};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::gemm::Band;
use gpu_kernels::qr::Product;
use gpu_kernels::qr::explicit::{Args, qr_explicit};
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Failures, Matrices};
use simt::Global;

pub(super) struct BlockReflector<T> {
    explicit: Function<Args<T>>,
    multiplier: Multiplier<T>,
    rows: u32,
    width: u32,
    /// Whether one V serves all C.
    is_shared: bool,
    gram_ranges: Ranges,
    updates: Vec<Update<T>>,
}

/// Steps 3 to 5 for one C.
struct Update<T> {
    columns: u32,
    ranges: Ranges,
    solve: Solve<T>,
}

/// The workspace.
#[derive(Clone, Copy)]
pub(super) struct Formed<T> {
    v: Factor<T>,
    y_transposed: Factor<T>,
    gram: Matrices<T>,
    /// For whichever step is running.
    scratch: Global<u8>,
    count: u32,
}

impl<T: Element> BlockReflector<T> {
    /// For `factors` V of this size, and `count` C with each of these numbers of columns. Q has `order`
    /// reflectors in all.
    pub fn load(
        ctx: &Context,
        [factors, count]: [usize; 2],
        [rows, width, order]: [u32; 3],
        columns: impl IntoIterator<Item = u32>,
        product: Product,
    ) -> Result<Self> {
        let triangle = if product == Product::QTransposed { Triangle::Upper } else { Triangle::Lower };
        let form = Form { triangle, side: Side::Right, transpose: false, unit_diagonal: true };
        // cuBLAS adds its terms one by one, so equal ones gather an error of about an eps each. The bound on Q's
        // orthogonality grows with the order, and leaves room for as many. The GEMM kernel adds 16 at a time.
        let longest = if T::DTYPE.is_double() { order.min(Ranges::LONGEST) } else { Ranges::LONGEST };
        let ranges = |count, columns| Ranges::new(count, [columns, width, rows], longest, ctx.properties());
        let update = |columns: u32| {
            let solve = Solve::without_statuses(ctx, form, [count, columns as usize, width as usize], false)?;
            Ok(Update { columns, ranges: ranges(count, columns), solve })
        };
        Ok(Self {
            explicit: Function::own(ctx, qr_explicit())?,
            multiplier: Multiplier::load(ctx)?,
            rows,
            width,
            is_shared: factors == 1,
            gram_ranges: ranges(factors, width),
            updates: columns.into_iter().map(update).collect::<Result<_>>()?,
        })
    }

    /// The most matrices in a launch.
    pub fn most(&self) -> usize {
        self.updates.iter().map(|update| update.solve.limits().most).fold(usize::MAX, usize::min)
    }

    fn factors(&self, count: u32) -> u32 {
        if self.is_shared { 1 } else { count }
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Formed<T> {
        let (Self { multiplier, rows, width, .. }, factors) = (self, self.factors(count));
        let [v, y, gram] = [rows, rows, width].map(|&rows| carver.one_or_all(factors, rows, *width));
        let [v, y_transposed] = [v, y.transposed()].map(|values| multiplier.factor(carver, values, factors));
        let for_gram =
            Carver::measure(|carver| multiplier.carve(carver, factors, [*width; 2], self.gram_ranges));
        let for_updates = self
            .updates
            .iter()
            .map(|update| Carver::measure(|carver| self.carve_update(carver, update, count)));
        Formed { v, y_transposed, gram, scratch: carver.take(for_updates.fold(for_gram, usize::max)), count }
    }

    /// W, and the workspaces of the products and of the solve.
    fn carve_update(
        &self,
        carver: &mut Carver,
        update: &Update<T>,
        count: u32,
    ) -> (Factor<T>, Scratch<T>, Global<u8>) {
        let w = carver.matrices(count, update.columns, self.width);
        (
            self.multiplier.factor(carver, w, count),
            self.multiplier.carve(carver, count, [update.columns, self.width], update.ranges),
            carver.take(update.solve.workspace_bytes(count)),
        )
    }

    /// Takes the reflectors from their diagonal down, and records those that are not finite.
    ///
    /// # Safety
    /// They, the failures and the workspace must be valid until the work ends.
    pub unsafe fn form(
        &self,
        stream: Stream<'_>,
        factored: Factored<T>,
        failures: Failures,
        formed: Formed<T>,
    ) -> Result<()> {
        let (Formed { v, y_transposed, gram, scratch, .. }, count) = (formed, self.factors(formed.count));
        let (y, served) = (y_transposed.values.transposed(), formed.count / count);
        let scratch =
            self.multiplier.carve(&mut Carver::new(scratch), count, [self.width; 2], self.gram_ranges);
        let args = Args { factored, v: v.values, y, count, failures, served };
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe {
            self.explicit.launch(stream, Grid::by_tiles::<T>(count, y.size()), args)?;
            self.multiplier.pack(stream, v, Some(y_transposed))?;
            self.multiplier.multiply(
                stream,
                (gram, Band::ALL),
                (v.values.transposed(), y_transposed),
                (count, self.gram_ranges),
                scratch,
            )?;
        }
        stream.end_stage("T factors")
    }

    /// Updates the C that has this place among those that the block was loaded for.
    ///
    /// # Safety
    /// The block must have been formed, and C and the workspace be valid until the work ends.
    pub unsafe fn apply(
        &self,
        stream: Stream<'_>,
        index: usize,
        c: Matrices<T>,
        formed: Formed<T>,
    ) -> Result<()> {
        let (Formed { v, y_transposed, gram, scratch, count }, update) = (formed, &self.updates[index]);
        let (w, for_products @ (_, for_blas), for_solve) =
            self.carve_update(&mut Carver::new(scratch), update, count);
        // SAFETY: the caller's promise.
        unsafe {
            self.multiplier.multiply(
                stream,
                (w.values, Band::ALL),
                (c.transposed(), y_transposed),
                (count, update.ranges),
                for_products,
            )?;
            stream.end_stage("projections")?;
            update.solve.launch(
                stream,
                Chunk::new(&[gram, w.values, w.values], Global::NULL, count),
                for_solve,
            )?;
            self.multiplier.pack(stream, w, None)?;
            self.multiplier.subtract(stream, c, [v, w], count, for_blas)?;
        }
        stream.end_stage("updates")
    }
}

//! V in the matrix's own type, as the eigenvectors of the symmetric factor H of its polar decomposition `A = X·H`.
//!
//! The Newton–Schulz iteration starts from `X = A/‖A‖`. A step is two products. It keeps X's singular vectors, and maps
//! each singular value x towards one:
//!
//! ```text
//!   X ← X·(3s·I − s³·XᵀX)/2          x ← (3·sx − (sx)³)/2
//! ```
//!
//! The stretch s is Chen and Chow's (2014), and has a small x grow by 2.4 in each step. Values near eps need not arrive,
//! since H's rounding hides them anyway. So the steps are the same for all input, and the host never waits: 18 in f32,
//! and 43 in f64.
//!
//! So many steps gather rounding errors. In the end V is therefore [corrected](angles) against A itself.
//!
//! QDWH would take three steps, each a QR factorization. But it is stable only with column pivoting: without that, nearly
//! dependent columns cost it five digits in f64.

use super::by_eigh::{Finder, SCALED, Search};
use super::scaler::{Measurer, Scaler};
use super::select::Shape;
use crate::ops::eigh::Syev;
use crate::ops::gemm::{GeneralProduct, Split};
use crate::plan::{Carver, Chunk, Operation};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::svd::angles;
use gpu_kernels::svd::norm::{self, Norm};
use gpu_kernels::svd::scale::Divisors;
use gpu_kernels::tile::{Element, Walk};
use simt::Global;
use std::iter::successors;

/// The least singular value that arrives at one, in eps. Those below it get mixed up to its square root.
const LEAST: f64 = 16.0;
/// A larger stretch saves steps, but shrinks the largest values so far that they lose digits.
const MOST_STRETCH: f64 = 1.6;
/// A step's right factor is divided by this, so that it has no entry above one.
const HEADROOM: f64 = 4.0;

fn map(stretch: f64, x: f64) -> f64 {
    1.5 * stretch * x - 0.5 * (stretch * x).powi(3)
}

/// The stretch of each step. The best one maps both ends of the interval from `least` to one to the same value.
fn schedule(eps: f64) -> impl Iterator<Item = f64> {
    let stretch = |least: f64| (3.0 / (1.0 + least + least * least)).sqrt().min(MOST_STRETCH);
    let bounds = successors(Some(LEAST * eps), move |&least| Some(map(stretch(least), least)));
    bounds.take_while(move |least| 1.0 - least > 2.0 * eps).map(stretch)
}

pub(super) struct NewtonSchulz<T> {
    shape: Shape,
    measurer: Measurer<T>,
    scaler: Scaler<T, T>,
    /// Of two matrices like A, the first transposed.
    inner: GeneralProduct<T>,
    /// Of one like A and a square one.
    outer: GeneralProduct<T>,
    syev: Syev<T>,
    angles: Function<angles::Args<T>>,
    /// Of two square ones.
    square: GeneralProduct<T>,
}

impl<T: Element> NewtonSchulz<T> {
    pub fn load(ctx: &Context, shape @ Shape { count, m, n, .. }: Shape) -> Result<Self> {
        Ok(Self {
            shape,
            measurer: Measurer::load(ctx)?,
            scaler: Scaler::load(ctx)?,
            inner: GeneralProduct::load(ctx, SCALED, count, [n, n, m])?,
            outer: GeneralProduct::load(ctx, SCALED, count, [m, n, n])?,
            syev: Syev::of_lower(ctx, count, n, true)?,
            angles: Function::own(ctx, angles::svd_angles())?,
            square: GeneralProduct::load(ctx, Split::Tf32, count, [n; 3])?,
        })
    }

    /// A square matrix, two like A and the eigenvalues; and the workspace of whichever child is running.
    fn carve(&self, carver: &mut Carver, count: u32) -> ([Matrices<T>; 4], Global<u8>) {
        let (Shape { m, n, .. }, for_products) =
            (self.shape, [&self.inner, &self.outer, &self.square].map(|x| x.workspace_bytes(count)));
        let arrays = [n, m, m, 1].map(|rows| carver.matrices(count, rows, n));
        (arrays, carver.take(for_products.into_iter().fold(self.syev.workspace_bytes(count), usize::max)))
    }

    /// Adds `V·Θ` to V. Both of the other two, of which the first holds A, are overwritten.
    ///
    /// # Safety
    /// As for [`Finder::launch`].
    unsafe fn correct(
        &self,
        stream: Stream<'_>,
        v: Matrices<T>,
        [a, columns]: [Matrices<T>; 2],
        count: u32,
        scratch: Global<u8>,
    ) -> Result<()> {
        let n = self.shape.n;
        let [gram, angles] = [a, columns].map(|room| room.part(0..n, 0..n));
        let (order, most) =
            (Walk::over(angles, count), T::from_f64(0.5 * (T::EPSILON.to_f64() / f64::from(n)).sqrt()));
        // SAFETY: the caller's promise.
        unsafe {
            self.outer.launch(stream, [columns, a, v.transposed()], 1.0, count, scratch)?;
            self.inner.launch(
                stream,
                [gram, columns.transposed(), columns.transposed()],
                1.0,
                count,
                scratch,
            )?;
            let grid = Grid::new(order.blocks(), Walk::THREADS);
            self.angles.launch(stream, grid, angles::Args { gram, angles, order, most })?;
            self.square.launch(stream, [gram, v, angles.transposed()], 1.0, count, scratch)?;
            self.scaler.add(stream, v, gram, count)
        }
    }
}

impl<T: Element> Finder<T> for NewtonSchulz<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    fn most(&self) -> usize {
        self.syev.limits().most
    }

    unsafe fn launch(&self, stream: Stream<'_>, search: Search<T>, workspace: Global<u8>) -> Result<()> {
        let Search { a, divisors, v: square, status, count } = search;
        let ([_, mut x, mut spare, values], scratch) = self.carve(&mut Carver::new(workspace), count);
        let by_largest = Divisors { largest: divisors.largest, ..Divisors::NONE };
        // SAFETY: the caller's promise, and the workspace has room for each child in turn.
        unsafe {
            let inner = |x: Matrices<T>, y: Matrices<T>, alpha| {
                self.inner.launch(stream, [square, x.transposed(), y.transposed()], alpha, count, scratch)
            };
            // The row sums of AᵀA bound ‖A‖², and more closely than A's own entries do.
            self.scaler.copy(stream, x, (a, 1.0), by_largest, count)?;
            inner(x, x, 1.0)?;
            self.measurer.launch(
                stream,
                norm::Args { matrices: square, norms: divisors.squares, norm: Norm::RowSums, count },
            )?;
            self.scaler.copy(stream, x, (a, 1.0), divisors, count)?;

            for stretch in schedule(T::EPSILON.to_f64()) {
                inner(x, x, -0.5 * stretch.powi(3) / HEADROOM)?;
                self.scaler.shift(stream, square, 1.5 * stretch / HEADROOM, count)?;
                self.outer.launch(stream, [spare, x, square], HEADROOM, count, scratch)?;
                (x, spare) = (spare, x);
            }

            // H is XᵀA. Negated, its ascending eigenvalues go with descending singular values.
            self.scaler.copy(stream, spare, (a, 1.0), by_largest, count)?;
            inner(x, spare, -1.0)?;
            self.syev.launch(stream, Chunk::new(&[square, values, square], status, count), scratch)?;

            // With this scale, `A·V` has no entry above one.
            self.scaler.copy(stream, x, (a, 1.0), divisors, count)?;
            self.correct(stream, square, [x, spare], count, scratch)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{LEAST, map, schedule};

    #[test]
    fn every_value_that_matters_arrives_at_one() {
        for (eps, steps) in [(f32::EPSILON.into(), 18), (f64::EPSILON, 43)] {
            assert_eq!(schedule(eps).count(), steps);
            for x in (0..=1000).map(|step| (LEAST * eps).powf(f64::from(step) / 1000.0)) {
                let end = schedule(eps).fold(x, |x, stretch| map(stretch, x));
                assert!((end - 1.0).abs() <= 4.0 * eps, "{x} ends at {end}");
            }
        }
    }
}

//! The rows that use a factor: the input of solves and inverses, their errors, and the vendor's race.
//!
//! The vendor gets the factor in either triangle and the right-hand sides in its own layout for nothing.
//! It works in place, so it pays for one copy of what it overwrites. `potri` gives only one triangle.

use super::cholesky::Potrf;
use super::solvers::{Routine, Solves};
use super::suites::{Operation, Work};
use super::vendor::{Vendor, VendorResult};
use crate::failure::Result;
use crate::files::Stored;
use host::unstable::{Errors, Timer, random_spd};
use host::{Batch, Context};

/// `A·X = B` for a batch, with A and B on the host too.
pub struct System<T> {
    pub a: Batch<T>,
    pub b: Batch<T>,
    a_values: Vec<T>,
    b_values: Vec<T>,
    operation: Operation,
    shape: [usize; 3],
}

impl<T: Stored> System<T> {
    pub fn new(ctx: &Context, Work { operation, shape, columns, .. }: Work) -> Result<Self> {
        let shape @ [count, n, _] = [shape.count, shape.n, columns];
        let b_values = match operation {
            Operation::Inverse => checks::identity(n).repeat(count),
            _ => checks::normal(count * n * columns, 1),
        };
        let (a, b) = (random_spd::<T>(ctx, count, n)?, Batch::from_slice(ctx, shape, &b_values)?);
        Ok(Self { a_values: a.to_vec()?, a, b, b_values, operation, shape })
    }

    pub fn errors(&self, x: &[T]) -> Errors {
        let [_, n, columns] = self.shape;
        let systems =
            self.a_values.chunks(n * n).zip(x.chunks(n * columns)).zip(self.b_values.chunks(n * columns));
        let worst = systems.map(|((a, x), b)| checks::solve_error(a, x, b, n)).fold(0.0, f64::max);
        Errors { residual: worst, scaled_residual: worst, orthogonality: None }
    }
}

impl Vendor {
    pub fn fastest_solve<T: Stored>(
        &self,
        timer: &Timer<'_>,
        system: &System<T>,
        l: &Batch<T>,
    ) -> Result<VendorResult> {
        let (ctx, [count, n, columns]) = (&self.ctx, system.shape);
        let solves = Solves::new(ctx, l.view(), system.b.view())?;
        let [lower, upper] = solves.factors.each_ref().map(|factor| Potrf::new(ctx, &system.a, factor));
        let factorizations = [lower?, upper?];

        let mut routines = vec![Routine::TrsmBatched, Routine::Potrs];
        routines.extend([Routine::PotrsBatched, Routine::Trsv].iter().filter(|_| columns == 1));
        routines.extend((system.operation == Operation::Inverse).then_some(Routine::Potri));
        let route = |cusolver, routine, upper: bool| {
            let mut route = solves.route(cusolver, routine, upper)?;
            if system.operation == Operation::FactorAndSolve {
                route.steps.splice(..0, factorizations[usize::from(upper)].batched(cusolver, upper)?.steps);
            }
            Ok(route)
        };
        let routes = |cusolver| {
            routines
                .iter()
                .flat_map(|&routine| [false, true].map(|upper| route(cusolver, routine, upper)))
                .collect()
        };

        self.race((timer, count), routes, |_, &(routine, upper)| {
            let by_columns = solves.x.to_vec()?;
            let entry = |at: usize| {
                let (first, i, j) = (at - at % (n * columns), at / columns % n, at % columns);
                let (i, j) = if routine == Routine::Potri && (i < j) != upper { (j, i) } else { (i, j) };
                by_columns[first + j * n + i]
            };
            Ok(system.errors(&(0..by_columns.len()).map(entry).collect::<Vec<_>>()))
        })
    }
}

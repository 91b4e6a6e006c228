//! The rows that use a factor: solves and inverses, ours and the vendor's.
//!
//! The vendor gets the factor in either triangle and the right-hand sides in its own layout for nothing.
//! It works in place, so it pays for one copy of what it overwrites. `potri` gives only one triangle.

use super::cholesky::Potrf;
use super::row::{Bench, Errors, Measured, Row};
use super::solvers::{Routine, Solves};
use super::suites::{Operation, Work};
use super::vendor::{Vendor, VendorResult};
use crate::failure::Result;
use crate::files::Stored;
use host::unstable::{Timer, random_spd, stages};
use host::{Batch, Buffer, Cholesky};

/// `A·X = B` for a batch, with A and B on the host too.
struct System<T> {
    a: Batch<T>,
    a_values: Vec<T>,
    b_values: Vec<T>,
    operation: Operation,
    shape: [usize; 3],
}

impl<T: Stored> System<T> {
    fn error(&self, x: &[T]) -> Errors {
        let [_, n, columns] = self.shape;
        let systems =
            self.a_values.chunks(n * n).zip(x.chunks(n * columns)).zip(self.b_values.chunks(n * columns));
        let worst = systems.map(|((a, x), b)| checks::solve_error(a, x, b, n)).fold(0.0, f64::max);
        Errors { error_eps: worst, scaled_error_eps: worst, orthogonality_eps: None }
    }
}

impl Bench<'_> {
    pub fn measure_solve<T: Stored>(&self, work: Work) -> Result<Row> {
        let (ctx, operation, count, n) = (self.ctx, work.operation, work.shape.count, work.shape.n);
        let (cholesky, shape) = (Cholesky::new(ctx), [count, n, work.columns]);
        let b_values = match operation {
            Operation::Inverse => checks::identity(n).repeat(count),
            _ => checks::normal(count * n * work.columns, 1),
        };
        let (a, b) = (random_spd::<T>(ctx, count, n)?, Batch::from_slice(ctx, shape, &b_values)?);
        let system = System { a_values: a.to_vec()?, a, b_values, operation, shape };
        let factor = cholesky.run(&system.a)?;

        let (timing, host_microseconds, solution) = self.time(|| match operation {
            Operation::Inverse => factor.inverse(),
            Operation::FactorAndSolve => cholesky.solve(&system.a, &b),
            _ => factor.solve(&b),
        })?;
        solution.check()?;
        let result = Measured::new(timing, system.error(&solution.x().to_vec()?));

        let (mut x, mut status) = (solution.into_x(), Buffer::zeros(ctx, count)?);
        let (plan, bytes, stages) = if operation == Operation::Inverse {
            let plan = cholesky.prepare_inverse(shape)?;
            let mut workspace = Buffer::zeros(ctx, plan.workspace_bytes())?;
            let enqueue = |stream: host::Stream<'_>| {
                plan.enqueue(stream, factor.l(), &mut x, &mut workspace, &mut status)
            };
            (format!("{plan:?}"), plan.workspace_bytes(), self.with_stages.then(|| stages(ctx, enqueue)))
        } else {
            let (plan, matrices) = match operation {
                Operation::FactorAndSolve => (cholesky.prepare_factor_and_solve(shape)?, &system.a),
                _ => (cholesky.prepare_solve(shape)?, factor.l()),
            };
            let mut workspace = Buffer::zeros(ctx, plan.workspace_bytes())?;
            let enqueue = |stream: host::Stream<'_>| {
                plan.enqueue(stream, matrices, &b, &mut x, &mut workspace, &mut status)
            };
            (format!("{plan:?}"), plan.workspace_bytes(), self.with_stages.then(|| stages(ctx, enqueue)))
        };
        let vendor = self
            .vendor
            .as_ref()
            .map(|vendor| vendor.fastest_solve(&self.timer, &system, factor.l()))
            .transpose()?;
        Ok(Row::new(work, (plan, bytes), (result, host_microseconds), vendor, stages.transpose()?))
    }
}

impl Vendor {
    fn fastest_solve<T: Stored>(
        &self,
        timer: &Timer<'_>,
        system: &System<T>,
        l: &Batch<T>,
    ) -> Result<VendorResult> {
        let (ctx, [count, n, columns]) = (&self.ctx, system.shape);
        let solves =
            Solves::new(ctx, l.view(), Batch::from_slice(ctx, system.shape, &system.b_values)?.view())?;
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
            Ok(system.error(&(0..by_columns.len()).map(entry).collect::<Vec<_>>()))
        })
    }
}

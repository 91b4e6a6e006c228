//! The rows that use a factor: solves and inverses, ours and the vendor's.
//!
//! The vendor gets the factor in either triangle and the right-hand sides in its own layout for nothing.
//! It works in place, so it pays for one copy of what it overwrites. `potri` gives only one triangle.

use super::cusolver::Potrf;
use super::row::{Bench, Errors, Measured, Row};
use super::solvers::Solvers;
use super::suites::{Operation, Work};
use super::vendor::{Vendor, VendorResult, addresses, race};
use crate::failure::Result;
use crate::files::Stored;
use host::unstable::{Timer, copy, copy_lower, random_spd, stages};
use host::{Batch, Buffer, Cholesky, ViewMut};

/// `A·X = B` for a batch, with A and B on the host too.
struct System<T> {
    a: Batch<T>,
    a_values: Vec<T>,
    b_values: Vec<T>,
    operation: Operation,
    shape: [usize; 3],
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum Routine {
    PotrsBatched,
    TrsmBatched,
    Trsv,
    Potrs,
    Potri,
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
        let (ctx, [count, n, columns], is_f64) = (&self.ctx, system.shape, size_of::<T>() == 8);
        let (solvers, factors_too) =
            (Solvers::new(self, is_f64)?, system.operation == Operation::FactorAndSolve);
        // Column-major and upper is row-major and lower.
        let [mut lower, mut upper] = [Batch::<T>::zeros(ctx, l.shape())?, Batch::zeros(ctx, l.shape())?];
        copy(l.view().transposed(), (&mut lower).into())?;
        copy(l.view(), (&mut upper).into())?;
        let mut factors = [lower, upper];
        let (mut b, mut x) =
            (Batch::<T>::zeros(ctx, [count, columns, n])?, Batch::<T>::zeros(ctx, [count, columns, n])?);
        copy(Batch::from_slice(ctx, system.shape, &system.b_values)?.view().transposed(), (&mut b).into())?;

        let places = [&factors[0], &factors[1], &x].map(addresses);
        let arrays =
            places.iter().map(|places| Buffer::from_slice(ctx, places)).collect::<host::Result<Vec<_>>>()?;
        let (info, potrf) = (Buffer::<i32>::zeros(ctx, count)?, |upper| Potrf { n, is_f64, upper });
        let potri_len = solvers
            .potri_workspace(potrf(false), places[0][0])?
            .max(solvers.potri_workspace(potrf(true), places[0][0])?);
        let potri_workspace = Buffer::<T>::zeros(ctx, potri_len)?;

        let mut run = |(routine, upper): (Routine, bool), x: &mut Batch<T>| -> Result<()> {
            let (side, potrf, info) = (usize::from(upper), potrf(upper), info.global().address());
            let batched = [&arrays[side], &arrays[2]].map(|array| array.global().address());
            let mut each = places[side].iter().zip(&places[2]).map(|(&l, &x)| [l, x]);
            copy(if routine == Routine::Potri { factors[side].view() } else { b.view() }, x.into())?;
            // SAFETY: all these buffers have the sizes that the routines ask for, and outlive the timing.
            unsafe {
                if factors_too {
                    let (from, to) = (system.a.view(), ViewMut::from(&mut factors[side]));
                    if upper {
                        copy_lower(from, to)
                    } else {
                        copy_lower(from.transposed(), to.transposed())
                    }?;
                    self.solver.potrf_batched(potrf, batched[0], info, count)?;
                }
                match routine {
                    Routine::PotrsBatched => solvers.potrs_batched(potrf, batched, info, count),
                    Routine::TrsmBatched => solvers.trsm_batched_twice(potrf, columns, batched, count),
                    Routine::Trsv => each.try_for_each(|pair| solvers.trsv_twice(potrf, pair)),
                    Routine::Potrs => each.try_for_each(|pair| solvers.potrs(potrf, columns, pair, info)),
                    Routine::Potri => {
                        let workspace = (potri_workspace.global().address(), potri_len);
                        each.try_for_each(|[_, x]| solvers.potri(potrf, x, workspace, info))
                    }
                }
            }
        };

        let applies = |routine: &Routine| match routine {
            Routine::PotrsBatched | Routine::Trsv => columns == 1,
            Routine::Potri => system.operation == Operation::Inverse,
            Routine::TrsmBatched | Routine::Potrs => true,
        };
        let routines =
            [Routine::PotrsBatched, Routine::TrsmBatched, Routine::Trsv, Routine::Potri, Routine::Potrs];
        let routes = routines
            .into_iter()
            .filter(applies)
            .flat_map(|routine| [false, true].map(|upper| (routine, upper)));
        let launches = |(routine, _)| {
            if matches!(routine, Routine::PotrsBatched | Routine::TrsmBatched) { 1 } else { count }
        };
        let ((routine, upper), timing) = race(timer, routes, launches, |route| run(route, &mut x))?;

        let by_columns = x.to_vec()?;
        let entry = |at: usize| {
            let (first, i, j) = (at - at % (n * columns), at / columns % n, at % columns);
            let (i, j) = if routine == Routine::Potri && (i < j) != upper { (j, i) } else { (i, j) };
            by_columns[first + j * n + i]
        };
        let error = system.error(&(0..by_columns.len()).map(entry).collect::<Vec<_>>());
        Ok(VendorResult {
            route: format!("{routine:?}, {}", if upper { "upper" } else { "lower" }),
            result: Measured::new(timing, error),
        })
    }
}

//! Measures a row: makes its input, has the library time and check the operation, and races the vendor.

use super::lu::Use;
use super::row::Row;
use super::solves::System;
use super::suites::{Operation, Work};
use super::vendor::{Vendor, VendorResult};
use crate::failure::{Failure, Result};
use crate::files::Stored;
use crate::options::Shape;
use host::unstable::dynamic::{Argument, Options, Request};
use host::unstable::measure::{Measurement, benchmark};
use host::unstable::{Timer, random_normal, random_spd};
use host::{Batch, Cholesky, Context};

/// What all rows are measured with.
pub struct Runner<'a> {
    pub ctx: &'a Context,
    pub timer: Timer<'a>,
    pub vendor: Option<Vendor>,
    pub with_stages: bool,
}

impl Runner<'_> {
    pub fn measure<T: Stored>(&self, work: Work) -> Result<Row> {
        let (ctx, Shape { count, m, n }) = (self.ctx, work.shape);
        // This refuses a wrong shape before any input is made.
        self.request(work, &[[count, m, n], [count, n, work.columns]][..work.operation.input_count()])
            .prepare()?;
        if let Operation::Solve | Operation::Inverse | Operation::FactorAndSolve = work.operation {
            return self.measure_solve::<T>(work);
        }
        let a = sample::<T>(ctx, work)?;
        let b = random_normal(
            ctx,
            [count, n, if work.operation == Operation::LuSolve { work.columns } else { 0 }],
        )?;
        let ours = self.time(work, &[&a, &b][..work.operation.input_count()])?;
        let errors =
            ours.errors.ok_or_else(|| Failure::Input("the operation has no measure of its error".into()))?;
        let vendor = self.vendor.as_ref().map(|vendor| match work.operation {
            Operation::LuSolve => vendor.fastest_lu(&self.timer, &a, Use::Solution(&b)),
            operation => race(vendor, &self.timer, operation, &a),
        });
        let vendor = vendor.transpose()?;
        Ok(Row::new(work, ours, errors, vendor))
    }

    /// A solve's error is against the matrix that was factored, so it is measured here.
    fn measure_solve<T: Stored>(&self, work: Work) -> Result<Row> {
        let system = System::<T>::new(self.ctx, work)?;
        let l = Cholesky::new(self.ctx).run(&system.a)?.into_l();
        let matrices = if work.operation == Operation::FactorAndSolve { &system.a } else { &l };
        let mut ours = self.time(work, &[matrices, &system.b][..work.operation.input_count()])?;
        let errors = system.errors(&ours.outputs.remove(0).into_buffer().to_vec()?);
        let vendor =
            self.vendor.as_ref().map(|vendor| vendor.fastest_solve(&self.timer, &system, &l)).transpose()?;
        Ok(Row::new(work, ours, errors, vendor))
    }

    fn time<T: Stored>(&self, work: Work, inputs: &[&Batch<T>]) -> Result<Measurement> {
        let (shapes, arguments): (Vec<_>, Vec<_>) =
            inputs.iter().map(|x| (x.shape(), Argument::from(x.view()))).unzip();
        Ok(benchmark(&self.timer, &self.request(work, &shapes), &arguments, self.with_stages)?)
    }

    pub fn request<'b>(&'b self, work: Work, shapes: &'b [[usize; 3]]) -> Request<'b> {
        let options = Options { precision: work.precision.into(), ..Options::default() };
        Request { ctx: self.ctx, name: work.operation.name(), dtype: work.dtype.into(), options, shapes }
    }

    /// The vendor's best route for a factorization, unless it is left out.
    pub fn vendor_alone<T: Stored>(&self, work: Work) -> Result<Option<VendorResult>> {
        let alone = |vendor| race(vendor, &self.timer, work.operation, &sample::<T>(self.ctx, work)?);
        self.vendor.as_ref().map(alone).transpose()
    }
}

/// The input of a factorization.
fn sample<T: Stored>(ctx: &Context, Work { operation, shape, input, .. }: Work) -> host::Result<Batch<T>> {
    match operation {
        Operation::Qr | Operation::QrWithQ | Operation::Svd | Operation::Svdvals => {
            input.general(ctx, [shape.count, shape.m, shape.n])
        }
        Operation::Eigh | Operation::Eigvalsh => input.symmetric(ctx, shape.count, shape.n),
        Operation::Lu | Operation::LuSolve | Operation::LuInverse => {
            random_normal(ctx, [shape.count, shape.m, shape.n])
        }
        _ => random_spd(ctx, shape.count, shape.n),
    }
}

fn race<T: Stored>(
    vendor: &Vendor,
    timer: &Timer<'_>,
    operation: Operation,
    a: &Batch<T>,
) -> Result<VendorResult> {
    match operation {
        Operation::Qr | Operation::QrWithQ => vendor.fastest_qr(timer, a, operation == Operation::QrWithQ),
        Operation::Eigh | Operation::Eigvalsh => vendor.fastest_eigh(timer, a, operation == Operation::Eigh),
        Operation::Svd | Operation::Svdvals => vendor.fastest_svd(timer, a, operation == Operation::Svd),
        Operation::Lu => vendor.fastest_lu(timer, a, Use::Nothing),
        Operation::LuInverse => vendor.fastest_lu(timer, a, Use::Inverse),
        _ => vendor.fastest_cholesky(timer, a),
    }
}

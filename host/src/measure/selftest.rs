//! Checks what every operation promises, on samples that follow from its row in the table.

use crate::dynamic::{Description, Kind, Options, Request};
use crate::plan::random::{random_normal, random_spd, random_symmetric};
use crate::plan::{Argument, Array, Bound, Precision};
use crate::runtime::{Batch, Buffer, Context, Error, Result, Scalar, Span, Status};
use gpu_kernels::Typed;

/// The matrices in a sample, and the columns of its first input.
const COUNT: usize = 2;
const N: usize = 20;

/// Fails unless the operation gives results of the described shapes and types, within the accuracy bound, and unless a
/// NaN in the last matrix loses that matrix's results and no other's.
pub fn selftest<T: Scalar>(ctx: &Context, operation: &Description) -> Result<()> {
    let mut inputs: Vec<Sample<T>> = Vec::new();
    for &kind in operation.inputs {
        inputs.push(Sample::new(ctx, kind, inputs.first().map_or(N, |first| first.shape()[1]))?);
    }
    let shapes: Vec<_> = inputs.iter().map(Sample::shape).collect();
    let (name, dtype) = (operation.name, T::Device::DTYPE);
    let request = Request { ctx, name, dtype, options: Options::default(), shapes: &shapes };
    let plan = request.prepare()?;

    let (outputs, status) = plan.allocate_and_enqueue(ctx.stream(), &arguments(&inputs, &[]))?;
    status.check(dtype)?;
    let found = outputs.iter().map(Array::argument).map(|x| (x.dtype(), x.shape()[1], x.shape()[2]));
    let described = operation.outputs.iter().map(|output| {
        let mut lengths = output.dims.iter().rev().map(|dim| dim.length(&shapes, false));
        let columns = lengths.next().unwrap_or(1);
        (output.dtype.unwrap_or(dtype), lengths.next().unwrap_or(1), columns)
    });
    expect(
        found.eq(described) && status.is_empty() != operation.has_status,
        "its results are not as described",
    )?;
    if let Some(errors) = request.errors(&arguments(&inputs, &outputs))? {
        let bound = Bound::on_any_input(Precision::Accurate, N);
        expect(bound.admits_beside(errors, None), &format!("{errors:.1?} is past {bound:.1?}"))?;
    }
    if !operation.has_status {
        return Ok(());
    }

    // Every operation reads entry (1, 0).
    if let Sample::Matrices(first) = &mut inputs[0] {
        let mut values = first.to_vec()?;
        values[(COUNT - 1) * shapes[0][1] * N + N] = T::nearest(f64::NAN);
        first.write(&values)?;
    }
    let (damaged, status) = plan.allocate_and_enqueue(ctx.stream(), &arguments(&inputs, &[]))?;
    let statuses = status.statuses()?;
    expect(
        statuses == [Status::Ok, Status::NotFinite],
        &format!("with a NaN, the statuses are {statuses:?}"),
    )?;
    let [before, after] = [&outputs, &damaged].map(|outputs| outputs[0].argument().span::<T>()?.0.to_vec());
    let (before, after) = (before?, after?);
    let (healthy, lost) = after.split_at(after.len() / COUNT);
    expect(before.starts_with(healthy), "a NaN changes another matrix's result")?;
    expect(lost.iter().all(|&value| value.into().is_nan()), "the result of a matrix that failed is not NaN")
}

enum Sample<T> {
    Matrices(Batch<T>),
    Pivots(Buffer<i32>),
}

impl<T: Scalar> Sample<T> {
    /// `rows` are those of the first input.
    fn new(ctx: &Context, kind: Kind, rows: usize) -> Result<Self> {
        let matrices = match kind {
            Kind::General => random_normal(ctx, [COUNT, 2 * N, N]),
            Kind::Square => random_normal(ctx, [COUNT, N, N]),
            Kind::Symmetric => random_symmetric(ctx, COUNT, N),
            Kind::Definite | Kind::Triangular => random_spd(ctx, COUNT, N),
            Kind::RightHandSide => random_normal(ctx, [COUNT, rows, 3]),
            Kind::RightFactor => random_normal(ctx, [COUNT, N, 3]),
            Kind::Tau => Batch::from_slice(ctx, [COUNT, 1, N], &[T::nearest(0.05); COUNT * N]),
            Kind::Pivots => return Buffer::from_slice(ctx, &[N as i32; COUNT * N]).map(Self::Pivots),
        };
        matrices.map(Self::Matrices)
    }

    fn argument(&self) -> Argument<'_> {
        match self {
            Self::Matrices(batch) => batch.view().into(),
            Self::Pivots(pivots) => Argument::integers(Span::from(pivots).0),
        }
    }

    fn shape(&self) -> [usize; 3] {
        if let Self::Matrices(batch) = self { batch.shape() } else { [COUNT, 1, N] }
    }
}

fn arguments<'a, T: Scalar>(inputs: &'a [Sample<T>], outputs: &'a [Array]) -> Vec<Argument<'a>> {
    inputs.iter().map(Sample::argument).chain(outputs.iter().map(Array::argument)).collect()
}

fn expect(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Device(fault.into())) }
}

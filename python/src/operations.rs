//! Each operation of the Python half, as a plan of `host` and the order of its arrays.

use crate::call::Call;
use host::unstable::ProductPlan;
use host::{
    Cholesky, Context, Eigh, Error, Jitter, Precision, Qr, Result, Scalar, Side, Span, SpanMut, Triangle,
    Triangular, View, ViewMut,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The fields of the Python half's `Options`, in their order.
type Fields<'a> = (bool, bool, bool, bool, &'a str, f64, bool, u32, bool, bool, bool);

pub struct Options {
    triangle: Triangle,
    side: Side,
    unit_diagonal: bool,
    complete: bool,
    precision: Precision,
    jitter: Jitter,
    positive: bool,
    transpose: bool,
    any_condition: bool,
}

impl<'a, 'py> FromPyObject<'a, 'py> for Options {
    type Error = PyErr;

    fn extract(options: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let (
            upper,
            left,
            unit_diagonal,
            complete,
            precision,
            start,
            relative,
            tries,
            positive,
            transpose,
            any_condition,
        ): Fields<'_> = options.extract()?;
        Ok(Self {
            triangle: if upper { Triangle::Upper } else { Triangle::Lower },
            side: if left { Side::Left } else { Side::Right },
            unit_diagonal,
            complete,
            precision: match precision {
                "accurate" => Precision::Accurate,
                "tf32" => Precision::Tf32,
                "fp16" => Precision::Fp16,
                other => return Err(PyValueError::new_err(format!("there is no precision {other:?}"))),
            },
            jitter: if relative { Jitter::relative(start) } else { Jitter::absolute(start) }.tries(tries),
            positive,
            transpose,
            any_condition,
        })
    }
}

type Enqueue = dyn Fn(&Call<'_>) -> Result<()> + Send + Sync;

pub struct Prepared {
    pub workspace_bytes: usize,
    pub enqueue: Box<Enqueue>,
}

fn prepared(
    workspace_bytes: usize,
    enqueue: impl Fn(&Call<'_>) -> Result<()> + Send + Sync + 'static,
) -> Result<Prepared> {
    Ok(Prepared { workspace_bytes, enqueue: Box::new(enqueue) })
}

/// Prepares an operation for inputs of these shapes: A first, and any B last.
pub fn prepare<T: Scalar>(
    ctx: &Context,
    name: &str,
    options: &Options,
    shapes: &[Vec<usize>],
) -> Result<Prepared> {
    let &Options { triangle, side, unit_diagonal, precision, jitter, .. } = options;
    let (a, b) = (batch_shape(shapes.first())?, batch_shape(shapes.last())?);
    let cholesky = Cholesky::new(ctx).triangle(triangle).precision(precision).independent_columns(true);
    let qr = Qr::new(ctx).precision(precision).independent_columns(true);
    let eigh = Eigh::new(ctx).triangle(triangle).precision(precision);
    match name {
        "cholesky" => {
            let plan = cholesky.prepare::<T>(a)?;
            let plan = if options.positive { plan.with_positive_statuses() } else { plan };
            prepared(plan.workspace_bytes(), move |call| {
                plan.enqueue(call.stream, call.input(0)?, call.matrices(0)?, call.workspace(), call.status()?)
            })
        }
        "cholesky_jitter" => {
            let plan = cholesky.prepare::<T>(a)?;
            prepared(plan.workspace_bytes(), move |call| {
                plan.enqueue(
                    call.stream,
                    call.input(0)?,
                    call.matrices(0)?,
                    call.workspace(),
                    call.status()?,
                )?;
                call.stream.synchronize()?;
                let cholesky = Cholesky::new(call.ctx).triangle(triangle).precision(precision);
                cholesky.retry::<T>(
                    jitter,
                    call.input(0)?,
                    call.matrices(0)?,
                    (call.values(1)?, call.status()?),
                )
            })
        }
        "cholesky_solve" | "solve_triangular" => {
            let plan = if name == "cholesky_solve" {
                cholesky.prepare_solve::<T>(b)?
            } else {
                Triangular::new(ctx)
                    .triangle(triangle)
                    .side(side)
                    .unit_diagonal(unit_diagonal)
                    .independent_columns(true)
                    .prepare_solve(b)?
            };
            prepared(plan.workspace_bytes(), move |call| {
                let (a, b) = (call.input(0)?, call.input(1)?);
                plan.enqueue(call.stream, a, b, call.matrices(0)?, call.workspace(), call.status()?)
            })
        }
        "cholesky_inverse" => {
            let plan = cholesky.prepare_inverse::<T>(a)?;
            prepared(plan.workspace_bytes(), move |call| {
                plan.enqueue(call.stream, call.input(0)?, call.matrices(0)?, call.workspace(), call.status()?)
            })
        }
        "geqrf" => {
            let plan = qr.prepare::<T>(a)?;
            prepared(plan.workspace_bytes(), move |call| {
                let (raw, tau) = (call.matrices(0)?, call.values(1)?);
                plan.enqueue(call.stream, call.input(0)?, raw, tau, call.workspace(), call.status()?)
            })
        }
        "qr" | "qr_r" => unpacked_qr::<T>(qr, a, options.complete, name == "qr"),
        "householder_product" => {
            let plan = qr.prepare_q::<T>([a[0], a[1], b[2]], a[2])?;
            prepared(plan.workspace_bytes(), move |call| {
                plan.enqueue(
                    call.stream,
                    call.reflectors()?,
                    call.matrices(0)?,
                    call.workspace(),
                    call.status()?,
                )
            })
        }
        "ormqr" => {
            // `B·Q` is the transpose of `Qᵀ·Bᵀ`.
            let (reflectors, is_left) = (batch_shape(shapes.get(1))?[2], side == Side::Left);
            let shape = if is_left { b } else { [b[0], b[2], b[1]] };
            let plan =
                qr.prepare_apply::<T>([a[0], a[1], reflectors], shape, options.transpose == is_left)?;
            prepared(plan.workspace_bytes(), move |call| {
                let (b, x) = (call.input(2)?, call.matrices(0)?);
                let (b, x) = if is_left { (b, x) } else { (b.transposed(), x.transposed()) };
                plan.enqueue(call.stream, call.reflectors()?, b, x, call.workspace(), call.status()?)
            })
        }
        "product" => {
            let plan = ProductPlan::new(ctx)?;
            prepared(plan.workspace_bytes(), move |call| {
                plan.enqueue::<T>(
                    call.stream,
                    [call.input(0)?, call.input(1)?],
                    call.matrices(0)?,
                    call.workspace(),
                )
            })
        }
        "lstsq" => {
            let plan = qr.estimate_condition(!options.any_condition).prepare_solve::<T>(a, b)?;
            prepared(plan.workspace_bytes(), move |call| {
                let (a, b) = (call.input(0)?, call.input(1)?);
                plan.enqueue(call.stream, a, b, call.matrices(0)?, call.workspace(), call.status()?)
            })
        }
        "eigh" => {
            let plan = eigh.prepare::<T>(a)?;
            prepared(plan.workspace_bytes(), move |call| {
                let (values, vectors) = (call.values(0)?, call.matrices(1)?);
                plan.enqueue(call.stream, call.input(0)?, values, vectors, call.workspace(), call.status()?)
            })
        }
        "eigvalsh" => {
            let plan = eigh.vectors(false).prepare::<T>(a)?;
            prepared(plan.workspace_bytes(), move |call| {
                plan.enqueue_values(
                    call.stream,
                    call.input(0)?,
                    call.values(0)?,
                    call.workspace(),
                    call.status()?,
                )
            })
        }
        _ => Err(Error::InvalidInput(format!("there is no operation {name}"))),
    }
}

/// Q, if it is wanted, and R. The raw form, τ and their statuses go in the workspace, before what the plans need.
fn unpacked_qr<T: Scalar>(qr: Qr<'_>, shape: [usize; 3], complete: bool, with_q: bool) -> Result<Prepared> {
    let [count, m, n] = shape;
    let rank = if complete { m } else { m.min(n) };
    let (factor, r) = (qr.prepare::<T>(shape)?, qr.prepare_r::<T>(shape, rank)?);
    let q = with_q.then(|| qr.prepare_q::<T>(shape, rank)).transpose()?;

    let (taus, too_large) =
        (count * m.min(n), || Error::InvalidInput(format!("shape {shape:?} is too large")));
    let tau_at =
        [m, n, size_of::<T>()].into_iter().try_fold(count, usize::checked_mul).ok_or_else(too_large)?;
    let status_at = tau_at + taus * size_of::<T>();
    let kept = status_at + count * size_of::<i32>();
    let scratch = factor.workspace_bytes().max(q.as_ref().map_or(0, |q| q.workspace_bytes()));
    prepared(kept + scratch, move |call| {
        let (ctx, (start, len)) = (call.ctx, call.workspace);
        if len < kept + scratch {
            return Err(Error::InvalidInput("the workspace is too small".into()));
        }
        let (at, strides) =
            (|offset: usize| start + offset as u64, [m * n, n, 1].map(|stride| stride as isize));
        // SAFETY: the four parts lie apart in the workspace, and the stream orders each one's uses.
        unsafe {
            let scratch = || SpanMut::<u8>::from_raw(ctx, at(kept), scratch);
            let status = if with_q { SpanMut::from_raw(ctx, at(status_at), count) } else { call.status()? };
            let (raw, tau) =
                (ViewMut::from_raw(ctx, start, shape, strides)?, SpanMut::from_raw(ctx, at(tau_at), taus));
            factor.enqueue(call.stream, call.input(0)?, raw, tau, scratch(), status)?;

            let (raw, tau) =
                (View::from_raw(ctx, start, shape, strides)?, Span::from_raw(ctx, at(tau_at), taus));
            if let Some(q) = &q {
                let raw = raw.with_statuses(Span::from_raw(ctx, at(status_at), count));
                q.enqueue(call.stream, (raw, tau), call.matrices(0)?, scratch(), call.status()?)?;
            }
            r.enqueue(call.stream, raw, call.matrices(with_q.into())?)
        }
    })
}

fn batch_shape(shape: Option<&Vec<usize>>) -> Result<[usize; 3]> {
    match shape.map(Vec::as_slice) {
        Some([batch @ .., rows, columns]) => Ok([batch.iter().product(), *rows, *columns]),
        _ => Err(Error::InvalidInput("a matrix needs two dimensions".into())),
    }
}

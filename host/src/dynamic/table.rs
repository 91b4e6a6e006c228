//! One row for each operation.

use super::description::Kind::{
    Definite, General, Pivots, RightFactor, RightHandSide, Square, Symmetric, Tau, Triangular,
};
use super::description::{Description, Dim, Kind, Output};
use super::jitter::WithJitter;
use super::request::Request;
use crate::ops::cholesky::{Cholesky, cholesky_error};
use crate::ops::eigh::{eigh_error, eigvalsh_error};
use crate::ops::lu::{Goal, Source, lu_error};
use crate::ops::product::Product;
use crate::ops::qr::{Ormqr, error_of_factors, qr_error};
use crate::ops::svd::{Use, svd_error, svdvals_error};
use crate::ops::triangular::{solve_error, tune_solve};
use crate::plan::random::random_spd;
use crate::plan::{AnyPlan, Argument, Errors, Plan, Tuning};
use crate::runtime::{Result, Scalar};
use gpu_kernels::DType;
use gpu_kernels::gemm::Band;
use std::marker::PhantomData;

type Prepare = fn(&Request<'_>) -> Result<Box<dyn AnyPlan>>;
type Tune = fn(&Request<'_>) -> Result<Tuning>;
/// Takes the inputs and then the outputs.
type Measure = fn(&Request<'_>, &[Argument<'_>]) -> Result<Errors>;

/// An operation on matrices of `T`.
pub(super) struct Row<T> {
    pub description: Description,
    pub prepare: Prepare,
    pub tune: Option<Tune>,
    pub errors: Option<Measure>,
    element: PhantomData<T>,
}

/// The first input is m × n, and k is the smaller of the two.
const M: Dim = Dim::Rows(0);
const N: Dim = Dim::Columns(0);
const K: Dim = Dim::Min(&M, &N);
/// The columns of Q, and the rows of R.
const RANK: Dim = Dim::IfComplete(&M, &K);

/// A result of the inputs' type.
const fn of(dims: &'static [Dim]) -> Output {
    Output { dtype: None, dims }
}

const LIKE_A: Output = of(&[M, N]);
const LIKE_B: Output = of(&[Dim::Rows(1), Dim::Columns(1)]);
const LIKE_C: Output = of(&[Dim::Rows(2), Dim::Columns(2)]);
/// For `A·X = B`.
const UNKNOWNS: Output = of(&[Dim::IfComplete(&M, &N), Dim::Columns(1)]);
const PRODUCT: Output = of(&[M, Dim::Columns(1)]);
const Q: Output = of(&[M, RANK]);
const R: Output = of(&[RANK, N]);
const TAU: Output = of(&[K]);
const SINGULAR_VALUES: Output = of(&[K]);
const VT: Output = of(&[Dim::IfComplete(&N, &K), N]);
const PSEUDOINVERSE: Output = of(&[N, M]);
const SYMMETRIC_FACTOR: Output = of(&[N, N]);
const ONE_INTEGER: Output = Output { dtype: Some(DType::I32), dims: &[] };
const PIVOTS: Output = Output { dtype: Some(DType::I32), dims: &[K] };
const EIGENVALUES: Output = of(&[N]);
const ONE_VALUE: Output = of(&[]);

impl<T: Scalar> Row<T> {
    pub const ALL: &'static [Self] = &[
        Self::new("cholesky", &[Definite], &[LIKE_A], |r| boxed(r.cholesky().prepare::<T>(r.shapes[0])?.0))
            .tuned_by(|r| r.cholesky().tune::<T>(r.shapes[0]))
            .measured_by(|r, x| Ok(cholesky_error::<T>(r.lower(x[0])?, r.lower(x[1])?)?.into())),
        Self::new("cholesky_jitter", &[Definite], &[LIKE_A, ONE_VALUE], |r| {
            boxed(WithJitter::<T>::prepare(r)?)
        })
        .waiting(),
        Self::new("cholesky_solve", &[Triangular, RightHandSide], &[LIKE_B], |r| {
            boxed(r.cholesky().prepare_solve::<T>(r.shapes[1])?.0)
        })
        .tuned_by(|r| Self::tune_with_factor(r, Some(r.shapes[1][2]))),
        Self::new("cholesky_inverse", &[Triangular], &[LIKE_A], |r| {
            boxed(r.cholesky().prepare_inverse::<T>(r.shapes[0])?.0)
        })
        .tuned_by(|r| Self::tune_with_factor(r, None)),
        Self::new("factor_and_solve", &[Definite, RightHandSide], &[LIKE_B], |r| {
            boxed(r.cholesky().prepare_factor_and_solve::<T>(r.shapes[1])?.0)
        }),
        Self::new("solve_triangular", &[Triangular, RightHandSide], &[LIKE_B], |r| {
            boxed(r.triangular().prepare_solve::<T>(r.shapes[1])?.0)
        }),
        Self::new("trsm", &[Triangular, RightHandSide], &[LIKE_B], |r| {
            boxed(r.triangular().prepare_trsm::<T>(r.shapes[1], false)?)
        })
        .without_status(),
        Self::new("trsm_and_copy", &[Triangular, RightHandSide], &[LIKE_B, LIKE_A], |r| {
            boxed(r.triangular().prepare_trsm::<T>(r.shapes[1], true)?)
        })
        .without_status(),
        Self::new("geqrf", &[General], &[LIKE_A, TAU], |r| boxed(r.qr().prepare::<T>(r.shapes[0])?.0))
            .tuned_by(|r| r.qr().tune::<T>(r.shapes[0]))
            .measured_by(|_, x| Ok(qr_error::<T>(x[0].view()?, x[1].view()?, x[2].span()?, None)?.into())),
        Self::new("qr", &[General], &[Q, R], |r| boxed(Self::unpacked_qr(r, true)?)).measured_by(|_, x| {
            Ok(error_of_factors::<T>(x[0].view()?, [x[1].view()?, x[2].view()?])?.into())
        }),
        Self::new("qr_r", &[General], &[R], |r| boxed(Self::unpacked_qr(r, false)?)),
        Self::new("householder_product", &[General, Tau], &[LIKE_A], |r| {
            boxed(r.qr().plan(Box::new(Ormqr::<T::Device>::orgqr(
                r.qr().settings,
                r.reflectors(),
                r.shapes[0][2],
            )?)))
        })
        .tuned_by(|r| r.qr().tune_q::<T>(r.shapes[0])),
        Self::new("ormqr", &[General, Tau, RightHandSide], &[LIKE_C], |r| {
            let (qr, side, transpose) = (r.qr(), r.options.side, r.options.transpose);
            boxed(qr.plan(Box::new(Ormqr::<T::Device>::load(
                qr.settings,
                r.reflectors(),
                r.shapes[2],
                side,
                transpose,
            )?)))
        }),
        Self::new("lstsq", &[General, RightHandSide], &[UNKNOWNS], |r| {
            boxed(r.qr().prepare_gels::<T::Device>([r.shapes[0], r.shapes[1]], r.options.complete)?)
        }),
        Self::new("eigh", &[Symmetric], &[EIGENVALUES, LIKE_A], |r| {
            boxed(r.eigh().prepare::<T>(r.shapes[0])?.0)
        })
        .tuned_by(|r| r.eigh().tune::<T>(r.shapes[0]))
        .measured_by(|r, x| Ok(eigh_error::<T>(r.lower(x[0])?, x[1].span()?, x[2].view()?)?.into())),
        Self::new("eigvalsh", &[Symmetric], &[EIGENVALUES], |r| {
            boxed(r.eigh().vectors(false).prepare::<T>(r.shapes[0])?.0)
        })
        .tuned_by(|r| r.eigh().vectors(false).tune::<T>(r.shapes[0]))
        .measured_by(|r, x| eigvalsh_error::<T>(r.lower(x[0])?, x[1].span()?)),
        Self::new("svd", &[General], &[Q, SINGULAR_VALUES, VT], |r| {
            boxed(r.svd().prepare::<T>(r.shapes[0])?.0)
        })
        .tuned_by(|r| r.svd().tune::<T>(r.shapes[0]))
        .measured_by(|_, x| svd_error::<T>(x[0].view()?, [x[1].view()?, x[3].view()?], x[2].span()?)),
        Self::new("svdvals", &[General], &[SINGULAR_VALUES], |r| {
            boxed(r.svd().vectors(false).prepare::<T>(r.shapes[0])?.0)
        })
        .tuned_by(|r| r.svd().vectors(false).tune::<T>(r.shapes[0]))
        .measured_by(|_, x| svdvals_error::<T>(x[0].view()?, x[1].span()?)),
        Self::new("pinv", &[General], &[PSEUDOINVERSE], |r| {
            Self::using_svd(r, Use::Pseudoinverse { is_symmetric: r.options.symmetric })
        }),
        Self::new("gelsd", &[General, RightHandSide], &[UNKNOWNS, ONE_INTEGER, SINGULAR_VALUES], |r| {
            Self::using_svd(r, Use::LeastSquares(r.shapes[1]))
        }),
        Self::new("polar", &[General], &[LIKE_A, SYMMETRIC_FACTOR], |r| Self::using_svd(r, Use::Polar)),
        Self::lu("lu_factor", &[General], &[LIKE_A, PIVOTS], |r| {
            Self::using_lu(r, Source::Kept, Goal::Nothing)
        })
        .tuned_by(|r| r.lu().tune::<T>(r.shapes[0]))
        .measured_by(|_, x| lu_error::<T>(x[0].view()?, x[1].view()?, x[2].integer_span()?)),
        Self::lu("lu_solve", &[Square, Pivots, RightHandSide], &[LIKE_C], |r| {
            Self::using_lu(r, Source::Given, Goal::Solution(r.shapes[2]))
        }),
        Self::lu("solve", &[Square, RightHandSide], &[LIKE_B], |r| {
            Self::using_lu(r, Source::Discarded, Goal::Solution(r.shapes[1]))
        })
        .measured_by(|r, x| {
            let [a, b, x] = r.as_plain_system::<T>([x[0], x[1], x[2]])?;
            solve_error(a, x, Some(b))
        }),
        Self::lu("solve_and_factors", &[Square, RightHandSide], &[LIKE_B, LIKE_A, PIVOTS], |r| {
            Self::using_lu(r, Source::Kept, Goal::Solution(r.shapes[1]))
        }),
        Self::lu("inv", &[Square], &[LIKE_A], |r| Self::using_lu(r, Source::Discarded, Goal::Inverse))
            .measured_by(|_, x| solve_error::<T>(x[0].view()?, x[1].view()?, None)),
        Self::lu("det", &[Square], &[ONE_VALUE], |r| Self::using_lu(r, Source::Discarded, Goal::Determinant)),
        Self::lu("det_and_factors", &[Square], &[ONE_VALUE, LIKE_A, PIVOTS], |r| {
            Self::using_lu(r, Source::Kept, Goal::Determinant)
        }),
        Self::lu("slogdet", &[Square], &[ONE_VALUE, ONE_VALUE], |r| {
            Self::using_lu(r, Source::Discarded, Goal::Slogdet)
        }),
        Self::lu("slogdet_and_factors", &[Square], &[ONE_VALUE, ONE_VALUE, LIKE_A, PIVOTS], |r| {
            Self::using_lu(r, Source::Kept, Goal::Slogdet)
        }),
        Self::new("product", &[General, RightFactor], &[PRODUCT], |r| Self::product(r, Band::ALL))
            .without_status(),
        // What it leaves above the diagonal is arbitrary.
        Self::new("lower_product", &[General, RightFactor], &[PRODUCT], |r| Self::product(r, Band::lower(0)))
            .without_status(),
    ];

    fn unpacked_qr(request: &Request<'_>, with_q: bool) -> Result<Plan<T::Device>> {
        let rank = RANK.length(request.shapes, request.options.complete);
        request.qr().prepare_unpacked(request.shapes[0], rank, with_q)
    }

    fn using_svd(request: &Request<'_>, what: Use) -> Result<Box<dyn AnyPlan>> {
        boxed(request.svd().prepare_use::<T::Device>(request.shapes[0], what)?)
    }

    fn using_lu(request: &Request<'_>, source: Source, goal: Goal) -> Result<Box<dyn AnyPlan>> {
        boxed(request.lu().plan::<T::Device>(request.shapes[0], source, goal)?)
    }

    fn product(r: &Request<'_>, wanted: Band) -> Result<Box<dyn AnyPlan>> {
        boxed(Plan::new(r.ctx, Product::<T::Device>::load(r.ctx, r.shapes[0], r.shapes[1], wanted)?))
    }

    fn tune_with_factor(request: &Request<'_>, columns: Option<usize>) -> Result<Tuning> {
        let ([count, n, _], ctx) = (request.shapes[request.shapes.len() - 1], request.ctx);
        let a = random_spd::<T>(ctx, count, n)?;
        tune_solve([a.view(), Cholesky::new(ctx).run(&a)?.l().view()], columns)
    }

    const fn new(
        name: &'static str,
        inputs: &'static [Kind],
        outputs: &'static [Output],
        prepare: Prepare,
    ) -> Self {
        let description = Description { name, inputs, outputs, has_status: true, waits: false, is_lu: false };
        Self { description, prepare, tune: None, errors: None, element: PhantomData }
    }

    const fn lu(
        name: &'static str,
        inputs: &'static [Kind],
        outputs: &'static [Output],
        prepare: Prepare,
    ) -> Self {
        let row = Self::new(name, inputs, outputs, prepare);
        Self { description: Description { is_lu: true, ..row.description }, ..row }
    }

    const fn tuned_by(self, tune: Tune) -> Self {
        Self { tune: Some(tune), ..self }
    }

    const fn measured_by(self, errors: Measure) -> Self {
        Self { errors: Some(errors), ..self }
    }

    const fn waiting(self) -> Self {
        Self { description: Description { waits: true, ..self.description }, ..self }
    }

    const fn without_status(self) -> Self {
        Self { description: Description { has_status: false, ..self.description }, ..self }
    }
}

fn boxed(plan: impl AnyPlan + 'static) -> Result<Box<dyn AnyPlan>> {
    Ok(Box::new(plan))
}

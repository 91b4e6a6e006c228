//! Solves, inverses and determinants, with the factors and without them.

use super::batch;
use crate::cholesky::all_nan;
use checks::{Float, General, LuCase, row_major, solve_error, widened};
use host::unstable::Bound;
use host::{Context, Side, Solution, Status};

fn transposed<T: Float>(values: &[T], [m, n]: [usize; 2]) -> Vec<T> {
    (0..m * n).map(|at| values[at % m * n + at / m]).collect()
}

pub fn solves<T: Float>(ctx: &Context, case: &LuCase) {
    let n = case.order;
    let all = General::Random.generate::<T>(3 * n, n, 1);
    // These counts of right-hand sides pass what each kernel takes.
    let forms = [
        (1, Side::Left, false, 3),
        (3, Side::Right, false, 1),
        (17, Side::Left, true, 3),
        (40, Side::Right, true, 3),
    ];
    for (vectors, side, transpose, matrices) in
        forms.into_iter().chain([(130, Side::Left, false, 1), (129, Side::Right, false, 3)])
    {
        let (size, b) = (
            if side == Side::Left { [n, vectors] } else { [vectors, n] },
            checks::normal::<T>(3 * n * vectors, 2),
        );
        let (lu, a) = (
            case.lu(ctx).side(side).transpose(transpose).limit_chunk(2),
            batch(ctx, &all[..matrices * n * n], [n, n]),
        );
        let on_device = batch(ctx, &b, size);
        for solution in [lu.solve(&a, &on_device).unwrap(), lu.run(&a).unwrap().solve(&on_device).unwrap()] {
            assert_eq!(solution.statuses().unwrap(), [Status::Ok; 3]);
            for (index, (x, b)) in
                solution.x().to_vec().unwrap().chunks(n * vectors).zip(b.chunks(n * vectors)).enumerate()
            {
                let [x, b] =
                    [x, b].map(|own| if side == Side::Left { own.to_vec() } else { transposed(own, size) });
                let a = &all[index % matrices * n * n..][..n * n];
                let a = if transpose == (side == Side::Left) { transposed(a, [n, n]) } else { a.to_vec() };
                let error = solve_error(&a, &x, &b, n);
                assert!(error <= Bound::FLOOR, "{vectors} on the {side:?}, {transpose}: {error}");
            }
        }
    }

    let (lu, a) = (case.lu(ctx).transpose(true), batch(ctx, &all, [n, n]));
    for inverse in [lu.inverse(&a).unwrap(), lu.run(&a).unwrap().inverse().unwrap()] {
        for (a, x) in all.chunks(n * n).zip(inverse.x().to_vec().unwrap().chunks(n * n)) {
            assert!(solve_error(a, x, &checks::identity(n), n) <= Bound::FLOOR);
        }
    }
}

/// A singular matrix, one that is not finite, a right-hand side that is not, a solution that overflows, and a healthy system.
pub fn failed_solves<T: Float>(ctx: &Context, case: &LuCase) {
    let n = case.order;
    let mut a = General::Random.generate::<T>(5 * n, n, 1);
    (0..n).for_each(|i| a[i * n + 1] = T::default());
    a[n * n] = T::round_from(f64::NAN);
    a[3 * n * n..4 * n * n].iter_mut().for_each(|entry| *entry = T::round_from((*entry).into() * 1e-6));
    let (a, zero) = (batch(ctx, &a, [n, n]), Status::ZeroPivot { pivot: 2 });

    for (vectors, is_independent, transpose) in [
        (2, false, false),
        (2, true, true),
        (7, false, true),
        (7, true, false),
        (130, false, true),
        (130, true, false),
    ] {
        let mut b = checks::normal::<T>(5 * n * vectors, 2);
        (b[2 * n * vectors], b[3 * n * vectors]) =
            (T::round_from(f64::INFINITY), T::round_from(0.5 * T::RANGE[1]));
        let (lu, b) = (
            case.lu(ctx).independent_columns(is_independent).transpose(transpose),
            batch(ctx, &b, [n, vectors]),
        );
        for solution in [lu.solve(&a, &b).unwrap(), lu.run(&a).unwrap().solve(&b).unwrap()] {
            assert_eq!(
                solution.statuses().unwrap(),
                [zero, Status::NotFinite, Status::NotFinite, Status::Singular, Status::Ok]
            );
            for (at, entry) in solution.x().to_vec().unwrap().into_iter().enumerate() {
                let is_lost = match at / (n * vectors) {
                    0 | 1 => true,
                    2 | 3 => !is_independent || at % vectors == 0,
                    _ => false,
                };
                assert!(
                    if is_lost { entry.into().is_nan() } else { entry.into().is_finite() },
                    "entry {at}, {vectors}"
                );
            }
        }
    }

    let check = |inverse: Solution<T>| {
        assert_eq!(
            inverse.statuses().unwrap(),
            [zero, Status::NotFinite, Status::Ok, Status::Ok, Status::Ok]
        );
        assert!(all_nan(&inverse.x().to_vec().unwrap()[..2 * n * n]));
    };
    check(case.lu(ctx).inverse(&a).unwrap());
    check(case.lu(ctx).run(&a).unwrap().inverse().unwrap());
}

/// Two plain matrices, one whose determinant is past the type's range, a singular one, and one that is not finite.
pub fn determinants<T: Float>(ctx: &Context, case: &LuCase) {
    let (n, scale) = (case.order, T::RANGE[1].sqrt().log2().floor().exp2());
    let plain = General::Prescribed(checks::Spectrum::Even, 2.0).generate::<T>(n, n, 1);
    let mut flipped = widened(&plain, n, n);
    (0..n).for_each(|j| flipped[(0, j)] *= -1.0);
    let narrowed = |values: Vec<f64>| values.into_iter().map(T::round_from).collect::<Vec<_>>();
    let scaled = narrowed(plain.iter().map(|&entry| entry.into() * scale).collect());
    let expected = widened(&plain, n, n).determinant();
    let all = [
        plain,
        narrowed(row_major(flipped.as_ref())),
        scaled,
        General::ZeroColumns.generate(n, n, 1),
        narrowed(vec![f64::NAN; n * n]),
    ];

    let a = batch(ctx, &all.concat(), [n, n]);
    for found in [case.lu(ctx).slogdet(&a).unwrap(), case.lu(ctx).run(&a).unwrap().slogdet().unwrap()] {
        assert_eq!(
            found.check().unwrap_err().to_string(),
            "matrix 4 of 5 is not finite: it holds a NaN or an infinity"
        );
        assert_eq!(found.statuses().unwrap()[3], Status::ZeroPivot { pivot: 1 });
        let [signs, logarithms] = [found.signs(), found.logarithms()]
            .map(|all| all.to_vec().unwrap().into_iter().map(Into::into).collect::<Vec<f64>>());
        assert_eq!(signs[..4], [1.0, -1.0, 1.0, 0.0].map(|sign| sign * expected.signum()));
        for (found, more) in logarithms.iter().zip([0.0, 0.0, n as f64 * scale.ln()]) {
            assert!(
                (found - expected.abs().ln() - more).abs() <= (4.0 * n as f64 + 2.0 * more) * T::EPS,
                "{found}"
            );
        }
        assert!(logarithms[3] == f64::NEG_INFINITY && all_nan(&[signs[4], logarithms[4]]));
    }
}

//! Solves, inverses and log-determinants with a Cholesky factor, stored or not.

use super::{assert_solves, upload};
use crate::cholesky::{TRIANGLES, all_nan, bits};
use crate::harness::message;
use checks::{Float, Kind, SolveCase, identity, normal, transposed};
use host::unstable::{Graph, properties, random_spd};
use host::{Batch, Buffer, Cholesky, Context, Side, Status, Triangular, ViewMut};

/// A matrix of each kind, and right-hand sides of its own scale, so that no solution overflows.
fn systems<T: Float>(n: usize, columns: usize) -> (Vec<T>, Vec<T>) {
    let a: Vec<T> =
        (0..).zip(Kind::all::<T>()).flat_map(|(seed, kind)| kind.generate::<T>(n, seed)).collect();
    let scaled =
        |(at, value): (usize, f64)| T::round_from(value * a[at / (n * columns) * n * n].into().sqrt());
    let b = normal::<f64>(a.len() / n * columns, 9).into_iter().enumerate().map(scaled).collect();
    (a, b)
}

pub fn kinds<T: Float>(ctx: &Context, case: &SolveCase) {
    for ((n, columns), triangle) in case.sizes.into_iter().zip(TRIANGLES.into_iter().cycle()) {
        let (a, b) = systems::<T>(n, columns);
        let factor = Cholesky::new(ctx).triangle(triangle).run(&upload(ctx, n, n, &a)).unwrap();
        assert_solves(&a, &factor.solve(&upload(ctx, n, columns, &b)).unwrap(), &b, "solve");
        if n <= 100 {
            let inverse = assert_solves(&a, &factor.inverse().unwrap(), &identity(n), "inverse");
            assert!(inverse == transposed(&inverse, n), "the inverse is not symmetric");
        }
        for (l, logdet) in
            factor.l().to_vec().unwrap().chunks(n * n).zip(factor.logdet().unwrap().to_vec().unwrap())
        {
            let terms = l.iter().step_by(n + 1).map(|&pivot| 2.0 * pivot.into().ln());
            let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
            assert!((logdet.into() - sum).abs() <= 16.0 * T::EPS * size, "{logdet:?} is not {sum}");
        }
    }
}

pub fn inherits<T: Float>(ctx: &Context, case: &SolveCase) {
    let (n, columns) = case.sizes[3];
    let mut a = Kind::Random.generate::<T>(n, 1).repeat(3);
    a[2 * n * n - 1] = T::round_from(-1.0);
    let (failed, b) =
        (Status::NotPositiveDefinite { pivot: n }, upload(ctx, n, columns, &normal::<T>(3 * n * columns, 2)));
    let factor = Cholesky::new(ctx).run(&upload(ctx, n, n, &a)).unwrap();
    for result in [factor.solve(&b).unwrap(), factor.inverse().unwrap()] {
        assert_eq!(result.statuses().unwrap(), [Status::Ok, failed, Status::Ok]);
        let x = result.x().to_vec().unwrap();
        assert_eq!(x.chunks(x.len() / 3).map(all_nan).collect::<Vec<_>>(), [false, true, false]);
    }
    assert_eq!(
        factor.logdet().unwrap().to_vec().unwrap().chunks(1).map(all_nan).collect::<Vec<_>>(),
        [false, true, false]
    );
    let only = Cholesky::new(ctx).run(&upload(ctx, n, n, &a[n * n..2 * n * n])).unwrap();
    assert_eq!(only.solve(&b).unwrap().statuses().unwrap(), [failed; 3]);
}

/// The factor's own inverse is in range, and only its product with its transpose is not.
pub fn inverse_overflows<T: Float>(ctx: &Context, case: &SolveCase) {
    let (n, mut l) = (case.sizes[3].0, identity::<T>(case.sizes[3].0).repeat(2));
    l[n * n - 1] = T::round_from(T::RANGE[0].powf(0.75));
    let plan = Cholesky::new(ctx).prepare_inverse::<T>([2, n, n]).unwrap();
    let (mut workspace, mut status) =
        (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 2).unwrap());
    let mut x = Batch::zeros(ctx, [2, n, n]).unwrap();
    plan.enqueue(ctx.stream(), &upload(ctx, n, n, &l), &mut x, &mut workspace, &mut status).unwrap();
    assert_eq!(
        status.to_vec().unwrap().into_iter().map(Status::from_code).collect::<Vec<_>>(),
        [Some(Status::Singular), Some(Status::Ok)]
    );
    let x = x.to_vec().unwrap();
    assert!(all_nan(&x[..n * n]) && x[n * n..] == identity::<T>(n));
}

/// A shifted factorization, a solve, an inverse and a log-determinant, captured as one graph.
pub fn graph<T: Float>(ctx: &Context, case: &SolveCase) {
    let ((n, columns), cholesky) = (case.sizes[3], Cholesky::new(ctx));
    let (square, tall) = ([2, n, n], [2, n, columns]);
    let (factor, solve) =
        (cholesky.prepare::<T>(square).unwrap(), cholesky.prepare_solve::<T>(tall).unwrap());
    let (invert, logdet) =
        (cholesky.prepare_inverse::<T>(square).unwrap(), cholesky.prepare_logdet::<T>(square).unwrap());
    let a = upload(ctx, n, n, &Kind::Random.generate::<T>(n, 1).repeat(2));
    let b = upload(ctx, n, columns, &normal::<T>(2 * n * columns, 2));
    let [mut l, mut x, mut inverse] =
        [square, tall, square].map(|shape| Batch::<T>::zeros(ctx, shape).unwrap());
    let [mut shifts, mut logdets] = [(); 2].map(|()| Buffer::<T>::zeros(ctx, 2).unwrap());
    let [mut factored, mut solved] = [(); 2].map(|()| Buffer::<i32>::zeros(ctx, 2).unwrap());
    let bytes = factor.workspace_bytes().max(solve.workspace_bytes()).max(invert.workspace_bytes());
    let workspace = &mut Buffer::zeros(ctx, bytes).unwrap();

    let graph = Graph::capture(ctx, |stream| {
        factor.enqueue(stream, a.view().shifted(&shifts), &mut l, &mut *workspace, &mut factored)?;
        invert.enqueue(
            stream,
            l.view().with_statuses(&factored),
            &mut inverse,
            &mut *workspace,
            &mut solved,
        )?;
        solve.enqueue(stream, l.view().with_statuses(&factored), &b, &mut x, &mut *workspace, &mut solved)?;
        logdet.enqueue(stream, &l, &mut logdets)
    })
    .unwrap();
    for (shift, code) in [(-100.0, 1), (0.5, 0)] {
        shifts.write(&[T::round_from(1.0), T::round_from(shift)]).unwrap();
        unsafe { graph.replay() }.unwrap();
        assert_eq!(solved.to_vec().unwrap(), [0, code]);
        let direct = cholesky.run(a.view().shifted(&shifts)).unwrap();
        assert_eq!(bits(&x.to_vec().unwrap()), bits(&direct.solve(&b).unwrap().x().to_vec().unwrap()));
        assert_eq!(bits(&inverse.to_vec().unwrap()), bits(&direct.inverse().unwrap().x().to_vec().unwrap()));
        assert_eq!(bits(&logdets.to_vec().unwrap()), bits(&direct.logdet().unwrap().to_vec().unwrap()));
    }
}

pub fn fused<T: Float>(ctx: &Context) {
    let many = 5 * properties(ctx).multiprocessors as usize;
    let sizes = [
        (1, 1),
        (3, 1),
        (6, 3),
        (7, 1),
        (7, many),
        (8, many),
        (12, many),
        (13, many),
        (20, 1),
        (32, 1),
        (33, 1),
    ];
    for ((n, copies), triangle) in sizes.into_iter().zip(TRIANGLES.into_iter().cycle()) {
        let (cholesky, columns) = (Cholesky::new(ctx).triangle(triangle), 1 + n % 3);
        let (a, b) = systems::<T>(n, columns);
        let (mut a, mut b) = (a.repeat(copies), b.repeat(copies));
        let x = assert_solves(
            &a,
            &cholesky.solve(&upload(ctx, n, n, &a), &upload(ctx, n, columns, &b)).unwrap(),
            &b,
            "fused",
        );

        // Matrix 1 overflows, 3 has a bad shift, 4 a NaN, and 5 a bad right-hand side.
        let (size, mut shifts) = (n * columns, vec![T::default(); a.len() / (n * n)]);
        (b[size], shifts[3]) = (T::round_from(1e30), T::round_from(-1e3));
        (a[5 * n * n - 1], b[6 * size - 1]) = (T::round_from(f64::NAN), T::round_from(f64::INFINITY));
        let (a, shifts) = (upload(ctx, n, n, &a), Buffer::from_slice(ctx, &shifts).unwrap());
        let solution = cholesky.solve(a.view().shifted(&shifts), &upload(ctx, n, columns, &b)).unwrap();
        let (ok, pivot, not_finite) =
            (Status::Ok, Status::NotPositiveDefinite { pivot: 1 }, Status::NotFinite);
        assert_eq!(
            solution.statuses().unwrap()[..7],
            [ok, Status::Singular, ok, pivot, not_finite, not_finite, ok],
            "n = {n}"
        );
        let spoiled = solution.x().to_vec().unwrap();
        assert!(all_nan(&spoiled[size..2 * size]) && all_nan(&spoiled[3 * size..6 * size]));
        assert_eq!(bits(&spoiled[6 * size..]), bits(&x[6 * size..]));
    }
}

pub fn built_in<T: Float>(ctx: &Context, [count, n, columns]: [usize; 3]) {
    let (a, b) = (random_spd::<T>(ctx, count, n).unwrap(), normal::<T>(count * n * columns, 1));
    let (factor, values) = (Cholesky::new(ctx).run(&a).unwrap(), a.to_vec().unwrap());
    assert_solves(&values, &factor.solve(&upload(ctx, n, columns, &b)).unwrap(), &b, "solve");
    if count * n < 3000 {
        assert_solves(&values, &factor.inverse().unwrap(), &identity(n), "inverse");
    }
}

pub fn empty<T: Float>(ctx: &Context) {
    for shape @ [count, n, _] in [[0, 40, 3], [0, 4, 3], [3, 0, 2], [2, 1, 0]] {
        let (a, b) = (
            Batch::from_slice(ctx, [count, n, n], &identity::<T>(n).repeat(count)).unwrap(),
            Batch::zeros(ctx, shape).unwrap(),
        );
        let factor = Cholesky::new(ctx).run(&a).unwrap();
        for result in [
            factor.solve(&b),
            Cholesky::new(ctx).solve(&a, &b),
            Triangular::new(ctx).solve(&a, &b),
            factor.inverse(),
        ] {
            assert_eq!(result.unwrap().statuses().unwrap(), vec![Status::Ok; count]);
        }
        assert_eq!(factor.logdet().unwrap().to_vec().unwrap(), vec![T::default(); count]);
    }
}

pub fn bad_arguments(ctx: &Context) {
    let zeros = |shape| Batch::<f32>::zeros(ctx, shape).unwrap();
    let (a, solver) = (zeros([2, 3, 3]), Triangular::new(ctx));
    assert_eq!(
        message(Cholesky::new(ctx).run(&a).unwrap().solve(&zeros([2, 4, 1]))),
        "matrices of shape [2, 3, 3] do not fit right-hand sides of shape [2, 4, 1]: these need 3 rows"
    );
    assert!(message(solver.side(Side::Right).solve(&a, &zeros([2, 3, 1]))).ends_with("these need 3 columns"));
    assert!(
        message(Cholesky::new(ctx).solve(&a, &zeros([5, 3, 1])))
            .ends_with("[5, 3, 1]: there must be one matrix, or 5")
    );
    assert_eq!(
        message(solver.inverse(&zeros([1, 2, 3]))),
        "an inverse needs square matrices, but these are 2 × 3"
    );
    assert!(
        message(solver.solve(a.view().shifted(1.0), &a)).starts_with("a shift goes with a matrix to factor")
    );
    assert!(
        message(Cholesky::new(ctx).prepare_factor_and_solve::<f32>([1, 33, 1]))
            .contains("up to order 32, and not 33")
    );
}

/// With A scaled to `D·A·D` and B to `D·B`, the solution is `D⁻¹·X`. Each of its rows must be as good as it was, which a
/// norm would not show. Right-hand sides have scales of their own too.
pub fn graded<T: Float>(ctx: &Context, case: &SolveCase) {
    let (n, columns) = case.sizes[3];
    let (a, b) = (Kind::Random.generate::<T>(n, 1), normal::<T>(n * columns, 2));
    let size = |i: usize| 2f64.powi((i * 37 % 81) as i32 - 40);
    let scaled = |values: &[T], width: usize, sign: i32| -> Vec<T> {
        let scale = |at: usize| (size(at / width) * size(at % width)).powi(sign);
        values.iter().enumerate().map(|(at, &value)| T::round_from(value.into() * scale(at))).collect()
    };
    let results = |a: &[T], b: &[T]| {
        let factor = Cholesky::new(ctx).run(&upload(ctx, n, n, a)).unwrap();
        let b = upload(ctx, n, columns, b);
        // One X is stored by columns, for which a product's factors change places.
        let plan = Cholesky::new(ctx).prepare_solve::<T>(b.shape()).unwrap();
        let (mut workspace, mut status) =
            (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 1).unwrap());
        let mut memory = Buffer::zeros(ctx, n * columns).unwrap();
        let x = ViewMut::new(&mut memory, 0, b.shape(), [0, 1, n as isize]).unwrap();
        plan.enqueue(ctx.stream(), factor.l(), &b, x, &mut workspace, &mut status).unwrap();
        let by_columns = memory.to_vec().unwrap();
        let [x, inverse] = [factor.solve(&b), factor.inverse()].map(|x| x.unwrap().x().to_vec().unwrap());
        [x, (0..n * columns).map(|at| by_columns[at % columns * n + at / columns]).collect(), inverse]
    };
    let [x, by_columns, inverse] = results(&scaled(&a, n, 1), &scaled(&b, columns, 1));
    let unscale =
        |(at, value): (usize, T)| T::round_from(value.into() * size(at / columns) / size(at % columns));
    let [x, by_columns] = [x, by_columns].map(|x| x.into_iter().enumerate().map(unscale).collect());
    let found = [x, by_columns, scaled(&inverse, n, 1)];
    // Powers of two change no digit.
    assert_eq!(found.map(|x| bits(&x)), results(&a, &b).map(|x| bits(&x)));
}

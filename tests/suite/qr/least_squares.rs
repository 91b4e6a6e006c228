//! Least-squares solutions, those of least norm, and the matrices that must be called singular.

use super::batch;
use crate::cholesky::all_nan;
use crate::harness::{On, Suite};
use checks::{Float, General, QrCase, Spectrum, least_squares_error, norm, normal, row_major, widened};
use host::unstable::Bound;
use host::{Context, Qr, Status, View};

pub fn register<T: Float>(suite: &mut Suite) {
    suite.add(format!("qr::{}::condition_limit", T::NAME), On::Native, condition_limit::<T>);
    suite.add(format!("qr::{}::many_right_hand_sides", T::NAME), On::Native, many_right_hand_sides::<T>);
}

pub fn tall_and_wide<T: Float>(ctx: &Context, case: &QrCase) {
    let ((long, short), qr) = (case.size(), case.qr(ctx).limit_chunk(2));
    for (factors, columns) in [(3, 1), (1, 5)] {
        let (a, b) = (normal::<T>(factors * long * short, 1), normal::<T>(3 * long * columns, 2));
        let (matrices, right) = (batch(ctx, &a, long, short), batch(ctx, &b, long, columns));
        let unchecked = qr.estimate_condition(false).solve(&matrices, &right);
        for solution in [qr.solve(&matrices, &right), unchecked, qr.run(&matrices).unwrap().solve(&right)] {
            let x = solution.unwrap().x().to_vec().unwrap();
            for ((a, x), b) in
                a.chunks(long * short).cycle().zip(x.chunks(short * columns)).zip(b.chunks(long * columns))
            {
                let error = least_squares_error(a, x, b, [long, short, columns]);
                assert!(error <= Bound::FLOOR, "tall, {factors} factors: {error} eps");
            }
        }

        // The solution of least norm is the one that is a combination of A's rows.
        let weights = normal::<T>(short * columns, 3);
        let wide = widened(&a[a.len() - long * short..], long, short).transpose().to_owned();
        let expected = wide.transpose() * widened(&weights, short, columns);
        let b: Vec<T> = row_major((&wide * &expected).as_ref()).into_iter().map(T::round_from).collect();
        let (right, singular_values) =
            (batch(ctx, &b.repeat(3), short, columns), wide.singular_values().unwrap());
        for estimates in [true, false] {
            let solution =
                qr.estimate_condition(estimates).solve(matrices.view().transposed(), &right).unwrap();
            let x = widened(&solution.x().to_vec().unwrap()[2 * long * columns..], long, columns);
            let error = norm(&(x - &expected)) / norm(&expected) / T::EPS * singular_values[short - 1]
                / singular_values[0];
            assert!(error <= Bound::FLOOR, "wide, {factors} factors: {error} eps over the condition");
        }
    }
}

/// Without the estimate of the condition, only a zero on R's diagonal is singular.
pub fn unchecked_failures<T: Float>(ctx: &Context, case: &QrCase) {
    let (m, n) = case.size();
    let (mut a, mut b) = (normal::<T>(4 * m * n, 1), normal::<T>(4 * m * 2, 2));
    (0..m).for_each(|i| a[(m + i) * n + n - 1] = T::default());
    (a[3 * m * n - 1], b[4 * m * 2 - 1]) = (T::round_from(f64::INFINITY), T::round_from(f64::NAN));
    for independent in [false, true] {
        let qr = case.qr(ctx).estimate_condition(false).independent_columns(independent);
        let solution = qr.solve(&batch(ctx, &a, m, n), &batch(ctx, &b, m, 2)).unwrap();
        assert_eq!(
            solution.statuses().unwrap(),
            [Status::Ok, Status::Singular, Status::NotFinite, Status::NotFinite]
        );
        for (at, &entry) in solution.x().to_vec().unwrap().iter().enumerate() {
            let stays = at < 2 * n || (independent && at >= 6 * n && at % 2 == 0);
            assert!(if stays { entry.into().is_finite() } else { entry.into().is_nan() }, "{at}");
        }
    }
}

/// Kahan's matrix is triangular, and no entry of its diagonal shows how near to singular it is.
fn kahan<T: Float>(m: usize, n: usize, angle: f64) -> Vec<T> {
    let entry = |i: usize, j: usize| {
        angle.sin().powi(i as i32) * [1.0, -angle.cos(), 0.0][usize::from(i < j) + 2 * usize::from(i > j)]
    };
    (0..m * n).map(|at| T::round_from(entry(at / n, at % n))).collect()
}

pub fn singular<T: Float>(ctx: &Context, case: &QrCase) {
    let (m, n) = case.size();
    let mut twins = normal::<T>(m * n, 1);
    (0..m).for_each(|i| twins[i * n + n - 1] = twins[i * n]);
    let kinds = [
        General::GradedColumns,
        General::ZeroColumns,
        General::RankDeficient,
        General::NearUnderflow,
        General::Ones,
    ];
    let a: Vec<T> = kinds.iter().flat_map(|kind| kind.generate(m, n, 1)).chain(twins).collect();
    let expected =
        [Status::Ok, Status::Singular, Status::Singular, Status::Ok, Status::Singular, Status::Singular];

    let matrices = batch(ctx, &a, m, n);
    for (a, rows) in [(matrices.view(), m), (matrices.view().transposed(), n)] {
        let strides = [m * n, if rows == m { n } else { 1 }, 1].map(|stride| stride as isize);
        let first_columns = View::new(matrices.buffer(), 0, [6, rows, 1], strides).unwrap();
        let solution = case.qr(ctx).solve(a, first_columns).unwrap();
        assert_eq!(solution.statuses().unwrap(), expected, "{rows} rows");
        for (x, status) in solution.x().to_vec().unwrap().chunks(m + n - rows).zip(expected) {
            assert_eq!(all_nan(x), status != Status::Ok);
        }
    }
}

/// The verdict changes within a factor of four of 0.1/eps, for every spectrum.
fn condition_limit<T: Float>(ctx: &Context) {
    const N: usize = 150;
    let status = |a: &[T], m: usize, n: usize| {
        Qr::new(ctx)
            .solve(&batch(ctx, a, m, n), &batch(ctx, &normal::<T>(m, 1), m, 1))
            .unwrap()
            .statuses()
            .unwrap()[0]
    };
    for spectrum in
        [Spectrum::Even, Spectrum::Geometric, Spectrum::Clustered, Spectrum::OneLarge, Spectrum::OneSmall]
    {
        for (times, expected) in [(0.25, Status::Ok), (4.0, Status::Singular)] {
            let a = General::Prescribed(spectrum, times * 0.1 / T::EPS).generate::<T>(60, 30, 1);
            assert_eq!(status(&a, 60, 30), expected, "{spectrum:?} at {times} times the limit");
        }
    }
    let a = kahan::<T>(N, N, if size_of::<T>() == 4 { 1.4 } else { 1.25 });
    assert!(a[N * N - 1].into() > 1e-4);
    assert_eq!(status(&a, N, N), Status::Singular);
}

fn many_right_hand_sides<T: Float>(ctx: &Context) {
    for [m, n, columns] in [[120, 50, 200], [45, 45, 70], [20, 130, 100]] {
        let (a, b) = (normal::<T>(m * n, 1), normal::<T>(m * columns, 2));
        let solution = Qr::new(ctx).solve(&batch(ctx, &a, m, n), &batch(ctx, &b, m, columns)).unwrap();
        let error = least_squares_error(&a, &solution.x().to_vec().unwrap(), &b, [m, n, columns]);
        assert!(error <= Bound::FLOOR, "{m} × {n}: {error} eps");
    }
}

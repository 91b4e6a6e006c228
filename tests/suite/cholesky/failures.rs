//! Matrices that must fail, alone and in the middle of a healthy batch.

use super::{TRIANGLES, all_nan, bits, factor};
use checks::{Case, Float, Kind};
use host::{Context, Status, Triangle};

/// Each bad matrix gets its status and a factor of NaN, and its neighbours the bits that they get in a healthy batch.
fn check<T: Float>(ctx: &Context, case: &Case, n: usize, triangle: Triangle, bad: &[(Vec<T>, Status)]) {
    let (cholesky, size) = (case.cholesky(ctx), n * n);
    let healthy = Kind::Random.generate::<T>(n, 7);
    let mixed =
        [healthy.clone(), bad.iter().flat_map(|(a, _)| a.clone()).collect(), healthy.clone()].concat();
    let (l, statuses) = factor(ctx, cholesky, triangle, &mixed, n);
    let expected =
        [vec![Status::Ok], bad.iter().map(|(_, status)| *status).collect(), vec![Status::Ok]].concat();
    assert_eq!(statuses, expected, "n = {n}, {triangle:?}");
    assert!(all_nan(&l[size..l.len() - size]));

    let (undisturbed, _) = factor(ctx, cholesky, triangle, &healthy.repeat(bad.len() + 2), n);
    for neighbour in [0..size, l.len() - size..l.len()] {
        assert_eq!(bits(&l[neighbour.clone()]), bits(&undisturbed[neighbour]));
    }
    let (alone, status) = &bad[bad.len() / 2];
    let (l, statuses) = factor(ctx, cholesky, triangle, alone, n);
    assert!(all_nan(&l) && statuses == [*status], "alone: {statuses:?}");
}

/// A healthy matrix with some entries, and their mirror images, replaced.
fn spoiled<T: Float>(n: usize, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Vec<T> {
    let mut a = Kind::Random.generate::<T>(n, 3);
    for (i, j, value) in entries {
        (a[i * n + j], a[j * n + i]) = (T::round_from(value), T::round_from(value));
    }
    a
}

pub fn bad_pivots<T: Float>(ctx: &Context, case: &Case) {
    let (n, at) = (case.n(), |k: usize| Status::NotPositiveDefinite { pivot: k + 1 });
    let mut bad: Vec<_> =
        [0, n / 2, n - 1].map(|k| (spoiled::<T>(n, (0..n).map(|j| (k, j, 0.0))), at(k))).into();
    // Two negative entries; and a finite entry whose square overflows.
    bad.push((spoiled(n, [(n / 3, n / 3, -1.0), (n - 1, n - 1, -1.0)]), at(n / 3)));
    bad.push((spoiled(n, [(n - 2, 0, T::RANGE[1])]), at(n - 2)));
    for triangle in TRIANGLES {
        check(ctx, case, n, triangle, &bad);
        check(ctx, case, 2, triangle, &[(vec![T::round_from(1.0); 4], at(1))]);
    }
}

pub fn not_finite<T: Float>(ctx: &Context, case: &Case) {
    let (n, last) = (case.n(), case.n() - 1);
    let places = [(0, 0), (last, 0), (last, last), (n / 2, n / 2 - 1), (last, last - 1), (n / 2, n / 2)];
    for (shift, triangle) in TRIANGLES.into_iter().enumerate() {
        let values = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().cycle().skip(shift);
        let mut bad: Vec<_> =
            places.iter().zip(values).map(|(&(i, j), value)| spoiled::<T>(n, [(i, j, value)])).collect();
        // The persistent kernel marks a value that has yet to come with this NaN.
        bad.push(spoiled(n, [(last.min(40), last.min(40) - 1, f64::from_bits(u64::MAX))]));
        // It counts even after a pivot that fails for another reason.
        bad.push(spoiled(n, [(0, 0, -1.0), (last, last - 1, f64::NAN)]));
        check(ctx, case, n, triangle, &bad.into_iter().map(|a| (a, Status::NotFinite)).collect::<Vec<_>>());
    }
}

//! The option `independent_columns`: a right-hand side that is not finite loses only its own solution.

use crate::cholesky::{all_nan, bits};
use crate::harness::{On, Suite};
use checks::{Float, General, Kind, normal};
use host::unstable::with_tier;
use host::{Batch, Cholesky, Context, Qr, Side, Solution, Status, Triangular, View};

pub fn register(suite: &mut Suite) {
    register_type::<f32>(suite);
    register_type::<f64>(suite);
}

fn register_type<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("columns::{}::{test}", T::NAME);
    for case in checks::solve_cases() {
        suite.add(name(case.name), On::Native, move |ctx| {
            triangular::<T>(&with_tier(ctx, case.tier), case.sizes[3].0)
        });
    }
    for case in checks::qr_cases::<T>() {
        suite.add(name(case.name), On::Native, move |ctx| householder::<T>(ctx, case.qr(ctx), case.size()));
    }
    suite.add(name("fused"), On::Native, |ctx| [3, 20].into_iter().for_each(|n| triangular::<T>(ctx, n)));
}

const COLUMNS: usize = 35;
/// Where the second of three matrices B is not finite: a share of its rows, and a column.
const BAD: [(f64, usize, f64); 3] =
    [(0.0, 1, f64::NAN), (0.5, 2, f64::INFINITY), (0.99, 34, f64::NEG_INFINITY)];

/// Three matrices, of which the last has an infinity at the end of its diagonal.
fn matrices<T: Float>(ctx: &Context, a: Vec<T>, m: usize, n: usize) -> Batch<T> {
    let mut all = a.repeat(3);
    all[2 * m * n + (m.min(n) - 1) * (n + 1)] = T::round_from(f64::INFINITY);
    Batch::from_slice(ctx, [3, m, n], &all).unwrap()
}

/// `solve` takes the option and B. With `is_transposed`, its solutions are rows.
#[track_caller]
fn assert_independent<T: Float>(
    ctx: &Context,
    rows: usize,
    solve: impl Fn(bool, View<'_, T>) -> host::Result<Solution<T>>,
    is_transposed: bool,
) {
    let clean = normal::<T>(3 * rows * COLUMNS, 5);
    let mut dirty = clean.clone();
    for (share, column, value) in BAD {
        dirty[(rows + (share * rows as f64) as usize) * COLUMNS + column] = T::round_from(value);
    }
    // Each matrix's solutions, one after the other.
    let run = |independent, b: &[T]| {
        let solution =
            solve(independent, Batch::from_slice(ctx, [3, rows, COLUMNS], b).unwrap().view()).unwrap();
        let x = solution.x().to_vec().unwrap();
        let len = x.len() / 3 / COLUMNS;
        let at = |vector: usize, i: usize| {
            if is_transposed {
                vector * len + i
            } else {
                (vector / COLUMNS * len + i) * COLUMNS + vector % COLUMNS
            }
        };
        let vectors = (0..3 * COLUMNS).map(|vector| (0..len).map(|i| x[at(vector, i)]).collect());
        (vectors.collect::<Vec<Vec<T>>>(), solution.statuses().unwrap())
    };
    let (expected, _) = run(false, &clean);
    assert!(!expected[..2 * COLUMNS].iter().any(|vector| all_nan(vector)));
    for independent in [false, true] {
        let (vectors, statuses) = run(independent, &dirty);
        assert_eq!(statuses, [Status::Ok, Status::NotFinite, Status::NotFinite]);
        for (index, (vector, expected)) in vectors.iter().zip(&expected).enumerate() {
            let is_bad = BAD.iter().any(|&(_, column, _)| column == index % COLUMNS);
            let is_lost = [false, is_bad || !independent, true][index / COLUMNS];
            assert!(
                if is_lost { all_nan(vector) } else { bits(vector) == bits(expected) },
                "solution {index}, {independent}"
            );
        }
    }
}

fn triangular<T: Float>(ctx: &Context, n: usize) {
    let spd = Kind::Random.generate::<T>(n, 1);
    let cholesky = |independent| Cholesky::new(ctx).independent_columns(independent);
    let l =
        cholesky(false).run(&Batch::from_slice(ctx, [1, n, n], &spd).unwrap()).unwrap().l().to_vec().unwrap();
    let (a, l) = (matrices(ctx, spd, n, n), matrices(ctx, l, n, n));
    let triangular = |independent| Triangular::new(ctx).independent_columns(independent);
    assert_independent(ctx, n, |option, b| cholesky(option).solve(&a, b), false);
    assert_independent(ctx, n, |option, b| cholesky(option).run(&a)?.solve(b), false);
    assert_independent(ctx, n, |option, b| triangular(option).solve(&l, b), false);
    assert_independent(
        ctx,
        n,
        |option, b| triangular(option).side(Side::Right).solve(&l, b.transposed()),
        true,
    );
}

fn householder<T: Float>(ctx: &Context, qr: Qr<'_>, (m, n): (usize, usize)) {
    let a = matrices(ctx, General::Random.generate::<T>(m, n, 1), m, n);
    let qr = |independent| qr.independent_columns(independent);
    assert_independent(ctx, m, |option, b| qr(option).solve(&a, b), false);
    assert_independent(ctx, n, |option, b| qr(option).solve(a.view().transposed(), b), false);
    assert_independent(ctx, m, |option, b| qr(option).run(&a)?.apply_q(b), false);
}

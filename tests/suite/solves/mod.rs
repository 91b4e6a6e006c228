//! Solves and inverses: with triangular matrices, with a Cholesky factor, and fused with the factorization.

mod factored;
mod triangular;

use crate::harness::{On, Suite};
use checks::{Float, SolveCase};
use host::unstable::{Bound, SolveTier, any_failure, with_tier};
use host::{Batch, Buffer, Context, Solution};

pub fn register(suite: &mut Suite) {
    register_type::<f32>(suite);
    register_type::<f64>(suite);
    suite.add("solve::bad_arguments", On::Native, factored::bad_arguments);
    suite.add("solve::any_failure", On::GpuAndEmulator, finds_any_failure);
}

fn register_type<T: Float>(suite: &mut Suite) {
    type Test = fn(&Context, &SolveCase);
    let for_each_case: [(&str, On, Test); 9] = [
        ("forms", On::GpuAndEmulator, triangular::forms::<T>),
        ("failures", On::GpuAndEmulator, triangular::failures::<T>),
        ("layouts", On::GpuAndEmulator, triangular::layouts::<T>),
        ("graded", On::GpuAndEmulator, triangular::graded::<T>),
        ("kinds", On::GpuAndEmulator, factored::kinds::<T>),
        ("graded_factor", On::GpuAndEmulator, factored::graded::<T>),
        ("inherits", On::GpuAndEmulator, factored::inherits::<T>),
        ("inverse_overflows", On::GpuAndEmulator, factored::inverse_overflows::<T>),
        ("graph", On::GpuAlone, factored::graph::<T>),
    ];
    for (case, (name, on, test)) in
        checks::solve_cases().into_iter().flat_map(|case| for_each_case.map(|test| (case, test)))
    {
        suite.add(format!("solve::{}::{}::{name}", T::NAME, case.name), on, move |ctx| {
            test(&with_tier(ctx, case.tier), &case)
        });
    }
    let name = |test: &str| format!("solve::{}::{test}", T::NAME);
    suite.add(name("fused"), On::GpuAndEmulator, factored::fused::<T>);
    for (test, on, count) in
        [("many_failures", On::GpuAndEmulator, 8201), ("large::many_failures", On::Gpu, 140_001)]
    {
        suite.add(name(test), on, move |ctx| {
            for tier in [SolveTier::Small, SolveTier::Trsv { warps: 1 }] {
                triangular::many_failures::<T>(&with_tier(ctx, tier), count);
            }
        });
    }
    suite.add(name("large::nested"), On::Gpu, |ctx| {
        let nested = &with_tier(ctx, SolveTier::Nested { warps: 8, panel: 1024, leaf: 256 });
        [[3, 513, 700], [1, 2500, 3000]].into_iter().for_each(|shape| factored::built_in::<T>(nested, shape));
    });
    suite.add(name("empty"), On::Native, factored::empty::<T>);
    suite.add(name("11x100_for_200"), On::GpuAndEmulator, |ctx| factored::built_in::<T>(ctx, [11, 100, 200]));
    for shape in [
        [300_000, 3, 2],
        [70_000, 33, 1],
        [9000, 24, 7],
        [2, 12, 70_000],
        [300, 300, 2],
        [3, 513, 700],
        [2, 3001, 3],
        [1, 2500, 3000],
        [1, 40, 100_000],
    ] {
        suite
            .add(name(&format!("large::{shape:?}")), On::Gpu, move |ctx| factored::built_in::<T>(ctx, shape));
    }
}

fn finds_any_failure(ctx: &Context) {
    for count in [0usize, 1, 2048, 5001] {
        for failed in [0, count / 2, count.saturating_sub(1), count] {
            let statuses: Vec<i32> = (0..count).map(|index| -i32::from(index == failed)).collect();
            let mut statuses = Buffer::from_slice(ctx, &statuses).unwrap();
            assert_eq!(any_failure(ctx.stream(), (&mut statuses).into()), Ok(failed < count));
        }
    }
}

fn upload<T: Float>(ctx: &Context, rows: usize, columns: usize, values: &[T]) -> Batch<T> {
    Batch::from_slice(ctx, [values.len() / (rows * columns), rows, columns], values).unwrap()
}

/// Asserts that all of `A·X = B` succeeded within 20 eps, which is the least that the bound ever is.
#[track_caller]
fn assert_solves<T: Float>(a: &[T], solution: &Solution<T>, b: &[T], what: &str) -> Vec<T> {
    let ([_, n, columns], x) = (solution.x().shape(), solution.x().to_vec().unwrap());
    assert_eq!(solution.check(), Ok(()), "{what}");
    for ((a, x), b) in a.chunks(n * n).cycle().zip(x.chunks(n * columns)).zip(b.chunks(n * columns).cycle()) {
        let error = checks::solve_error(a, x, b, n);
        assert!(error <= Bound::FLOOR, "{what}: the error is {error} for {n} × {columns}");
    }
    x
}

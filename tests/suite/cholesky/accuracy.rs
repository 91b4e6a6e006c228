//! Matrix kinds × sizes × triangles, within the accuracy bound.

use super::{TRIANGLES, assert_factor, factor};
use crate::harness::{On, Suite};
use checks::{Case, Float, Kind, Spectrum};
use host::{Cholesky, Context, Precision, Status, Triangle};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("cholesky::{}::{test}", T::NAME);
    // The built-in plans, on both sides of each size at which they may change.
    for boundary in [6, 12, 16, 32, 36, 64, 96, 128, 160, 192, 224, 256] {
        suite.add(name(&format!("built_in::{boundary}")), On::GpuAndEmulator, move |ctx| {
            for (n, triangle) in
                [boundary, boundary + 1].into_iter().flat_map(|n| TRIANGLES.map(|triangle| (n, triangle)))
            {
                check_kinds::<T>(
                    ctx,
                    Cholesky::new(ctx),
                    Precision::Accurate,
                    &Kind::all::<T>(),
                    n,
                    triangle,
                );
            }
        });
    }
    for (n, triangle) in [(1000, Triangle::Upper), (2048, Triangle::Lower)] {
        suite.add(name(&format!("built_in::{n}")), On::Gpu, move |ctx| {
            check_kinds::<T>(
                ctx,
                Cholesky::new(ctx),
                Precision::Accurate,
                &Kind::all::<T>()[..8],
                n,
                triangle,
            );
        });
    }
    for seed in 0..4 {
        suite.add(name(&format!("properties::seed_{seed}")), On::All, move |ctx| properties::<T>(ctx, seed));
    }
    suite.add(name("exact_roots"), On::Native, exact_roots::<T>);
    if size_of::<T>() == 4 {
        suite.add(name("reach_of_the_modes"), On::GpuAndEmulator, reach_of_the_modes::<T>);
    }
}

/// `Fast` starts at order 410, where the other reduced modes still give `Accurate`'s bits.
fn reach_of_the_modes<T: Float>(ctx: &Context) {
    for (n, mode, is_accurate) in
        [(409, Precision::Fast, true), (410, Precision::Fast, false), (410, Precision::Fp16, true)]
    {
        let a = Kind::Random.generate::<T>(n, 1);
        let [reduced, accurate] = [mode, Precision::Accurate]
            .map(|mode| factor(ctx, Cholesky::new(ctx).precision(mode), Triangle::Lower, &a, n).0);
        assert_factor(&a, &reduced, n, mode, &format!("{mode:?}"));
        assert_eq!(reduced == accurate, is_accurate, "{mode:?}, n = {n}");
    }
}

/// The kinds that a precision promises anything for.
fn kinds_for<T: Float>(precision: Precision) -> Vec<Kind> {
    let well_conditioned =
        [Kind::Random, Kind::NearUnderflow, Kind::NearOverflow, Kind::Graded, Kind::Diagonal];
    match precision {
        Precision::Accurate => Kind::all::<T>(),
        _ => [&well_conditioned[..], &[Kind::Prescribed(Spectrum::Even, 2.0)]].concat(),
    }
}

pub fn kinds<T: Float>(ctx: &Context, case: &Case) {
    for (&n, triangle) in case.sizes.iter().flat_map(|n| TRIANGLES.map(|triangle| (n, triangle))) {
        check_kinds::<T>(
            ctx,
            case.cholesky(ctx),
            case.precision,
            &kinds_for::<T>(case.precision),
            n,
            triangle,
        );
    }
}

/// Factors one batch with a matrix of each kind.
fn check_kinds<T: Float>(
    ctx: &Context,
    cholesky: Cholesky<'_>,
    precision: Precision,
    kinds: &[Kind],
    n: usize,
    triangle: Triangle,
) {
    let matrices: Vec<Vec<T>> = (0..).zip(kinds).map(|(seed, kind)| kind.generate(n, seed)).collect();
    let (factors, statuses) = factor(ctx, cholesky, triangle, &matrices.concat(), n);
    for (index, (a, l)) in matrices.iter().zip(factors.chunks(n * n)).enumerate() {
        let what = format!("{:?}, n = {n}, {triangle:?}", kinds[index]);
        assert_eq!(statuses[index], Status::Ok, "{what}");
        assert_factor(a, l, n, precision, &what);
    }
}

/// Random plans, sizes, counts and kinds. Beside the bound, scaling A by 4ᵏ must scale L by 2ᵏ exactly.
fn properties<T: Float>(ctx: &Context, seed: u64) {
    let (mut random, cases) = (SmallRng::seed_from_u64(seed), checks::cases::<T>());
    for _ in 0..if ctx.is_emulator() { 12 } else { 60 } {
        let (case, triangle) = (cases.choose(&mut random).unwrap(), *TRIANGLES.choose(&mut random).unwrap());
        let n = random.random_range(1..=case.n());
        let count = random.random_range(1..=(2000 / (n * n)).clamp(3, 150));
        let cholesky = case.cholesky(ctx).limit_chunk(random.random_range(1..=2 * count));
        let kinds = kinds_for::<T>(case.precision);
        let kinds: Vec<Kind> = (0..count).map(|_| *kinds.choose(&mut random).unwrap()).collect();
        check_kinds::<T>(ctx, cholesky, case.precision, &kinds, n, triangle);

        let scale = 2f64.powi(random.random_range(-20..=20));
        let times =
            |values: &[T], by: f64| values.iter().map(|&x| T::round_from(x.into() * by)).collect::<Vec<_>>();
        let a = Kind::Random.generate::<T>(n, random.random());
        let (l, _) = factor(ctx, cholesky, triangle, &[a.clone(), times(&a, scale * scale)].concat(), n);
        assert!(l[n * n..] == times(&l[..n * n], scale), "{}, n = {n}, scale {scale}", case.name);
    }
}

/// A diagonal of perfect squares, down to a subnormal one, has its exact roots in every tier.
fn exact_roots<T: Float>(ctx: &Context) {
    for case in checks::cases::<T>() {
        let n = case.n();
        let root = |i: usize| if i == 1 { T::RANGE[0].sqrt() / 16.0 } else { i as f64 + 1.0 };
        let diagonal = |power: i32| -> Vec<T> {
            (0..n * n)
                .map(|at| T::round_from(if at / n == at % n { root(at / n).powi(power) } else { 0.0 }))
                .collect()
        };
        assert!(
            factor(ctx, case.cholesky(ctx), Triangle::Lower, &diagonal(2), n).0 == diagonal(1),
            "{}",
            case.name
        );
    }
}

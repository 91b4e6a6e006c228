//! Many matrices whose eigenvalues repeat, or nearly do. An iteration that stalls on one in a thousand shows here.

use super::batch;
use crate::harness::{On, Suite};
use checks::{Float, Symmetric};
use host::unstable::{EighTier, GroupSize, Reduce, Stages, eigh_error};
use host::{Context, Eigh};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub fn register<T: Float>(suite: &mut Suite) {
    let alone = GroupSize { blocks: 1, warps: 1 };
    let merges = |leaf| {
        EighTier::Reduce(Reduce {
            in_two_stages: false,
            streamed: 0,
            streaming: alone,
            triangle: Stages::NONE,
            resident: alone,
            leaf,
            slabs: 1,
        })
    };
    // Each tier with an order, and its count on the emulator and on a GPU. Without vectors, `merges` bisects.
    let by_thread = [(2, 2000), (3, 2000), (5, 2000), (6, 4000), (9, 1000), (12, 1000)].map(|(n, few)| {
        [("tiny", EighTier::Tiny), ("ql", EighTier::Ql)].map(|tier| (tier, n, [few, 1_000_000]))
    });
    let by_block = [
        (("jacobi", EighTier::Jacobi), 6, [2000, 1_000_000]),
        (("jacobi", EighTier::Jacobi), 11, [300, 500_000]),
        (("jacobi", EighTier::Jacobi), 48, [3, 30_000]),
        (("merges", merges(2)), 7, [1000, 1_000_000]),
        (("merges", merges(3)), 12, [200, 500_000]),
        (("merges", merges(16)), 60, [4, 20_000]),
    ];
    for ((name, tier), n, counts) in by_thread.into_iter().flatten().chain(by_block) {
        suite.add(format!("eigh::{}::repeated::{name}_{n}", T::NAME), On::Native, move |ctx| {
            let count = counts[usize::from(!ctx.is_emulator())];
            assert_all_decompose(ctx, tier, &with_repeats::<T>(count, n), n);
        });
    }
    let name = |test: &str| format!("eigh::{}::repeated::{test}", T::NAME);
    suite.add(name("under_half_an_ulp"), On::Native, under_half_an_ulp::<T>);
    suite.add(name("low_rank"), On::Native, low_rank::<T>);
}

/// Multiples of the identity, projectors and a few clusters, as they are or turned, with noise of about an ulp.
fn with_repeats<T: Float>(count: usize, n: usize) -> Vec<T> {
    let (random, mut all) = (&mut SmallRng::seed_from_u64(n as u64), Vec::with_capacity(count * n * n));
    for _ in 0..count {
        let scale = random.random_range(1.0..2.0);
        let levels = [&[1.0][..], &[1.0], &[0.0, 1.0], &[-1.0, 0.3, 1.0]][random.random_range(0..4)];
        let mut a = vec![0.0; n * n];
        (0..n).for_each(|i| {
            a[i * n + i] =
                scale * levels[if i == 0 { levels.len() - 1 } else { random.random_range(0..levels.len()) }]
        });
        for _ in 0..random.random_range(0..3) {
            reflect(&mut a, &(0..n).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<_>>());
        }
        let (noise, density) =
            (T::EPS * 2f64.powf(random.random_range(-3.0..6.0)), random.random_range(0.0..1.0));
        for entry in &mut a {
            *entry += if random.random_bool(density) { noise * random.random_range(-1.0..1.0) } else { 0.0 };
        }
        all.extend((0..n * n).map(|at| T::round_from(a[(at / n).max(at % n) * n + (at / n).min(at % n)])));
    }
    all
}

/// Replaces a symmetric A with H·A·H, where H reflects along v.
fn reflect(a: &mut [f64], v: &[f64]) {
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    let (n, tau) = (v.len(), 2.0 / dot(v, v));
    let product: Vec<_> = a.chunks(n).map(|row| tau * dot(row, v)).collect();
    let along = 0.5 * tau * dot(&product, v);
    let w: Vec<_> = product.iter().zip(v).map(|(product, v)| product - along * v).collect();
    (0..n * n).for_each(|at| a[at] -= v[at / n] * w[at % n] + w[at / n] * v[at % n]);
}

/// Asserts that all converge, with and without vectors, and returns the worst residual. As in the benchmark, the
/// worst error is held against the reference's worst, which here is that of the first few hundred matrices.
fn assert_all_decompose<T: Float>(ctx: &Context, tier: EighTier, a: &[T], n: usize) -> f64 {
    let bounds: Vec<_> = a.chunks(n * n).take(300).map(|a| checks::eigh_bound(a, n)).collect();
    let a = batch(ctx, a, n);
    let [whole, alone] =
        [true, false].map(|vectors| Eigh::new(ctx).force_tier(tier).vectors(vectors).run(&a).unwrap());
    let residuals = [&whole, &alone].map(|eigen| {
        eigen.check().unwrap();
        let error = eigh_error(a.view(), eigen.values(), whole.vectors().unwrap().view()).unwrap();
        assert!(bounds.iter().any(|bound| error.residual <= bound.residual), "{error:?}");
        assert!(bounds.iter().any(|bound| error.orthogonality <= bound.orthogonality), "{error:?}");
        error.residual
    });
    residuals[0]
}

/// A rotation by such an entry leaves the diagonal as it was.
fn under_half_an_ulp<T: Float>(ctx: &Context) {
    let mut a = Symmetric::Identity(1.5).generate::<T>(6, 0);
    (a[1], a[6]) = (T::round_from(0.4 * T::EPS), T::round_from(0.4 * T::EPS));
    for count in [200, 6337] {
        let eigen = Eigh::new(ctx).run(&batch(ctx, &a.repeat(count), 6)).unwrap();
        eigen.check().unwrap();
        assert_eq!(eigen.values().to_vec().unwrap(), vec![T::round_from(1.5); 6 * count]);
    }
}

/// A few large eigenvalues change in every round of Jacobi's method, and must not collect its rounding errors.
fn low_rank<T: Float>(ctx: &Context) {
    let seeds = 0..if ctx.is_emulator() { 6 } else { 2000 };
    let a: Vec<T> = seeds.flat_map(|seed| Symmetric::Gram(8).generate(48, seed)).collect();
    let residual = assert_all_decompose(ctx, EighTier::Jacobi, &a, 48);
    assert!(residual <= 15.0, "{residual}");
}

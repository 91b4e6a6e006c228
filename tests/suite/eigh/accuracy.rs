//! Eigenpairs within the bound, clustered ones above all.

use super::{assert_decomposes, batch, parts, two_stage};
use crate::cholesky::bits;
use crate::harness::{On, Suite};
use checks::{EighCase, Float, Kind, Symmetric};
use host::unstable::Bound;
use host::unstable::{EighTier, GroupSize, Reduce, Stages, eigh_error, random_symmetric};
use host::{Context, Eigh};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("eigh::{}::{test}", T::NAME);
    suite.add(name("random_shapes"), On::Native, random_shapes::<T>);
    suite.add(name("exact_diagonals"), On::Native, exact_diagonals::<T>);
    suite.add(name("last_merge_in_slabs"), On::Native, last_merge_in_slabs::<T>);
    suite.add(name("product_in_parts"), On::Native, product_in_parts::<T>);
    suite.add(name("alike_entries"), On::Native, alike_entries::<T>);
    suite.add(name("small_eigenvalues_keep_their_sign"), On::Native, small_eigenvalues_keep_their_sign::<T>);
    suite.add(name("grid"), On::Native, |ctx| built_in::<T>(ctx, &[Symmetric::Grid], 420));
    let many = [(2_100_000, 2), (70_000, 11), (5000, 40), (700, 129), (300, 176), (700, 500)];
    for (count, n) in
        many.into_iter().chain([(45, 352), (9, 513), (7, 1030), (1, 1700), (1, 3000), (1, 7001)])
    {
        suite.add(name(&format!("large::{count}x{n}")), On::Gpu, move |ctx| within_bound::<T>(ctx, count, n));
    }
    suite.add(name("large::kinds"), On::Gpu, |ctx| built_in::<T>(ctx, &Symmetric::all::<T>(), 420));
    suite.add(name("large::rank_8"), On::Gpu, |ctx| built_in::<T>(ctx, &[Symmetric::Gram(8)], 1024));
    suite.add(name("large::repeats_its_bits"), On::Gpu, repeats_its_bits::<T>);
}

pub fn sizes<T: Float>(ctx: &Context, case: &EighCase) {
    // In f64, the largest sizes of two tiers need more shared memory than the smallest GPUs have.
    let is_short = size_of::<T>() == 8 && host::unstable::properties(ctx).shared_bytes < 128 << 10;
    let most = match case.name {
        "ql" if is_short => 12,
        "triangle" if is_short => 128,
        _ => usize::MAX,
    };
    for &n in case.sizes.iter().filter(|&&n| n <= most) {
        let a = [Symmetric::Random.generate::<T>(n, 1), rising(n)].concat();
        assert_decomposes(ctx, case.eigh(ctx), &a, n, |index| format!("matrix {index}"));
    }
}

/// Such a matrix is reduced from its other end, which its eigenvectors must not show.
fn rising<T: Float>(n: usize) -> Vec<T> {
    let (a, size) = (Symmetric::Random.generate::<T>(n, 4), |i: usize| 100f64.powf(i as f64 / n as f64));
    (0..n * n).map(|at| T::round_from(a[at].into() * (size(at / n) * size(at % n)))).collect()
}

/// Clusters and ordinary matrices in one batch.
pub fn kinds<T: Float>(ctx: &Context, case: &EighCase) {
    for kinds in Symmetric::all::<T>().chunks(6) {
        let a: Vec<T> = kinds.iter().flat_map(|kind| kind.generate(case.n(), 3)).collect();
        assert_decomposes(ctx, case.eigh(ctx), &a, case.n(), |index| format!("{:?}", kinds[index]));
    }
}

fn built_in<T: Float>(ctx: &Context, kinds: &[Symmetric], n: usize) {
    let a: Vec<T> = kinds.iter().flat_map(|kind| kind.generate(n, n as u64)).collect();
    assert_decomposes(ctx, Eigh::new(ctx), &a, n, |index| format!("{:?}", kinds[index]));
}

fn random_shapes<T: Float>(ctx: &Context) {
    let (random, kinds) = (&mut SmallRng::seed_from_u64(7), Symmetric::all::<T>());
    for round in 0..if ctx.is_emulator() { 24 } else { 100 } {
        let n = random.random_range(1..=if round % 2 == 0 { 24 } else { 200 });
        built_in::<T>(ctx, &[(); 2].map(|()| kinds[random.random_range(0..kinds.len())]), n);
    }
}

/// The orders are on both sides of the last merge's change of GEMM kernel, and each leaves a narrow last slab.
fn last_merge_in_slabs<T: Float>(ctx: &Context) {
    let [streaming, resident] = [(1, 4), (9, 1)].map(|(blocks, warps)| GroupSize { blocks, warps });
    for (n, slabs) in [(131, 2), (259, 3)] {
        let a = [Symmetric::Random, Symmetric::Gram(8)].map(|kind| kind.generate::<T>(n, 5)).concat();
        let [whole, parted] = [1, slabs].map(|slabs| {
            Eigh::new(ctx).force_tier(EighTier::Reduce(Reduce {
                in_two_stages: false,
                streamed: 0,
                streaming,
                triangle: Stages::NONE,
                resident,
                leaf: 24,
                slabs,
            }))
        });
        let bytes = |eigh: Eigh<'_>| eigh.prepare::<T>([2, n, n]).unwrap().workspace_bytes();
        assert!(bytes(parted) < bytes(whole));
        assert_decomposes(ctx, parted, &a, n, |index| format!("matrix {index}"));
        // cuBLAS chooses its kernel by the shape.
        if T::NAME == "f32" {
            let vectors = |eigh: Eigh<'_>| bits(&parts(&eigh.run(&batch(ctx, &a, n)).unwrap())[1]);
            assert!(vectors(parted) == vectors(whole), "n = {n}");
        }
    }
}

/// One matrix with three slabs also takes its product with Q in two parts.
fn product_in_parts<T: Float>(ctx: &Context) {
    let (n, alone) = (430, GroupSize { blocks: 1, warps: 4 });
    let triangle = Stages::new(&[[0, 4, 1]]);
    let tier = EighTier::Reduce(Reduce {
        in_two_stages: false,
        streamed: 0,
        streaming: alone,
        triangle,
        resident: alone,
        leaf: 32,
        slabs: 3,
    });
    assert_decomposes(
        ctx,
        Eigh::new(ctx).force_tier(tier),
        &Symmetric::Random.generate::<T>(n, 5),
        n,
        |_| tier.to_string(),
    );
}

/// Rounding errors that are all alike add up, and so do entries that are each too small to matter.
fn alike_entries<T: Float>(ctx: &Context) {
    let ones = |_: usize, _: usize| 1.0;
    let complete_graph = |i: usize, j: usize| f64::from(i != j);
    let faint_arrow =
        |i: usize, j: usize| if i + j == 0 { 1.0 } else { f64::from(i.max(j) == 299) * T::EPS / 2.0 };
    let kinds = [
        (58, &ones as &dyn Fn(usize, usize) -> f64),
        (64, &ones),
        (64, &complete_graph),
        (300, &faint_arrow),
    ];
    for (n, entry) in kinds {
        let a: Vec<T> = (0..n * n).map(|at| T::round_from(entry(at / n, at % n))).collect();
        assert_decomposes(ctx, two_stage::forced(ctx), &a, n, |_| "two stages".into());
        let [streaming, resident] = [(1, 4), (9, 1)].map(|(blocks, warps)| GroupSize { blocks, warps });
        let stages = Stages::new(&[[32, 3, 1], [0, 1, 1]]);
        for (streamed, triangle) in
            [(0, Stages::NONE), (32, Stages::NONE), (n as u32, Stages::NONE), (0, stages)]
        {
            let tier = EighTier::Reduce(Reduce {
                in_two_stages: false,
                streamed,
                streaming,
                triangle,
                resident,
                leaf: 32,
                slabs: 1,
            });
            assert_decomposes(ctx, Eigh::new(ctx).force_tier(tier), &a, n, |_| tier.to_string());
        }
    }
}

/// Users take the roots of a positive definite matrix's eigenvalues. Whichever end has its large entries, the reduction keeps
/// even those under eps times the norm positive, and so must what follows it.
fn small_eigenvalues_keep_their_sign<T: Float>(ctx: &Context) {
    for n in if ctx.is_emulator() { [64, 150] } else { [64, 1000] } {
        let (a, size) =
            (Kind::Random.generate::<T>(n, 1), |i: usize| (T::EPS / 12.0).powf(0.5 * i as f64 / n as f64));
        let graded = |at: usize| {
            T::round_from((a[at].into() + f64::from(at / n == at % n)) * size(at / n) * size(at % n))
        };
        let falling: Vec<T> = (0..n * n).map(graded).collect();
        let both = [falling.clone(), falling.into_iter().rev().collect()].concat();
        for eigh in [Eigh::new(ctx), two_stage::forced(ctx)] {
            let [values, _] = parts(&eigh.vectors(false).run(&batch(ctx, &both, n)).unwrap());
            let smallest = [0, n].map(|at| values[at].into() / size(n - 1).powi(2));
            assert!(
                smallest.iter().all(|ratio| (0.2..3.0).contains(ratio)),
                "n = {n}: {smallest:?} of the last row's scale"
            );
        }
    }
    // A diagonal matrix is its own T.
    let (n, entry) = (70, |i: usize| T::round_from(1.3f64.powi(i as i32) * 1e-9));
    let a: Vec<T> =
        (0..n * n).map(|at| if at / n == at % n { entry(at / n) } else { T::default() }).collect();
    let [values, _] = parts(&Eigh::new(ctx).vectors(false).run(&batch(ctx, &a, n)).unwrap());
    assert_eq!(values, (0..n).map(entry).collect::<Vec<_>>());
}

fn exact_diagonals<T: Float>(ctx: &Context) {
    for (n, vectors) in [3, 33, 70].into_iter().flat_map(|n| [(n, true), (n, false)]) {
        let a = [Symmetric::LastOne, Symmetric::Descending].map(|kind| kind.generate::<T>(n, 0)).concat();
        let [values, _] = parts(&Eigh::new(ctx).vectors(vectors).run(&batch(ctx, &a, n)).unwrap());
        let expected = (1..=n).map(|j| f64::from(j == n)).chain((1..=n).map(|j| j as f64));
        assert_eq!(values, expected.map(T::round_from).collect::<Vec<_>>(), "n = {n}, vectors: {vectors}");
    }
}

fn within_bound<T: Float>(ctx: &Context, count: usize, n: usize) {
    let a = random_symmetric::<T>(ctx, count, n).unwrap();
    let eigen = Eigh::new(ctx).run(&a).unwrap();
    eigen.check().unwrap();
    let error = eigh_error(a.view(), eigen.values(), eigen.vectors().unwrap().view()).unwrap();
    let bound = Bound::on_any_input(host::Precision::Accurate, n);
    assert!(error.residual <= bound.residual && error.orthogonality <= bound.orthogonality, "{error:?}");
}

fn repeats_its_bits<T: Float>(ctx: &Context) {
    let a = random_symmetric::<T>(ctx, 3, 700).unwrap();
    let outcome = || parts(&Eigh::new(ctx).run(&a).unwrap()).map(|part| bits(&part));
    let first = outcome();
    (1..10).for_each(|_| assert_eq!(outcome(), first));
}

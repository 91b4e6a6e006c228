//! What is particular to the tree and the blocked driver, whose shapes and sizes interact in many ways.

use super::{assert_factors, batch};
use crate::PROBES;
use crate::harness::{On, Suite};
use checks::{Float, General, norm, normal, widened};
use host::kernel::{Function, Grid};
use host::unstable::{Bound, QrTier, TreeSizes, properties, qr_error, random_normal};
use host::{Buffer, Context, Precision, Qr, Status};
use probes::Args;
use probes::threads::CLOCK;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use std::time::{Duration, Instant};

const TREE: TreeSizes = TreeSizes { leaf: 512, root: 512 };

fn blocked(width: u32, tail: u32, look_ahead: u32, tree: Option<TreeSizes>) -> QrTier {
    QrTier::Blocked { width, tail, look_ahead, tree }
}

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("qr::{}::drivers::{test}", T::NAME);
    suite.add(name("random_sizes"), On::Native, random_sizes::<T>);
    suite.add(name("nearly_parallel_columns"), On::Native, nearly_parallel_columns::<T>);
    suite.add(name("same_raw_form"), On::Native, same_raw_form::<T>);
    suite.add(name("failures_anywhere"), On::Native, failures_anywhere::<T>);
    suite.add(name("bad_reflectors"), On::Native, bad_reflectors::<T>);
    suite.add(name("bounded_workspace"), On::Native, bounded_workspace::<T>);
    suite.add(name("tall_runs_on_what_is_free"), On::GpuAlone, tall_runs_on_what_is_free::<T>);
    if size_of::<T>() == 4 {
        suite.add(name("long_sums"), On::Native, long_sums::<T>);
    }
    for (shape @ [count, m, n], tier) in large() {
        let test = move |ctx: &Context| within_bound::<T>(ctx, shape, tier);
        suite.add(name(&format!("large::{count}x{m}x{n}")), On::Gpu, test);
    }
}

fn large() -> [([usize; 3], QrTier); 8] {
    [
        ([1, 5000, 5000], blocked(256, 1000, 32, None)),
        ([8, 2049, 2047], blocked(128, 0, 64, None)),
        ([2, 1025, 3001], blocked(512, 0, 0, None)),
        ([1, 200_000, 300], blocked(128, 0, 0, Some(TREE))),
        ([3, 30_001, 200], blocked(64, 0, 0, Some(TreeSizes { root: 8192, ..TREE }))),
        ([1, 1_000_000, 128], QrTier::Tree(TREE)),
        ([50, 20_001, 35], QrTier::Tree(TREE)),
        ([1, 5_000_000, 1], QrTier::Tree(TreeSizes { leaf: 2048, root: 2048 })),
    ]
}

fn within_bound<T: Float>(ctx: &Context, shape @ [_, m, n]: [usize; 3], tier: QrTier) {
    let a = random_normal::<T>(ctx, shape).unwrap();
    let factor = Qr::new(ctx).force_tier(tier).run(&a).unwrap();
    factor.check().unwrap();
    let error =
        qr_error(a.view(), factor.raw().view(), factor.tau(), Some(factor.q().unwrap().view())).unwrap();
    let bound = Bound::on_any_input(Precision::Accurate, m.min(n));
    assert!(error.by_column <= bound.residual && error.orthogonality <= bound.orthogonality, "{error:?}");
}

fn bounded_workspace<T: Float>(ctx: &Context) {
    for ([count, m, n], tier) in large() {
        for count in [count, 1000] {
            let (qr, shape) = (Qr::new(ctx).force_tier(tier), [count, m, n]);
            let plans = [
                qr.prepare::<T>(shape).unwrap().workspace_bytes(),
                qr.prepare_q::<T>(shape, m.min(n)).unwrap().workspace_bytes(),
                qr.prepare_solve::<T>(shape, [count, m, 1]).map_or(0, |plan| plan.workspace_bytes()),
            ];
            let most = 4 * count * m * n * size_of::<T>() + (256 << 20);
            assert!(plans.iter().all(|&bytes| bytes <= most), "{shape:?} takes {plans:?}");
        }
    }
}

fn random_sizes<T: Float>(ctx: &Context) {
    let (random, kinds) = (&mut SmallRng::seed_from_u64(8), General::all::<T>());
    let (rounds, longest) = if ctx.is_emulator() { (16, 60) } else { (200, 300) };
    for seed in 0..rounds {
        let [width, tail, n] = [longest / 2, longest / 4, longest].map(|most| random.random_range(1..=most));
        let mut tree = |columns: u32| {
            let leaf = 4 * columns + random.random_range(0..40);
            TreeSizes { leaf, root: leaf + random.random_range(0..40) }
        };
        let (tier, m, n) = match seed % 4 {
            0 => (QrTier::Tree(tree(width)), 20 * longest, width),
            1 => (blocked(width, tail, 0, Some(tree(width + tail))), 6 * longest, n),
            kind => (blocked(width, tail, kind as u32 % 2, None), 2 * longest, n),
        };
        let (m, n) = (random.random_range(1..=m) as usize, n as usize);
        let kind = kinds[random.random_range(0..kinds.len())];
        let a: Vec<T> = (0..random.random_range(1..=2)).flat_map(|i| kind.generate(m, n, seed + i)).collect();
        let factor = Qr::new(ctx).force_tier(tier).run(&batch(ctx, &a, m, n)).unwrap();
        assert_factors(&a, &factor, Precision::Accurate, |_| format!("`{tier}`, {kind:?}, seed {seed}"));
    }
}

/// The reflectors of such columns are rounding errors, and so have entries where exact ones would have none.
fn nearly_parallel_columns<T: Float>(ctx: &Context) {
    let (m, n) = (2500, 50);
    let (mut a, first) = (normal::<T>(m * n, 1), normal::<f64>(m, 2));
    (0..m * n)
        .filter(|at| at % n < n - 1)
        .for_each(|at| a[at] = T::round_from(first[at / n] + T::EPS * a[at].into()));
    let factor = Qr::new(ctx)
        .force_tier(QrTier::Tree(TreeSizes { leaf: 210, root: 210 }))
        .run(&batch(ctx, &a, m, n))
        .unwrap();
    assert_factors(&a, &factor, Precision::Accurate, |_| "three levels".into());
}

/// The drivers that take matrices of 20 columns through all their steps.
fn small_drivers() -> [QrTier; 3] {
    let tree = TreeSizes { leaf: 80, root: 80 };
    [QrTier::Tree(tree), blocked(8, 0, 1, None), blocked(8, 0, 0, Some(tree))]
}

/// The reflectors and R are LAPACK's, signs and all, and not just some factors of A.
fn same_raw_form<T: Float>(ctx: &Context) {
    let (m, n) = (500, 20);
    let a = batch(ctx, &normal::<T>(m * n, 1), m, n);
    let raw_form = |qr: Qr<'_>| {
        let factor = qr.run(&a).unwrap();
        [widened(&factor.raw().to_vec().unwrap(), m, n), widened(&factor.tau().to_vec().unwrap(), 1, n)]
    };
    for tier in small_drivers() {
        for (found, expected) in raw_form(Qr::new(ctx).force_tier(tier)).iter().zip(raw_form(Qr::new(ctx))) {
            let error = norm(&(found - &expected)) / norm(&expected) / T::EPS;
            assert!(error <= Bound::FLOOR, "`{tier}`: {error} eps");
        }
    }
}

/// A failure has one status wherever it starts: in the top rows or a leaf, in any panel, or only once leaves are joined.
fn failures_anywhere<T: Float>(ctx: &Context) {
    let (m, n) = (400, 20);
    let with = |rows: std::ops::Range<usize>, column: usize, value: f64| {
        let mut a = normal::<T>(m * n, 1);
        rows.for_each(|row| a[row * n + column] = T::round_from(value));
        a
    };
    let mut both = with(100..104, 0, T::RANGE[1]);
    both[m * n - 1] = T::round_from(f64::NAN);
    let (matrices, expected): (Vec<_>, Vec<_>) = [
        (with(1..2, 0, f64::NAN), Status::NotFinite),
        (with(200..201, 9, f64::INFINITY), Status::NotFinite),
        (both, Status::NotFinite),
        (with(100..104, 0, T::RANGE[1]), Status::Overflow),
        (with(0..m, n - 1, T::RANGE[1] / 15.0), Status::Overflow),
        (with(0..m, n - 1, T::RANGE[1] / 100.0), Status::Ok),
    ]
    .into_iter()
    .unzip();
    for tier in small_drivers() {
        let factor = Qr::new(ctx).force_tier(tier).run(&batch(ctx, &matrices.concat(), m, n)).unwrap();
        assert_eq!(factor.statuses().unwrap(), expected, "`{tier}`");
    }
}

/// One factor that is not finite, and comes without a status, fails every product that it serves.
fn bad_reflectors<T: Float>(ctx: &Context) {
    let (m, n, nan) = (50, 20, T::round_from(f64::NAN));
    let qr = Qr::new(ctx).force_tier(blocked(8, 0, 0, None));
    let (raw, tau) = qr.run(&batch(ctx, &normal::<T>(m * n, 1), m, n)).unwrap().into_raw();
    let plan = qr.prepare_apply::<T>([1, m, n], [3, m, 2], false).unwrap();
    let statuses = |change: fn(&mut [T], &mut [T], T)| {
        let (mut raw, mut tau) = (raw.to_vec().unwrap(), tau.to_vec().unwrap());
        change(&mut raw, &mut tau, nan);
        let (raw, tau) = (batch(ctx, &raw, m, n), Buffer::from_slice(ctx, &tau).unwrap());
        let (mut workspace, mut status) =
            (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 3).unwrap());
        let mut b = batch(ctx, &normal::<T>(6 * m, 2), m, 2);
        plan.enqueue_in_place(ctx.stream(), (&raw, &tau), &mut b, &mut workspace, &mut status).unwrap();
        status.to_vec().unwrap()
    };
    assert_eq!(statuses(|raw, _, nan| raw[999] = nan), [-1; 3]);
    assert_eq!(statuses(|_, tau, nan| tau[10] = nan), [-1; 3]);
    // R is no part of Q.
    assert_eq!(statuses(|raw, _, nan| raw[..3].fill(nan)), [0; 3]);
}

/// Equal terms round with one sign, in each range of a product and at each level of a tree.
fn long_sums<T: Float>(ctx: &Context) {
    let (m, n, tree) = (16_000, 4, TreeSizes { leaf: 64, root: 64 });
    for kind in [General::Ones, General::Positive, General::NearUnderflow] {
        let a = kind.generate::<T>(m, n, 1);
        for tier in [QrTier::Tree(tree), blocked(2, 0, 0, Some(TREE))] {
            let factor = Qr::new(ctx).force_tier(tier).run(&batch(ctx, &a, m, n)).unwrap();
            assert_factors(&a, &factor, Precision::Accurate, |_| format!("`{tier}`, {kind:?}"));
        }
    }
}

/// Another stream holds eight multiprocessors for a second, as communication does in training.
fn tall_runs_on_what_is_free<T: Float>(ctx: &Context) {
    let shapes =
        [[1, 100_000, 64], [1, 1_000_000, 128], [1, 200_000, 512], [1, 20_000, 200], [64, 2048, 128]];
    let inputs = shapes.map(|shape| random_normal::<T>(ctx, shape).unwrap());
    let factor = || {
        let start = Instant::now();
        for a in &inputs {
            let factor = Qr::new(ctx).run(a).unwrap();
            factor.q().and_then(|_| factor.check()).unwrap();
        }
        start.elapsed()
    };
    factor();

    let other = &Context::cuda(0).unwrap();
    let [input, output] =
        [&[1_000_000_000][..], &[0u32; 32]].map(|words| Buffer::from_slice(other, words).unwrap());
    let (hold, grid) = (
        Function::load(other, PROBES, CLOCK).unwrap(),
        Grid::new(8, 32).shared_bytes(properties(other).shared_bytes),
    );
    unsafe { hold.launch(other.stream(), grid, Args { input: input.global(), output: output.global() }) }
        .unwrap();
    std::thread::sleep(Duration::from_millis(100));
    let time = factor();
    assert!(
        output.to_vec().unwrap()[0] > 1_000_000_000 && time < Duration::from_millis(400),
        "it took {time:?}"
    );
}

//! Every tier on every kind of matrix, and the built-in plans on shapes of every sort.

use super::{assert_decomposes, batch, parts};
use crate::harness::{On, Suite};
use checks::{Float, General, Spectrum, SvdCase};
use host::unstable::{Bound, SvdMethod, SvdTier, random_normal, svd_error};
use host::{Context, Precision, Svd};

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("svd::{}::{test}", T::NAME);
    suite.add(name("small_integers"), On::GpuAndEmulator, small_integers::<T>);
    suite.add(name("diagonal"), On::GpuAndEmulator, diagonal::<T>);
    for size in [[64, 64], [70, 65], [3, 700]] {
        suite.add(name(&format!("built_in::{size:?}")), On::Native, move |ctx| {
            let kinds = [General::Random, General::RankDeficient];
            of_kinds::<T>(ctx, Svd::new(ctx), &kinds, size);
        });
    }
    suite.add(name("alike_entries"), On::Native, |ctx| {
        for size in [[48, 48], [40, 90]] {
            of_kinds::<T>(ctx, by_newton_schulz(ctx, size), &[General::Ones], size);
        }
    });
    for size @ [m, n] in
        [[48, 48], [64, 64], [63, 128], [65, 65], [129, 128], [200, 300], [3000, 70], [17, 9000], [520, 513]]
    {
        // The reference takes seconds for the largest, so each kind is a test of its own.
        for kind in all_kinds::<T>() {
            // A wide matrix of equal entries has the bound of its transpose: see docs/accuracy.md.
            let own = if matches!(kind, General::Ones) { [m.max(n), m.min(n)] } else { size };
            suite.add(name(&format!("large::kinds::{size:?}::{kind:?}")), On::Gpu, move |ctx| {
                for svd in [Svd::new(ctx), by_newton_schulz(ctx, size)] {
                    of_kinds::<T>(ctx, svd, &[kind], own);
                }
            });
        }
    }
    #[rustfmt::skip]
    let shapes = [
        [2_100_000, 2, 2], [300_000, 3, 3], [70_000, 9, 14], [5000, 33, 33], [1000, 64, 64], [3000, 500, 5],
        [700, 97, 97], [40, 700, 300], [1, 2049, 2049], [1, 2_000_000, 20], [2, 130, 50_000],
    ];
    for shape @ [_, m, n] in shapes {
        suite.add(name(&format!("large::{shape:?}")), On::Gpu, move |ctx| {
            let a = random_normal::<T>(ctx, shape).unwrap();
            let svd = Svd::new(ctx).run(&a).unwrap();
            svd.check().unwrap();
            let error =
                svd_error(a.view(), [svd.u(), svd.vt()].map(|x| x.unwrap().view()), svd.values()).unwrap();
            let beside_faer = || checks::svd_bound(&a.to_vec().unwrap()[..m * n], [m, n], m.min(n));
            let is_within = |bound: Bound| bound.admits_beside(error, None);
            assert!(
                is_within(Bound::on_any_input(Precision::Accurate, m.min(n))) || is_within(beside_faer()),
                "{error:?}"
            );
        });
    }
}

/// As on a GPU whose f64 is slow.
fn by_newton_schulz(ctx: &Context, [m, n]: [usize; 2]) -> Svd<'_> {
    let starts_with_qr = m.abs_diff(n) > m.min(n) / 8;
    Svd::new(ctx).force_tier(SvdTier { starts_with_qr, method: SvdMethod::NewtonSchulz })
}

fn all_kinds<T: Float>() -> Vec<General> {
    let more = [General::Prescribed(Spectrum::Even, 1.0), General::Prescribed(Spectrum::Geometric, 1e12)];
    General::all::<T>().into_iter().chain(more).collect()
}

fn of_kinds<T: Float>(ctx: &Context, svd: Svd<'_>, kinds: &[General], size @ [m, n]: [usize; 2]) {
    let a: Vec<T> = kinds.iter().flat_map(|kind| kind.generate(m, n, 3)).collect();
    assert_decomposes(ctx, svd, &a, size, |index| format!("{:?}", kinds[index]));
}

pub fn sizes<T: Float>(ctx: &Context, case: &SvdCase) {
    for &size in case.sizes {
        let svd = case.svd(ctx);
        of_kinds::<T>(ctx, svd, &[General::Random], size);
        of_kinds::<T>(ctx, svd.complete(case.can_complete()), &[General::RankDeficient], size);
    }
}

pub fn kinds<T: Float>(ctx: &Context, case: &SvdCase) {
    of_kinds::<T>(ctx, case.svd(ctx), &all_kinds::<T>(), case.size());
}

/// Matrices of order 3 with entries of −1, 0 and 1 have every rank, equal values, and either sign of the determinant.
fn small_integers<T: Float>(ctx: &Context) {
    let codes = (0..3usize.pow(9)).step_by(if ctx.is_emulator() { 23 } else { 1 });
    let entries = |code: usize| (0..9).map(move |at| T::round_from((code / 3usize.pow(at) % 3) as f64 - 1.0));
    let a: Vec<T> = codes.flat_map(entries).collect();
    assert_decomposes(ctx, Svd::new(ctx), &a, [3, 3], |index| format!("{:?}", &a[9 * index..][..9]));
}

/// On the chip nothing rounds, and equal values keep their order.
fn diagonal<T: Float>(ctx: &Context) {
    let matrix = |[a, b, c]: [f64; 3]| [a, 0.0, 0.0, 0.0, b, 0.0, 0.0, 0.0, c].map(T::round_from);
    let svd = |diagonal| parts(&Svd::new(ctx).run(&batch(ctx, &matrix(diagonal), [3, 3])).unwrap());
    let identity = matrix([1.0; 3]).to_vec();
    for (diagonal, left) in [([3.0, -3.0, 1e-9], [1.0, -1.0, 1.0]), ([0.0; 3], [1.0; 3])] {
        let values = diagonal.map(|entry: f64| T::round_from(entry.abs()));
        assert_eq!(svd(diagonal), [matrix(left).to_vec(), values.to_vec(), identity.clone()]);
    }
    assert_eq!(svd([0.0, 7.0, 0.0])[1], [7.0, 0.0, 0.0].map(T::round_from));
}

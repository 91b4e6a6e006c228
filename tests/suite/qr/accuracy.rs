//! Factors and products with Q, within the bound and in LAPACK's form.

use super::{assert_factors, assert_within_bound, batch};
use crate::cholesky::bits;
use crate::harness::{On, Suite};
use checks::{Float, General, QrCase, norm, normal, q_from_reflectors, row_major, widened};
use host::unstable::Bound;
use host::{Context, Precision, Qr};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("qr::{}::{test}", T::NAME);
    suite.add(name("lapack_conventions"), On::Native, lapack_conventions::<T>);
    suite.add(name("random_shapes"), On::Native, random_shapes::<T>);
    suite.add(name("extreme_scales"), On::Native, extreme_scales::<T>);
    if size_of::<T>() == 4 {
        suite.add(name("intercepts"), On::GpuAndEmulator, intercepts::<T>);
        suite.add(name("reduced_precision"), On::GpuAndEmulator, reduced_precision::<T>);
    }
}

/// Also with the Q that the reflectors stand for by LAPACK's definition, which no kernel has made.
pub fn sizes<T: Float>(ctx: &Context, case: &QrCase) {
    for &(m, n) in &case.sizes {
        let (a, k) = (normal::<T>(2 * m * n, 1), m.min(n));
        let factor = case.qr(ctx).run(&batch(ctx, &a, m, n)).unwrap();
        assert_factors(&a, &factor, Precision::Accurate, |index| format!("matrix {index}"));

        let (raw, tau) = (factor.raw().to_vec().unwrap(), factor.tau().to_vec().unwrap());
        let q = q_from_reflectors(&raw[m * n..], &tau[k..], [m, n], k);
        let q: Vec<T> = row_major(q.as_ref()).into_iter().map(T::round_from).collect();
        let r = factor.r().unwrap().to_vec().unwrap();
        assert_within_bound(&a[m * n..], [&q, &r[k * n..]], [m, k, n], Precision::Accurate, "the reflectors");
    }
}

/// All kinds in one batch, where each gets the bits that it would with other neighbours.
pub fn kinds<T: Float>(ctx: &Context, case: &QrCase) {
    let ((m, n), kinds) = (case.size(), General::all::<T>());
    let mut a: Vec<T> = kinds.iter().flat_map(|kind| kind.generate(m, n, 3)).collect();
    let factor = case.qr(ctx).run(&batch(ctx, &a, m, n)).unwrap();
    assert_factors(&a, &factor, Precision::Accurate, |index| format!("{:?}", kinds[index]));

    a.rotate_left(m * n);
    let mut rotated = case.qr(ctx).run(&batch(ctx, &a, m, n)).unwrap().raw().to_vec().unwrap();
    rotated.rotate_right(m * n);
    assert_eq!(bits(&rotated), bits(&factor.raw().to_vec().unwrap()));
}

/// The complete Q, and products with it: with a factor for each matrix, and with one for all.
pub fn products<T: Float>(ctx: &Context, case: &QrCase) {
    let (m, n) = case.size();
    for (factors, count, columns) in [(2, 2, 1), (1, 3, 34)] {
        let (a, b) = (normal::<T>(factors * m * n, 1), normal::<T>(count * m * columns, 2));
        let factor = case.qr(ctx).limit_chunk(2).run(&batch(ctx, &a, m, n)).unwrap();
        let (raw, tau) = (factor.raw().to_vec().unwrap(), factor.tau().to_vec().unwrap());
        let q = q_from_reflectors(&raw[(factors - 1) * m * n..], &tau[(factors - 1) * n..], [m, n], m);
        let last = |values: &[T]| widened(&values[(count - 1) * m * columns..], m, columns);

        let right = batch(ctx, &b, m, columns);
        for (product, q) in
            [(factor.apply_q(&right), q.as_ref()), (factor.apply_q_transposed(&right), q.transpose())]
        {
            let product = product.unwrap();
            product.check().unwrap();
            let error =
                norm(&(last(&product.x().to_vec().unwrap()) - q * last(&b))) / norm(&last(&b)) / T::EPS;
            assert!(error <= Bound::FLOOR, "{factors} factors, {columns} columns: {error} eps");
        }
        if factors == 1 {
            let [q, r] =
                [factor.complete_q(), factor.complete_r()].map(|part| part.unwrap().to_vec().unwrap());
            assert_within_bound(&a, [&q, &r], [m, m, n], Precision::Accurate, "the complete factors");
        }
    }
}

/// R's diagonal takes the opposite sign, a column that is finished gets τ = 0, and so does the last of a square.
fn lapack_conventions<T: Float>(ctx: &Context) {
    let a = [3.0, 5.0, 4.0, 0.0, -3.0, 0.0, 4.0, 0.0, -2.0, 1.0, 0.0, 7.0, 0.0, 1.0, 0.0, -1.0]
        .map(T::round_from);
    let raw = [-5.0, -3.0, 0.5, -4.0, 5.0, 0.0, -0.5, 0.0, -2.0, 1.0, 0.0, 7.0, 0.0, 1.0, 0.0, -1.0];
    let tau = [1.6, 0.0, 1.6, 0.0, 0.0, 0.0, 0.0, 0.0];
    for case in checks::qr_cases::<T>().iter().filter(|case| !case.name.starts_with("peeled")) {
        let factor = case.qr(ctx).run(&batch(ctx, &a, 2, 2)).unwrap();
        let found = [factor.raw().to_vec().unwrap(), factor.tau().to_vec().unwrap()].concat();
        for (found, expected) in found.into_iter().zip(raw.iter().chain(&tau)) {
            assert!(
                (found.into() - expected).abs() <= 2.0 * T::EPS * expected.abs(),
                "{}: {found:?}",
                case.name
            );
        }
    }
}

fn random_shapes<T: Float>(ctx: &Context) {
    let (random, kinds) = (&mut SmallRng::seed_from_u64(6), General::all::<T>());
    for seed in 0..if ctx.is_emulator() { 25 } else { 200 } {
        let longest = if seed % 2 == 0 {
            24
        } else if ctx.is_emulator() {
            170
        } else {
            400
        };
        let [m, n] = [(); 2].map(|()| random.random_range(1..=longest));
        let kind = kinds[random.random_range(0..kinds.len())];
        let a: Vec<T> = (0..random.random_range(1..=3)).flat_map(|i| kind.generate(m, n, seed + i)).collect();
        let factor = Qr::new(ctx).run(&batch(ctx, &a, m, n)).unwrap();
        assert_factors(&a, &factor, Precision::Accurate, |_| format!("{kind:?}, seed {seed}"));
    }
}

/// A regression's first column is a constant. The roundings in a long sum of equal terms all have one sign.
/// In f64, the check's own sums would be further off than the factors.
fn intercepts<T: Float>(ctx: &Context) {
    let random = &mut SmallRng::seed_from_u64(7);
    for [count, m, n] in [[1100, 64, 1], [40, 3800, 1], [40, 2000, 3], [40, 16_000, 1]] {
        let mut a = normal::<T>(count * m * n, 1);
        for matrix in a.chunks_mut(m * n) {
            let constant = T::round_from(random.random_range(1.0..2.0));
            matrix.iter_mut().step_by(n).for_each(|entry| *entry = constant);
        }
        let factor = Qr::new(ctx).run(&batch(ctx, &a, m, n)).unwrap();
        assert_factors(&a, &factor, Precision::Accurate, |index| format!("matrix {index}"));
    }
}

/// Scaling by a power of two changes nothing but R's exponents.
fn extreme_scales<T: Float>(ctx: &Context) {
    for n in [16, 130] {
        let a = normal::<T>(n * n, 1);
        let factors = |scale: f64| {
            let a: Vec<T> = a.iter().map(|&entry| T::round_from(entry.into() * scale)).collect();
            let factor = Qr::new(ctx).run(&batch(ctx, &a, n, n)).unwrap();
            assert_factors(&a, &factor, Precision::Accurate, |_| format!("times {scale:e}"));
            bits(&factor.q().unwrap().to_vec().unwrap())
        };
        let unscaled = factors(1.0);
        assert!([1e25, 1e-25].into_iter().all(|scale| factors(scale) != unscaled));
        assert!([83, -83].into_iter().all(|exponent| factors(2f64.powi(exponent)) == unscaled));
    }
}

/// The reduced modes start at order 512, and below it give `Accurate`'s bits.
fn reduced_precision<T: Float>(ctx: &Context) {
    for (n, precision) in [(130, Precision::Fp16), (512, Precision::Tf32)] {
        let a = normal::<T>(n * n, 1);
        let [reduced, accurate] = [precision, Precision::Accurate]
            .map(|mode| Qr::new(ctx).precision(mode).run(&batch(ctx, &a, n, n)).unwrap());
        assert_factors(&a, &reduced, precision, |_| format!("{precision:?}"));
        assert_eq!(
            bits(&reduced.raw().to_vec().unwrap()) == bits(&accurate.raw().to_vec().unwrap()),
            n < 512
        );
    }
}

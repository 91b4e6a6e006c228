//! Panels on both sides of the limit to which Cholesky QR is safe, and those that it cannot tell apart.

use super::{assert_factors, batch};
use crate::harness::{On, Suite};
use checks::{Float, normal};
use host::unstable::{LaunchConfig, QrTier};
use host::{Context, Precision, Qr};

pub fn register<T: Float>(suite: &mut Suite) {
    for (name, slots, warps) in [("one_block", 2, 4), ("group", 1, 2), ("streamed", 0, 2)] {
        let tier = QrTier::BlockColumns(host::unstable::ColumnPlan::new(LaunchConfig { slots, warps }));
        let name = |test: &str| format!("qr::{}::cholesky_qr::{name}::{test}", T::NAME);
        suite.add(name("near_the_limit"), On::Native, move |ctx| near_the_limit::<T>(ctx, tier));
        suite.add(name("no_reflector"), On::Native, move |ctx| no_reflector::<T>(ctx, tier));
    }
}

/// The second panel lacks two columns.
const M: usize = 200;
const N: usize = 62;

/// Each column takes on multiples of others. In Kahan's way none is near the span of those before it, and yet the panel is
/// all but singular.
fn near_the_limit<T: Float>(ctx: &Context, tier: QrTier) {
    type Weight = fn(usize, usize) -> f64;
    let patterns: [(&str, Weight); 3] = [
        ("of the first", |i, _| if i == 0 { 3.0 } else { 0.0 }),
        ("of its neighbour", |i, j| if i + 1 == j { 1.5 } else { 0.0 }),
        ("in Kahan's way", |_, _| -0.3),
    ];
    let base = normal::<f64>(M * N, 1);
    for (name, weight) in patterns {
        let strengths = [0.1, 0.3, 0.4, 0.5, 1.0, 30.0];
        let entry = |strength: f64, at: usize| {
            let (row, j) = (&base[at / N * N..], at % N);
            T::round_from(row[j] + strength * (0..j).map(|i| weight(i, j) * row[i]).sum::<f64>())
        };
        let a: Vec<T> =
            strengths.iter().flat_map(|&strength| (0..M * N).map(move |at| entry(strength, at))).collect();
        let factor = Qr::new(ctx).force_tier(tier).run(&batch(ctx, &a, M, N)).unwrap();
        assert_factors(&a, &factor, Precision::Accurate, |index| format!("{name}, by {}", strengths[index]));
    }
}

/// A column with nothing below its diagonal has τ = 0 and keeps its sign. With the least bit there, it has τ = 2.
fn no_reflector<T: Float>(ctx: &Context, tier: QrTier) {
    let mut a = normal::<T>(M * N, 1);
    (0..M).for_each(|row| a[row * N] = T::round_from(if row == 0 { 3.0 } else { 0.0 }));
    for (last, expected) in [(0.0, [0.0, 3.0]), (1e-10, [2.0, -3.0])] {
        a[(M - 1) * N] = T::round_from(last);
        let factor = Qr::new(ctx).force_tier(tier).run(&batch(ctx, &a, M, N)).unwrap();
        let found = [factor.tau().to_vec().unwrap()[0], factor.raw().to_vec().unwrap()[0]];
        assert_eq!(found.map(Into::<f64>::into), expected);
    }
}

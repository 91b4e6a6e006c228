//! The factors' errors and their pivots.

use super::{assert_factors, batch, parts};
use crate::cholesky::bits;
use crate::harness::{On, Suite};
use checks::{Float, General, LuCase};
use host::unstable::{Bound, lu_error, random_normal, solve_error};
use host::{Context, Lu, Precision};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

pub fn register<T: Float>(suite: &mut Suite) {
    suite.add(format!("lu::{}::large_kinds", T::NAME), On::Gpu, large_kinds::<T>);
    suite.add(format!("lu::{}::random_shapes", T::NAME), On::Gpu, random_shapes::<T>);
    suite.add(format!("lu::{}::huge", T::NAME), On::GpuAlone, huge::<T>);
}

pub fn sizes<T: Float>(ctx: &Context, case: &LuCase) {
    for &size @ [m, n] in case.sizes {
        // The tiny kernels get more than one block.
        let count = if m.max(n) <= 12 { 70 } else { 2 };
        assert_factors(ctx, case.lu(ctx), &General::Random.generate::<T>(count * m, n, 1), size, |index| {
            index.to_string()
        });
    }
}

fn all_kinds<T: Float>(ctx: &Context, lu: Lu<'_>, size @ [m, n]: [usize; 2], step: usize) {
    let kinds: Vec<_> = General::all::<T>().into_iter().step_by(step).collect();
    let a: Vec<T> = kinds.iter().flat_map(|kind| kind.generate(m, n, 2)).collect();
    assert_factors(ctx, lu, &a, size, |index| format!("{:?}", kinds[index]));
}

pub fn kinds<T: Float>(ctx: &Context, case: &LuCase) {
    let is_slow = ctx.is_emulator() && (case.order > 100 || case.name == "streamed");
    all_kinds::<T>(ctx, case.lu(ctx), [case.order; 2], if is_slow { 5 } else { 1 });
}

fn large_kinds<T: Float>(ctx: &Context) {
    [[128, 128], [300, 300], [1100, 70]]
        .into_iter()
        .for_each(|size| all_kinds::<T>(ctx, Lu::new(ctx), size, 1));
}

/// A permutation, whose pivots follow from it alone. Wilkinson's matrix, in which all candidates tie, and whose last column
/// doubles at each step. And rows of which one repeats, so that it cancels exactly.
pub fn known_pivots<T: Float>(ctx: &Context, case: &LuCase) {
    let (n, growing) = (case.order, case.order.min(20));
    let square = |entry: &dyn Fn(usize, usize) -> f64| {
        (0..n * n).map(|at| T::round_from(entry(at / n, at % n))).collect()
    };
    let mut columns: Vec<usize> = (0..n).collect();
    columns.shuffle(&mut SmallRng::seed_from_u64(3));
    let permutation: Vec<T> = square(&|i, j| f64::from(columns[i] == j));
    let wilkinson = square(&|i, j| match i.cmp(&j) {
        std::cmp::Ordering::Greater if j < growing - 1 => -1.0,
        _ => f64::from(i == j || (j == growing - 1 && i < j)),
    });
    // A tie in the first column, between rows that lie far apart.
    let tie = square(&|i, j| {
        if j == 0 {
            [0.5, -2.0, 2.0][usize::from(i == 1) + 2 * usize::from(i == n - 1)]
        } else {
            f64::from(i == j)
        }
    });

    let lu = case.lu(ctx).run(&batch(ctx, &[permutation, wilkinson, tie].concat(), [n, n])).unwrap();
    let (raw, pivots) = parts(&lu);
    let expected: Vec<i32> = (0..n)
        .map(|k| {
            let row = columns.iter().position(|&column| column == k).unwrap();
            columns.swap(k, row);
            row as i32 + 1
        })
        .collect();
    assert_eq!((&raw[..n * n], &pivots[..n]), (&*checks::identity(n), &*expected));
    assert_eq!(pivots[n..][..growing], *(1..=growing as i32).collect::<Vec<_>>());
    assert_eq!(raw[n * n + (growing - 1) * (n + 1)].into(), 2f64.powi(growing as i32 - 1));
    assert_eq!(pivots[2 * n], 2);

    let swaps = expected.iter().zip(1..).filter(|&(&pivot, k)| pivot != k).count();
    assert_eq!(lu.slogdet().unwrap().signs().to_vec().unwrap()[0].into(), (-1f64).powi(swaps as i32));
}

fn assert_on_device<T: Float>(ctx: &Context, shape @ [_, m, n]: [usize; 3]) {
    let a = random_normal::<T>(ctx, shape).unwrap();
    let lu = Lu::new(ctx).run(&a).unwrap();
    let error = lu_error(a.view(), lu.raw().view(), lu.pivots()).unwrap().residual;
    assert!(error <= Bound::on_any_input(Precision::Accurate, m.min(n)).residual, "{shape:?}: {error}");
    if m == n && n <= 5000 && lu.check().is_ok() {
        let inverse = Lu::new(ctx).inverse(&a).unwrap();
        let error = solve_error(a.view(), inverse.x().view(), None).unwrap().residual;
        assert!(error <= Bound::FLOOR, "{shape:?}: the inverse's error is {error}");
    }
    if shape.iter().product::<usize>() < 1 << 24 {
        let ((raw, pivots), again) = (parts(&lu), parts(&Lu::new(ctx).run(&a).unwrap()));
        assert!(
            (bits(&raw), pivots) == (bits(&again.0), again.1),
            "{shape:?}: the bits differ on repetition"
        );
    }
}

fn random_shapes<T: Float>(ctx: &Context) {
    let rng = &mut SmallRng::seed_from_u64(4);
    for _ in 0..60 {
        let is_square = rng.random();
        let mut up_to = |most: usize| (most as f64 + 1.0).powf(rng.random()) as usize;
        let m = up_to(if is_square { 1500 } else { 200_000 });
        let n = if is_square { m } else { up_to(2_000_000 / m) };
        assert_on_device::<T>(ctx, [up_to((3_000_000 / (m * n + 32)).max(1)), m, n]);
    }
}

fn huge<T: Float>(ctx: &Context) {
    for shape in [
        [530_000, 2, 2],
        [263_169, 10, 10],
        [70, 1100, 1100],
        [1, 4097, 4097],
        [2, 300_000, 40],
        [1, 40, 300_000],
    ] {
        assert_on_device::<T>(ctx, shape);
    }
}

//! Sizes and counts that only a GPU can do in a test's time.

use super::{assert_factor, bits};
use crate::harness::{On, Suite};
use checks::{Float, Kind};
use host::unstable::{Bound, cholesky_error, random_spd};
use host::{Batch, Buffer, Cholesky, Context, Precision, Triangle, View};

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("cholesky::{}::large::{test}", T::NAME);
    // Counts past the limits of a grid's second dimension and of one chunk, and the larger built-in plans.
    let shapes = [
        (524_281, 2),
        (263_169, 10),
        (20_000_000, 1),
        (70_000, 33),
        (3000, 129),
        (3000, 260),
        (300, 513),
        (9, 3001),
    ];
    for (count, n) in
        shapes.into_iter().chain([4096, 7168, 7169, 8193, 9728, 9729].map(|n| (1, n))).chain([(2, 12_001)])
    {
        suite.add(name(&format!("{count}x{n}")), On::Gpu, move |ctx| {
            within_bound::<T>(ctx, count, n, Precision::Accurate)
        });
    }
    suite.add(name("repeats_its_bits"), On::Gpu, repeats_its_bits::<T>);
    suite.add(name("covariance"), On::GpuAlone, covariance::<T>);
    if size_of::<T>() == 4 {
        for precision in [Precision::Tf32, Precision::Fp16, Precision::Fast] {
            suite.add(name(&format!("{precision:?}")), On::Gpu, move |ctx| {
                within_bound::<T>(ctx, 2, 14_401, precision)
            });
        }
        suite.add(name("Fast_batches"), On::Gpu, |ctx| {
            for (count, n) in [(700, 410), (60, 1023), (3, 3001), (1, 8192)] {
                within_bound::<T>(ctx, count, n, Precision::Fast);
            }
        });
        suite.add(name("past_four_billion_elements"), On::GpuAlone, past_four_billion_elements::<T>);
        suite.add(name("one_matrix_past_four_billion_elements"), On::GpuAlone, one_huge_matrix::<T>);
    }
}

fn within_bound<T: Float>(ctx: &Context, count: usize, n: usize, precision: Precision) {
    let a = random_spd::<T>(ctx, count, n).unwrap();
    for triangle in super::TRIANGLES {
        let factor = Cholesky::new(ctx).triangle(triangle).precision(precision).run(&a).unwrap();
        factor.check().unwrap();
        let l = View::from(factor.l());
        let error = cholesky_error((&a).into(), if triangle == Triangle::Upper { l.transposed() } else { l })
            .unwrap();
        assert!(error.worst() <= Bound::on_benchmark(precision, n).residual, "{triangle:?}: {error:?}");
    }
}

/// `G·Gᵀ` with a square G is close enough to singular that a race would change the outcome.
fn repeats_its_bits<T: Float>(ctx: &Context) {
    const N: usize = 4096;
    let mut values = random_spd::<T>(ctx, 1, N).unwrap().to_vec().unwrap();
    values.iter_mut().step_by(N + 1).for_each(|entry| *entry = T::round_from((*entry).into() - 0.01));
    let a = Batch::from_slice(ctx, [1, N, N], &values).unwrap();
    let outcome = || {
        let factor = Cholesky::new(ctx).run(&a).unwrap();
        (factor.statuses().unwrap(), bits(&factor.l().to_vec().unwrap()))
    };
    let first = outcome();
    (1..20).for_each(|_| assert_eq!(outcome(), first));
}

/// Positive entries are the worst case for the tensor cores' truncated sums.
fn covariance<T: Float>(ctx: &Context) {
    const N: usize = 12_000;
    let a = Batch::from_slice(ctx, [1, N, N], &Kind::Covariance.generate::<T>(N, 1)).unwrap();
    let error = cholesky_error((&a).into(), Cholesky::new(ctx).run(&a).unwrap().l().into()).unwrap();
    assert!(error.worst() <= 4.0 * (N as f64).sqrt(), "{error:?}");
}

/// In each tier, a batch past 2³² elements is made from a repeated matrix, and then read as input.
fn past_four_billion_elements<T: Float>(_: &Context) {
    let ctx = &Context::cuda(0).unwrap();
    for n in [10, 32, 35, 100, 500, 12_000] {
        let (count, size) = ((1 << 32) / (n * n) + 2, n * n);
        // The lower triangle of this matrix is positive definite, and so is that of its factor.
        let entry = |at: usize| {
            T::round_from(if at / n == at % n {
                16.0
            } else if at == n {
                2.0
            } else {
                0.0
            })
        };
        let one = Buffer::from_slice(ctx, &(0..size).map(entry).collect::<Vec<_>>()).unwrap();
        let repeated = View::new(&one, 0, [count, n, n], [0, n as isize, 1]).unwrap();
        let first = Cholesky::new(ctx).run(repeated).unwrap().into_l();
        let second = Cholesky::new(ctx).run(&first).unwrap();
        second.check().unwrap();
        let [first, second] =
            [&first, second.l()].map(|l| l.buffer().read((count - 1) * size..count * size).unwrap());
        let corner = |l: &[T]| [l[0], l[1], l[n], l[size - 1]].map(T::into);
        assert_eq!(
            (corner(&first), corner(&second)),
            ([4.0, 0.0, 0.5, 4.0], [2.0, 0.0, 0.25, 2.0]),
            "n = {n}"
        );
    }
}

/// A Toeplitz matrix needs no memory as input: a view with strides 1 and -1 reads it from one row.
fn one_huge_matrix<T: Float>(_: &Context) {
    const N: usize = 65_600;
    let ctx = &Context::cuda(0).unwrap();
    let diagonals: Vec<T> =
        (0..2 * N - 1).map(|at| T::round_from([5.0, 2.0, 0.0][at.abs_diff(N - 1).min(2)])).collect();
    let diagonals = Buffer::from_slice(ctx, &diagonals).unwrap();
    let factor =
        Cholesky::new(ctx).run(View::new(&diagonals, N - 1, [1, N, N], [0, 1, -1]).unwrap()).unwrap();
    factor.check().unwrap();
    // The rows of L tend to (1, 2).
    let last = factor.l().buffer().read(N * N - N..N * N).unwrap();
    assert!(last[..N - 2].iter().all(|&value| value.into() == 0.0));
    let (a, l) =
        ([4.0, 2.0, 2.0, 5.0].map(T::round_from), [T::round_from(2.0), last[0], last[N - 2], last[N - 1]]);
    assert_factor(&a, &l, 2, Precision::Accurate, "the last row");
}

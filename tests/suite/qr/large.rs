//! Sizes and counts that only a GPU can do in a test's time.

use super::{assert_factors, batch};
use crate::cholesky::bits;
use crate::harness::{On, Suite};
use checks::{Float, General, least_squares_error, normal};
use host::unstable::Bound;
use host::unstable::{qr_error, random_normal};
use host::{Buffer, Context, Precision, Qr, View};

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("qr::{}::large::{test}", T::NAME);
    // Counts past a grid's limits, and shapes for one block, for groups of every size, and for streaming.
    let many = [
        [270_000, 3, 3],
        [70_000, 11, 11],
        [70_000, 20, 20],
        [68_000, 73, 3],
        [9000, 700, 5],
        [3000, 100, 100],
        [300, 257, 257],
        [150, 513, 513],
        [200, 2100, 40],
    ];
    let few = [
        [1, 2048, 1024],
        [2, 1025, 3001],
        [1, 5000, 5000],
        [1, 60_000, 70],
        [2, 1_000_000, 35],
        [1, 5_000_000, 1],
    ];
    for shape @ [count, m, n] in many.into_iter().chain(few).chain([[1, 3, 500_000], [50, 40, 2000]]) {
        suite.add(name(&format!("{count}x{m}x{n}")), On::Gpu, move |ctx| within_bound::<T>(ctx, shape));
    }
    suite.add(name("kinds"), On::Gpu, kinds::<T>);
    suite.add(name("least_squares"), On::Gpu, least_squares::<T>);
    suite.add(name("repeats_its_bits"), On::Gpu, repeats_its_bits::<T>);
    if size_of::<T>() == 4 {
        suite.add(name("past_four_billion_elements"), On::GpuAlone, past_four_billion_elements::<T>);
    }
}

fn within_bound<T: Float>(ctx: &Context, shape @ [_, m, n]: [usize; 3]) {
    let a = random_normal::<T>(ctx, shape).unwrap();
    let factor = Qr::new(ctx).run(&a).unwrap();
    factor.check().unwrap();
    let error =
        qr_error(a.view(), factor.raw().view(), factor.tau(), Some(factor.q().unwrap().view())).unwrap();
    let bound = Bound::on_any_input(host::Precision::Accurate, m.min(n));
    assert!(error.by_column <= bound.residual && error.orthogonality <= bound.orthogonality, "{error:?}");
}

fn kinds<T: Float>(ctx: &Context) {
    let (m, n, kinds) = (1100, 300, General::all::<T>());
    let a: Vec<T> = kinds.iter().flat_map(|kind| kind.generate(m, n, 1)).collect();
    let factor = Qr::new(ctx).run(&batch(ctx, &a, m, n)).unwrap();
    assert_factors(&a, &factor, Precision::Accurate, |index| format!("{:?}", kinds[index]));
}

fn least_squares<T: Float>(ctx: &Context) {
    for [m, n, columns] in [[3000, 700, 300], [600, 2500, 3], [400_000, 9, 2]] {
        let (a, b) = (normal::<T>(m * n, 1), normal::<T>(m * columns, 2));
        let solution = Qr::new(ctx).solve(&batch(ctx, &a, m, n), &batch(ctx, &b, m, columns)).unwrap();
        let error = least_squares_error(&a, &solution.x().to_vec().unwrap(), &b, [m, n, columns]);
        assert!(error <= Bound::FLOOR, "{m} × {n}: {error} eps");
    }
}

fn repeats_its_bits<T: Float>(ctx: &Context) {
    for shape in [[2, 2500, 700], [20, 400, 400]] {
        let a = random_normal::<T>(ctx, shape).unwrap();
        let outcome = || bits(&Qr::new(ctx).run(&a).unwrap().q().unwrap().to_vec().unwrap());
        let first = outcome();
        (1..10).for_each(|_| assert_eq!(outcome(), first));
    }
}

/// In each tier, a batch past 2³² elements is made from a repeated matrix.
fn past_four_billion_elements<T: Float>(_: &Context) {
    let ctx = &Context::cuda(0).unwrap();
    for n in [10, 20, 200] {
        let (count, size, a) = ((1 << 32) / (n * n) + 2, n * n, normal::<T>(n * n, 1));
        let one = Buffer::from_slice(ctx, &a).unwrap();
        let factor =
            Qr::new(ctx).run(View::new(&one, 0, [count, n, n], [0, n as isize, 1]).unwrap()).unwrap();
        let last = |part: host::Batch<T>| part.buffer().read((count - 1) * size..count * size).unwrap();
        let (q, r) = (last(factor.q().unwrap()), last(factor.r().unwrap()));
        super::assert_within_bound(&a, [&q, &r], [n; 3], Precision::Accurate, "the last matrix");
    }
}

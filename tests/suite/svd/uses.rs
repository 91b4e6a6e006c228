//! Least squares of any rank, and the pseudo-inverse.

use super::batch;
use crate::cholesky::{all_nan, bits};
use crate::harness::{On, Suite};
use checks::{Float, General, norm, normal, widened};
use host::{Buffer, Context, Status, Svd, View};

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("svd::{}::{test}", T::NAME);
    suite.add(name("least_norm"), On::All, least_norm::<T>);
    suite.add(name("solve_failures"), On::GpuAndEmulator, failures::<T>);
    for size in [[1, 1], [5, 9], [40, 36], [2100, 4]] {
        suite
            .add(name(&format!("penrose::{size:?}")), On::GpuAndEmulator, move |ctx| penrose::<T>(ctx, size));
    }
    for size in [[300, 300], [150, 1000], [3000, 130]] {
        suite.add(name(&format!("large::penrose::{size:?}")), On::Gpu, move |ctx| penrose::<T>(ctx, size));
    }
}

#[track_caller]
fn assert_near<T: Float>(found: &[T], expected: &[f64]) {
    let is_near = |(&x, y): (&T, &f64)| (x.into() - y).abs() <= 100.0 * T::EPS * y.abs().max(1.0);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?} is not {expected:?}"
    );
}

fn least_norm<T: Float>(ctx: &Context) {
    let on_device = |values: &[f64], size| {
        batch(ctx, &values.iter().map(|&x| T::round_from(x)).collect::<Vec<_>>(), size)
    };
    let a = on_device(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0], [3, 3]);
    let svd = Svd::new(ctx).run(&a).unwrap();
    assert_eq!(svd.ranks().unwrap(), [2]);
    assert_near(&svd.solve(&on_device(&[6.0, 15.0, 24.0], [3, 1])).unwrap().x().to_vec().unwrap(), &[1.0; 3]);
    assert_eq!(Svd::new(ctx).tolerance(0.1).run(&a).unwrap().ranks().unwrap(), [1]);

    // Four groups of three one-hot columns, with all their combinations. The columns of each group add up to ones.
    let one_hot = |at: usize| f64::from(at / 12 / 3usize.pow(at as u32 % 12 / 3) % 3 == at % 3);
    let svd =
        Svd::new(ctx).run(&on_device(&(0..81 * 12).map(one_hot).collect::<Vec<_>>(), [81, 12])).unwrap();
    assert_eq!(svd.ranks().unwrap(), [9]);
    assert_near(&svd.solve(&on_device(&[4.0; 81], [81, 1])).unwrap().x().to_vec().unwrap(), &[1.0; 12]);
}

/// The four conditions that define the pseudo-inverse, and a solve as the product with it.
fn penrose<T: Float>(ctx: &Context, size @ [m, n]: [usize; 2]) {
    let (values, columns) = (General::RankDeficient.generate::<T>(m, n, 4), 35);
    let svd = Svd::new(ctx).complete(m < 100).run(&batch(ctx, &values, size)).unwrap();
    assert_eq!(svd.ranks().unwrap(), [m.min(n).div_ceil(4)]);
    let inverse = svd.pseudoinverse().unwrap();
    inverse.check().unwrap();
    let (a, x) = (widened(&values, m, n), widened(&inverse.x().to_vec().unwrap(), n, m));
    let assert_same = |found, expected| {
        let distance = norm(&(found - &expected)) / norm(&expected) / T::EPS;
        assert!(distance <= 200.0, "{distance} eps");
    };
    let (left, right) = (&a * &x, &x * &a);
    assert_same(&a * &right, a.clone());
    assert_same(&right * &x, x.clone());
    assert_same(left.transpose().to_owned(), left);
    assert_same(right.transpose().to_owned(), right);

    // Two right-hand sides for the one matrix: as they are, and with strides that no BLAS takes.
    let b = normal::<T>(4 * m * columns, 5);
    let buffer = Buffer::from_slice(ctx, &b).unwrap();
    for step in [1, 2] {
        let view =
            View::new(&buffer, 0, [2, m, columns], [m * columns, columns, 1].map(|x| (step * x) as isize));
        let (solutions, b): (_, Vec<T>) =
            (svd.solve(view.unwrap()).unwrap(), b.iter().copied().step_by(step).collect());
        for (found, b) in solutions.x().to_vec().unwrap().chunks(n * columns).zip(b.chunks(m * columns)) {
            assert_same(widened(found, n, columns), &x * widened(b, m, columns));
        }
    }
}

fn failures<T: Float>(ctx: &Context) {
    let (healthy, b) = (General::Random.generate::<T>(6, 4, 1), normal::<T>(12, 2));
    let scaled = |values: &[T], factor: f64| {
        values.iter().map(|&x| T::round_from(x.into() * factor)).collect::<Vec<_>>()
    };
    let one_nan = |values: &[T]| [&[T::round_from(f64::NAN)], &values[1..]].concat();
    let a = [one_nan(&healthy), scaled(&healthy, T::RANGE[0] / T::EPS), healthy.clone(), healthy].concat();
    let b = batch(ctx, &[b.clone(), scaled(&b, 1e25), one_nan(&b), b].concat(), [6, 2]);
    for is_independent in [false, true] {
        let svd = Svd::new(ctx).independent_columns(is_independent).run(&batch(ctx, &a, [6, 4])).unwrap();
        assert_eq!(svd.ranks().unwrap(), [0, 4, 4, 4]);
        let solution = svd.solve(&b).unwrap();
        assert_eq!(
            solution.statuses().unwrap(),
            [Status::NotFinite, Status::Overflow, Status::NotFinite, Status::Ok]
        );
        let x = solution.x().to_vec().unwrap();
        let column = |matrix: usize, j: usize| {
            x[8 * matrix + j..].iter().copied().step_by(2).take(4).collect::<Vec<_>>()
        };
        assert!(all_nan(&x[..16]) && all_nan(&column(2, 0)));
        assert!(if is_independent {
            bits(&column(2, 1)) == bits(&column(3, 1))
        } else {
            all_nan(&column(2, 1))
        });
        assert_eq!(svd.pseudoinverse().unwrap().statuses().unwrap()[..2], [Status::NotFinite, Status::Ok]);
    }
}

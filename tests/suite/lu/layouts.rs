//! Failures, strides, chunks and memory that was not clean.

use super::{assert_factors, batch, parts};
use crate::cholesky::{all_nan, bits};
use checks::{Float, General, LuCase};
use host::{Buffer, Context, Status, View, ViewMut};

pub fn failures<T: Float>(ctx: &Context, case: &LuCase) {
    let (n, healthy) = (case.order, General::Random.generate::<T>(case.order, case.order, 1));
    let with = |change: &dyn Fn(usize, usize) -> Option<f64>| -> Vec<T> {
        (0..n * n).map(|at| change(at / n, at % n).map_or(healthy[at], T::round_from)).collect()
    };
    let huge = 0.9 * T::RANGE[1];
    let lost = [
        with(&|i, j| ((i, j) == (n - 1, 0)).then_some(f64::NAN)),
        with(&|i, j| ((i, j) == (0, n - 1)).then_some(f64::NEG_INFINITY)),
        with(&|i, j| match j {
            0 => Some(if i == 0 { 1.0 } else { -1.0 }),
            _ => (j == n - 1).then_some(huge),
        }),
    ];
    let zeroed = [0, n / 2, n - 1].map(|k| with(&|_, j| (j == k).then_some(0.0)));
    let lu = case
        .lu(ctx)
        .run(&batch(ctx, &[lost.concat(), zeroed.concat(), healthy.clone()].concat(), [n, n]))
        .unwrap();

    let [first, middle, last] = [1, n / 2 + 1, n].map(|pivot| Status::ZeroPivot { pivot });
    assert_eq!(
        lu.statuses().unwrap(),
        [Status::NotFinite, Status::NotFinite, Status::Overflow, first, middle, last, Status::Ok]
    );
    let ((raw, pivots), alone) =
        (parts(&lu), parts(&case.lu(ctx).run(&batch(ctx, &healthy.repeat(7), [n, n])).unwrap()));
    assert!(all_nan(&raw[..3 * n * n]) && pivots.iter().all(|&pivot| (1..=n as i32).contains(&pivot)));
    assert_eq!((bits(&raw[6 * n * n..]), &pivots[6 * n..]), (bits(&alone.0[6 * n * n..]), &alone.1[6 * n..]));
    assert_factors(ctx, case.lu(ctx), &zeroed[1], [n, n], |_| "a column of zeros".into());
}

/// A reversed input with gaps, column-major factors, two chunks, and NaN in all other memory. Then the same in place.
pub fn strides<T: Float>(ctx: &Context, case: &LuCase) {
    let (size @ [m, n], nan) = ([case.order, case.order - 1], T::round_from(f64::NAN));
    let a = General::Random.generate::<T>(3 * m, n, 2);
    let stored: Vec<T> = a.iter().rev().flat_map(|&entry| [nan, entry]).collect();
    let input = Buffer::from_slice(ctx, &stored).unwrap();
    let view =
        View::new(&input, stored.len() - 1, [3, m, n], [m * n, n, 1].map(|step| -2 * step as isize)).unwrap();

    let plan = case.lu(ctx).limit_chunk(2).prepare::<T>([3, m, n]).unwrap();
    let mut workspace = Buffer::from_slice(ctx, &vec![0xff; plan.workspace_bytes()]).unwrap();
    let mut raw = Buffer::from_slice(ctx, &vec![nan; 3 * m * n]).unwrap();
    let [mut pivots, mut status] = [3 * n, 3].map(|len| Buffer::from_slice(ctx, &vec![-7; len]).unwrap());
    let by_columns = ViewMut::new(&mut raw, 0, [3, m, n], [m * n, 1, m].map(|step| step as isize)).unwrap();
    plan.enqueue(ctx.stream(), view, (by_columns, &mut pivots), &mut workspace, &mut status).unwrap();
    assert_eq!(status.to_vec().unwrap(), [0; 3]);

    let (raw, found) = (raw.to_vec().unwrap(), pivots.to_vec().unwrap());
    let by_rows: Vec<T> = (0..3 * m * n).map(|at| raw[at - at % (m * n) + at % n * m + at / n % m]).collect();
    for (index, (a, raw)) in a.chunks(m * n).zip(by_rows.chunks(m * n)).enumerate() {
        assert!(checks::lu_error(a, raw, &found[index * n..][..n], size, false) <= checks::lu_bound(a, size));
    }

    let mut same = batch(ctx, &a, size);
    plan.enqueue_in_place(ctx.stream(), &mut same, &mut pivots, &mut workspace, &mut status).unwrap();
    assert_eq!((bits(&same.to_vec().unwrap()), pivots.to_vec().unwrap()), (bits(&by_rows), found));
}

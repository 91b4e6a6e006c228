//! Failures, strides, chunks and memory that was not clean.

use super::{batch, parts};
use crate::cholesky::{all_nan, bits};
use checks::{Float, General, SvdCase};
use host::{Buffer, Context, Status, View, ViewMut};

pub fn failures<T: Float>(ctx: &Context, case: &SvdCase) {
    let size @ [m, n] = case.size();
    let healthy = General::Random.generate::<T>(m, n, 1);
    let with = |at: usize, value: f64| {
        let mut changed = healthy.clone();
        changed[at] = T::round_from(value);
        changed
    };
    let huge = vec![T::round_from(0.9 * T::RANGE[1]); m * n];
    let a = [with(0, f64::NAN), with(m * n - 1, f64::NEG_INFINITY), huge, healthy.clone()].concat();
    for svd in [true, false].map(|vectors| case.svd(ctx).vectors(vectors).complete(case.can_complete())) {
        let [damaged, undisturbed] = [&a, &healthy.repeat(4)].map(|a| svd.run(&batch(ctx, a, size)).unwrap());
        assert_eq!(
            damaged.statuses().unwrap(),
            [Status::NotFinite, Status::NotFinite, Status::Overflow, Status::Ok]
        );
        for (found, expected) in parts(&damaged).iter().zip(parts(&undisturbed)) {
            let (lost, kept) = found.split_at(found.len() / 4 * 3);
            assert!(all_nan(lost));
            assert_eq!(bits(kept), bits(&expected[lost.len()..]));
        }
    }
}

/// A reversed input with gaps, column-major results, two chunks, and NaN in all other memory.
pub fn strides<T: Float>(ctx: &Context, case: &SvdCase) {
    let (size @ [m, n], nan) = (case.size(), T::round_from(f64::NAN));
    let (k, a) = (m.min(n), General::Random.generate::<T>(3 * m, n, 2));
    let stored: Vec<T> = a.iter().rev().flat_map(|&entry| [nan, entry]).collect();
    let input = Buffer::from_slice(ctx, &stored).unwrap();
    let view =
        View::new(&input, stored.len() - 1, [3, m, n], [m * n, n, 1].map(|step| -2 * step as isize)).unwrap();

    let plan = case.svd(ctx).limit_chunk(2).prepare::<T>([3, m, n]).unwrap();
    let mut workspace = Buffer::from_slice(ctx, &vec![0xff; plan.workspace_bytes()]).unwrap();
    let [mut u, mut values, mut vt] =
        [m, 1, n].map(|long| Buffer::from_slice(ctx, &vec![nan; 3 * long * k]).unwrap());
    let mut status = Buffer::from_slice(ctx, &[7; 3]).unwrap();
    let by_columns = |buffer, [rows, columns]: [usize; 2]| {
        ViewMut::new(buffer, 0, [3, rows, columns], [rows * columns, 1, rows].map(|step| step as isize))
            .unwrap()
    };
    let factors = (by_columns(&mut u, [m, k]), &mut values, by_columns(&mut vt, [k, n]));
    plan.enqueue(ctx.stream(), view, factors, &mut workspace, &mut status).unwrap();
    assert_eq!(status.to_vec().unwrap(), [0; 3]);

    let all = [u, values, vt].map(|buffer| buffer.to_vec().unwrap());
    for (index, a) in a.chunks(m * n).enumerate() {
        let by_rows = |part: usize, [rows, columns]: [usize; 2]| -> Vec<T> {
            (0..rows * columns)
                .map(|at| all[part][(index * columns + at % columns) * rows + at / columns])
                .collect()
        };
        let error = checks::svd_error(
            a,
            [&by_rows(0, [m, k]), &by_rows(1, [1, k]), &by_rows(2, [k, n])],
            size,
            false,
        );
        assert!(checks::svd_bound(a, size, k).admits_beside(error, None), "{error:?}");
    }
}

//! Diagonal shifts, and jitter.

use super::{all_nan, assert_factor, bits};
use crate::harness::message;
use checks::{Case, Float, Kind};
use host::{Batch, Buffer, Context, Jitter, Status, ViewMut};

fn shifted<T: Float>(a: &[T], n: usize, shift: f64) -> Vec<T> {
    (0..n * n).map(|at| T::round_from(a[at].into() + if at / n == at % n { shift } else { 0.0 })).collect()
}

pub fn shifts<T: Float>(ctx: &Context, case: &Case) {
    let (n, cholesky) = (case.n(), case.cholesky(ctx).limit_chunk(2));
    let a = shifted(&Kind::Random.generate::<T>(n, 1), n, -4.0);
    let mut batch = Batch::from_slice(ctx, [4, n, n], &a.repeat(4)).unwrap();
    let each = Buffer::from_slice(ctx, &[5.0, f64::NAN, 1e9, -10.0].map(T::round_from)).unwrap();

    let factor = cholesky.run(batch.view().shifted(&each)).unwrap();
    let expected = [Status::Ok, Status::NotFinite, Status::Ok, Status::NotPositiveDefinite { pivot: 1 }];
    assert_eq!(factor.statuses().unwrap(), expected);
    let l = factor.l().to_vec().unwrap();
    for (index, shift) in [(0, 5.0), (2, 1e9)] {
        assert_factor(&shifted(&a, n, shift), &l[index * n * n..][..n * n], n, case.precision, "shifted");
    }

    let plan = cholesky.prepare(batch.shape()).unwrap();
    let (mut workspace, mut status) =
        (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 4).unwrap());
    plan.enqueue_in_place(
        ctx.stream(),
        ViewMut::from(&mut batch).shifted(T::round_from(5.0)),
        &mut workspace,
        &mut status,
    )
    .unwrap();
    assert_eq!(bits(&batch.to_vec().unwrap()), bits(&l[..n * n].repeat(4)));

    assert_eq!(
        message(cholesky.run(batch.view().shifted(T::round_from(f64::NAN)))),
        "the shift is NaN, but must be finite"
    );
    assert_eq!(
        message(cholesky.run(batch.view().shifted(&Buffer::<T>::zeros(ctx, 5).unwrap()))),
        "there are 5 shifts for 4 matrices"
    );
}

pub fn jitter<T: Float>(ctx: &Context, case: &Case) {
    let (n, start) = (case.n(), if T::NAME == "f32" { 1e-6 } else { 1e-8 });
    // Diagonal matrices whose last entry needs no try, one, three, four, and is beyond help.
    let last_entries = [8.0, 0.0, -30.0 * 8.0 * start, -300.0 * 8.0 * start, f64::NAN];
    let matrices = last_entries.map(|last| {
        let mut a = shifted(&vec![T::default(); n * n], n, 8.0);
        a[n * n - 1] = T::round_from(last);
        a
    });
    let batch = Batch::from_slice(ctx, [5, n, n], &matrices.concat()).unwrap();
    let (ok, failed) = (Status::Ok, Status::NotPositiveDefinite { pivot: n });

    let factor = case.cholesky(ctx).jitter(Jitter::default()).run(&batch).unwrap();
    assert_eq!(factor.statuses().unwrap(), [ok, ok, ok, failed, Status::NotFinite]);
    let (l, first) = (factor.l().to_vec().unwrap(), start * 8.0 * (n - 1) as f64 / n as f64);
    for (index, times) in [0.0, 1.0, 100.0, 100.0, 0.0].into_iter().enumerate() {
        let (jitter, l): (f64, _) = (factor.jitter().unwrap()[index].into(), &l[index * n * n..][..n * n]);
        approx::assert_relative_eq!(jitter, times * first, max_relative = 1e-3);
        match index {
            0..3 => assert_factor(&shifted(&matrices[index], n, jitter), l, n, case.precision, "jittered"),
            _ => assert!(all_nan(l)),
        }
    }

    // Jitter adds to the caller's own shift.
    let once = case.cholesky(ctx).jitter(Jitter::absolute(2.5).tries(1));
    let factor = once.run(batch.view().shifted(T::round_from(-2.0))).unwrap();
    assert_eq!(factor.jitter().unwrap(), [0.0, 2.5, 2.5, 2.5, 0.0].map(T::round_from));
    assert_factor(
        &shifted(&matrices[1], n, 0.5),
        &factor.l().to_vec().unwrap()[n * n..2 * n * n],
        n,
        case.precision,
        "absolute",
    );
    assert!(message(once.prepare::<T>([1, n, n])).starts_with("jitter waits for the device"));
    assert!(
        message(once.jitter(Jitter::relative(-1.0)).run(&batch))
            .starts_with("jitter must start at a positive")
    );
}

//! The result does not depend on where and how the matrices lie, on what else memory holds, or on neighbours that fail.

use super::batch;
use crate::cholesky::{all_nan, bits};
use checks::{Float, QrCase, norm, normal, widened};
use host::unstable::{Bound, QrTier};
use host::{Batch, Buffer, Context, Qr, SpanMut, Status, View, ViewMut};

pub fn failures<T: Float>(ctx: &Context, case: &QrCase) {
    let (m, n) = case.size();
    let (size, healthy) = (m * n, normal::<T>(6 * m * n, 1));
    let mut a = healthy.clone();
    (a[0], a[2 * size - 1]) = (T::round_from(f64::NAN), T::round_from(f64::INFINITY));
    a[3 * size + n - 1] = T::round_from(f64::NEG_INFINITY);
    a[4 * size..5 * size].iter_mut().step_by(n).for_each(|entry| *entry = T::round_from(T::RANGE[1]));
    let expected =
        [Status::NotFinite, Status::NotFinite, Status::Ok, Status::NotFinite, Status::Overflow, Status::Ok];

    let b = batch(ctx, &normal::<T>(6 * m, 2), m, 1);
    let [found, clean] = [&a, &healthy].map(|a| {
        let factor = case.qr(ctx).run(&batch(ctx, a, m, n)).unwrap();
        let (product, solution) = (factor.apply_q(&b).unwrap(), factor.solve(&b).unwrap());
        let statuses = [factor.statuses(), product.statuses(), solution.statuses()].map(Result::unwrap);
        let parts = [factor.raw(), &factor.q().unwrap(), &factor.r().unwrap(), product.x(), solution.x()]
            .map(Batch::to_vec);
        (statuses, parts.into_iter().chain([factor.tau().to_vec()]).map(Result::unwrap).collect::<Vec<_>>())
    });
    assert_eq!(found.0, [expected; 3]);
    for (part, (found, clean)) in found.1.iter().zip(&clean.1).enumerate() {
        for ((found, clean), status) in
            found.chunks(found.len() / 6).zip(clean.chunks(clean.len() / 6)).zip(expected)
        {
            assert!(
                if status == Status::Ok { bits(found) == bits(clean) } else { all_nan(found) },
                "part {part}, {status:?}"
            );
        }
    }

    let factor = case.qr(ctx).run(&batch(ctx, &healthy[..size], m, n)).unwrap();
    let product = factor.apply_q_transposed(&batch(ctx, &a[size..3 * size], m, n)).unwrap();
    assert_eq!(product.statuses().unwrap(), [Status::NotFinite, Status::Ok]);
    assert!(all_nan(&product.x().to_vec().unwrap()[..size]));
}

/// A very wide matrix fails as a whole, whichever of its columns is the cause.
pub fn wide_failures<T: Float>(ctx: &Context) {
    let (m, n) = (3, 700);
    let mut a = normal::<T>(6 * m * n, 1);
    let clean = Qr::new(ctx).run(&batch(ctx, &a, m, n)).unwrap();
    (a[1], a[2 * m * n - 1]) = (T::round_from(f64::NAN), T::round_from(f64::INFINITY));
    for (matrix, column) in [(3, 0), (4, n - 1)] {
        for row in 0..m {
            a[(matrix * m + row) * n] = T::round_from(1.0);
            a[(matrix * m + row) * n + column] = T::round_from(T::RANGE[1]);
        }
    }
    let found = Qr::new(ctx).run(&batch(ctx, &a, m, n)).unwrap();
    let expected =
        [Status::NotFinite, Status::NotFinite, Status::Ok, Status::Overflow, Status::Overflow, Status::Ok];
    assert_eq!(found.statuses().unwrap(), expected);
    let [found, clean] = [found, clean].map(|all| [all.raw().to_vec().unwrap(), all.tau().to_vec().unwrap()]);
    for (found, clean) in found.iter().zip(&clean) {
        for ((found, clean), status) in
            found.chunks(found.len() / 6).zip(clean.chunks(clean.len() / 6)).zip(expected)
        {
            assert!(
                if status == Status::Ok { bits(found) == bits(clean) } else { all_nan(found) },
                "{status:?}"
            );
        }
    }
}

/// Plans give the bits of `run` with clean and dirty memory, a misaligned workspace, and in place.
pub fn dirty_memory<T: Float>(ctx: &Context, case: &QrCase) {
    let ((m, n), qr) = (case.size(), case.qr(ctx).limit_chunk(2));
    let (shape, a) = ([3, m, n], normal::<T>(3 * m * n, 1));
    let factor = qr.run(&batch(ctx, &a, m, n)).unwrap();
    let (plan, q_plan) = (qr.prepare::<T>(shape).unwrap(), qr.prepare_q::<T>(shape, n).unwrap());
    let bytes = plan.workspace_bytes().max(q_plan.workspace_bytes());

    for (byte, in_place) in [(0u8, false), (0xff, true)] {
        let filler = vec![bytemuck::pod_read_unaligned::<T>(&[0xff; 8][..size_of::<T>()]); a.len()];
        let (mut raw, mut q) =
            (batch(ctx, if in_place { &a } else { &filler }, m, n), batch(ctx, &filler, m, n));
        let memory = Buffer::from_slice(ctx, &vec![byte; bytes + 1]).unwrap();
        let workspace = || unsafe { SpanMut::from_raw(ctx, memory.global().at(1).address(), bytes) };
        let (mut tau, mut status) =
            (Buffer::from_slice(ctx, &filler[..3 * n]).unwrap(), Buffer::from_slice(ctx, &[-77; 4]).unwrap());
        match in_place {
            true => plan.enqueue_in_place(ctx.stream(), &mut raw, &mut tau, workspace(), &mut status),
            false => plan.enqueue(
                ctx.stream(),
                &batch(ctx, &a, m, n),
                &mut raw,
                &mut tau,
                workspace(),
                &mut status,
            ),
        }
        .unwrap();
        assert_eq!(status.to_vec().unwrap(), [0, 0, 0, -77]);
        q_plan.enqueue(ctx.stream(), (&raw, &tau), &mut q, workspace(), &mut status).unwrap();
        let found = [raw.to_vec(), tau.to_vec(), q.to_vec()];
        let expected = [factor.raw().to_vec(), factor.tau().to_vec(), factor.q().unwrap().to_vec()];
        assert_eq!(
            found.map(|part| bits(&part.unwrap())),
            expected.map(|part| bits(&part.unwrap())),
            "filled with {byte}"
        );
    }
}

/// Gaps, offsets, either order, and for the input, repeats and reversals. The gaps stay untouched.
pub fn strides<T: Float>(ctx: &Context, case: &QrCase) {
    let (m, n) = (case.size().0, case.size().1.next_multiple_of(4).min(case.size().0));
    let (shape, [r, c], nan) = ([2, m, n], [m as isize, n as isize], T::round_from(f64::NAN));
    let (padded, odd) = ((0, [r * (c + 4), c + 4, 1]), (1, [r * (c + 1) + 3, c + 1, 1]));
    let (column_major, interleaved) = ((4, [c * (r + 8), 1, r + 8]), (0, [c, 2 * c, 1]));
    let (repeated, reversed) = ((0, [0, c, 1]), (2 * m * n - 1, [-r * c, -c, -1]));

    let a = normal::<T>(m * n, 1).repeat(2);
    let factor = case.qr(ctx).run(&batch(ctx, &a, m, n)).unwrap();
    let (plan, q_plan) =
        (case.qr(ctx).prepare::<T>(shape).unwrap(), case.qr(ctx).prepare_q::<T>(shape, n).unwrap());
    let mut workspace = Buffer::zeros(ctx, plan.workspace_bytes().max(q_plan.workspace_bytes())).unwrap();
    let (mut tau, mut status) = (Buffer::zeros(ctx, 2 * n).unwrap(), Buffer::zeros(ctx, 2).unwrap());
    for (from, to) in
        [(padded, column_major), (column_major, odd), (repeated, interleaved), (reversed, padded)]
    {
        let places = |(offset, [batch, row, column]): (usize, [isize; 3])| {
            (0..2 * r * c).map(move |at| {
                offset.wrapping_add_signed(at / c / r * batch + at / c % r * row + at % c * column)
            })
        };
        let mut memory = vec![nan; 2 * (m + 8) * (n + 8)];
        let [mut raw, mut q] = [(); 2].map(|()| Buffer::from_slice(ctx, &memory).unwrap());
        places(from).zip(&a).for_each(|(place, &value)| memory[place] = value);
        let input = Buffer::from_slice(ctx, &memory).unwrap();

        let views = (
            View::new(&input, from.0, shape, from.1).unwrap(),
            ViewMut::new(&mut raw, to.0, shape, to.1).unwrap(),
        );
        plan.enqueue(ctx.stream(), views.0, views.1, &mut tau, &mut workspace, &mut status).unwrap();
        let views =
            (View::new(&raw, to.0, shape, to.1).unwrap(), ViewMut::new(&mut q, to.0, shape, to.1).unwrap());
        q_plan.enqueue(ctx.stream(), (views.0, &tau), views.1, &mut workspace, &mut status).unwrap();
        for (output, expected) in [(raw, factor.raw()), (q, &factor.q().unwrap())] {
            let mut memory = output.to_vec().unwrap();
            let found: Vec<T> = places(to).map(|place| std::mem::replace(&mut memory[place], nan)).collect();
            assert!(all_nan(&memory), "{to:?}: a gap was written");
            let expected = expected.to_vec().unwrap();
            if matches!(case.tier, QrTier::Blocked { .. }) {
                // A GEMM's order of additions depends on the layout of its result.
                let [found, expected] = [found, expected].map(|all| widened(&all, 2 * m, n));
                let error = norm(&(found - &expected)) / norm(&expected) / T::EPS;
                assert!(error <= Bound::FLOOR, "{from:?} to {to:?}: {error} eps");
            } else {
                assert_eq!(bits(&found), bits(&expected), "{from:?} to {to:?}");
            }
        }
    }
}

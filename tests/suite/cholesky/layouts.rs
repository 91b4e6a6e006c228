//! The result does not depend on where and how the matrices lie, or on what else memory holds.

use super::{TRIANGLES, all_nan, assert_factor, bits, factor};
use checks::{Case, Float, Kind};
use host::{Batch, Buffer, Context, SpanMut, Triangle, View, ViewMut};

fn random<T: Float>(count: u64, n: usize) -> Vec<T> {
    (0..count).flat_map(|seed| Kind::Random.generate(n, seed)).collect()
}

pub fn other_triangle<T: Float>(ctx: &Context, case: &Case) {
    // One size with rows of whole vectors, and one without.
    for (n, triangle) in [case.n() / 4 * 4, case.n() / 4 * 4 - 1]
        .into_iter()
        .flat_map(|n| TRIANGLES.map(|triangle| (n, triangle)))
    {
        let a = random::<T>(1, n);
        let is_read =
            |at: usize| if triangle == Triangle::Lower { at % n <= at / n } else { at % n >= at / n };
        let half: Vec<T> =
            (0..n * n).map(|at| if is_read(at) { a[at] } else { T::round_from(f64::NAN) }).collect();
        let [(whole, _), (halved, statuses)] =
            [a, half].map(|a| factor(ctx, case.cholesky(ctx), triangle, &a, n));
        assert_eq!(
            (bits(&halved), statuses),
            (bits(&whole), vec![host::Status::Ok]),
            "n = {n}, {triangle:?}"
        );
    }
}

/// A plan gives the bits of `run` with clean and dirty memory, a misaligned workspace, and in place.
pub fn dirty_memory<T: Float>(ctx: &Context, case: &Case) {
    let (n, cholesky) = (case.n(), case.cholesky(ctx).limit_chunk(2));
    let (shape, mut a) = ([3, n, n], random::<T>(3, n));
    a[n * n] = T::round_from(-1.0);
    let (expected, _) = factor(ctx, cholesky, Triangle::Lower, &a, n);
    let plan = cholesky.prepare::<T>(shape).unwrap();

    for (byte, in_place) in [(0u8, false), (0xff, false), (0xff, true)] {
        let filler = bytemuck::pod_read_unaligned::<T>(&[byte; 8][..size_of::<T>()]);
        let mut l =
            Batch::from_slice(ctx, shape, &if in_place { a.clone() } else { vec![filler; a.len()] }).unwrap();
        let memory = Buffer::from_slice(ctx, &vec![byte; plan.workspace_bytes() + 1]).unwrap();
        let workspace =
            unsafe { SpanMut::from_raw(ctx, memory.global().at(1).address(), plan.workspace_bytes()) };
        let mut status = Buffer::from_slice(ctx, &[-77; 4]).unwrap();
        match in_place {
            true => plan.enqueue_in_place(ctx.stream(), &mut l, workspace, &mut status),
            false => plan.enqueue(
                ctx.stream(),
                &Batch::from_slice(ctx, shape, &a).unwrap(),
                &mut l,
                workspace,
                &mut status,
            ),
        }
        .unwrap();
        assert_eq!(bits(&l.to_vec().unwrap()), bits(&expected), "filled with {byte}, in place: {in_place}");
        assert_eq!(status.to_vec().unwrap(), [0, 1, 0, -77]);
    }
}

/// Gaps, offsets, either order, and for the input, repeats and reversals. The gaps stay untouched.
pub fn strides<T: Float>(ctx: &Context, case: &Case) {
    let n = case.n() / 4 * 4;
    let (shape, s, nan) = ([2, n, n], n as isize, T::round_from(f64::NAN));
    let (padded, odd) = ((0, [s * (s + 4), s + 4, 1]), (1, [s * (s + 1) + 3, s + 1, 1]));
    let (column_major, interleaved) = ((4, [s * (s + 8), 1, s + 8]), (0, [s, 2 * s, 1]));
    let (repeated, reversed, sparse) =
        ((0, [0, s, 1]), (2 * n * n - 1, [-s * s, -s, -1]), (0, [1, 3 * s, 3]));

    let plan = case.cholesky(ctx).prepare::<T>(shape).unwrap();
    let (mut workspace, mut status) =
        (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 2).unwrap());
    for (from, to) in [
        (padded, column_major),
        (column_major, odd),
        (repeated, interleaved),
        (reversed, padded),
        (sparse, odd),
    ] {
        let places = |(offset, [batch, row, column]): (usize, [isize; 3])| {
            (0..2 * s * s).map(move |at| {
                offset.wrapping_add_signed(at / s / s * batch + at / s % s * row + at % s * column)
            })
        };
        let a = if from == repeated { random::<T>(1, n).repeat(2) } else { random(2, n) };
        let mut memory = vec![nan; 4 * n * (n + 8)];
        let mut output = Buffer::from_slice(ctx, &memory).unwrap();
        places(from).zip(&a).for_each(|(place, &value)| memory[place] = value);
        let input = Buffer::from_slice(ctx, &memory).unwrap();

        let views = (
            View::new(&input, from.0, shape, from.1).unwrap(),
            ViewMut::new(&mut output, to.0, shape, to.1).unwrap(),
        );
        plan.enqueue(ctx.stream(), views.0, views.1, &mut workspace, &mut status).unwrap();
        let mut memory = output.to_vec().unwrap();
        let l: Vec<T> = places(to).map(|place| std::mem::replace(&mut memory[place], nan)).collect();
        assert!(all_nan(&memory), "{to:?}: a gap was written");
        for (a, l) in a.chunks(n * n).zip(l.chunks(n * n)) {
            assert_factor(a, l, n, case.precision, &format!("{from:?} to {to:?}"));
        }
    }
}

pub fn empty<T: Float>(ctx: &Context, case: &Case) {
    for shape in [[0, case.n(), case.n()], [70, 0, 0], [0, 0, 0]] {
        let factor = case.cholesky(ctx).run(&Batch::<T>::from_slice(ctx, shape, &[]).unwrap()).unwrap();
        assert_eq!(
            (factor.l().shape(), factor.statuses().unwrap()),
            (shape, vec![host::Status::Ok; shape[0]])
        );
    }
    let (l, _) = factor(ctx, case.cholesky(ctx), Triangle::Lower, &[T::round_from(2.25)], 1);
    assert_eq!(l, [T::round_from(1.5)]);
}

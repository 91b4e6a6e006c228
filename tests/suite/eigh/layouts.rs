//! The result does not depend on where and how the matrices lie, on what else memory holds, or on neighbours that fail.

use super::{batch, parts};
use crate::cholesky::{all_nan, bits};
use checks::{EighCase, Float, Symmetric};
use host::{Buffer, Context, SpanMut, Status, Triangle, View, ViewMut};

fn random<T: Float>(count: u64, n: usize) -> Vec<T> {
    (0..count).flat_map(|seed| Symmetric::Random.generate(n, seed)).collect()
}

pub fn failures<T: Float>(ctx: &Context, case: &EighCase) {
    let (n, size, healthy) = (case.n(), case.n() * case.n(), random::<T>(5, case.n()));
    let mut a = healthy.clone();
    (a[0], a[2 * size - n]) = (T::round_from(f64::NAN), T::round_from(f64::NEG_INFINITY));
    a[3 * size..4 * size].fill(T::round_from(T::RANGE[1]));
    let expected = [Status::NotFinite, Status::NotFinite, Status::Ok, Status::Overflow, Status::Ok];
    for vectors in [true, false] {
        let [found, clean] =
            [&a, &healthy].map(|a| case.eigh(ctx).vectors(vectors).run(&batch(ctx, a, n)).unwrap());
        assert_eq!(found.statuses().unwrap(), expected);
        for ((found, clean), len) in parts(&found).iter().zip(parts(&clean)).zip([n, size]) {
            for ((found, clean), status) in found.chunks(len).zip(clean.chunks(len)).zip(expected) {
                assert!(
                    if status == Status::Ok { bits(found) == bits(clean) } else { all_nan(found) },
                    "{status:?}"
                );
            }
        }
    }
}

/// A plan gives the bits of `run` with clean and dirty memory, a misaligned workspace, and in place.
pub fn dirty_memory<T: Float>(ctx: &Context, case: &EighCase) {
    let (n, eigh, a) = (case.n(), case.eigh(ctx).limit_chunk(2), random::<T>(3, case.n()));
    let (plan, expected) =
        (eigh.prepare::<T>([3, n, n]).unwrap(), parts(&eigh.run(&batch(ctx, &a, n)).unwrap()));
    for (byte, in_place) in [(0u8, false), (0xff, true)] {
        let filler = vec![T::round_from(f64::NAN); a.len()];
        let mut vectors = batch(ctx, if in_place { &a } else { &filler }, n);
        let memory = Buffer::from_slice(ctx, &vec![byte; plan.workspace_bytes() + 1]).unwrap();
        let workspace =
            unsafe { SpanMut::from_raw(ctx, memory.global().at(1).address(), plan.workspace_bytes()) };
        let (mut values, mut status) =
            (Buffer::from_slice(ctx, &filler[..3 * n]).unwrap(), Buffer::from_slice(ctx, &[-77; 4]).unwrap());
        match in_place {
            true => plan.enqueue_in_place(ctx.stream(), &mut vectors, &mut values, workspace, &mut status),
            false => plan.enqueue(
                ctx.stream(),
                &batch(ctx, &a, n),
                &mut values,
                &mut vectors,
                workspace,
                &mut status,
            ),
        }
        .unwrap();
        assert_eq!(status.to_vec().unwrap(), [0, 0, 0, -77]);
        let found = [values.to_vec(), vectors.to_vec()].map(|part| bits(&part.unwrap()));
        assert_eq!(found, expected.each_ref().map(|part| bits(part)), "filled with {byte}");
    }
}

/// Either triangle, with NaN in the other and in the gaps, to an output in either order whose gaps stay untouched.
pub fn strides<T: Float>(ctx: &Context, case: &EighCase) {
    let (n, s, nan) = (case.n(), case.n() as isize, T::round_from(f64::NAN));
    let (shape, a) = ([2, n, n], random::<T>(1, n).repeat(2));
    let expected = parts(&case.eigh(ctx).run(&batch(ctx, &a, n)).unwrap()).map(|part| bits(&part));
    let (odd, column_major) = ((1, [s * (s + 1) + 3, s + 1, 1]), (4, [s * (s + 8), 1, s + 8]));
    let (repeated, reversed) = ((0, [0, s, 1]), (2 * n * n - 1, [-s * s, -s, -1]));
    for (triangle, from, to) in [
        (Triangle::Lower, odd, column_major),
        (Triangle::Upper, repeated, odd),
        (Triangle::Upper, reversed, odd),
    ] {
        let places = |(offset, [batch, row, column]): (usize, [isize; 3])| {
            (0..2 * s * s).map(move |at| {
                offset.wrapping_add_signed(at / s / s * batch + at / s % s * row + at % s * column)
            })
        };
        let is_read = |at: &usize| {
            if triangle == Triangle::Lower { at % n <= at / n % n } else { at % n >= at / n % n }
        };
        let mut memory = vec![nan; 2 * n * (n + 8) + 8];
        let mut output = Buffer::from_slice(ctx, &memory).unwrap();
        places(from).enumerate().filter(|(at, _)| is_read(at)).for_each(|(at, place)| memory[place] = a[at]);
        let input = Buffer::from_slice(ctx, &memory).unwrap();

        let plan = case.eigh(ctx).triangle(triangle).prepare::<T>(shape).unwrap();
        let (mut workspace, mut values) =
            (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 2 * n).unwrap());
        let views = (
            View::new(&input, from.0, shape, from.1).unwrap(),
            ViewMut::new(&mut output, to.0, shape, to.1).unwrap(),
        );
        plan.enqueue(
            ctx.stream(),
            views.0,
            &mut values,
            views.1,
            &mut workspace,
            &mut Buffer::zeros(ctx, 2).unwrap(),
        )
        .unwrap();
        let mut memory = output.to_vec().unwrap();
        let vectors: Vec<T> = places(to).map(|place| std::mem::replace(&mut memory[place], nan)).collect();
        assert!(all_nan(&memory), "{to:?}: a gap was written");
        assert_eq!(
            [bits(&values.to_vec().unwrap()), bits(&vectors)],
            expected,
            "{triangle:?}, {from:?} to {to:?}"
        );
    }
}

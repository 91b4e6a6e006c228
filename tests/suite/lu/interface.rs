//! The promises of the interface itself: errors, empty shapes, memory, graphs and tuning.

use super::{batch, parts};
use crate::cholesky::{all_nan, bits};
use crate::harness::{On, Suite, message};
use checks::{Float, General, LuCase};
use host::unstable::{Graph, lu_error};
use host::{Batch, Buffer, Context, Lu, Status};

pub fn register(suite: &mut Suite) {
    macro_rules! add {
        ($($test:ident),+) => { $(suite.add(concat!("lu::", stringify!($test)), On::Native, $test);)+ };
    }
    add!(
        messages,
        empty,
        given_pivots,
        solve_in_place,
        wide_overflow,
        many_vectors,
        bounded_workspace,
        tuning,
        instruments
    );
}

fn messages(ctx: &Context) {
    let (lu, [wide, square]) =
        (Lu::new(ctx), [[2, 3, 4], [2, 3, 3]].map(|shape| Batch::<f32>::zeros(ctx, shape).unwrap()));
    assert_eq!(message(lu.inverse(&wide)), "an inverse needs square matrices, but these are 3 × 4");
    assert_eq!(
        message(lu.run(&wide).unwrap().slogdet()),
        "a determinant needs square matrices, but these are 3 × 4"
    );
    assert_eq!(
        message(lu.solve(&square, wide.view().transposed())),
        "matrices of shape [2, 3, 3] do not fit right-hand sides of shape [2, 4, 3]: these need 3 rows"
    );
    assert_eq!(
        message(lu.solve(&square, &wide).unwrap().check()),
        "matrix 0 of 2 is singular: pivot 1 is zero"
    );
    assert_eq!(Status::from_code(2), Some(Status::NotPositiveDefinite { pivot: 2 }));
}

fn empty(ctx: &Context) {
    for shape @ [count, m, n] in [[0, 5, 5], [0, 500, 500], [3, 0, 0], [2, 300, 0], [2, 0, 300]] {
        let lu = Lu::new(ctx).run(&Batch::<f64>::zeros(ctx, shape).unwrap()).unwrap();
        assert_eq!((lu.statuses().unwrap(), parts(&lu)), (vec![Status::Ok; count], Default::default()));
        if m == n {
            let determinants = lu.slogdet().unwrap();
            assert_eq!(determinants.signs().to_vec().unwrap(), vec![1.0; count]);
            assert_eq!(determinants.logarithms().to_vec().unwrap(), vec![0.0; count]);
            let solution = lu.solve(&Batch::zeros(ctx, [count, n, 200]).unwrap()).unwrap();
            assert_eq!((solution.check(), lu.inverse().unwrap().check()), (Ok(()), Ok(())));
        }
    }
    for n in [3, 20, 40] {
        let solution = Lu::new(ctx)
            .solve(&batch::<f32>(ctx, &checks::identity(n), [n, n]), &Batch::zeros(ctx, [2, n, 0]).unwrap());
        assert_eq!(solution.unwrap().statuses().unwrap(), [Status::Ok; 2]);
    }
}

/// Factors that come without statuses: with valid pivots, with two that are out of range, and with a zero in U.
fn given_pivots(ctx: &Context) {
    for n in [3, 20, 40] {
        let (mut raw, mut pivots) = (checks::identity::<f32>(n).repeat(4), vec![n as i32; 4 * n]);
        (pivots[2 * n - 1], pivots[2 * n], raw[4 * n * n - 1]) = (n as i32 - 1, n as i32 + 1, 0.0);
        let b: Vec<f32> = (0..4 * n).map(|at| (at % n) as f32).collect();
        let plan = Lu::new(ctx).prepare_solve([4, n, n], [4, n, 1]).unwrap();
        let (mut x, mut status) = (Batch::zeros(ctx, [4, n, 1]).unwrap(), Buffer::zeros(ctx, 4).unwrap());
        let (raw, pivots) = (batch(ctx, &raw, [n, n]), Buffer::from_slice(ctx, &pivots).unwrap());
        let mut workspace = Buffer::zeros(ctx, plan.workspace_bytes()).unwrap();
        plan.enqueue(
            ctx.stream(),
            (&raw, &pivots),
            &batch(ctx, &b, [n, 1]),
            &mut x,
            &mut workspace,
            &mut status,
        )
        .unwrap();

        let statuses: Vec<_> =
            status.to_vec().unwrap().into_iter().filter_map(Status::from_lu_code).collect();
        assert_eq!(
            statuses,
            [Status::Ok, Status::InvalidPivots, Status::InvalidPivots, Status::ZeroPivot { pivot: n }]
        );
        let (x, mut expected) = (x.to_vec().unwrap(), b[..n].to_vec());
        expected.rotate_right(1);
        assert!(x[..n] == expected && all_nan(&x[n..]), "{x:?}");
    }
}

fn solve_in_place(ctx: &Context) {
    for (n, transpose) in [(3, false), (20, true), (40, false), (40, true)] {
        let (lu, a) =
            (Lu::new(ctx).transpose(transpose), batch(ctx, &checks::normal::<f64>(2 * n * n, 1), [n, n]));
        let (mut b, plan) = (
            batch(ctx, &checks::normal(6 * n, 2), [n, 3]),
            lu.prepare_factor_and_solve(a.shape(), [2, n, 3]).unwrap(),
        );
        let expected = lu.solve(&a, &b).unwrap().x().to_vec().unwrap();
        let (mut workspace, mut status) =
            (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 2).unwrap());
        plan.enqueue_in_place(ctx.stream(), &a, &mut b, &mut workspace, &mut status).unwrap();
        assert_eq!(b.to_vec().unwrap(), expected);
    }
}

/// The last column has no entry on the diagonal, and never reaches one.
fn wide_overflow(ctx: &Context) {
    for n in [3, 20, 100, 200] {
        let mut a = vec![1.0f32; 2 * n];
        (a[n], a[n - 1], a[2 * n - 1]) = (-1.0, 3e38, 3e38);
        assert_eq!(
            Lu::new(ctx).run(&batch(ctx, &a, [2, n])).unwrap().statuses().unwrap(),
            [Status::Overflow]
        );
    }
}

/// In a large batch, a thread takes its matrix's right-hand sides a few at a time. One of the last is not finite.
fn many_vectors(ctx: &Context) {
    let (count, size) = (if ctx.is_emulator() { 90 } else { 9000 }, 3 * 29);
    let (a, mut b) = (checks::normal::<f64>(count * 9, 1), checks::normal::<f64>(count * size, 2));
    b[2 * size - 1] = f64::NAN;
    let x =
        Lu::new(ctx).solve(&batch(ctx, &a, [3, 3]), &batch(ctx, &b, [3, 29])).unwrap().x().to_vec().unwrap();
    for (index, (x, b)) in x.chunks(size).zip(b.chunks(size)).enumerate() {
        assert!(if index == 1 {
            all_nan(x)
        } else {
            checks::solve_error(&a[9 * index..][..9], x, b, 3) <= 20.0
        });
    }
}

fn bounded_workspace(ctx: &Context) {
    fn check<T: Float>(lu: Lu<'_>, shape @ [count, m, n]: [usize; 3]) {
        let mut needs = vec![(lu.prepare::<T>(shape).unwrap().workspace_bytes(), m * n)];
        if m == n {
            needs.push((lu.prepare_factor_and_invert::<T>(shape).unwrap().workspace_bytes(), n * n));
            let solve = |k| {
                (
                    lu.prepare_factor_and_solve::<T>(shape, [count, n, k]).unwrap().workspace_bytes(),
                    n * (n + k),
                )
            };
            needs.extend([1, n, 20 * n].map(solve));
        }
        for (bytes, elements) in needs {
            assert!(
                bytes <= 2 * count * elements * size_of::<T>() + (256 << 20),
                "{shape:?} takes {bytes} for {elements}"
            );
        }
    }
    let lu = Lu::new(ctx);
    assert_eq!(lu.prepare_factor_and_invert::<f32>([2_100_000, 32, 32]).unwrap().workspace_bytes(), 0);
    let squares = [33, 129, 513, 1025, 3001, 8193, 16_385].map(|n| [n, n]);
    for [m, n] in
        squares.into_iter().chain([[1_000_000, 160], [300, 1_000_000], [200_000, 1025], [16_384, 257]])
    {
        for count in [1, 7, 640] {
            check::<f32>(lu, [count, m, n]);
            check::<f64>(lu, [count, m, n]);
        }
    }
}

fn tuning(shared: &Context) {
    // A context of its own, since tuning changes the plans of all clones.
    let ctx = &if shared.is_emulator() { Context::emulator() } else { Context::cuda(0).unwrap() };
    let tuning = Lu::new(ctx).tune::<f32>([2, 40, 36]).unwrap();
    assert!(
        tuning.ranking().len() > 2 && tuning.best().error.is_some_and(|error| error > 0.0 && error <= 20.0)
    );
    assert_eq!(format!("{:?}", Lu::new(ctx).prepare::<f32>([2, 40, 36]).unwrap()), tuning.best().plan);
}

/// The device's measure of the error agrees with the host's.
fn instruments(ctx: &Context) {
    for size @ [m, n] in [[20, 30], [70, 9]] {
        let a = General::Random.generate::<f32>(m, n, 1);
        let lu = Lu::new(ctx).run(&batch(ctx, &a, size)).unwrap();
        let host = checks::lu_error(&a, &parts(&lu).0, &parts(&lu).1, size, false);
        let device = lu_error(batch(ctx, &a, size).view(), lu.raw().view(), lu.pivots()).unwrap().residual;
        assert!((device / host - 1.0).abs() < 1e-6, "{device} is not {host}");
    }
}

/// Captures the first call of a new context's plan, and replays it on changing input.
pub fn graph<T: Float>(other: &Context, case: &LuCase) {
    let (ctx, n) = (&Context::cuda(0).unwrap(), case.order);
    let plan = case.lu(ctx).prepare_factor_and_invert::<T>([3, n, n]).unwrap();
    let [mut a, mut x] = [(); 2].map(|()| Batch::<T>::zeros(ctx, [3, n, n]).unwrap());
    let (mut workspace, mut status) =
        (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 3).unwrap());
    let graph =
        Graph::capture(ctx, |stream| plan.enqueue(stream, &a, &mut x, &mut workspace, &mut status)).unwrap();

    for (seed, fails) in [(1, false), (2, true), (3, false)] {
        let mut input = General::Random.generate::<T>(3 * n, n, seed);
        if fails {
            input[n * n] = T::round_from(f64::NAN);
        }
        a.write(&input).unwrap();
        unsafe { graph.replay() }.unwrap();
        assert_eq!(status.to_vec().unwrap(), [0, -i32::from(fails), 0]);
        let expected = case.lu(other).inverse(&batch(other, &input, [n, n])).unwrap();
        assert_eq!(bits(&x.to_vec().unwrap()), bits(&expected.x().to_vec().unwrap()));
    }
}

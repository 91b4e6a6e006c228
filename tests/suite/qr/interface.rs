//! The promises of the interface itself: errors, empty shapes, memory, graphs and tuning.

use super::batch;
use crate::cholesky::bits;
use crate::harness::{On, Suite, message};
use checks::{Float, QrCase, normal};
use host::unstable::Bound;
use host::unstable::dynamic::{DType, Options, Request};
use host::unstable::{Graph, qr_error};
use host::{Batch, Buffer, Context, Precision, Qr, Status};

pub fn register(suite: &mut Suite) {
    macro_rules! add {
        ($($test:ident),+) => { $(suite.add(concat!("qr::", stringify!($test)), On::Native, $test);)+ };
    }
    add!(messages, empty, bounded_workspace, tuning, instruments, small_calls_are_one_launch);
}

fn messages(ctx: &Context) {
    let (qr, zeros) = (Qr::new(ctx), |shape| Batch::<f32>::zeros(ctx, shape).unwrap());
    let factor = qr.run(&zeros([2, 3, 5])).unwrap();
    let cases = [
        (
            message(qr.solve(&zeros([2, 5, 3]), &zeros([2, 3, 1]))),
            "matrices of shape [2, 5, 3] do not fit right-hand sides of shape [2, 3, 1]: these need 5 rows",
        ),
        (message(factor.apply_q(&zeros([3, 3, 1]))), "there must be one matrix, or 3"),
        (message(factor.solve(&zeros([2, 3, 1]))), "use `Qr::solve`, which makes them"),
        (
            message(qr.prepare_q::<f32>([1, 3, 5], 4)),
            "the Q of matrices of 3 × 5 has at most 3 columns, and not 4",
        ),
        (
            message(qr.prepare_r::<f32>([1, 3, 5], 4)),
            "the R of matrices of 3 × 5 has at most 3 rows, and not 4",
        ),
        (
            message(qr.prepare::<f32>([1, 1 << 32, 1])),
            "are past the limit of 2³⁰ rows or columns, and 2³⁵ elements",
        ),
        (message(qr.precision(Precision::Tf32).prepare::<f64>([1; 3])), "or convert the matrices to f32"),
        (
            message(qr.solve(&zeros([1, 2, 1]), &zeros([1, 2, 1])).unwrap().check()),
            "the matrix is singular: it lacks full rank to working precision, or the result overflows",
        ),
        (
            message(qr.run(&batch(ctx, &[1.0, 1.0, f32::MAX, f32::MAX], 2, 1)).unwrap().check()),
            "matrix 1 of 2 is too large: its result overflows, so scale it down",
        ),
    ];
    for (found, expected) in cases {
        assert!(found.ends_with(expected), "{found}");
    }

    let (mut tau, mut workspace, mut status) =
        (Buffer::zeros(ctx, 5).unwrap(), Buffer::zeros(ctx, 0).unwrap(), Buffer::zeros(ctx, 2).unwrap());
    let plan = qr.prepare([2, 3, 5]).unwrap();
    assert_eq!(
        message(plan.enqueue_in_place(
            ctx.stream(),
            &mut zeros([2, 3, 5]),
            &mut tau,
            &mut workspace,
            &mut status
        )),
        "the array of τ must have 6 elements, but has 5"
    );
}

fn empty(ctx: &Context) {
    for shape @ [count, m, n] in
        [[0, 4, 3], [0, 200, 300], [5, 0, 0], [2, 0, 3], [2, 3, 0], [2, 70, 0], [2, 0, 70]]
    {
        let (a, ok) = (Batch::<f64>::zeros(ctx, shape).unwrap(), vec![Status::Ok; count]);
        let factor = Qr::new(ctx).run(&a).unwrap();
        assert_eq!(
            (factor.statuses().unwrap(), factor.r().unwrap().shape()),
            (ok.clone(), [count, m.min(n), n])
        );
        assert_eq!(factor.complete_q().unwrap().to_vec().unwrap(), checks::identity::<f64>(m).repeat(count));
        for columns in [0, 2] {
            let b = Batch::from_slice(ctx, [count, m, columns], &vec![1.0; count * m * columns]).unwrap();
            let solution = Qr::new(ctx).solve(&a, &b).unwrap();
            assert_eq!(solution.statuses().unwrap(), ok, "{shape:?}");
            assert_eq!(solution.x().to_vec().unwrap(), vec![0.0; count * n * columns]);
        }
    }
}

fn bounded_workspace(ctx: &Context) {
    for (m, n) in [
        (1, 1),
        (3, 3),
        (2, 300),
        (113, 1),
        (129, 33),
        (513, 513),
        (4096, 4096),
        (3_000_000, 2),
        (40, 900_000),
    ] {
        for count in [1, 7, 640, 50_000_000] {
            let (qr, shape) = (Qr::new(ctx), [count, m, n]);
            let plans = [
                qr.prepare::<f64>(shape).unwrap().workspace_bytes(),
                qr.prepare_q::<f64>(shape, m.min(n)).unwrap().workspace_bytes(),
                qr.prepare_solve::<f64>(shape, [count, m, 1]).unwrap().workspace_bytes(),
            ];
            assert!(
                plans.iter().all(|&bytes| bytes <= 4 * count * m * n * 8 + (256 << 20)),
                "{shape:?} takes {plans:?}"
            );
        }
    }
}

fn tuning(shared: &Context) {
    // A context of its own, since tuning changes the plans of all clones.
    let ctx = &if shared.is_emulator() { Context::emulator() } else { Context::cuda(0).unwrap() };
    let tuning = Qr::new(ctx).tune::<f32>([2, 70, 40]).unwrap();
    assert!(
        tuning.ranking().len() > 3
            && tuning.best().error.is_some_and(|error| error > 0.0 && error <= Bound::FLOOR)
    );
    assert_eq!(format!("{:?}", Qr::new(ctx).prepare::<f32>([2, 70, 40]).unwrap()), tuning.best().plan);
}

/// The device's measure of the errors agrees with the host's.
fn instruments(ctx: &Context) {
    let (m, n, a) = (50, 45, normal::<f32>(50 * 45, 1));
    let factor = Qr::new(ctx).run(&batch(ctx, &a, m, n)).unwrap();
    let (q, r) = (factor.q().unwrap(), factor.r().unwrap());
    let host = checks::qr_error(&a, [&q.to_vec().unwrap(), &r.to_vec().unwrap()], [m, n, n], false);
    let device =
        qr_error(batch(ctx, &a, m, n).view(), factor.raw().view(), factor.tau(), Some(q.view())).unwrap();
    let ratios = [
        device.residual / host.residual,
        device.by_column / host.by_column,
        device.orthogonality / host.orthogonality,
    ];
    assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 1e-6), "{device:?} is not {host:?}");
}

/// Captures the first calls of a new context's plans, and replays them on changing input.
pub fn graph<T: Float>(other: &Context, case: &QrCase) {
    let (ctx, (m, n)) = (&Context::cuda(0).unwrap(), case.size());
    let (qr, shape, right) = (case.qr(ctx), [3, m, n], [3, m, 2]);
    let plans = (
        qr.prepare::<T>(shape).unwrap(),
        qr.prepare_q(shape, n).unwrap(),
        qr.prepare_solve(shape, right).unwrap(),
    );
    let [mut a, mut raw, mut q] = [(); 3].map(|()| Batch::<T>::zeros(ctx, shape).unwrap());
    let (b, mut x) = (normal::<T>(6 * m, 1), Batch::zeros(ctx, [3, n, 2]).unwrap());
    let (b_here, mut tau, mut status) =
        (batch(ctx, &b, m, 2), Buffer::zeros(ctx, 3 * n).unwrap(), Buffer::zeros(ctx, 3).unwrap());
    let mut workspace = Buffer::zeros(ctx, plans.1.workspace_bytes() + plans.2.workspace_bytes()).unwrap();
    let graph = Graph::capture(ctx, |stream| {
        plans.0.enqueue(stream, &a, &mut raw, &mut tau, &mut workspace, &mut status)?;
        plans.1.enqueue(stream, (&raw, &tau), &mut q, &mut workspace, &mut status)?;
        plans.2.enqueue(stream, &a, &b_here, &mut x, &mut workspace, &mut status)
    })
    .unwrap();

    for (seed, fails) in [(2, false), (3, true), (4, false)] {
        let mut values = normal::<T>(3 * m * n, seed);
        if fails {
            values[m * n] = T::round_from(f64::NAN);
        }
        a.write(&values).unwrap();
        unsafe { graph.replay() }.unwrap();
        assert_eq!(status.to_vec().unwrap(), [0, -i32::from(fails), 0]);
        let factor = case.qr(other).run(&batch(other, &values, m, n)).unwrap();
        let expected = [factor.q().unwrap(), factor.solve(&batch(other, &b, m, 2)).unwrap().into_x()];
        assert_eq!(
            [&q, &x].map(|found| bits(&found.to_vec().unwrap())),
            expected.map(|expected| bits(&expected.to_vec().unwrap()))
        );
    }
}

/// Up to order 32, what PyTorch calls is one launch, which needs no workspace.
fn small_calls_are_one_launch(ctx: &Context) {
    for [m, n] in [[3, 3], [12, 9], [32, 32], [9, 20]] {
        let (a, b, tau) = ([2, m, n], [2, m, 5], [2, 1, m.min(n)]);
        let calls: [(_, &[_]); 4] =
            [("geqrf", &[a]), ("qr", &[a]), ("ormqr", &[a, tau, b]), ("lstsq", &[a, b])];
        for (name, shapes) in calls {
            let options = Options { any_condition: true, ..Options::default() };
            let plan = Request { ctx, name, dtype: DType::F32, options, shapes }.prepare().unwrap();
            let tier = plan.to_string();
            assert!(plan.workspace_bytes() == 0 && !tier.contains(','), "{name} of {m} × {n} is `{tier}`");
        }
    }
}

//! The promises of the interface itself: errors, empty shapes, memory, graphs and tuning.

use super::{batch, parts};
use crate::cholesky::bits;
use crate::harness::{On, Suite, message};
use checks::{EighCase, Float, Symmetric};
use host::unstable::{Graph, eigh_error};
use host::{Batch, Buffer, Context, Eigh, Status};

pub fn register(suite: &mut Suite) {
    macro_rules! add {
        ($($test:ident),+) => { $(suite.add(concat!("eigh::", stringify!($test)), On::Native, $test);)+ };
    }
    add!(messages, empty, bounded_workspace, tuning, instruments);
}

fn messages(ctx: &Context) {
    assert_eq!(
        message(Eigh::new(ctx).prepare::<f32>([1, 3, 4])),
        "an eigendecomposition needs square matrices, but these are 3 × 4"
    );
    let enqueue = |vectors: bool, len: usize| {
        let (plan, a) = (
            Eigh::new(ctx).vectors(vectors).prepare::<f32>([2, 3, 3]).unwrap(),
            Batch::zeros(ctx, [2, 3, 3]).unwrap(),
        );
        let (mut values, mut workspace) = (Buffer::zeros(ctx, len).unwrap(), Buffer::zeros(ctx, 0).unwrap());
        message(plan.enqueue_values(
            ctx.stream(),
            &a,
            &mut values,
            &mut workspace,
            &mut Buffer::zeros(ctx, 2).unwrap(),
        ))
    };
    assert_eq!(enqueue(true, 6), "the plan is one with eigenvectors; call `enqueue`");
    assert_eq!(enqueue(false, 5), "the array of eigenvalues must have 6 elements, but has 5");
    assert_eq!(
        Status::from_code(-4).unwrap().to_string(),
        "did not converge: an iteration reached its limit"
    );
}

fn empty(ctx: &Context) {
    for (shape, case) in [[0, 5, 5], [3, 0, 0], [0, 0, 0]]
        .into_iter()
        .flat_map(|shape| checks::eigh_cases().map(|case| (shape, case)))
    {
        let eigen = case.eigh(ctx).run(&Batch::<f64>::zeros(ctx, shape).unwrap()).unwrap();
        assert_eq!(
            (eigen.statuses().unwrap(), eigen.vectors().unwrap().shape()),
            (vec![Status::Ok; shape[0]], shape)
        );
    }
    assert!(
        Eigh::new(ctx).run(&Batch::<f32>::zeros(ctx, [0, 500, 500]).unwrap()).unwrap().values().is_empty()
    );
}

fn bounded_workspace(ctx: &Context) {
    assert_eq!(Eigh::new(ctx).prepare::<f32>([2_100_000, 2, 2]).unwrap().workspace_bytes(), 0);
    for count in [1, 2, 7, 60, 640, 100_000] {
        for n in
            [49, 129, 513, 769, 1024, 3001, 3073, 6145, 8193, 12_289, 16_384, 16_385, 24_577, 33_000, 49_153]
        {
            for eigh in [true, false].map(|vectors| Eigh::new(ctx).vectors(vectors)) {
                let single = eigh.prepare::<f32>([count, n, n]).unwrap().workspace_bytes();
                let double = eigh.prepare::<f64>([count, n, n]).unwrap().workspace_bytes();
                for (bytes, size) in [(single, 4), (double, 8)] {
                    assert!(bytes <= 3 * count * n * n * size + (256 << 20), "{count} × {n} takes {bytes}");
                }
            }
        }
    }
}

fn tuning(shared: &Context) {
    // A context of its own, since tuning changes the plans of all clones.
    let ctx = &if shared.is_emulator() { Context::emulator() } else { Context::cuda(0).unwrap() };
    for eigh in [true, false].map(|vectors| Eigh::new(ctx).vectors(vectors)) {
        let tuning = eigh.tune::<f32>([2, 40, 40]).unwrap();
        assert!(
            tuning.ranking().len() > 2
                && tuning.best().error.is_some_and(|error| error > 0.0 && error <= 26.0)
        );
        assert_eq!(format!("{:?}", eigh.prepare::<f32>([2, 40, 40]).unwrap()), tuning.best().plan);
    }
}

/// The device's measure of the errors agrees with the host's.
fn instruments(ctx: &Context) {
    let a = Symmetric::Random.generate::<f32>(30, 1);
    let eigen = Eigh::new(ctx).run(&batch(ctx, &a, 30)).unwrap();
    let [values, vectors] = parts(&eigen);
    let host = checks::eigh_error(&a, &values, &vectors, false);
    let device =
        eigh_error(batch(ctx, &a, 30).view(), eigen.values(), eigen.vectors().unwrap().view()).unwrap();
    let ratios = [device.residual / host.residual, device.orthogonality / host.orthogonality];
    assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 1e-6), "{device:?} is not {host:?}");
}

/// Captures the first call of a new context's plan, and replays it on changing input.
pub fn graph<T: Float>(other: &Context, case: &EighCase) {
    let (ctx, n) = (&Context::cuda(0).unwrap(), case.n());
    let plan = case.eigh(ctx).prepare::<T>([3, n, n]).unwrap();
    let [mut a, mut vectors] = [(); 2].map(|()| Batch::<T>::zeros(ctx, [3, n, n]).unwrap());
    let (mut values, mut status) = (Buffer::zeros(ctx, 3 * n).unwrap(), Buffer::zeros(ctx, 3).unwrap());
    let mut workspace = Buffer::zeros(ctx, plan.workspace_bytes()).unwrap();
    let graph = Graph::capture(ctx, |stream| {
        plan.enqueue(stream, &a, &mut values, &mut vectors, &mut workspace, &mut status)
    })
    .unwrap();

    for (kind, fails) in [(Symmetric::Random, false), (Symmetric::Random, true), (Symmetric::Gram(2), false)]
    {
        let mut input: Vec<T> = (0..3).flat_map(|seed| kind.generate(n, seed)).collect();
        if fails {
            input[n * n] = T::round_from(f64::NAN);
        }
        a.write(&input).unwrap();
        unsafe { graph.replay() }.unwrap();
        assert_eq!(status.to_vec().unwrap(), [0, -i32::from(fails), 0]);
        let expected =
            parts(&case.eigh(other).run(&batch(other, &input, n)).unwrap()).map(|part| bits(&part));
        assert_eq!([values.to_vec(), vectors.to_vec()].map(|part| bits(&part.unwrap())), expected);
    }
}

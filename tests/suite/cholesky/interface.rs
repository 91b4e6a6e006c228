//! The promises of the interface itself: errors, memory, threads, streams, graphs and tuning.

use super::{assert_factor, bits, factor};
use crate::harness::{On, Suite, message};
use checks::{Case, Float, Kind};
use host::unstable::Bound;
use host::unstable::{Graph, reserved_bytes};
use host::{Batch, Buffer, Cholesky, Context, Error, Precision, Stream, Triangle, View, ViewMut};

pub fn register(suite: &mut Suite) {
    macro_rules! add {
        ($on:expr => $($test:ident),+) => { $(suite.add(concat!("cholesky::", stringify!($test)), $on, $test);)+ };
    }
    add!(On::Native => failure_messages, bad_arguments, bad_views, out_of_memory, bounded_workspace, threads, tuning);
    add!(On::GpuAlone => second_call_allocates_nothing, default_streams);
    suite.add_plain("cholesky::auto_finds_a_device".into(), None, auto_finds_a_device);
}

fn auto_finds_a_device() {
    let gpu = Context::cuda(0);
    assert_eq!(Context::auto().unwrap().is_emulator(), gpu.is_err());
    match gpu {
        Ok(_) => assert!(message(Context::cuda(999)).starts_with("there is no GPU 999: the driver finds ")),
        Err(error) => assert!(
            ["install driver 525 or later", "finds no GPU"].iter().any(|fix| error.to_string().contains(fix))
        ),
    }
}

fn failure_messages(ctx: &Context) {
    fn check<T: Float>(ctx: &Context, values: &[T]) -> host::Result<()> {
        Cholesky::new(ctx).run(&Batch::from_slice(ctx, [values.len(), 1, 1], values)?)?.check()
    }
    assert_eq!(check(ctx, &[1.0, 2.0]), Ok(()));
    assert_eq!(
        message(check(ctx, &[1.0f32, -1.0, 0.0])),
        "matrix 1 of 3 is not positive definite: pivot 1 is not positive; add jitter to the diagonal or use f64"
    );
    assert_eq!(
        message(check(ctx, &[0.0f64])),
        "the matrix is not positive definite: pivot 1 is not positive; add jitter to the diagonal"
    );
    assert_eq!(message(check(ctx, &[f32::NAN])), "the matrix is not finite: it holds a NaN or an infinity");
}

fn bad_arguments(ctx: &Context) {
    let cholesky = Cholesky::new(ctx);
    assert_eq!(
        message(Batch::from_slice(ctx, [2, 2, 2], &[0.0; 7])),
        "shape [2, 2, 2] has 8 elements, but 7 were given"
    );
    assert!(
        message(Batch::<f32>::zeros(ctx, [usize::MAX, 2, 2]))
            .ends_with("has more elements than memory can hold")
    );
    assert_eq!(
        message(cholesky.prepare::<f32>([1, 3, 4])),
        "Cholesky needs square matrices, but these are 3 × 4"
    );
    assert_eq!(
        message(cholesky.prepare::<f32>([1, 1 << 32, 1 << 32])),
        "order 4294967296 is past the limit of 1048576"
    );
    assert!(
        message(cholesky.precision(Precision::Fp16).prepare::<f64>([1, 3, 3]))
            .starts_with("precision Fp16 is for f32 only")
    );

    let shape = [2, 400, 400];
    let plan = cholesky.prepare::<f32>(shape).unwrap();
    let needed = plan.workspace_bytes();
    let enqueue = |owner: &Context, shape, workspace, statuses| {
        let (mut workspace, mut status) =
            (Buffer::zeros(ctx, workspace).unwrap(), Buffer::zeros(ctx, statuses).unwrap());
        message(plan.enqueue_in_place(
            ctx.stream(),
            &mut Batch::zeros(owner, shape).unwrap(),
            &mut workspace,
            &mut status,
        ))
    };
    assert_eq!(
        enqueue(ctx, [1, 4, 4], needed, 2),
        "the plan is for shape [2, 400, 400], but the input has [1, 4, 4]"
    );
    assert_eq!(enqueue(ctx, shape, 9, 2), format!("the workspace must have {needed} elements, but has 9"));
    assert_eq!(enqueue(ctx, shape, needed, 1), "the status array must have 2 elements, but has 1");
    assert!(
        enqueue(&Context::emulator(), shape, needed, 2).starts_with("the input belongs to another context")
    );
}

fn bad_views(ctx: &Context) {
    let mut buffer = Buffer::<f32>::zeros(ctx, 32).unwrap();
    for (offset, strides) in
        [(1, [16, 4, 1]), (0, [16, -4, 1]), (0, [isize::MAX, isize::MAX, 1]), (usize::MAX, [0, 0, 0])]
    {
        assert!(
            message(View::new(&buffer, offset, [2, 4, 4], strides))
                .ends_with("reaches outside a buffer of 32")
        );
    }
    for (offset, strides) in
        [(0, [0, 4, 1]), (0, [15, 4, 1]), (0, [1, 8, 2]), (16, [-16, 4, 1]), (0, [16, 1, 1])]
    {
        assert!(message(ViewMut::new(&mut buffer, offset, [2, 4, 4], strides)).contains("cannot be written"));
    }
    assert!(message(unsafe { View::<f64>::from_raw(ctx, 4, [1; 3], [1; 3]) }).contains("not aligned"));
    assert_eq!(message(buffer.read(30..33)), "30..33 is not in a buffer of 32");
}

fn out_of_memory(ctx: &Context) {
    let one = Buffer::from_slice(ctx, &[4.0f32]).unwrap();
    let repeated = |count| View::new(&one, 0, [count, 1, 1], [0; 3]).unwrap();
    assert!(
        matches!(Cholesky::new(ctx).run(repeated(1 << 40)), Err(Error::OutOfMemory { bytes, .. }) if bytes == 4 << 40)
    );
    assert_eq!(Cholesky::new(ctx).run(repeated(2)).unwrap().l().to_vec().unwrap(), [2.0; 2]);
}

fn bounded_workspace(ctx: &Context) {
    for n in
        [3, 100, 129, 257, 513, 1001, 3001, 4097, 7169, 8192, 9217, 9729, 14336, 16384, 20481, 24577, 32768]
    {
        for count in [1, 2, 7, 640, 100_000] {
            let shape = [count, n, n];
            let narrow = |precision| {
                Cholesky::new(ctx).precision(precision).prepare::<f32>(shape).unwrap().workspace_bytes()
            };
            let narrow = [Precision::Accurate, Precision::Tf32, Precision::Fp16, Precision::Fast]
                .map(|precision| (narrow(precision), 4));
            let wide = (Cholesky::new(ctx).prepare::<f64>(shape).unwrap().workspace_bytes(), 8);
            for (bytes, size) in narrow.into_iter().chain([wide]) {
                assert!(
                    bytes <= (count * n * n * size / 2 + (256 << 20)).min(2 << 30),
                    "{shape:?} takes {bytes}"
                );
            }
        }
    }
}

/// Threads that never made the context share it, and drop their input while it is in use.
fn threads(ctx: &Context) {
    std::thread::scope(|scope| {
        for case in checks::cases::<f32>() {
            let ctx = ctx.clone();
            scope.spawn(move || {
                let (n, a) = (case.n(), Kind::Random.generate::<f32>(case.n(), 1));
                let factor =
                    case.cholesky(&ctx).run(&Batch::from_slice(&ctx, [1, n, n], &a).unwrap()).unwrap();
                let _reused = Batch::<f32>::zeros(&ctx, [1, n, n]).unwrap();
                assert_factor(&a, &factor.l().to_vec().unwrap(), n, case.precision, case.name);
            });
        }
    });
}

fn tuning(shared: &Context) {
    // A context of its own, since tuning changes the plans of all clones.
    let ctx = &if shared.is_emulator() { Context::emulator() } else { Context::cuda(0).unwrap() };
    let shape = [2, 70, 70];
    let tuning = Cholesky::new(ctx).triangle(Triangle::Upper).tune::<f32>(shape).unwrap();
    assert!(
        tuning.ranking().len() > 3 && tuning.ranking().is_sorted_by_key(|candidate| candidate.microseconds)
    );
    assert!(tuning.best().error.is_some_and(|error| error > 0.0 && error <= Bound::FLOOR));
    assert_eq!(
        format!("{:?}", Cholesky::new(&ctx.clone()).prepare::<f32>(shape).unwrap()),
        tuning.best().plan
    );
}

fn second_call_allocates_nothing(_: &Context) {
    let ctx = &Context::cuda(0).unwrap();
    let a = Batch::<f32>::zeros(ctx, [40, 700, 700]).unwrap();
    let reserved_after_call = || {
        Cholesky::new(ctx).run(&a).unwrap().statuses().unwrap();
        ctx.stream().synchronize().unwrap();
        reserved_bytes(ctx).unwrap()
    };
    let first = reserved_after_call();
    assert!(first >= 2 * 40 * 700 * 700 * 4, "the pool has let memory go");
    assert_eq!(reserved_after_call(), first);
}

/// The null, legacy and per-thread streams. Waiting on the stream alone must cover the side stream too.
fn default_streams(ctx: &Context) {
    for (case, raw) in checks::cases::<f32>().iter().flat_map(|case| [0, 1, 2].map(|raw| (case, raw))) {
        let (n, a) = (case.n(), Kind::Random.generate::<f32>(case.n(), 1));
        let plan = case.cholesky(ctx).prepare([1, n, n]).unwrap();
        let mut batch = Batch::from_slice(ctx, [1, n, n], &a).unwrap();
        let (mut workspace, mut status) =
            (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 1).unwrap());
        ctx.stream().synchronize().unwrap();
        let stream = unsafe { Stream::from_raw(ctx, std::ptr::without_provenance_mut(raw)) };
        plan.enqueue_in_place(stream, &mut batch, &mut workspace, &mut status).unwrap();
        stream.synchronize().unwrap();
        assert_factor(&a, &batch.to_vec().unwrap(), n, case.precision, case.name);
    }
}

/// Captures the first call of a new context's plan, and replays it on changing input.
pub fn graph<T: Float>(other: &Context, case: &Case) {
    let (ctx, n) = (&Context::cuda(0).unwrap(), case.n());
    let plan = case.cholesky(ctx).prepare::<T>([3, n, n]).unwrap();
    let [mut a, mut l] = [(); 2].map(|()| Batch::<T>::zeros(ctx, [3, n, n]).unwrap());
    let (mut workspace, mut status) =
        (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 3).unwrap());
    let graph =
        Graph::capture(ctx, |stream| plan.enqueue(stream, &a, &mut l, &mut workspace, &mut status)).unwrap();
    assert_eq!(status.to_vec().unwrap(), [0; 3], "capturing must not run the work");

    for (seed, fails) in [(0, false), (10, true), (20, false)] {
        let mut values: Vec<T> = (seed..seed + 3).flat_map(|seed| Kind::Random.generate(n, seed)).collect();
        if fails {
            values[2 * n * n - 1] = T::round_from(-1.0);
        }
        a.write(&values).unwrap();
        unsafe { graph.replay() }.unwrap();
        assert_eq!(status.to_vec().unwrap(), [0, if fails { n as i32 } else { 0 }, 0]);
        let l = l.to_vec().unwrap();
        assert_eq!(bits(&l), bits(&factor(other, case.cholesky(other), Triangle::Lower, &values, n).0));
        assert_factor(&values[..n * n], &l[..n * n], n, case.precision, "replayed");
    }
}

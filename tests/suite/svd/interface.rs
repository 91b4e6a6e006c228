//! The promises of the interface itself: errors, empty shapes, memory, graphs and tuning.

use super::{batch, parts};
use crate::cholesky::bits;
use crate::harness::{On, Suite, message};
use checks::{Float, General, SvdCase, identity};
use host::unstable::{Graph, SvdMethod, SvdTier, svd_error};
use host::{Batch, Buffer, Context, Status, Svd};

pub fn register(suite: &mut Suite) {
    macro_rules! add {
        ($($test:ident),+) => { $(suite.add(concat!("svd::", stringify!($test)), On::Native, $test);)+ };
    }
    add!(messages, empty, bounded_workspace, tuning, instruments);
}

fn messages(ctx: &Context) {
    let a = Batch::<f32>::zeros(ctx, [2, 3, 4]).unwrap();
    assert_eq!(
        message(Svd::new(ctx).tolerance(f64::NAN).run(&a)),
        "a tolerance must be zero or more, but is NaN"
    );
    assert_eq!(
        message(Svd::new(ctx).vectors(false).run(&a).unwrap().pseudoinverse()),
        "this needs the singular vectors; leave out `vectors(false)`"
    );
    assert_eq!(
        message(Svd::new(ctx).run(&a).unwrap().solve(&Batch::zeros(ctx, [2, 4, 1]).unwrap())),
        "matrices of shape [2, 3, 4] do not fit right-hand sides of shape [2, 4, 1]: these need 3 rows"
    );
}

fn empty(ctx: &Context) {
    for shape @ [count, m, n] in [[0, 5, 5], [0, 500, 200], [3, 0, 0], [2, 3, 0], [2, 0, 3]] {
        let svd = Svd::new(ctx).complete(true).run(&Batch::<f64>::zeros(ctx, shape).unwrap()).unwrap();
        assert_eq!(svd.statuses().unwrap(), vec![Status::Ok; count]);
        assert_eq!(parts(&svd), [identity(m).repeat(count), Vec::new(), identity(n).repeat(count)]);
        assert_eq!(svd.ranks().unwrap(), vec![0; count]);
        assert_eq!(svd.pseudoinverse().unwrap().x().shape(), [count, n, m]);
        let solution = svd.solve(&Batch::zeros(ctx, [count, m, 2]).unwrap()).unwrap();
        assert_eq!((solution.check(), solution.x().to_vec().unwrap()), (Ok(()), vec![0.0; count * n * 2]));
    }
}

fn bounded_workspace(ctx: &Context) {
    assert_eq!(Svd::new(ctx).prepare::<f32>([2_100_000, 3, 3]).unwrap().workspace_bytes(), 0);
    let sizes = [65, 513, 1024, 3001, 6145, 16_385]
        .into_iter()
        .flat_map(|n| [n, n * 9 / 8, n * 9 / 8 + 1, 2 * n - 1, 9 * n].map(|m| [m, n]));
    for ([m, n], count) in
        sizes.chain([[1_000_000, 3], [100_000, 64]]).flat_map(|size| [1, 7, 640].map(|count| (size, count)))
    {
        let newton_schulz = SvdTier { starts_with_qr: m > n + n / 8, method: SvdMethod::NewtonSchulz };
        for svd in [Svd::new(ctx), Svd::new(ctx).vectors(false), Svd::new(ctx).force_tier(newton_schulz)] {
            let (single, double) =
                (svd.prepare::<f32>([count, m, n]).unwrap(), svd.prepare::<f64>([count, m, n]).unwrap());
            for (bytes, size) in [(single.workspace_bytes(), 4), (double.workspace_bytes(), 8)] {
                let input = count * m * n * size;
                assert!(
                    bytes <= 8 * input + (256 << 20),
                    "{count} × ({m} × {n}) has {input} and takes {bytes}"
                );
            }
        }
    }
}

fn tuning(shared: &Context) {
    // A context of its own, since tuning changes the plans of all clones.
    let ctx = &if shared.is_emulator() { Context::emulator() } else { Context::cuda(0).unwrap() };
    for svd in [true, false].map(|vectors| Svd::new(ctx).vectors(vectors)) {
        let tuning = svd.tune::<f32>([2, 6, 9]).unwrap();
        assert!(
            tuning.ranking().len() > 4
                && tuning.best().error.is_some_and(|error| error > 0.0 && error <= 20.0)
        );
        assert_eq!(format!("{:?}", svd.prepare::<f32>([2, 6, 9]).unwrap()), tuning.best().plan);
    }
}

/// The device's measure of the errors agrees with the host's.
fn instruments(ctx: &Context) {
    let (a, size) = (General::Random.generate::<f32>(20, 30, 1), [20, 30]);
    let svd = Svd::new(ctx).run(&batch(ctx, &a, size)).unwrap();
    let host = checks::svd_error(&a, parts(&svd).each_ref().map(Vec::as_slice), size, false);
    let vectors = [svd.u(), svd.vt()].map(|x| x.unwrap().view());
    let device = svd_error(batch(ctx, &a, size).view(), vectors, svd.values()).unwrap();
    let ratios =
        [device.residual / host.residual, device.orthogonality.unwrap() / host.orthogonality.unwrap()];
    assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 1e-6), "{device:?} is not {host:?}");
}

/// Captures the first call of a new context's plan, and replays it on changing input.
pub fn graph<T: Float>(other: &Context, case: &SvdCase) {
    let (ctx, size @ [m, n]) = (&Context::cuda(0).unwrap(), case.size());
    let (plan, k) = (case.svd(ctx).prepare::<T>([3, m, n]).unwrap(), m.min(n));
    let [mut a, mut u, mut vt] =
        [[3, m, n], [3, m, k], [3, k, n]].map(|shape| Batch::<T>::zeros(ctx, shape).unwrap());
    let (mut values, mut status) = (Buffer::zeros(ctx, 3 * k).unwrap(), Buffer::zeros(ctx, 3).unwrap());
    let mut workspace = Buffer::zeros(ctx, plan.workspace_bytes()).unwrap();
    let graph = Graph::capture(ctx, |stream| {
        plan.enqueue(stream, &a, (&mut u, &mut values, &mut vt), &mut workspace, &mut status)
    })
    .unwrap();

    for (kind, fails) in [(General::Random, false), (General::Random, true), (General::RankDeficient, false)]
    {
        let mut input: Vec<T> = (0..3).flat_map(|seed| kind.generate(m, n, seed)).collect();
        if fails {
            input[m * n] = T::round_from(f64::NAN);
        }
        a.write(&input).unwrap();
        unsafe { graph.replay() }.unwrap();
        assert_eq!(status.to_vec().unwrap(), [0, -i32::from(fails), 0]);
        let expected =
            parts(&case.svd(other).run(&batch(other, &input, size)).unwrap()).map(|part| bits(&part));
        assert_eq!([u.to_vec(), values.to_vec(), vt.to_vec()].map(|part| bits(&part.unwrap())), expected);
    }
}

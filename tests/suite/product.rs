//! The products that the Python package's gradients and residuals use.

use crate::harness::{On, Suite};
use checks::{Float, normal, widened};
use gpu_kernels::Typed;
use host::unstable::dynamic::{Options, Request};
use host::{Batch, Buffer, Context, Result, View, ViewMut};

pub fn register(suite: &mut Suite) {
    suite.add("product::f32", On::Native, layouts::<f32>);
    suite.add("product::f64", On::Native, layouts::<f64>);
    suite.add("product::on_tensor_cores", On::Gpu, |ctx| {
        for lengths in [[1500, 300, 1401], [257, 9001, 300], [2900, 260, 2900]] {
            check::<f32>(ctx, lengths);
        }
    });
}

/// A batch times one matrix that is stored by columns.
fn check<T: Float>(ctx: &Context, [m, k, n]: [usize; 3]) {
    let (a, b) = (normal::<T>(2 * m * k, 1), normal::<T>(n * k, 2));
    let (left, right) =
        (Batch::from_slice(ctx, [2, m, k], &a).unwrap(), Batch::from_slice(ctx, [1, n, k], &b).unwrap());
    let expected = widened(&a, 2 * m, k) * widened(&b, n, k).transpose();
    for name in ["product", "lower_product"] {
        let c = product(ctx, name, [left.view(), right.view().transposed()]).unwrap();
        let difference = &expected - widened(&c, 2 * m, n);
        for (i, j) in (0..2 * m * n).map(|at| (at / n, at % n)) {
            let is_wanted = name == "product" || j <= i % m;
            assert!(
                !is_wanted || difference[(i, j)].abs() <= 4.0 * k as f64 * T::EPS,
                "{name}: {m} × {k} × {n}"
            );
        }
    }
}

fn layouts<T: Float>(ctx: &Context) {
    for lengths in
        [[5, 7, 3], [1, 7, 3], [5, 1, 3], [1, 1, 1], [1, 70, 3], [50, 1, 3], [5, 70, 1], [130, 200, 70]]
    {
        check::<T>(ctx, lengths);
    }
    let values = Buffer::from_slice(ctx, &[1.0, 0.0, 2.0, 0.0].map(T::round_from).repeat(20)).unwrap();
    let gaps = View::new(&values, 0, [1, 20, 2], [0, 4, 2]).unwrap();
    assert_eq!(
        product(ctx, "product", [gaps.transposed(), gaps]).unwrap(),
        [20.0, 40.0, 40.0, 80.0].map(T::round_from)
    );
}

fn product<T: Float>(ctx: &Context, name: &str, factors: [View<'_, T>; 2]) -> Result<Vec<T>> {
    let (shapes, options) = (&factors.map(|factor| factor.shape()), Options::default());
    let plan = Request { ctx, name, dtype: T::Device::DTYPE, options, shapes }.prepare()?;
    let [count, m, n] = [shapes[0][0], shapes[0][1], shapes[1][2]];
    let (mut c, mut workspace) =
        (Buffer::<T>::zeros(ctx, count * m * n)?, Buffer::zeros(ctx, plan.workspace_bytes())?);
    let output = ViewMut::new(&mut c, 0, [count, m, n], [m * n, n, 1].map(|stride| stride as isize))?;
    let arguments = [factors[0].into(), factors[1].into(), output.into()];
    // SAFETY: all of it is freed in the order of this stream.
    unsafe { plan.enqueue(ctx.stream(), &arguments, Some((&mut workspace).into()), None) }?;
    c.to_vec()
}

//! The product that the Python package's gradients and residuals use.

use crate::harness::{On, Suite, message};
use checks::{Float, normal, widened};
use gpu_kernels::Typed;
use host::unstable::dynamic::{Options, Request};
use host::{Batch, Buffer, Context, Result, View};

pub fn register(suite: &mut Suite) {
    suite.add("product::f32", On::Native, layouts::<f32>);
    suite.add("product::f64", On::Native, layouts::<f64>);
}

/// A batch times one matrix that is stored by columns.
fn layouts<T: Float>(ctx: &Context) {
    for [m, k, n] in [[5, 7, 3], [1, 7, 3], [5, 1, 3], [5, 7, 1], [1, 1, 1], [130, 200, 70]] {
        let (a, b) = (normal::<T>(2 * m * k, 1), normal::<T>(n * k, 2));
        let (left, right) =
            (Batch::from_slice(ctx, [2, m, k], &a).unwrap(), Batch::from_slice(ctx, [1, n, k], &b).unwrap());
        let c = product(ctx, [left.view(), right.view().transposed()]).unwrap();
        let difference = widened(&a, 2 * m, k) * widened(&b, n, k).transpose() - widened(&c, 2 * m, n);
        assert!(difference.norm_max() <= 4.0 * k as f64 * T::EPS, "{m} × {k} × {n}");
    }
    let values = Buffer::<T>::zeros(ctx, 8).unwrap();
    let gaps = View::new(&values, 0, [1, 2, 2], [0, 4, 2]).unwrap();
    assert_eq!(message(product(ctx, [gaps; 2])), "a factor needs contiguous rows or columns");
}

fn product<T: Float>(ctx: &Context, factors: [View<'_, T>; 2]) -> Result<Vec<T>> {
    let (shapes, options) = (&factors.map(|factor| factor.shape()), Options::default());
    let plan = Request { ctx, name: "product", dtype: T::Device::DTYPE, options, shapes }.prepare()?;
    let (mut outputs, _) = plan.allocate_and_enqueue(ctx.stream(), &factors.map(Into::into))?;
    outputs.remove(0).into_buffer().to_vec()
}

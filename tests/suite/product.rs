//! The product that the Python package's gradients and residuals use.

use crate::harness::{On, Suite, message};
use checks::{Float, normal, widened};
use host::unstable::ProductPlan;
use host::{Batch, Buffer, Context, View};

pub fn register(suite: &mut Suite) {
    suite.add("product::f32", On::Native, layouts::<f32>);
    suite.add("product::f64", On::Native, layouts::<f64>);
}

/// A batch times one matrix that is stored by columns.
fn layouts<T: Float>(ctx: &Context) {
    let plan = ProductPlan::new(ctx).unwrap();
    let mut workspace = Buffer::zeros(ctx, plan.workspace_bytes()).unwrap();
    for [m, k, n] in [[5, 7, 3], [1, 7, 3], [5, 1, 3], [5, 7, 1], [1, 1, 1], [130, 200, 70]] {
        let (a, b) = (normal::<T>(2 * m * k, 1), normal::<T>(n * k, 2));
        let (left, right) =
            (Batch::from_slice(ctx, [2, m, k], &a).unwrap(), Batch::from_slice(ctx, [1, n, k], &b).unwrap());
        let mut c = Batch::<T>::zeros(ctx, [2, m, n]).unwrap();
        plan.enqueue(
            ctx.stream(),
            [left.view(), right.view().transposed()],
            (&mut c).into(),
            (&mut workspace).into(),
        )
        .unwrap();
        let difference =
            widened(&a, 2 * m, k) * widened(&b, n, k).transpose() - widened(&c.to_vec().unwrap(), 2 * m, n);
        assert!(difference.norm_max() <= 4.0 * k as f64 * T::EPS, "{m} × {k} × {n}");
    }
    let (values, mut c) = (Buffer::<T>::zeros(ctx, 8).unwrap(), Batch::<T>::zeros(ctx, [1, 2, 2]).unwrap());
    let gaps = View::new(&values, 0, [1, 2, 2], [0, 4, 2]).unwrap();
    let refused = plan.enqueue(ctx.stream(), [gaps; 2], (&mut c).into(), (&mut workspace).into());
    assert_eq!(message(refused), "a factor needs contiguous rows or columns");
}

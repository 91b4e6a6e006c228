//! The eigendecomposition's tests, and what they share.

mod accuracy;
mod fast;
mod interface;
mod layouts;
mod repeated;
mod two_stage;

use crate::harness::{On, Suite};
use checks::{EighCase, Float};
use host::{Batch, Context, Eigen, Eigh};

pub fn register(suite: &mut Suite) {
    register_type::<f32>(suite);
    register_type::<f64>(suite);
    fast::register(suite);
    interface::register(suite);
}

fn register_type<T: Float>(suite: &mut Suite) {
    type Test = fn(&Context, &EighCase);
    let for_each_case: [(&str, On, Test); 6] = [
        ("sizes", On::All, accuracy::sizes::<T>),
        ("kinds", On::GpuAndEmulator, accuracy::kinds::<T>),
        ("failures", On::All, layouts::failures::<T>),
        ("dirty_memory", On::GpuAndEmulator, layouts::dirty_memory::<T>),
        ("strides", On::GpuAndEmulator, layouts::strides::<T>),
        ("graph", On::GpuAlone, interface::graph::<T>),
    ];
    for case in checks::eigh_cases() {
        for (name, on, test) in for_each_case {
            let (name, case) = (format!("eigh::{}::{}::{name}", T::NAME, case.name), case.clone());
            suite.add(name, on, move |ctx| test(ctx, &case));
        }
    }
    accuracy::register::<T>(suite);
    repeated::register::<T>(suite);
    two_stage::register::<T>(suite);
}

/// The matrices of order n in `values`, on the device.
fn batch<T: Float>(ctx: &Context, values: &[T], n: usize) -> Batch<T> {
    Batch::from_slice(ctx, [values.len() / (n * n), n, n], values).unwrap()
}

/// The eigenvalues, and the eigenvectors if there are any.
fn parts<T: Float>(eigen: &Eigen<T>) -> [Vec<T>; 2] {
    [
        eigen.values().to_vec().unwrap(),
        eigen.vectors().map_or(Vec::new(), |vectors| vectors.to_vec().unwrap()),
    ]
}

/// Asserts that each matrix's eigenvectors have their signs and are within the bound, with the eigenvalues
/// that come with them and with those that come alone.
fn assert_decomposes<T: Float>(
    ctx: &Context,
    eigh: Eigh<'_>,
    a: &[T],
    n: usize,
    what: impl Fn(usize) -> String,
) {
    let [whole, alone] = [true, false].map(|vectors| eigh.vectors(vectors).run(&batch(ctx, a, n)).unwrap());
    let ([values, vectors], [other_values, none]) = (parts(&whole), parts(&alone));
    assert!(none.is_empty());
    for (index, (a, vectors)) in a.chunks(n * n).zip(vectors.chunks(n * n)).enumerate() {
        let bound = checks::eigh_bound(a, n);
        for values in [&values, &other_values] {
            let error = checks::eigh_error(a, &values[index * n..][..n], vectors, false);
            assert!(
                error.residual <= bound.residual && error.orthogonality <= bound.orthogonality,
                "{}, n = {n}: {error:?} is past {bound:?}",
                what(index)
            );
        }
        for j in 0..n {
            let column = vectors[j..].iter().step_by(n).map(|&entry| entry.into());
            let leading = column.fold(
                0.0,
                |leading: f64, entry: f64| if entry.abs() > leading.abs() { entry } else { leading },
            );
            assert!(leading > 0.0, "{}: eigenvector {j} has the wrong sign", what(index));
        }
    }
    assert_eq!((whole.check(), alone.check()), (Ok(()), Ok(())));
}

//! The singular value decomposition's tests, and what they share.

mod accuracy;
mod interface;
mod layouts;
mod uses;

use crate::harness::{On, Suite};
use checks::{Float, SvdCase};
use host::unstable::Bound;
use host::{Batch, Context, Precision, Svd, SvdFactors};

pub fn register(suite: &mut Suite) {
    register_type::<f32>(suite);
    register_type::<f64>(suite);
    interface::register(suite);
}

fn register_type<T: Float>(suite: &mut Suite) {
    type Test = fn(&Context, &SvdCase);
    let for_each_case: [(&str, On, Test); 5] = [
        ("sizes", On::GpuAndEmulator, accuracy::sizes::<T>),
        ("kinds", On::GpuAndEmulator, accuracy::kinds::<T>),
        ("failures", On::All, layouts::failures::<T>),
        ("strides", On::GpuAndEmulator, layouts::strides::<T>),
        ("graph", On::GpuAlone, interface::graph::<T>),
    ];
    for case in checks::svd_cases::<T>() {
        for (name, on, test) in for_each_case {
            suite.add(format!("svd::{}::{}::{name}", T::NAME, case.name), on, move |ctx| test(ctx, &case));
        }
    }
    accuracy::register::<T>(suite);
    uses::register::<T>(suite);
}

/// The m × n matrices in `values`, on the device.
fn batch<T: Float>(ctx: &Context, values: &[T], [m, n]: [usize; 2]) -> Batch<T> {
    Batch::from_slice(ctx, [values.len() / (m * n), m, n], values).unwrap()
}

/// U, the singular values and Vᵀ, as far as there are any.
fn parts<T: Float>(svd: &SvdFactors<T>) -> [Vec<T>; 3] {
    let [u, vt] = [svd.u(), svd.vt()].map(|vectors| vectors.map_or(Vec::new(), |all| all.to_vec().unwrap()));
    [u, svd.values().to_vec().unwrap(), vt]
}

/// The residual's floor. In f64 the reference has no more digits than the result, and its own bound adds to that.
fn allowed_in_values<T: Float>(bound: Bound, k: usize) -> f64 {
    Bound::on_any_input(Precision::Accurate, k).residual
        + if T::EPS > f64::EPSILON { 0.0 } else { bound.residual }
}

/// Asserts that each matrix's factors have their signs and are within the bound, as are the values that come alone.
fn assert_decomposes<T: Float>(
    ctx: &Context,
    svd: Svd<'_>,
    a: &[T],
    size @ [m, n]: [usize; 2],
    what: impl Fn(usize) -> String,
) {
    let [whole, alone] = [true, false].map(|vectors| svd.vectors(vectors).run(&batch(ctx, a, size)).unwrap());
    assert_eq!((whole.check(), alone.check()), (Ok(()), Ok(())), "{}", what(0));
    let (all, [none, other_values, _], count, k) =
        (parts(&whole), parts(&alone), a.len() / (m * n), m.min(n));
    assert!(none.is_empty());
    for (index, a) in a.chunks(m * n).enumerate() {
        let own @ [u, values, vt] =
            all.each_ref().map(|all| &all[index * all.len() / count..][..all.len() / count]);
        let what = format!("{}, {m} × {n}", what(index));
        let bound = checks::svd_bound(a, size, (u.len() / m).max(vt.len() / n));
        let error = checks::svd_error(a, own, size, false);
        assert!(bound.admits_beside(error, None), "{what}: {error:?} is past {bound:?}");
        for values in [values, &other_values[index * k..][..k]] {
            let error = checks::singular_value_error(a, values, size);
            assert!(error <= allowed_in_values::<T>(bound, k), "{what}: a value is {error} eps off");
            assert!(values.is_sorted_by(|first, second| first >= second), "{what}");
        }
        for j in 0..k {
            let vector = (0..k).map(|i| if m < n { u[i * k + j] } else { vt[j * k + i] }.into());
            let leading =
                vector.fold(0.0, |most: f64, entry: f64| if entry.abs() > most.abs() { entry } else { most });
            assert!(leading > 0.0, "{what}: vector {j} has the wrong sign");
        }
    }
}

//! QR's tests, and what they share.

mod accuracy;
mod cholesky_qr;
mod drivers;
mod interface;
mod large;
mod layouts;
mod least_squares;
mod wide;

use crate::harness::{On, Suite};
use checks::{Float, QrCase};
use host::unstable::QrTier;
use host::{Batch, Context, Precision, QrFactor};

pub fn register(suite: &mut Suite) {
    register_type::<f32>(suite);
    register_type::<f64>(suite);
    interface::register(suite);
    wide::register(suite);
}

fn register_type<T: Float>(suite: &mut Suite) {
    type Test = fn(&Context, &QrCase);
    let for_each_case: [(&str, Test); 9] = [
        ("sizes", accuracy::sizes::<T>),
        ("kinds", accuracy::kinds::<T>),
        ("products", accuracy::products::<T>),
        ("failures", layouts::failures::<T>),
        ("dirty_memory", layouts::dirty_memory::<T>),
        ("strides", layouts::strides::<T>),
        ("least_squares", least_squares::tall_and_wide::<T>),
        ("singular", least_squares::singular::<T>),
        ("unchecked_failures", least_squares::unchecked_failures::<T>),
    ];
    for case in checks::qr_cases::<T>() {
        for (name, test) in for_each_case {
            // Only the GEMM kernels and f64's tensor-core products differ between the architectures.
            let differs = name == "sizes"
                && (matches!(case.tier, QrTier::Products { .. })
                    || size_of::<T>() == 4 && case.name == "blocked"
                    || size_of::<T>() == 8 && matches!(case.tier, QrTier::BlockColumns(_)));
            let (name, case) = (format!("qr::{}::{}::{name}", T::NAME, case.name), case.clone());
            suite.add(name, if differs { On::All } else { On::GpuAndEmulator }, move |ctx| test(ctx, &case));
        }
        let name = format!("qr::{}::{}::graph", T::NAME, case.name);
        suite.add(name, On::GpuAlone, move |ctx| interface::graph::<T>(ctx, &case));
    }
    suite.add(format!("qr::{}::wide_failures", T::NAME), On::GpuAndEmulator, layouts::wide_failures::<T>);
    accuracy::register::<T>(suite);
    cholesky_qr::register::<T>(suite);
    drivers::register::<T>(suite);
    least_squares::register::<T>(suite);
    large::register::<T>(suite);
}

/// The m × n matrices in `values`, on the device.
fn batch<T: Float>(ctx: &Context, values: &[T], m: usize, n: usize) -> Batch<T> {
    Batch::from_slice(ctx, [values.len() / (m * n), m, n], values).unwrap()
}

/// Asserts that each matrix's reduced Q and R are factors of it, within the bound.
fn assert_factors<T: Float>(
    a: &[T],
    factor: &QrFactor<T>,
    precision: Precision,
    what: impl Fn(usize) -> String,
) {
    let [_, m, n] = factor.raw().shape();
    let (k, [q, r]) = (m.min(n), [factor.q(), factor.r()].map(|part| part.unwrap().to_vec().unwrap()));
    factor.check().unwrap();
    for (index, ((a, q), r)) in a.chunks(m * n).zip(q.chunks(m * k)).zip(r.chunks(k * n)).enumerate() {
        assert_within_bound(a, [q, r], [m, k, n], precision, &what(index));
    }
}

pub fn assert_within_bound<T: Float>(
    a: &[T],
    [q, r]: [&[T]; 2],
    [m, k, n]: [usize; 3],
    precision: Precision,
    what: &str,
) {
    assert!((0..k * n).all(|at| at / n <= at % n || r[at].into() == 0.0), "{what}: R is not triangular");
    let (error, bound) =
        (checks::qr_error(a, [q, r], [m, k, n], false), checks::qr_bound(a, m, n, precision));
    assert!(
        error.residual <= bound.residual
            && error.by_column <= bound.by_column
            && error.orthogonality <= bound.orthogonality.max(if k > n { 2.0 * k as f64 } else { 0.0 }),
        "{what}, {m} × {n}: {error:?} is past {bound:?}"
    );
}

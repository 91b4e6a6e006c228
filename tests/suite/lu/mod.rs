//! LU's tests, and what they share.

mod accuracy;
mod interface;
mod layouts;
mod uses;

use crate::harness::{On, Suite};
use checks::{Float, LuCase};
use host::{Batch, Context, Lu, LuFactor, Status};

pub fn register(suite: &mut Suite) {
    register_type::<f32>(suite);
    register_type::<f64>(suite);
    interface::register(suite);
}

fn register_type<T: Float>(suite: &mut Suite) {
    type Test = fn(&Context, &LuCase);
    let for_each_case: [(&str, On, Test); 7] = [
        ("sizes", On::GpuAndEmulator, accuracy::sizes::<T>),
        ("kinds", On::GpuAndEmulator, accuracy::kinds::<T>),
        ("known_pivots", On::GpuAndEmulator, accuracy::known_pivots::<T>),
        ("failures", On::All, layouts::failures::<T>),
        ("strides", On::GpuAndEmulator, layouts::strides::<T>),
        ("determinants", On::GpuAndEmulator, uses::determinants::<T>),
        ("graph", On::GpuAlone, interface::graph::<T>),
    ];
    for case in checks::lu_cases() {
        let named = |name| format!("lu::{}::{}::{name}", T::NAME, case.name);
        for (name, on, test) in for_each_case {
            suite.add(named(name), on, move |ctx| test(ctx, &case));
        }
        // The other tiers' solves are those of one panel.
        let on = if case.order < 40 && case.name != "streamed" { On::GpuAndEmulator } else { On::Gpu };
        suite.add(named("solves"), on, move |ctx| uses::solves::<T>(ctx, &case));
        suite.add(named("failed_solves"), on, move |ctx| uses::failed_solves::<T>(ctx, &case));
    }
    accuracy::register::<T>(suite);
}

/// The m × n matrices in `values`, on the device.
fn batch<T: Float>(ctx: &Context, values: &[T], [m, n]: [usize; 2]) -> Batch<T> {
    Batch::from_slice(ctx, [values.len() / (m * n), m, n], values).unwrap()
}

fn parts<T: Float>(lu: &LuFactor<T>) -> (Vec<T>, Vec<i32>) {
    (lu.raw().to_vec().unwrap(), lu.pivots().to_vec().unwrap())
}

/// Asserts that each matrix's factors are within the bound, and that its status names U's first zero, if any.
fn assert_factors<T: Float>(
    ctx: &Context,
    lu: Lu<'_>,
    a: &[T],
    size @ [m, n]: [usize; 2],
    what: impl Fn(usize) -> String,
) {
    let (lu, k) = (lu.run(&batch(ctx, a, size)).unwrap(), m.min(n));
    let ((raw, pivots), statuses) = (parts(&lu), lu.statuses().unwrap());
    for (index, (a, raw)) in a.chunks(m * n).zip(raw.chunks(m * n)).enumerate() {
        let zero = (0..k).find(|&j| raw[j * n + j] == T::default());
        let what = format!("{}, {m} × {n}", what(index));
        assert_eq!(
            statuses[index],
            zero.map_or(Status::Ok, |j| Status::ZeroPivot { pivot: j + 1 }),
            "{what}"
        );
        let (error, bound) =
            (checks::lu_error(a, raw, &pivots[index * k..][..k], size, false), checks::lu_bound(a, size));
        assert!(error <= bound, "{what}: {error} is past {bound}");
    }
}

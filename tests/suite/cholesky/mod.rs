//! Cholesky's tests, and what they share.

mod accuracy;
mod failures;
mod interface;
mod large;
mod layouts;
mod shifts;

use crate::harness::{On, Suite};
use checks::{Case, Float, transposed};
use host::unstable::CholeskyTier;
use host::{Batch, Cholesky, Context, Precision, Status, Triangle};

pub fn register(suite: &mut Suite) {
    register_type::<f32>(suite);
    register_type::<f64>(suite);
    interface::register(suite);
}

fn register_type<T: Float>(suite: &mut Suite) {
    type Test = fn(&Context, &Case);
    let for_each_case: [(&str, Test); 9] = [
        ("kinds", accuracy::kinds::<T>),
        ("bad_pivots", failures::bad_pivots::<T>),
        ("not_finite", failures::not_finite::<T>),
        ("other_triangle", layouts::other_triangle::<T>),
        ("dirty_memory", layouts::dirty_memory::<T>),
        ("strides", layouts::strides::<T>),
        ("shifts", shifts::shifts::<T>),
        ("jitter", shifts::jitter::<T>),
        ("empty", layouts::empty::<T>),
    ];
    for case in checks::cases::<T>() {
        // The emulator runs the other tiers in the same way for both architectures.
        let has_two_forms = matches!(case.tier, CholeskyTier::Persistent { .. } | CholeskyTier::Blocked(_));
        for (name, test) in for_each_case {
            let (name, case) = (format!("cholesky::{}::{}::{name}", T::NAME, case.name), case.clone());
            suite.add(name, if has_two_forms { On::All } else { On::GpuAndEmulator }, move |ctx| {
                test(ctx, &case)
            });
        }
        let name = format!("cholesky::{}::{}::graph", T::NAME, case.name);
        suite.add(name, On::GpuAlone, move |ctx| interface::graph::<T>(ctx, &case));
    }
    accuracy::register::<T>(suite);
    large::register::<T>(suite);
}

pub const TRIANGLES: [Triangle; 2] = [Triangle::Lower, Triangle::Upper];

/// The factors, as lower triangles whichever was asked for, and the statuses.
fn factor<T: Float>(
    ctx: &Context,
    cholesky: Cholesky<'_>,
    triangle: Triangle,
    a: &[T],
    n: usize,
) -> (Vec<T>, Vec<Status>) {
    let batch = Batch::from_slice(ctx, [a.len() / (n * n), n, n], a).unwrap();
    let factor = cholesky.triangle(triangle).run(&batch).unwrap();
    assert_eq!(bits(&batch.to_vec().unwrap()), bits(a), "the input has changed");
    let l = factor.l().to_vec().unwrap();
    (if triangle == Triangle::Upper { transposed(&l, n) } else { l }, factor.statuses().unwrap())
}

/// Values in a form that compares NaNs too, and does not flood the output when it differs.
#[derive(PartialEq)]
pub struct Bits(Vec<u8>);

impl std::fmt::Debug for Bits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} bytes that sum to {}",
            self.0.len(),
            self.0.iter().map(|&byte| u64::from(byte)).sum::<u64>()
        )
    }
}

pub fn bits<T: Float>(values: &[T]) -> Bits {
    Bits(bytemuck::cast_slice(values).to_vec())
}

pub fn all_nan<T: Float>(values: &[T]) -> bool {
    values.iter().all(|&value| value.into().is_nan())
}

/// Asserts that `l` has the form of a factor of `a`, and is within the bound.
pub fn assert_factor<T: Float>(a: &[T], l: &[T], n: usize, precision: Precision, what: &str) {
    for i in 0..n {
        assert!(l[i * n + i].into() > 0.0, "{what}: diagonal entry {i} is {:?}", l[i * n + i]);
        assert!(
            l[i * n + i + 1..(i + 1) * n].iter().all(|&value| value.into() == 0.0),
            "{what}: row {i} is not zeroed"
        );
    }
    let (error, bound) = (checks::cholesky_error(a, l, n), checks::bound(a, n, precision));
    assert!(
        error.plain <= bound.plain && error.scaled <= bound.scaled,
        "{what}: {error:?} is past {bound:?}"
    );
}

//! The checks of LU.

use super::verdict::Verdict;
use checks::{Float, General, LuCase};
use host::unstable::Bound;
use host::{Batch, Context, Status};

pub fn check<T: Float>(ctx: &Context, record: &mut dyn FnMut(String, Verdict)) {
    for case in checks::lu_cases() {
        record(format!("lu {}", case.name), check_case::<T>(ctx, &case));
    }
}

/// A random matrix, one with columns of zeros, and one that is not finite: their factors, and a solve.
fn check_case<T: Float>(ctx: &Context, case: &LuCase) -> Verdict {
    let n = case.order;
    let mut a =
        [General::Random, General::ZeroColumns, General::Random].map(|kind| kind.generate(n, n, 1)).concat();
    a[3 * n * n - 1] = T::round_from(f64::NAN);
    let (lu, b) = (case.lu(ctx).run(&Batch::from_slice(ctx, [3, n, n], &a)?)?, checks::normal::<T>(3 * n, 2));
    let solution = lu.solve(&Batch::from_slice(ctx, [3, n, 1], &b)?)?;
    for statuses in [lu.statuses()?, solution.statuses()?] {
        if statuses != [Status::Ok, Status::ZeroPivot { pivot: 1 }, Status::NotFinite] {
            return Err(format!("the statuses are {statuses:?}").into());
        }
    }
    let (raw, pivots) = (lu.raw().to_vec()?, lu.pivots().to_vec()?);
    let of_factors = [0, 1].map(|index| {
        let [a, raw] = [&a, &raw].map(|all| &all[index * n * n..][..n * n]);
        (checks::lu_error(a, raw, &pivots[index * n..][..n], [n, n], false), checks::lu_bound(a, [n, n]))
    });
    let of_solve = (checks::solve_error(&a[..n * n], &solution.x().to_vec()?[..n], &b[..n], n), Bound::FLOOR);
    match of_factors.into_iter().chain([of_solve]).find(|(error, bound)| error > bound) {
        Some((error, bound)) => {
            Err(format!("an error of {error:.1} eps is past the bound, {bound:.1}").into())
        }
        None => Ok(()),
    }
}

//! The checks of the singular value decomposition.

use super::verdict::Verdict;
use checks::{Float, General, SvdCase};
use host::{Batch, Context, Status};

pub fn check<T: Float>(ctx: &Context, record: &mut dyn FnMut(String, Verdict)) {
    for case in checks::svd_cases::<T>() {
        record(format!("svd {}", case.name), check_case::<T>(ctx, &case));
    }
}

/// A random matrix, one that lacks full rank, and one that is not finite: with the vectors' own values, and those alone.
fn check_case<T: Float>(ctx: &Context, case: &SvdCase) -> Verdict {
    let size @ [m, n] = case.size();
    let mut a =
        [General::Random, General::ZeroColumns, General::Random].map(|kind| kind.generate(m, n, 1)).concat();
    a[3 * m * n - 1] = T::round_from(f64::NAN);
    let batch = Batch::from_slice(ctx, [3, m, n], &a)?;
    let (whole, alone) = (case.svd(ctx).run(&batch)?, case.svd(ctx).vectors(false).run(&batch)?);
    let (u, vt) = whole.u().zip(whole.vt()).ok_or("there are no singular vectors")?;
    let (u, vt) = (u.to_vec()?, vt.to_vec()?);
    for svd in [&whole, &alone] {
        let (statuses, values) = (svd.statuses()?, svd.values().to_vec()?);
        if statuses != [Status::Ok, Status::Ok, Status::NotFinite] {
            return Err(format!("the statuses are {statuses:?}").into());
        }
        for index in 0..2 {
            let [a, u, values, vt] =
                [&a, &u, &values, &vt].map(|all| &all[all.len() / 3 * index..][..all.len() / 3]);
            let (error, bound) =
                (checks::svd_error(a, [u, values, vt], size, false), checks::svd_bound(a, size, m.min(n)));
            if !bound.admits_beside(error, None) {
                return Err(format!("{error:.1?} is past the bound, {bound:.1?}").into());
            }
        }
    }
    Ok(())
}

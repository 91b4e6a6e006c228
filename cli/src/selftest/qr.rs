//! The checks of QR and least squares.

use super::verdict::Verdict;
use checks::{Float, General};
use host::{Batch, Context, Precision, Qr, Status};

pub fn check<T: Float>(ctx: &Context, record: &mut dyn FnMut(String, Verdict)) {
    for case in checks::qr_cases::<T>() {
        let verdict = check_factors::<T>(ctx, case.qr(ctx), case.size(), Precision::Accurate);
        record(
            format!("qr {}", case.name),
            verdict.and_then(|()| check_solve::<T>(ctx, case.qr(ctx), case.size())),
        );
    }
    // The reduced kernel takes only large matrices, for which the emulator would need a minute.
    if size_of::<T>() == 4 && !ctx.is_emulator() {
        let qr = Qr::new(ctx).precision(Precision::Tf32);
        record("qr reduced".into(), check_factors::<T>(ctx, qr, (520, 512), Precision::Tf32));
    }
}

/// A healthy matrix, one that lacks full rank, and one that is not finite.
fn matrices<T: Float>(m: usize, n: usize) -> Vec<T> {
    let mut a = [General::Random, General::RankDeficient, General::Random]
        .map(|kind| kind.generate(m, n, 1))
        .concat();
    a[3 * m * n - 1] = T::round_from(f64::NAN);
    a
}

fn check_factors<T: Float>(
    ctx: &Context,
    qr: Qr<'_>,
    (m, n): (usize, usize),
    precision: Precision,
) -> Verdict {
    let a = matrices::<T>(m, n);
    let factor = qr.run(&Batch::from_slice(ctx, [3, m, n], &a)?)?;
    let (statuses, q, r) = (factor.statuses()?, factor.q()?.to_vec()?, factor.r()?.to_vec()?);
    if statuses != [Status::Ok, Status::Ok, Status::NotFinite] {
        return Err(format!("the statuses are {statuses:?}").into());
    }
    for ((a, q), r) in a.chunks(m * n).zip(q.chunks(m * n)).zip(r.chunks(n * n)).take(2) {
        let (error, bound) =
            (checks::qr_error(a, [q, r], [m, n, n], false), checks::qr_bound(a, m, n, precision));
        if error.by_column > bound.by_column || error.orthogonality > bound.orthogonality {
            return Err(format!("{error:.1?} is past the bound, {bound:.1?}").into());
        }
    }
    Ok(())
}

fn check_solve<T: Float>(ctx: &Context, qr: Qr<'_>, (m, n): (usize, usize)) -> Verdict {
    let (a, b) = (matrices::<T>(m, n), checks::normal::<T>(3 * m, 2));
    let solution =
        qr.solve(&Batch::from_slice(ctx, [3, m, n], &a)?, &Batch::from_slice(ctx, [3, m, 1], &b)?)?;
    let (statuses, error) =
        (solution.statuses()?, checks::least_squares_error(&a, &solution.x().to_vec()?, &b, [m, n, 1]));
    if statuses != [Status::Ok, Status::Singular, Status::NotFinite] || error > host::unstable::Bound::FLOOR {
        return Err(
            format!("the statuses of a solve are {statuses:?}, and its error is {error:.1} eps").into()
        );
    }
    Ok(())
}

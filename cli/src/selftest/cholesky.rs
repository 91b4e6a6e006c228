//! The checks of Cholesky, and of the solves with its factor.

use super::verdict::Verdict;
use checks::{Case, Float, Kind};
use host::unstable::{cholesky_error, properties, random_spd, with_tier};
use host::{Batch, Cholesky, Context, Status, Triangle};

pub fn check<T: Float>(ctx: &Context, record: &mut dyn FnMut(String, Verdict)) {
    for case in checks::cases::<T>() {
        let mut triangles = [Triangle::Lower, Triangle::Upper].into_iter();
        record(
            format!("cholesky {}", case.name),
            triangles.try_for_each(|triangle| check_case::<T>(ctx, &case, triangle)),
        );
    }
    for case in checks::solve_cases() {
        let (n, columns) = case.sizes[3];
        record(
            format!("solve {}", case.name),
            check_solve::<T>(&with_tier(ctx, case.tier), [2, n, columns], false),
        );
    }
    for shape in [[2, 5, 2], [65 * properties(ctx).multiprocessors as usize, 8, 1], [2, 20, 2]] {
        record(format!("factor and solve {}", shape[1]), check_solve::<T>(ctx, shape, true));
    }
    record("benchmark kernels".into(), check_instruments::<T>(ctx));
}

/// Factors a healthy matrix between one that is singular and one that is not finite.
fn check_case<T: Float>(ctx: &Context, case: &Case, triangle: Triangle) -> Verdict {
    let (n, size) = (case.n(), case.n() * case.n());
    let healthy = Kind::Random.generate::<T>(n, 1);
    let mut a = healthy.repeat(3);
    (a[size - 1], a[3 * size - 1]) = (T::round_from(0.0), T::round_from(f64::NAN));

    let factor = case.cholesky(ctx).triangle(triangle).run(&Batch::from_slice(ctx, [3, n, n], &a)?)?;
    let (statuses, l) = (factor.statuses()?, factor.l().to_vec()?);
    if statuses != [Status::NotPositiveDefinite { pivot: n }, Status::Ok, Status::NotFinite] {
        return Err(format!("the statuses are {statuses:?}").into());
    }
    if !l[..size].iter().chain(&l[2 * size..]).all(|&value| value.into().is_nan()) {
        return Err("a failed matrix is not NaN".into());
    }
    let l = if triangle == Triangle::Upper { checks::transposed(&l, n) } else { l };
    let (error, bound) =
        (checks::cholesky_error(&healthy, &l[size..2 * size], n), checks::bound(&healthy, n, case.precision));
    if error.plain > bound.plain || error.scaled > bound.scaled {
        return Err(
            format!("the error is {:.1} eps, past the bound of {:.1}", error.worst(), bound.worst()).into()
        );
    }
    Ok(())
}

/// Solves a batch whose first matrix fails. With a stored factor, also inverts it and takes its log-determinant.
fn check_solve<T: Float>(ctx: &Context, shape @ [count, n, columns]: [usize; 3], fused: bool) -> Verdict {
    let (healthy, b) = (Kind::Random.generate::<T>(n, 1), checks::normal::<T>(count * n * columns, 2));
    let mut a = healthy.repeat(count);
    a[0] = T::round_from(0.0);
    let (a, right) = (Batch::from_slice(ctx, [count, n, n], &a)?, Batch::from_slice(ctx, shape, &b)?);
    let mut results = Vec::new();
    if fused {
        results.push((Cholesky::new(ctx).solve(&a, &right)?, b));
    } else {
        let factor = Cholesky::new(ctx).run(&a)?;
        results.extend([(factor.solve(&right)?, b), (factor.inverse()?, checks::identity(n).repeat(count))]);
        let expected: f64 =
            factor.l().to_vec()?[n * n..2 * n * n].iter().step_by(n + 1).map(|&l| 2.0 * l.into().ln()).sum();
        let found: f64 = factor.logdet()?.to_vec()?[1].into();
        if !(0.0..=1e-5 * n as f64).contains(&(found - expected).abs()) {
            return Err(format!("the log-determinant is {found}, and not {expected}").into());
        }
    }
    for (solution, b) in results {
        let (statuses, x, last) =
            (solution.statuses()?, solution.x().to_vec()?, b.len() / count * (count - 1));
        let error = checks::solve_error(&healthy, &x[last..], &b[last..], n);
        if statuses[..2] != [Status::NotPositiveDefinite { pivot: 1 }, Status::Ok]
            || error > host::unstable::Bound::FLOOR
        {
            return Err(
                format!("the statuses start {:?}, and the error is {error:.1} eps", &statuses[..2]).into()
            );
        }
    }
    Ok(())
}

/// Has the device measure the error of a wrong factor, and compares that with the host's measure.
fn check_instruments<T: Float>(ctx: &Context) -> Verdict {
    const N: usize = 40;
    let a = random_spd::<T>(ctx, 1, N)?;
    let mut wrong = Batch::zeros(ctx, a.shape())?;
    host::unstable::measure::copy_lower((&a).into(), (&mut wrong).into())?;
    let (device, host) = (
        cholesky_error((&a).into(), (&wrong).into())?,
        checks::cholesky_error(&a.to_vec()?, &wrong.to_vec()?, N),
    );
    let agree = [device.plain / host.plain, device.scaled / host.scaled]
        .iter()
        .all(|ratio| (ratio - 1.0).abs() < 1e-9);
    if agree { Ok(()) } else { Err(format!("the device measures {device:?}, and the host {host:?}").into()) }
}

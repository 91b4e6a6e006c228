//! Every form of triangular solve and inverse.

use super::{assert_solves, upload};
use crate::cholesky::{all_nan, bits};
use checks::{Float, SolveCase, identity, normal, transposed};
use host::unstable::Bound;
use host::{Batch, Buffer, Context, Side, Status, Triangle, Triangular, View, ViewMut};

/// Well-conditioned lower triangular matrices as they are meant, and as they are stored: with NaN
/// wherever nothing may be read.
fn lower<T: Float>(count: usize, n: usize, unit: bool) -> [Vec<T>; 2] {
    let random = normal::<f64>(count * n * n, 5);
    [[0.0, 1.0], [f64::NAN; 2]].map(|[above, one]| {
        let entry = |(at, value): (usize, &f64)| match (at % n).cmp(&(at / n % n)) {
            std::cmp::Ordering::Less => value / n as f64,
            std::cmp::Ordering::Equal => {
                if unit {
                    one
                } else {
                    value + value.signum()
                }
            }
            std::cmp::Ordering::Greater => above,
        };
        random.iter().enumerate().map(entry).map(T::round_from).collect()
    })
}

pub fn forms<T: Float>(ctx: &Context, case: &SolveCase) {
    for (form, (n, columns)) in (0..16).flat_map(|form| case.sizes.map(|size| (form, size))) {
        let [upper, transpose, right, unit] = [0, 1, 2, 3].map(|bit| form >> bit & 1 == 1);
        let what = format!("upper {upper}, transpose {transpose}, right {right}, unit {unit}");
        let solver = Triangular::new(ctx).transpose(transpose).unit_diagonal(unit);
        let solver = solver.triangle(if upper { Triangle::Upper } else { Triangle::Lower }).side(if right {
            Side::Right
        } else {
            Side::Left
        });
        let turn = |values: &[T], turned: bool| if turned { transposed(values, n) } else { values.to_vec() };
        let [meant, stored] = lower::<T>(2, n, unit);
        let (a, applied) = (upload(ctx, n, n, &turn(&stored, upper)), turn(&meant, upper != transpose));

        let b = normal::<T>(2 * n * columns, 6);
        if right {
            // Row by row, X·A = B is Aᵀ·x = b.
            let solution = solver.solve(&a, &upload(ctx, columns, n, &b)).unwrap();
            let (x, turned) = (solution.x().to_vec().unwrap(), turn(&applied, true));
            assert_eq!(solution.check(), Ok(()), "{what}");
            for (row, (x, b)) in x.chunks(n).zip(b.chunks(n)).enumerate() {
                assert!(
                    checks::solve_error(&turned[row / columns * n * n..][..n * n], x, b, n) <= Bound::FLOOR,
                    "{what}"
                );
            }
        } else {
            assert_solves(&applied, &solver.solve(&a, &upload(ctx, n, columns, &b)).unwrap(), &b, &what);
        }
        if n <= 100 && form % 3 == 0 {
            let inverse = assert_solves(&applied, &solver.inverse(&a).unwrap(), &identity(n), &what);
            assert!(
                applied.iter().zip(inverse).all(|(&a, x)| a.into() != 0.0 || x.into() == 0.0),
                "{what}: not triangular"
            );
        }
    }
}

pub fn failures<T: Float>(ctx: &Context, case: &SolveCase) {
    let ((n, columns), nan) = (case.sizes[3], f64::NAN);
    let ([healthy, _], b, last) = (lower::<T>(1, n, false), normal::<T>(n * columns, 6), n * n - 1);
    let with = |values: &[T], at: usize, value: f64| {
        let mut changed = values.to_vec();
        changed[at] = T::round_from(value);
        changed
    };
    let systems = [
        (healthy.clone(), b.clone(), Status::Ok),
        (with(&healthy, 0, 0.0), b.clone(), Status::Singular),
        (with(&healthy, n / 2 * (n + 1), 0.0), vec![T::default(); b.len()], Status::Singular),
        (with(&healthy, last, T::RANGE[0]), with(&b, b.len() - 1, 1e10), Status::Singular),
        (with(&healthy, last, f64::INFINITY), b.clone(), Status::NotFinite),
        (with(&healthy, last - n + 1, nan), b.clone(), Status::NotFinite),
        (healthy.clone(), with(&b, b.len() - 1, f64::INFINITY), Status::NotFinite),
        (healthy.clone(), b.clone(), Status::Ok),
    ];
    let a = upload(ctx, n, n, &systems.iter().flat_map(|system| system.0.clone()).collect::<Vec<_>>());
    let right =
        upload(ctx, n, columns, &systems.iter().flat_map(|system| system.1.clone()).collect::<Vec<_>>());
    for transpose in [false, true] {
        let solver = Triangular::new(ctx).transpose(transpose);
        let solution = solver.solve(&a, &right).unwrap();
        assert_eq!(solution.statuses().unwrap(), systems.each_ref().map(|system| system.2));
        let message =
            "matrix 1 of 8 is singular: it lacks full rank to working precision, or the result overflows";
        assert_eq!(solution.check().unwrap_err().to_string(), message);

        let x = solution.x().to_vec().unwrap();
        let undisturbed = solver
            .solve(&upload(ctx, n, n, &healthy.repeat(8)), &upload(ctx, n, columns, &b.repeat(8)))
            .unwrap();
        assert!(all_nan(&x[b.len()..7 * b.len()]));
        assert_eq!(bits(&x[7 * b.len()..]), bits(&undisturbed.x().to_vec().unwrap()[7 * b.len()..]));
    }
}

/// In a large batch, the matrices that one warp of the epilogue reports on may fail in any pattern.
pub fn many_failures<T: Float>(ctx: &Context, count: usize) {
    let fails = |index: usize| index.is_multiple_of(7) || index / 50 % 9 == 4;
    let a: Vec<T> = (0..count).map(|index| T::round_from(if fails(index) { 0.0 } else { 2.0 })).collect();
    let b = vec![T::round_from(1.0); count];
    let solution = Triangular::new(ctx).solve(&upload(ctx, 1, 1, &a), &upload(ctx, 1, 1, &b)).unwrap();
    let (statuses, x) = (solution.statuses().unwrap(), solution.x().to_vec().unwrap());
    for index in 0..count {
        assert_eq!(statuses[index], if fails(index) { Status::Singular } else { Status::Ok }, "{index}");
        assert!(if fails(index) { x[index].into().is_nan() } else { x[index].into() == 0.5 }, "{index}");
    }
}

/// One matrix serves a batch, which is column-major with gaps and solved in place, with a dirty workspace.
pub fn layouts<T: Float>(ctx: &Context, case: &SolveCase) {
    let (n, columns) = case.sizes[3];
    let ([meant, stored], b, shape) =
        (lower::<T>(1, n, false), normal::<T>(3 * n * columns, 6), [3, n, columns]);
    let a = upload(ctx, n, n, &stored);
    assert_solves(
        &meant,
        &Triangular::new(ctx).solve(&a, &upload(ctx, n, columns, &b)).unwrap(),
        &b,
        "one for all",
    );

    let (nan, strides) = (T::round_from(f64::NAN), [(columns * (n + 2)) as isize, 1, n as isize + 2]);
    let place = |at: usize| 1 + (at / (n * columns) * columns + at % columns) * (n + 2) + at / columns % n;
    let mut memory = vec![nan; 3 * columns * (n + 2)];
    b.iter().enumerate().for_each(|(at, &value)| memory[place(at)] = value);
    let mut buffer = Buffer::from_slice(ctx, &memory).unwrap();
    let plan = Triangular::new(ctx).prepare_solve(shape).unwrap();
    let mut workspace = Buffer::from_slice(ctx, &vec![0xff; plan.workspace_bytes()]).unwrap();
    let mut status = Buffer::from_slice(ctx, &[-77; 3]).unwrap();
    let repeated = View::new(a.buffer(), 0, [3, n, n], [0, n as isize, 1]).unwrap();
    let view = ViewMut::new(&mut buffer, 1, shape, strides).unwrap();
    plan.enqueue_in_place(ctx.stream(), repeated, view, &mut workspace, &mut status).unwrap();

    let mut memory = buffer.to_vec().unwrap();
    let x: Vec<T> = (0..b.len()).map(|at| std::mem::replace(&mut memory[place(at)], nan)).collect();
    assert!(all_nan(&memory) && status.to_vec().unwrap() == [0; 3]);
    assert!(
        x.chunks(n * columns)
            .zip(b.chunks(n * columns))
            .all(|(x, b)| checks::solve_error(&meant, x, b, n) <= Bound::FLOOR)
    );
}

/// Scaling the unknowns by powers of two scales the solution and nothing else, however far apart they are.
pub fn graded<T: Float>(ctx: &Context, case: &SolveCase) {
    let (n, columns) = case.sizes[3];
    let ([l, _], b) = (lower::<T>(1, n, false), checks::normal::<T>(n * columns, 2));
    let solve = |scale: &dyn Fn(usize) -> f64| -> Vec<f64> {
        let l: Vec<T> =
            l.iter().enumerate().map(|(at, &entry)| T::round_from(entry.into() * scale(at % n))).collect();
        let (l, b) = (
            Batch::from_slice(ctx, [1, n, n], &l).unwrap(),
            Batch::from_slice(ctx, [1, n, columns], &b).unwrap(),
        );
        let x = Triangular::new(ctx).solve(&l, &b).unwrap().x().to_vec().unwrap();
        x.iter().enumerate().map(|(at, &entry)| entry.into() * scale(at / columns)).collect()
    };
    let far = 2f64.powi(if size_of::<T>() == 4 { 70 } else { 600 });
    assert_eq!(solve(&|j| if j % 2 == 0 { far } else { far.recip() }), solve(&|_| 1.0));
}

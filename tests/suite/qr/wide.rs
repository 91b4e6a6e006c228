//! The products with Q in FP16, which must assume no bound on anything.

use super::batch;
use crate::harness::{On, Suite};
use checks::{General, column_sums, normal, q_from_reflectors, widened};
use faer::Mat;
use host::unstable::{Bound, QrTier, eigh_error, qr_error, random_normal, random_symmetric, with_tier};
use host::{Batch, Buffer, Context, Eigh, Precision, Qr, Status, View, ViewMut};
use std::ops::Range;

const WIDE: QrTier = QrTier::Wide { tail: 0, sharers: 8 };
const EPS: f64 = f32::EPSILON as f64;

pub fn register(suite: &mut Suite) {
    macro_rules! add {
        ($on:expr => $($test:ident),+) => { $(suite.add(concat!("qr::wide::", stringify!($test)), $on, $test);)+ };
    }
    add!(On::Native => any_scales, three_blocks_in_any_layout, shared_rows, failures_in_any_step, no_bias, eigenvectors);
    add!(On::Gpu => large);
}

/// `Q·B` or `Qᵀ·B` for a row-major raw form and B, where B and X are then stored by columns or by rows.
fn product(
    ctx: &Context,
    (raw, tau): (&[f32], &[f32]),
    b: &[f32],
    m: usize,
    transpose: bool,
    by_columns: bool,
) -> Mat<f64> {
    let (n, columns) = (tau.len(), b.len() / m);
    let (shape, strides) =
        ([1, m, columns], if by_columns { [0, 1, m as isize] } else { [0, columns as isize, 1] });
    let place = |i: usize, j: usize| i * strides[1] as usize + j * strides[2] as usize;
    let mut stored = b.to_vec();
    (0..b.len()).for_each(|at| stored[place(at / columns, at % columns)] = b[at]);

    let plan = Qr::new(ctx).force_tier(WIDE).prepare_apply::<f32>([1, m, n], shape, transpose).unwrap();
    let [b, mut x, tau] = [&stored, &stored, tau].map(|values| Buffer::from_slice(ctx, values).unwrap());
    let (mut workspace, mut status) =
        (Buffer::zeros(ctx, plan.workspace_bytes()).unwrap(), Buffer::zeros(ctx, 1).unwrap());
    let views = (View::new(&b, 0, shape, strides).unwrap(), ViewMut::new(&mut x, 0, shape, strides).unwrap());
    plan.enqueue(ctx.stream(), (&batch(ctx, raw, m, n), &tau), views.0, views.1, &mut workspace, &mut status)
        .unwrap();
    assert_eq!(status.to_vec().unwrap(), [0]);
    let x = x.to_vec().unwrap();
    Mat::from_fn(m, columns, |i, j| x[place(i, j)].into())
}

/// Asserts that each column of both products is within the bound, relative to its own size.
fn assert_multiplies(
    ctx: &Context,
    factor @ (raw, tau): (&[f32], &[f32]),
    b: &[f32],
    m: usize,
    by_columns: bool,
) {
    let q = q_from_reflectors(raw, tau, [m, tau.len()], m);
    for (transpose, q) in [(false, q.as_ref()), (true, q.transpose())] {
        let expected = q * widened(b, m, b.len() / m);
        let errors = column_sums(&(product(ctx, factor, b, m, transpose, by_columns) - &expected));
        for (column, (error, size)) in errors.into_iter().zip(column_sums(&expected)).enumerate() {
            assert!(
                error <= Bound::FLOOR * EPS * size,
                "column {column}, {transpose}: {} eps",
                error / size / EPS
            );
        }
    }
}

/// Random reflectors whose vectors have these scales, each with a `share` of the τ that makes it orthogonal.
fn reflectors(m: usize, n: usize, scale: impl Fn(usize) -> f32, share: f64) -> (Vec<f32>, Vec<f32>) {
    let raw: Vec<f32> =
        normal::<f32>(m * n, 1).iter().enumerate().map(|(at, value)| value * scale(at % n)).collect();
    let squares = |j: usize| 1.0 + (j + 1..m).map(|i| f64::from(raw[i * n + j]).powi(2)).sum::<f64>();
    let tau = (0..n).map(|j| (2.0 * share / squares(j)) as f32).collect();
    (raw, tau)
}

/// Another library's reflectors need not have LAPACK's signs, which keep v under one. They need not be orthogonal.
fn any_scales(ctx: &Context) {
    let (m, n) = (70, 40);
    let kinds = [General::GradedColumns, General::GradedRows, General::NearUnderflow, General::NearOverflow];
    for (kind, share) in kinds.into_iter().zip([1.0, 0.5, 1.0, 0.01]) {
        let (raw, tau) = reflectors(m, n, |j| 10f32.powi(j as i32 * 7 % 25 - 12), share);
        assert_multiplies(ctx, (&raw, &tau), &kind.generate(m, 20, 2), m, false);
    }
}

/// Whole slices and edges, in aligned pairs and not.
fn three_blocks_in_any_layout(ctx: &Context) {
    for (m, columns, by_columns) in [(300, 33, true), (271, 17, true), (290, 130, false)] {
        let (raw, tau) = reflectors(m, 260, |_| 0.05, 1.0);
        assert_multiplies(ctx, (&raw, &tau), &normal(m * columns, 2), m, by_columns);
    }
}

/// Four blocks share the rows. Only one of them sees that a column is huge, and `CᵀV` of it would overflow.
fn shared_rows(ctx: &Context) {
    let (m, columns) = (1100, 3);
    let ((raw, tau), mut b) = (reflectors(m, 130, |_| 0.05, 1.0), normal::<f32>(m * columns, 2));
    (128..256).for_each(|row| b[row * columns + 1] = 2e37f32.copysign(raw[row * 130]));
    (0..m).for_each(|row| b[row * columns + 2] *= 1e-36);
    assert_multiplies(ctx, (&raw, &tau), &b, m, false);
}

/// Nothing scales or checks the input beforehand, so each step must tell an overflow from input that is not finite.
fn failures_in_any_step(ctx: &Context) {
    let n = 260;
    let with = |changes: &[(Range<usize>, usize, f32)]| {
        let mut a = normal::<f32>(n * n, 1);
        changes
            .iter()
            .for_each(|(rows, column, value)| rows.clone().for_each(|row| a[row * n + column] = *value));
        a
    };
    let (matrices, expected): (Vec<_>, Vec<_>) = [
        (with(&[(5..6, 5, f32::NAN)]), Status::NotFinite),
        (with(&[(0..n, 0, 1e38), (n - 1..n, n - 1, f32::INFINITY)]), Status::NotFinite),
        (with(&[(0..n, 0, 1e38)]), Status::Overflow),
        (with(&[(0..n, 130, 1e38)]), Status::Overflow),
        (with(&[(0..n, 130, 2e37)]), Status::Ok),
    ]
    .into_iter()
    .unzip();
    let factor = Qr::new(ctx).force_tier(WIDE).run(&batch(ctx, &matrices.concat(), n, n)).unwrap();
    assert_eq!(factor.statuses().unwrap(), expected);
}

/// Products that truncate would shrink every column, and their errors would add up over the blocks.
fn no_bias(ctx: &Context) {
    let (m, n, columns) = (if ctx.is_emulator() { 384 } else { 2048 }, 384, 16);
    let ((raw, tau), b) = (reflectors(m, n, |_| 0.05, 1.0), General::Positive.generate::<f32>(m, columns, 2));
    let norms =
        [product(ctx, (&raw, &tau), &b, m, false, true), widened(&b, m, columns)].map(|x| x.norm_l2());
    let bias = (norms[0] / norms[1] - 1.0) / EPS;
    assert!(bias.abs() < 3.0, "the bias is {bias} eps");
}

fn eigenvectors(ctx: &Context) {
    let (count, n) = if ctx.is_emulator() { (1, 140) } else { (20, 700) };
    let a = random_symmetric::<f32>(ctx, count, n).unwrap();
    let eigen = Eigh::new(&with_tier(ctx, WIDE)).run(&a).unwrap();
    let errors = eigh_error(a.view(), eigen.values(), eigen.vectors().unwrap().view()).unwrap();
    assert!(Bound::on_any_input(Precision::Accurate, n).admits_beside(errors.into(), None), "{errors:?}");
}

fn large(ctx: &Context) {
    for (shape @ [_, m, n], sharers) in
        [([300, 513, 513], 1), ([60, 1024, 1024], 2), ([1, 5000, 3001], 8), ([4, 700, 2000], 4)]
    {
        let a: Batch<f32> = random_normal(ctx, shape).unwrap();
        let factor = Qr::new(ctx).force_tier(QrTier::Wide { tail: 128, sharers }).run(&a).unwrap();
        let errors =
            qr_error(a.view(), factor.raw().view(), factor.tau(), Some(factor.q().unwrap().view())).unwrap();
        assert!(
            Bound::on_any_input(Precision::Accurate, m.min(n)).admits_beside(errors.into(), None),
            "{shape:?}: {errors:?}"
        );
    }
}

//! What users compute from the results. Errors that all have one sign add up there, though every residual is small.

use crate::harness::{On, Suite};
use checks::{row_major, widened};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use host::unstable::{Blocking, CholeskyTier};
use host::{Batch, Cholesky, Context, Triangular};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub fn register(suite: &mut Suite) {
    suite.add("bias::posterior_variance::513", On::All, |ctx| posterior_variance(ctx, 513, 48));
    for n in [1024, 2048] {
        suite.add(format!("bias::posterior_variance::{n}"), On::Gpu, move |ctx| {
            posterior_variance(ctx, n, 512)
        });
    }
    suite.add("bias::log_determinant", On::GpuAndEmulator, log_determinant);
}

/// The kernel `exp(−2d²)` between `n` random points of the unit cube, with 10⁻³ on its diagonal, and between those
/// and `columns` more.
fn gaussian_process(ctx: &Context, n: usize, columns: usize) -> [Batch<f32>; 2] {
    let random = &mut SmallRng::seed_from_u64(n as u64);
    let points: Vec<[f64; 3]> = (0..n + columns).map(|_| random.random()).collect();
    let kernel = |i: usize, j: usize| {
        let squared: f64 = (0..3).map(|axis| (points[i][axis] - points[j][axis]).powi(2)).sum();
        ((-2.0 * squared).exp() + if i == j { 1e-3 } else { 0.0 }) as f32
    };
    [(0, n), (n, columns)].map(|(first, width)| {
        let values: Vec<_> = (0..n * width).map(|at| kernel(at / width, first + at % width)).collect();
        Batch::from_slice(ctx, [1, n, width], &values).unwrap()
    })
}

/// `1 − ‖L⁻¹·k‖²` cancels to about 10⁻⁴, so it magnifies a bias in the solve. The reference has the same L.
fn posterior_variance(ctx: &Context, n: usize, columns: usize) {
    let [covariance, k] = gaussian_process(ctx, n, columns);
    let l = Cholesky::new(ctx).run(&covariance).unwrap().into_l();
    let solution = Triangular::new(ctx).solve(&l, &k).unwrap();
    let (found, mut exact) =
        (widened(&solution.x().to_vec().unwrap(), n, columns), widened(&k.to_vec().unwrap(), n, columns));
    solve_lower_triangular_in_place(
        widened(&l.to_vec().unwrap(), n, n).as_ref(),
        exact.as_mut(),
        faer::Par::Seq,
    );
    let ratio = |j: usize| (1.0 - found.col(j).squared_norm_l2()) / (1.0 - exact.col(j).squared_norm_l2());
    let mean_error = (0..columns).map(ratio).sum::<f64>() / columns as f64 - 1.0;
    assert!(mean_error.abs() < 0.01, "the variance is off by {:.2}%", 100.0 * mean_error);
}

/// The blocked driver must be as good as the persistent kernel, whose sums are short too, at any width of its panels.
fn log_determinant(ctx: &Context) {
    let (n, panel) = if ctx.is_emulator() { (450, 256) } else { (4000, 1536) };
    let [narrow, _] = gaussian_process(ctx, n, 1);
    let wide =
        Batch::from_slice(ctx, [1, n, n], &row_major(widened(&narrow.to_vec().unwrap(), n, n).as_ref()))
            .unwrap();
    let exact = Cholesky::new(ctx).run(&wide).unwrap().logdet().unwrap().to_vec().unwrap()[0];
    let error = |cholesky: Cholesky<'_>| {
        let l = cholesky.run(&narrow).unwrap().into_l().to_vec().unwrap();
        (l.iter().step_by(n + 1).map(|&pivot| 2.0 * f64::from(pivot).ln()).sum::<f64>() - exact).abs()
    };
    let blocked =
        CholeskyTier::Blocked(Blocking { panel, depth: panel, update: 64, tail: 64, look_ahead: 0 });
    let (found, persistent) = (error(Cholesky::new(ctx).force_tier(blocked)), error(Cholesky::new(ctx)));
    assert!(
        found <= (2.0 * persistent).max(0.02),
        "ln det is off by {found}, and in one kernel by {persistent}"
    );
}

//! Gaussian-process regression for a batch of length scales at once, checked against faer in f64.
//!
//! For each covariance K, the log marginal likelihood is −½·(yᵀK⁻¹y + ln det K + n·ln 2π). The device
//! factors, solves and takes determinants without waiting in between.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use host::{Batch, Cholesky, Context, View};
use std::error::Error;
use std::f64::consts::TAU;

const POINTS: usize = 150;
const NOISE: f64 = 0.01;
const LENGTH_SCALES: [f64; 8] = [0.1, 0.2, 0.4, 0.7, 1.0, 1.5, 2.5, 5.0];

fn position(i: usize) -> f64 {
    10.0 * i as f64 / POINTS as f64
}

/// A smooth function, with a rough one standing in for noise.
fn observation(i: usize) -> f64 {
    position(i).sin() + 0.5 * (2.0 * position(i)).cos() + 0.14 * ((i * i) as f64).sin()
}

fn covariance(length: f64, i: usize, j: usize) -> f64 {
    (-0.5 * ((position(i) - position(j)) / length).powi(2)).exp()
}

fn likelihood(weights: impl Iterator<Item = f64>, logdet: f64) -> f64 {
    let fit: f64 = weights.enumerate().map(|(i, weight)| observation(i) * weight).sum();
    -0.5 * (fit + logdet + POINTS as f64 * TAU.ln())
}

fn reference(length: f64) -> Result<f64, Box<dyn Error>> {
    let k = Mat::from_fn(POINTS, POINTS, |i, j| covariance(length, i, j) + if i == j { NOISE } else { 0.0 });
    let llt = k.llt(Side::Lower)?;
    let weights = llt.solve(Mat::from_fn(POINTS, 1, |i, _| observation(i)));
    Ok(likelihood(weights.col(0).iter().copied(), (0..POINTS).map(|i| 2.0 * llt.L()[(i, i)].ln()).sum()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (ctx, count) = (&Context::auto()?, LENGTH_SCALES.len());
    let matrix =
        |length| (0..POINTS * POINTS).map(move |at| covariance(length, at / POINTS, at % POINTS) as f32);
    let k = Batch::from_slice(
        ctx,
        [count, POINTS, POINTS],
        &LENGTH_SCALES.into_iter().flat_map(matrix).collect::<Vec<_>>(),
    )?;
    let y = Batch::from_slice(
        ctx,
        [1, POINTS, 1],
        &(0..POINTS).map(|i| observation(i) as f32).collect::<Vec<_>>(),
    )?;

    // The noise is a shift of the diagonal, and a stride of zero gives every matrix the same y.
    let chol = Cholesky::new(ctx).run(k.view().shifted(NOISE as f32))?;
    let weights = chol.solve(View::new(y.buffer(), 0, [count, POINTS, 1], [0, 1, 1])?)?;
    let logdets = chol.logdet()?;
    weights.check()?;

    println!("on {}\nlength scale  log likelihood     in f64  mean at 5.03", ctx.name());
    for ((length, weights), logdet) in
        LENGTH_SCALES.into_iter().zip(weights.x().to_vec()?.chunks(POINTS)).zip(logdets.to_vec()?)
    {
        let weights = || weights.iter().map(|&weight| f64::from(weight));
        let (found, expected) = (likelihood(weights(), logdet.into()), reference(length)?);
        let mean: f64 = weights()
            .enumerate()
            .map(|(i, weight)| weight * (-0.5 * ((position(i) - 5.03) / length).powi(2)).exp())
            .sum();
        println!("{length:>12} {found:>15.3} {expected:>10.3} {mean:>13.3}");
        if (found - expected).abs() > 1e-3 * expected.abs().max(100.0) {
            return Err(format!("the likelihood for length scale {length} is off").into());
        }
    }
    Ok(())
}

#[test]
fn the_example_agrees_with_its_reference() {
    main().unwrap();
}

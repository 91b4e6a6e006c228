//! Whitens a batch of covariance matrices, all of which lack full rank.
//!
//! With `C = V·Λ·Vᵀ`, the matrix `W = V·Λ^(-1/2)` turns data of covariance C into data of covariance I. There
//! are fewer samples than features here, so only the directions in which the data vary are kept.

use host::{Batch, Context, Eigh};

const GROUPS: usize = 8;
const FEATURES: usize = 60;
const SAMPLES: usize = 20;

/// A feature of a sample: a sum of waves, which is irregular enough.
fn measurement(group: usize, sample: usize, feature: usize) -> f64 {
    let (sample, feature) = ((1 + sample + group * SAMPLES) as f64, (1 + feature) as f64);
    (sample * sample * feature * 0.37).sin() + 0.5 * (sample + feature * feature).cos()
}

/// The second moments of some features, which `value(sample, feature)` gives.
fn moments(features: usize, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let entry =
        |i, j| (0..SAMPLES).map(|sample| value(sample, i) * value(sample, j)).sum::<f64>() / SAMPLES as f64;
    (0..features * features).map(|at| entry(at / features, at % features)).collect()
}

fn main() -> host::Result<()> {
    let ctx = &Context::auto()?;
    let covariances =
        (0..GROUPS).flat_map(|group| moments(FEATURES, |sample, i| measurement(group, sample, i)));
    let covariances: Vec<f32> = covariances.map(|entry| entry as f32).collect();
    let eigen = Eigh::new(ctx).run(&Batch::from_slice(ctx, [GROUPS, FEATURES, FEATURES], &covariances)?)?;
    eigen.check()?;
    let (values, vectors) =
        (eigen.values().to_vec()?, eigen.vectors().map_or(Ok(Vec::new()), Batch::to_vec)?);

    println!("group  rank  largest eigenvalue  distance of the whitened covariance from I");
    for (group, (values, vectors)) in
        values.chunks(FEATURES).zip(vectors.chunks(FEATURES * FEATURES)).enumerate()
    {
        // Eigenvalues ascend, and those that are only rounding errors come first.
        let largest = values[FEATURES - 1];
        let first = values.partition_point(|&value| value < FEATURES as f32 * f32::EPSILON * largest);
        let whitened = |sample: usize, k: usize| {
            let along =
                |i: usize| measurement(group, sample, i) * f64::from(vectors[i * FEATURES + first + k]);
            (0..FEATURES).map(along).sum::<f64>() / f64::from(values[first + k]).sqrt()
        };
        let rank = FEATURES - first;
        let distances = moments(rank, whitened)
            .into_iter()
            .enumerate()
            .map(|(at, entry)| (entry - f64::from(at % (rank + 1) == 0)).abs());
        let distance = distances.fold(0.0, f64::max);
        println!("{group:>5}  {rank:>4}  {largest:>18.3}  {distance:.1e}");
        assert!(rank == SAMPLES && distance < 1e-3);
    }
    Ok(())
}

#[test]
fn the_whitened_covariances_are_the_identity() {
    main().unwrap();
}

//! Writes the demo's input: the covariances of a Gaussian process at 200 points, for 16 length scales.

use npyz::{WriteOptions, WriterBuilder};
use std::fs::File;
use std::io::{BufWriter, Error, Result};

const POINTS: u64 = 200;
const SCALES: u64 = 16;
const NOISE: f32 = 0.01;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).ok_or(Error::other("usage: covariances FILE.npy"))?;
    let file = BufWriter::new(File::create(&path)?);
    let mut writer =
        WriteOptions::new().default_dtype().shape(&[SCALES, POINTS, POINTS]).writer(file).begin_nd()?;
    for scale in 0..SCALES {
        let length = 1.3f32.powi(scale as i32);
        for (i, j) in (0..POINTS).flat_map(|i| (0..POINTS).map(move |j| (i, j))) {
            let distance = i.abs_diff(j) as f32 / length;
            writer.push(&((-0.5 * distance * distance).exp() + if i == j { NOISE } else { 0.0 }))?;
        }
    }
    writer.finish()?;
    println!("wrote {SCALES} covariance matrices of order {POINTS} to {path}");
    Ok(())
}

//! The benchmark's shapes.

use crate::options::{Dtype, Precision, Shape};
use clap::ValueEnum;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Suite {
    /// Fifteen shapes from 4096 × 32 to 1 × 32768
    Main,
    /// Huge batches of tiny matrices
    Tiny,
    /// Orders that are no power of two, and their neighbours, alone and in batches that fill the GPU
    Odd,
    /// The main shapes up to order 8192, in f64
    F64,
    /// The largest shapes in the reduced precisions
    Reduced,
}

/// A shape, and the type and precision that its suite fixes, if it does.
#[derive(Clone, Copy)]
pub struct Work {
    pub shape: Shape,
    pub dtype: Option<Dtype>,
    pub precision: Option<Precision>,
}

impl From<Shape> for Work {
    fn from(shape: Shape) -> Self {
        Self { shape, dtype: None, precision: None }
    }
}

#[rustfmt::skip]
const MAIN: [(usize, usize); 15] = [
    (4096, 32), (1024, 64), (256, 128), (64, 256), (16, 512), (640, 512), (4, 1024), (60, 1024),
    (2, 2048), (8, 2048), (1, 4096), (2, 4096), (1, 8192), (1, 16384), (1, 32768),
];

/// Orders, each with the count that fills the GPU. An order and the one before it share a count.
#[rustfmt::skip]
const ODD: [(usize, &[usize]); 9] = [
    (16384, &[32, 33]), (4096, &[64, 65]), (2048, &[99, 100]), (2048, &[128, 129]), (512, &[256, 257]),
    (256, &[499, 500]), (256, &[512, 513]), (64, &[1000, 1001]), (8, &[3000, 3001]),
];

impl Suite {
    pub fn work(self) -> Vec<Work> {
        let work = |(count, n): (usize, usize)| Work::from(Shape { count, n });
        match self {
            Self::Main => MAIN.map(work).into(),
            Self::Tiny => [(1_000_000, 3), (262_144, 10)].map(work).into(),
            Self::Odd => {
                let rows = ODD.iter().flat_map(|&(full, orders)| [(1, orders), (full, orders)]);
                rows.flat_map(|(count, orders)| orders.iter().map(move |&n| work((count, n)))).collect()
            }
            Self::F64 => {
                let rows = MAIN.into_iter().filter(|&(_, n)| n <= 8192);
                rows.map(|row| Work { dtype: Some(Dtype::F64), ..work(row) }).collect()
            }
            Self::Reduced => {
                let modes = |n| [Precision::Tf32, Precision::Fp16].map(|precision| (n, precision));
                let rows = [8192, 16384, 32768].into_iter().flat_map(modes);
                rows.map(|(n, precision)| Work {
                    dtype: Some(Dtype::F32),
                    precision: Some(precision),
                    ..work((1, n))
                })
                .collect()
            }
        }
    }
}

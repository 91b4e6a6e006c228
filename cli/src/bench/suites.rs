//! The benchmark's shapes.

use crate::options::{Common, Dtype, Precision, Shape};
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
    /// Solves with a factor, for 1 and for n right-hand sides
    Solve,
    /// Inverses from a factor
    Inverse,
    /// Factoring and solving tiny systems in one launch
    Fused,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Cholesky,
    Solve,
    Inverse,
    FactorAndSolve,
}

/// What one row measures.
#[derive(Clone, Copy, Serialize)]
pub struct Work {
    pub suite: Option<Suite>,
    pub operation: Operation,
    #[serde(flatten)]
    pub shape: Shape,
    /// The columns of the result.
    pub columns: usize,
    pub dtype: Dtype,
    pub precision: Precision,
}

impl Work {
    pub fn cholesky(suite: Option<Suite>, shape: Shape, common: &Common) -> Self {
        let dtype = common.dtype.unwrap_or(Dtype::F32);
        Self {
            suite,
            operation: Operation::Cholesky,
            shape,
            columns: shape.n,
            dtype,
            precision: common.precision,
        }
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
    pub fn work(self, common: &Common) -> Vec<Work> {
        let work = |(count, n): (usize, usize)| Work::cholesky(Some(self), Shape { count, n }, common);
        let using = |operation, row, columns| Work {
            operation,
            columns,
            precision: Precision::Accurate,
            ..work(row)
        };
        match self {
            Self::Main => MAIN.map(work).into(),
            Self::Tiny => [(1_000_000, 3), (262_144, 10)].map(work).into(),
            Self::Odd => {
                let rows = ODD.iter().flat_map(|&(full, orders)| [(1, orders), (full, orders)]);
                rows.flat_map(|(count, orders)| orders.iter().map(move |&n| work((count, n)))).collect()
            }
            Self::Solve => {
                let both =
                    |row: (usize, usize)| [1, row.1].map(|columns| using(Operation::Solve, row, columns));
                [(4096, 32), (256, 128), (16, 512), (1, 4096)].into_iter().flat_map(both).collect()
            }
            Self::Inverse => {
                [(256, 128), (1, 4096), (1, 14336)].map(|row| using(Operation::Inverse, row, row.1)).into()
            }
            Self::Fused => vec![using(Operation::FactorAndSolve, (100_000, 6), 1)],
            Self::F64 => {
                let rows = MAIN.into_iter().filter(|&(_, n)| n <= 8192);
                rows.map(|row| Work { dtype: Dtype::F64, ..work(row) }).collect()
            }
            Self::Reduced => {
                let modes = |n| [Precision::Tf32, Precision::Fp16].map(|precision| (n, precision));
                let rows = [8192, 16384, 32768].into_iter().flat_map(modes);
                rows.map(|(n, precision)| Work { dtype: Dtype::F32, precision, ..work((1, n)) }).collect()
            }
        }
    }
}

//! The benchmark's shapes.

use super::input::Input;
use crate::options::{Common, Dtype, Factorization, Precision, Shape};
use clap::ValueEnum;
use host::unstable::dynamic::operations;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Suite {
    /// From many small matrices to one large one
    Main,
    /// Huge batches of tiny matrices
    Tiny,
    /// Orders that are no power of two, and their neighbours, alone and in batches that fill the GPU
    Odd,
    /// The main shapes up to order 8192, in f64; for the SVD, four of them
    F64,
    /// The largest shapes in the reduced precisions
    Reduced,
    /// Cholesky: solves with a factor, for 1 and for n right-hand sides. LU: factoring and solving for 1
    Solve,
    /// Cholesky: inverses from a factor. LU: factoring and inverting
    Inverse,
    /// Cholesky: factoring and solving tiny systems in one launch
    Fused,
    /// One matrix of order 768 to 4096; for QR, with Q and R formed
    Single,
    /// QR and SVD: tall matrices; for QR, with Q and R formed
    Tall,
    /// Rank-deficient, clustered, graded and mixed batches, beside random ones
    Kinds,
    /// One matrix of order 8192 or 16384; for QR, also very tall ones in f64 with Q and R formed
    Large,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Cholesky,
    Solve,
    Inverse,
    FactorAndSolve,
    Qr,
    QrWithQ,
    Eigh,
    Eigvalsh,
    Svd,
    Svdvals,
    Lu,
    LuSolve,
    LuInverse,
}

impl Operation {
    /// Its row in the library's table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cholesky => "cholesky",
            Self::Solve => "cholesky_solve",
            Self::Inverse => "cholesky_inverse",
            Self::FactorAndSolve => "factor_and_solve",
            Self::Qr => "geqrf",
            Self::QrWithQ => "qr",
            Self::Eigh => "eigh",
            Self::Eigvalsh => "eigvalsh",
            Self::Svd => "svd",
            Self::Svdvals => "svdvals",
            Self::Lu => "lu_factor",
            Self::LuSolve => "solve",
            Self::LuInverse => "inv",
        }
    }

    pub fn input_count(self) -> usize {
        operations().find(|row| row.name == self.name()).map_or(0, |row| row.inputs.len())
    }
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
    pub input: Input,
    pub dtype: Dtype,
    pub precision: Precision,
}

impl Work {
    pub fn new(factorization: Factorization, suite: Option<Suite>, shape: Shape, common: &Common) -> Self {
        let operation = match factorization {
            Factorization::Cholesky => Operation::Cholesky,
            Factorization::Qr => Operation::Qr,
            Factorization::Eigh => Operation::Eigh,
            Factorization::Eigvalsh => Operation::Eigvalsh,
            Factorization::Svd => Operation::Svd,
            Factorization::Svdvals => Operation::Svdvals,
            Factorization::Lu => Operation::Lu,
        };
        let (dtype, precision) = (common.dtype.unwrap_or(Dtype::F32), common.precision);
        Self { suite, operation, shape, columns: shape.n, input: Input::Random, dtype, precision }
    }
}

#[rustfmt::skip]
const CHOLESKY: [(usize, usize); 15] = [
    (4096, 32), (1024, 64), (256, 128), (64, 256), (16, 512), (640, 512), (4, 1024), (60, 1024),
    (2, 2048), (8, 2048), (1, 4096), (2, 4096), (1, 8192), (1, 16384), (1, 32768),
];

/// The eigendecomposition has all but the last.
const QR: [(usize, usize); 7] =
    [(20, 32), (40, 176), (40, 352), (640, 512), (60, 1024), (8, 2048), (2, 4096)];

#[rustfmt::skip]
const SVD: [(usize, usize); 10] = [
    (1_000_000, 3), (65_536, 10), (4096, 32), (1024, 64), (256, 128), (40, 352), (64, 512), (16, 1024),
    (1, 1024), (1, 4096),
];

#[rustfmt::skip]
const LU: [(usize, usize); 12] = [
    (1_000_000, 4), (262_144, 10), (4096, 32), (1024, 64), (256, 128), (64, 256), (16, 512), (640, 512),
    (60, 1024), (8, 2048), (1, 4096), (1, 16384),
];

/// Orders, each with the count that fills the GPU. An order and the one before it share a count.
#[rustfmt::skip]
const ODD: [(usize, &[usize]); 9] = [
    (16384, &[32, 33]), (4096, &[64, 65]), (2048, &[99, 100]), (2048, &[128, 129]), (512, &[256, 257]),
    (256, &[499, 500]), (256, &[512, 513]), (64, &[1000, 1001]), (8, &[3000, 3001]),
];

impl Suite {
    /// The suite's rows, of which a factorization may have none.
    pub fn work(self, factorization: Factorization, common: &Common) -> Vec<Work> {
        use Factorization::{Cholesky, Eigh, Eigvalsh, Lu, Qr, Svd, Svdvals};
        let shaped =
            |[count, m, n]: [usize; 3]| Work::new(factorization, Some(self), Shape { count, m, n }, common);
        let work = |(count, n): (usize, usize)| shaped([count, n, n]);
        let using = |operation, row, columns| Work {
            operation,
            columns,
            precision: Precision::Accurate,
            ..work(row)
        };
        let with_q = |shape| Work { operation: Operation::QrWithQ, ..shaped(shape) };
        let main = match factorization {
            Cholesky => &CHOLESKY[..],
            Qr => &QR,
            Eigh | Eigvalsh => &QR[..6],
            Svd | Svdvals => &SVD,
            Lu => &LU,
        };
        match (self, factorization) {
            (Self::Main, _) => main.iter().copied().map(work).collect(),
            (Self::Tiny, _) => [(1_000_000, 3), (262_144, 10)].map(work).into(),
            (Self::Odd, _) => {
                let rows = ODD.iter().flat_map(|&(full, orders)| [(1, orders), (full, orders)]);
                rows.flat_map(|(count, orders)| orders.iter().map(move |&n| work((count, n)))).collect()
            }
            (Self::F64, Svd | Svdvals) => [(4096, 32), (256, 128), (64, 512), (1, 1024)]
                .map(|row| Work { dtype: Dtype::F64, ..work(row) })
                .into(),
            (Self::F64, _) => main
                .iter()
                .filter(|&&(_, n)| n <= 8192)
                .map(|&row| Work { dtype: Dtype::F64, ..work(row) })
                .collect(),
            (Self::Reduced, Cholesky | Qr) => {
                let modes = |&row| [Precision::Tf32, Precision::Fp16].map(|precision| (row, precision));
                let rows = main[main.len() - 3..].iter().flat_map(modes);
                rows.map(|(row, precision)| Work { dtype: Dtype::F32, precision, ..work(row) }).collect()
            }
            (Self::Solve, Cholesky) => {
                let both =
                    |row: (usize, usize)| [1, row.1].map(|columns| using(Operation::Solve, row, columns));
                [(4096, 32), (256, 128), (16, 512), (1, 4096)].into_iter().flat_map(both).collect()
            }
            (Self::Inverse, Cholesky) => {
                [(256, 128), (1, 4096), (1, 14336)].map(|row| using(Operation::Inverse, row, row.1)).into()
            }
            (Self::Solve, Lu) => LU[..11].iter().map(|&row| using(Operation::LuSolve, row, 1)).collect(),
            (Self::Inverse, Lu) => {
                LU[..11].iter().map(|&row| using(Operation::LuInverse, row, row.1)).collect()
            }
            (Self::Fused, Cholesky) => vec![using(Operation::FactorAndSolve, (100_000, 6), 1)],
            (Self::Single, Qr) => [768, 1024, 4096].map(|n| with_q([1, n, n])).into(),
            (Self::Single, Eigh | Eigvalsh) => [768, 1024, 4096].map(|n| work((1, n))).into(),
            (Self::Tall, Qr) => [[10_000, 256, 32], [64, 2048, 128], [1, 100_000, 64]].map(with_q).into(),
            (Self::Tall, Svd | Svdvals) => [[64, 2048, 128], [1, 100_000, 64]].map(shaped).into(),
            (Self::Large, Qr) => {
                let tall = [[1, 1_000_000, 128], [1, 200_000, 512]].map(with_q);
                let doubles = [work((1, 8192)), work((1, 16384))].into_iter().chain(tall);
                [work((1, 8192))]
                    .into_iter()
                    .chain(doubles.map(|row| Work { dtype: Dtype::F64, ..row }))
                    .collect()
            }
            (Self::Large, Eigh | Eigvalsh) => {
                vec![work((1, 8192)), work((1, 16384)), Work { dtype: Dtype::F64, ..work((1, 8192)) }]
            }
            (Self::Kinds, Qr | Eigh | Eigvalsh | Svd | Svdvals) => {
                let inputs =
                    |row| Input::value_variants().iter().map(move |&input| Work { input, ..work(row) });
                let rows = match factorization {
                    Svd | Svdvals => [(65_536, 10), (4096, 32), (64, 512)],
                    _ => [(640, 512), (60, 1024), (8, 2048)],
                };
                rows.into_iter().flat_map(inputs).collect()
            }
            _ => Vec::new(),
        }
    }
}

//! Kinds of rectangular matrices, after LAPACK's test generators.

use crate::{Float, Spectrum};
use faer::Mat;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

/// A kind of matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum General {
    /// Standard normal entries.
    Random,
    /// Random singular vectors, with this spectrum and condition number.
    Prescribed(Spectrum, f64),
    /// A random matrix with the smallest norm that is promised to work.
    NearUnderflow,
    /// A random matrix with the largest.
    NearOverflow,
    /// The product of two random matrices, with a quarter of full rank.
    RankDeficient,
    /// Every other column is the one before it, changed in its last digits.
    NearlyDependent,
    /// Random within two places of the diagonal, and zero elsewhere.
    Banded,
    /// Random on and above the diagonal, so that no reflector is needed.
    Triangular,
    /// Columns scaled from 1e-25 to 1e25.
    GradedColumns,
    /// Rows scaled over twelve decades.
    GradedRows,
    /// Every third column is zero.
    ZeroColumns,
    /// All ones. What is left of a column shrinks by eps at each step, until its square underflows.
    Ones,
    /// Positive entries, for which the truncation of the tensor cores adds up.
    Positive,
    /// All zeros.
    Zero,
}

impl General {
    /// Every kind, with conditions up to the limit of `T`.
    pub fn all<T: Float>() -> Vec<Self> {
        use {General::*, Spectrum::*};
        let limit = 0.1 / T::EPS;
        let mut kinds =
            vec![Random, NearUnderflow, NearOverflow, RankDeficient, NearlyDependent, Banded, Triangular];
        kinds.extend([GradedColumns, GradedRows, ZeroColumns, Ones, Positive, Zero]);
        kinds.extend([Prescribed(Even, 2.0), Prescribed(Geometric, limit.sqrt())]);
        kinds.extend([Geometric, Clustered, OneLarge, OneSmall].map(|spectrum| Prescribed(spectrum, limit)));
        kinds
    }

    /// An m × n matrix of this kind.
    pub fn generate<T: Float>(self, m: usize, n: usize, seed: u64) -> Vec<T> {
        let (random, k) = (&mut SmallRng::seed_from_u64(seed), m.min(n));
        let mut normal = |m: usize, n: usize| Mat::<f64>::from_fn(m, n, |_, _| random.sample(StandardNormal));
        let g = match self {
            Self::RankDeficient => normal(m, k.div_ceil(4)) * normal(k.div_ceil(4), n),
            Self::Prescribed(spectrum, condition) => {
                let [u, v] = [m, n].map(|rows| normal(rows, k).qr().compute_thin_Q());
                Mat::from_fn(m, k, |i, j| u[(i, j)] * spectrum.eigenvalue(j, k, condition)) * v.transpose()
            }
            _ => normal(m, n),
        };
        let norm = g.col_iter().map(|column| column.norm_l1()).fold(0.0, f64::max);
        // A step of the golden ratio visits all the decades, in no simple order.
        let graded = |i: usize, decades: f64| 10f64.powf(decades * ((i as f64 * 0.618_034).fract() - 0.5));
        let entry = |i: usize, j: usize| match (self, g[(i, j)]) {
            (Self::NearUnderflow, g) => g / norm * (T::RANGE[0] / T::EPS),
            (Self::NearOverflow, g) => g / norm * (T::RANGE[1] * T::EPS),
            (Self::NearlyDependent, own) if j % 2 == 1 => g[(i, j - 1)] + 8.0 * T::EPS * own,
            (Self::Banded, _) if i.abs_diff(j) > 2 => 0.0,
            (Self::Triangular, _) if i > j => 0.0,
            (Self::GradedColumns, g) => g * graded(j, 50.0),
            (Self::GradedRows, g) => g * graded(i, 12.0),
            (Self::ZeroColumns, _) if j.is_multiple_of(3) => 0.0,
            (Self::Ones, _) => 1.0,
            (Self::Positive, g) => 1.0 + g.abs(),
            (Self::Zero, _) => 0.0,
            (_, g) => g,
        };
        (0..m * n).map(|at| T::round_from(entry(at / n, at % n))).collect()
    }
}

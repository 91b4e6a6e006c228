//! Kinds of symmetric positive definite matrices, after LAPACK's test generators.

use crate::Float;
use faer::Mat;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

/// How eigenvalues lie between 1 and the reciprocal of the condition number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spectrum {
    /// In equal steps.
    Even,
    /// In equal ratios.
    Geometric,
    /// Half at each end.
    Clustered,
    /// One at the top, the rest at the bottom.
    OneLarge,
    /// One at the bottom, the rest at the top.
    OneSmall,
}

/// A kind of matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The benchmark's `G·Gᵀ/n + 0.01·I`.
    Random,
    /// Random eigenvectors, with this spectrum and condition number.
    Prescribed(Spectrum, f64),
    /// A random matrix with the smallest norm that is promised to work.
    NearUnderflow,
    /// A random matrix with the largest.
    NearOverflow,
    /// `G·Gᵀ/64 + 1e-4·I`, where G has 64 columns.
    LowRank,
    /// A random matrix with rows and columns scaled over twelve decades.
    Graded,
    /// Positive entries over twelve decades, on the diagonal alone.
    Diagonal,
    /// The second difference, `[-1, 2, -1]`.
    Tridiagonal,
    /// The covariance of a Gaussian process with noise. All its entries are positive, so the
    /// truncation of the tensor cores adds up.
    Covariance,
}

impl Kind {
    /// Every kind, with conditions up to the limit of `T`.
    pub fn all<T: Float>() -> Vec<Self> {
        use {Kind::*, Spectrum::*};
        let limit = 0.1 / T::EPS;
        let mut kinds =
            vec![Random, NearUnderflow, NearOverflow, LowRank, Graded, Diagonal, Tridiagonal, Covariance];
        kinds.extend([Prescribed(Even, 2.0), Prescribed(Geometric, limit.sqrt())]);
        kinds.extend(
            [Even, Geometric, Clustered, OneLarge, OneSmall].map(|spectrum| Prescribed(spectrum, limit)),
        );
        kinds
    }

    /// A matrix of this kind, exactly symmetric.
    pub fn generate<T: Float>(self, n: usize, seed: u64) -> Vec<T> {
        let a = self.in_f64::<T>(n, &mut SmallRng::seed_from_u64(seed));
        (0..n * n).map(|at| T::round_from(a[((at / n).max(at % n), (at / n).min(at % n))])).collect()
    }

    fn in_f64<T: Float>(self, n: usize, random: &mut SmallRng) -> Mat<f64> {
        let square = |entry: &dyn Fn(usize, usize) -> f64| Mat::from_fn(n, n, entry);
        let identity = |i: usize, j: usize| f64::from(i == j);
        let mut normal =
            |columns: usize| Mat::<f64>::from_fn(n, columns, |_, _| random.sample(StandardNormal));
        let mut gram = |columns: usize, shift: f64| {
            let g = normal(columns);
            let product = &g * g.transpose();
            square(&|i, j| product[(i, j)] / columns as f64 + shift * identity(i, j))
        };
        let with_norm = |a: Mat<f64>, norm: f64| {
            let own = a.col_iter().map(|column| column.norm_l1()).fold(0.0, f64::max);
            square(&|i, j| a[(i, j)] / own * norm)
        };
        // A step of the golden ratio visits all the decades, in no simple order.
        let decades = |i: usize| 10f64.powf(12.0 * (i as f64 * 0.618_034).fract() - 6.0);
        match self {
            Self::Random => gram(n, 0.01),
            Self::NearUnderflow => with_norm(gram(n, 0.01), T::RANGE[0] / T::EPS),
            Self::NearOverflow => with_norm(gram(n, 0.01), T::RANGE[1] * T::EPS),
            Self::LowRank => gram(64, 1e-4),
            Self::Graded => {
                let a = gram(n, 0.01);
                square(&|i, j| decades(i) * a[(i, j)] * decades(j))
            }
            Self::Diagonal => square(&|i, j| decades(i) * identity(i, j)),
            Self::Tridiagonal => square(&|i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]),
            Self::Covariance => {
                let points = normal(1);
                square(&|i, j| {
                    (-0.5 * (points[(i, 0)] - points[(j, 0)]).powi(2)).exp() + 0.01 * identity(i, j)
                })
            }
            Self::Prescribed(spectrum, condition) => {
                let q = normal(n).qr().compute_Q();
                square(&|i, j| q[(i, j)] * spectrum.eigenvalue(j, n, condition)) * q.transpose()
            }
        }
    }
}

impl Spectrum {
    pub(crate) fn eigenvalue(self, index: usize, n: usize, condition: f64) -> f64 {
        let (along, small) = (index as f64 / (n.max(2) - 1) as f64, condition.recip());
        let large_if = |large: bool| if large { 1.0 } else { small };
        match self {
            Self::Even => 1.0 - along + along * small,
            Self::Geometric => small.powf(along),
            Self::Clustered => large_if(along < 0.5),
            Self::OneLarge => large_if(index == 0),
            Self::OneSmall => large_if(along < 1.0),
        }
    }
}

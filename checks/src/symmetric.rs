//! Kinds of symmetric matrices for the eigendecomposition: LAPACK's, and those with clusters.

use crate::{Float, General, Kind, Spectrum, normal, widened};
use faer::Mat;

/// A kind of matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symmetric {
    /// The benchmark's `(G + Gᵀ)/2`.
    Random,
    /// A positive definite kind.
    Definite(Kind),
    /// Random eigenvectors, with this spectrum and condition number, and every other sign turned.
    Indefinite(Spectrum, f64),
    /// `G·Gᵀ`, where G has this many columns.
    Gram(usize),
    /// Five clusters, within each of which eigenvalues are this many eps apart.
    Clusters(f64),
    /// This value on the diagonal, and zeros elsewhere.
    Identity(f64),
    /// Zeros, but for a one at the end of the diagonal.
    LastOne,
    /// The diagonal n, n − 1, …, 1.
    Descending,
    /// All ones.
    Ones,
    /// The adjacency matrix of a square grid, whose eigenvalues repeat.
    Grid,
    /// Copies of Wilkinson's matrix of order 21, joined by this value.
    GluedWilkinson(f64),
}

impl Symmetric {
    /// Every kind, with conditions up to the limit of `T`.
    pub fn all<T: Float>() -> Vec<Self> {
        use {Spectrum::*, Symmetric::*};
        let mut kinds =
            vec![Random, Gram(1), Gram(8), Clusters(0.0), Clusters(1.0), Clusters(30.0), Identity(0.0)];
        kinds.extend([
            Identity(1.0),
            LastOne,
            Descending,
            Ones,
            Grid,
            GluedWilkinson(T::EPS.sqrt()),
            GluedWilkinson(1.0),
        ]);
        kinds.extend(
            [Even, Geometric, Clustered, OneLarge].map(|spectrum| Indefinite(spectrum, T::EPS.recip())),
        );
        let definite =
            [Kind::NearUnderflow, Kind::NearOverflow, Kind::Graded, Kind::Tridiagonal, Kind::Covariance];
        kinds.into_iter().chain(definite.map(Definite)).collect()
    }

    /// A matrix of this kind, exactly symmetric.
    pub fn generate<T: Float>(self, n: usize, seed: u64) -> Vec<T> {
        let square = |entry: &dyn Fn(usize, usize) -> f64| Mat::from_fn(n, n, entry);
        let diagonal = |entry: &dyn Fn(usize) -> f64| square(&|i, j| if i == j { entry(i) } else { 0.0 });
        let with_spectrum = |eigenvalue: &dyn Fn(usize) -> f64| {
            let q = widened(&General::Random.generate::<f64>(n, n, seed), n, n).qr().compute_Q();
            square(&|i, j| q[(i, j)] * eigenvalue(j)) * q.transpose()
        };
        let a = match self {
            Self::Random => {
                let g = normal::<f64>(n * n, seed);
                square(&|i, j| 0.5 * (g[i * n + j] + g[j * n + i]))
            }
            Self::Definite(kind) => return kind.generate(n, seed),
            Self::Indefinite(spectrum, condition) => {
                with_spectrum(&|j| spectrum.eigenvalue(j, n, condition) * [1.0, -1.0][j % 2])
            }
            Self::Gram(rank) => {
                let g = widened(&normal::<f64>(n * rank, seed), n, rank);
                &g * g.transpose()
            }
            Self::Clusters(apart) => {
                with_spectrum(&|j| (j % 5) as f64 / 2.0 - 1.0 + (j / 5) as f64 * apart * T::EPS)
            }
            Self::Identity(value) => diagonal(&|_| value),
            Self::LastOne => diagonal(&|i| f64::from(i + 1 == n)),
            Self::Descending => diagonal(&|i| (n - i) as f64),
            Self::Ones => square(&|_, _| 1.0),
            Self::Grid => {
                square(&|i, j| f64::from(i == j + n.isqrt() || (i == j + 1 && !i.is_multiple_of(n.isqrt()))))
            }
            Self::GluedWilkinson(glue) => square(&|i, j| match i.abs_diff(j) {
                0 => (i % 21).abs_diff(10) as f64,
                1 => {
                    if i.is_multiple_of(21) {
                        glue
                    } else {
                        1.0
                    }
                }
                _ => 0.0,
            }),
        };
        (0..n * n).map(|at| T::round_from(a[((at / n).max(at % n), (at / n).min(at % n))])).collect()
    }
}

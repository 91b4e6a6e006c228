//! The kinds of matrices that the benchmark times.

use checks::{Float, General, Kind, Spectrum, Symmetric};
use clap::ValueEnum;
use host::unstable::{random_normal, random_symmetric};
use host::{Batch, Context, Result};
use serde::Serialize;

/// The different matrices that the host makes for a batch, which repeats them.
const DISTINCT: usize = 8;
const SPECTRA: [Spectrum; 2] = [Spectrum::Clustered, Spectrum::Geometric];
const CONDITION: f64 = 1e5;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    Random,
    /// A quarter of full rank.
    RankDeficient,
    /// Half of the spectrum at 1, and half at 10⁻⁵.
    Clustered,
    /// A spectrum that falls from 1 to 10⁻⁵ in equal ratios.
    Graded,
    /// The other four in turn.
    Mixed,
}

impl Input {
    pub fn general<T: Float>(self, ctx: &Context, shape @ [_, m, n]: [usize; 3]) -> Result<Batch<T>> {
        let [clustered, graded] = SPECTRA.map(|spectrum| General::Prescribed(spectrum, CONDITION));
        let kinds = [General::Random, General::RankDeficient, clustered, graded];
        match self {
            Self::Random => random_normal(ctx, shape),
            _ => self.repeated(ctx, shape, |kind, seed| kinds[kind].generate(m, n, seed)),
        }
    }

    pub fn symmetric<T: Float>(self, ctx: &Context, count: usize, n: usize) -> Result<Batch<T>> {
        let [clustered, graded] =
            SPECTRA.map(|spectrum| Symmetric::Definite(Kind::Prescribed(spectrum, CONDITION)));
        let kinds = [Symmetric::Random, Symmetric::Gram(n.div_ceil(4)), clustered, graded];
        match self {
            Self::Random => random_symmetric(ctx, count, n),
            _ => self.repeated(ctx, [count, n, n], |kind, seed| kinds[kind].generate(n, seed)),
        }
    }

    /// `generate` takes the place of a kind in this enum, and a seed.
    fn repeated<T: Float>(
        self,
        ctx: &Context,
        shape: [usize; 3],
        generate: impl Fn(usize, u64) -> Vec<T>,
    ) -> Result<Batch<T>> {
        let kind =
            |index: usize| if self == Self::Mixed { index % Self::Mixed as usize } else { self as usize };
        let distinct: Vec<_> =
            (0..DISTINCT.min(shape[0])).map(|index| generate(kind(index), index as u64)).collect();
        let all: Vec<&[T]> = distinct.iter().map(Vec::as_slice).cycle().take(shape[0]).collect();
        Batch::from_slice(ctx, shape, &all.concat())
    }
}

//! Finding the fastest plan for a shape by trying them all.

use super::Cholesky;
use crate::device::lock;
use crate::measure::{Timer, cholesky_error, random_spd};
use crate::{Error, Result, Scalar};

/// A plan that the tuner timed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// What the plan does, in words that may change between releases.
    pub plan: String,
    /// The median time of a call.
    pub microseconds: f64,
    /// Its error in eps. Plans that are slower than the best are not checked.
    pub error: Option<f64>,
}

/// What the tuner found.
#[derive(Clone, Debug)]
pub struct Tuning {
    ranking: Vec<Candidate>,
    best: usize,
}

impl Tuning {
    /// The fastest plan that met the accuracy bound.
    pub fn best(&self) -> &Candidate {
        &self.ranking[self.best]
    }

    /// All plans, fastest first. Any that come before the best one missed the bound.
    pub fn ranking(&self) -> &[Candidate] {
        &self.ranking
    }
}

impl Cholesky<'_> {
    /// Times the plans for `shape` on random matrices, and has the context and its clones use the best
    /// one for that shape, type and precision from now on. Results may then differ in their last bits.
    ///
    /// This waits for the device, takes from a fraction of a second to a minute, and needs room for the
    /// batch twice and for two matrices in f64. Nothing else ever tunes.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (key, [count, n, _]) = (self.shape::<T>(shape)?, shape);
        let (a, timer) = (random_spd::<T>(self.ctx, count, n)?, Timer::new(self.ctx)?);
        let with = |tier| Self { tier: Some(tier), ..self };

        let mut timed = Vec::new();
        for tier in key.candidates(self.ctx.device().properties()) {
            let microseconds = timer.time(|| with(tier).run(&a))?.0.median;
            timed.push((tier, Candidate { plan: tier.to_string(), microseconds, error: None }));
        }
        timed.sort_by(|(_, a), (_, b)| a.microseconds.total_cmp(&b.microseconds));

        let (tiers, mut ranking): (Vec<_>, Vec<_>) = timed.into_iter().unzip();

        let bound = self.precision.error_floor(n);
        let error = |index: usize| {
            let factor = with(tiers[index]).run(&a)?;
            Ok(cholesky_error(a.view(), factor.l().view().as_lower(self.triangle))?.worst())
        };
        let best = first_within(&mut ranking, bound, error)?.ok_or_else(|| {
            Error::Device(format!(
                "no plan for shape {shape:?} is within {bound} eps; run `warpfactor selftest`"
            ))
        })?;
        lock(&self.ctx.tuned).insert(key, tiers[best]);
        Ok(Tuning { ranking, best })
    }
}

/// Measures the errors of candidates in turn, until one is within the bound.
fn first_within(
    ranking: &mut [Candidate],
    bound: f64,
    error: impl Fn(usize) -> Result<f64>,
) -> Result<Option<usize>> {
    for (index, candidate) in ranking.iter_mut().enumerate() {
        if *candidate.error.insert(error(index)?) <= bound {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::{Candidate, first_within};

    #[test]
    fn faster_plans_that_miss_the_bound_are_rejected() {
        let mut ranking = vec![Candidate { plan: String::new(), microseconds: 1.0, error: None }; 4];
        let errors = [f64::INFINITY, 20.5, 3.0, 1.0];
        assert_eq!(first_within(&mut ranking, 20.0, |index| Ok(errors[index])), Ok(Some(2)));
        assert_eq!(ranking.iter().filter_map(|candidate| candidate.error).collect::<Vec<_>>(), errors[..3]);
        assert_eq!(first_within(&mut ranking, 0.5, |index| Ok(errors[index])), Ok(None));
    }
}

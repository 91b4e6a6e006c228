//! Finding the fastest plan for a shape by trying them all.

use super::Cholesky;
use crate::device::lock;
use crate::measure::{Timer, cholesky_error, random_spd};
use crate::{Error, Result, Scalar, View};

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

        let bound = self.precision.error_floor(n);
        for best in 0..timed.len() {
            let (tier, candidate) = &mut timed[best];
            let factor = with(*tier).run(&a)?;
            let l = View::from(factor.l());
            let error = cholesky_error((&a).into(), l.as_lower(self.triangle))?.worst();
            candidate.error = Some(error);
            if error <= bound {
                lock(&self.ctx.tuned).insert(key, *tier);
                return Ok(Tuning {
                    ranking: timed.into_iter().map(|(_, candidate)| candidate).collect(),
                    best,
                });
            }
        }
        Err(Error::Device(format!(
            "no plan for shape {shape:?} is within {bound} eps; run `warpfactor selftest`"
        )))
    }
}

//! Finding the fastest plan for a shape by trying them all.

use crate::measure::Timer;
use crate::{Context, Error, Result};
use std::fmt::Display;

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

/// The first of each plan.
pub(crate) fn distinct<P: PartialEq>(plans: impl Iterator<Item = P>) -> Vec<P> {
    let mut distinct = Vec::new();
    for plan in plans {
        if !distinct.contains(&plan) {
            distinct.push(plan);
        }
    }
    distinct
}

/// Times `run` with each plan, and returns the fastest whose `error` is within the bound.
pub(crate) fn rank<P: Copy + Display, R>(
    ctx: &Context,
    plans: Vec<P>,
    run: impl Fn(P) -> Result<R>,
    (error, bound): (impl Fn(R) -> Result<f64>, f64),
) -> Result<(P, Tuning)> {
    let (timer, mut timed) = (Timer::new(ctx)?, Vec::new());
    for plan in plans {
        let microseconds = timer.time(|| run(plan))?.0.median;
        timed.push((plan, Candidate { plan: plan.to_string(), microseconds, error: None }));
    }
    timed.sort_by(|(_, a), (_, b)| a.microseconds.total_cmp(&b.microseconds));

    let (plans, mut ranking): (Vec<_>, Vec<_>) = timed.into_iter().unzip();
    let best = first_within(&mut ranking, bound, |index| error(run(plans[index])?))?.ok_or_else(|| {
        Error::Device(format!("no plan for this shape is within {bound} eps; run `warpfactor selftest`"))
    })?;
    Ok((plans[best], Tuning { ranking, best }))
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

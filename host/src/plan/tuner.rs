//! Choosing a tier for a shape: by a built-in rule, or by timing them all.

use super::{Bound, Errors};
use crate::runtime::{Context, Error, Properties, Result, Timer, lock, require};
use gpu_kernels::DType;
use gpu_kernels::tile::Element;
use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;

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

/// What the tuner has found best for shapes of one kind.
type Cache<S> = HashMap<(S, DType), <S as Select>::Tier>;

/// A shape of an operation: all that the choice of its tier depends on, beside the type and the device.
pub(crate) trait Select: Copy + Eq + Hash + Send + 'static {
    /// A way to do the operation: which kernels, and their sizes.
    type Tier: Copy + PartialEq + Display + Send + 'static;

    /// The choice without tuning.
    fn built_in<T: Element>(self, device: &Properties) -> Self::Tier;

    /// The other tiers that are worth timing. They need not be distinct, or allowed.
    fn rivals<T: Element>(self, _device: &Properties) -> Vec<Self::Tier> {
        Vec::new()
    }

    /// Whether a tier can take this shape at all.
    fn allows<T: Element>(self, _tier: Self::Tier, _device: &Properties) -> bool {
        true
    }

    /// The tier that is forced, or else the tuned one, or else the built-in one.
    fn select<T: Element>(self, ctx: &Context, forced: Option<Self::Tier>) -> Result<Self::Tier> {
        let forced = forced.or_else(|| ctx.forced_tier.as_ref()?.downcast_ref().copied());
        let tuned = || {
            let caches = lock(&ctx.tuned);
            caches
                .iter()
                .find_map(|cache| cache.downcast_ref::<Cache<Self>>())?
                .get(&(self, T::DTYPE))
                .copied()
        };
        let tier = forced.or_else(tuned).unwrap_or_else(|| self.built_in::<T>(ctx.properties()));
        require!(self.allows::<T>(tier, ctx.properties()), "`{tier}` cannot take matrices of this shape");
        Ok(tier)
    }

    /// Has the context and its clones select this tier from now on.
    fn remember<T: Element>(self, ctx: &Context, tier: Self::Tier) {
        let (mut caches, key) = (lock(&ctx.tuned), (self, T::DTYPE));
        match caches.iter_mut().find_map(|cache| cache.downcast_mut::<Cache<Self>>()) {
            Some(cache) => _ = cache.insert(key, tier),
            None => caches.push(Box::new(Cache::<Self>::from([(key, tier)]))),
        }
    }

    /// Times `run` with each tier, and remembers the fastest whose `errors` are within the bound.
    fn tune<T: Element, R>(
        self,
        ctx: &Context,
        run: impl Fn(Self::Tier) -> Result<R>,
        errors: impl Fn(Self::Tier, R) -> Result<Errors>,
        bound: Bound,
    ) -> Result<Tuning> {
        let (device, timer, mut timed) = (ctx.properties(), Timer::new(ctx)?, Vec::new());
        for tier in [self.built_in::<T>(device)].into_iter().chain(self.rivals::<T>(device)) {
            if self.allows::<T>(tier, device) && timed.iter().all(|&(earlier, _)| earlier != tier) {
                let microseconds = timer.time(|| run(tier))?.0.median;
                timed.push((tier, Candidate { plan: tier.to_string(), microseconds, error: None }));
            }
        }
        timed.sort_by(|(_, a), (_, b)| a.microseconds.total_cmp(&b.microseconds));

        let (tiers, mut ranking): (Vec<_>, Vec<_>) = timed.into_iter().unzip();
        let error = |index: usize| {
            let Errors { residual, scaled_residual, orthogonality } =
                errors(tiers[index], run(tiers[index])?)?;
            let is_orthogonal = orthogonality.is_none_or(|error| error <= bound.orthogonality);
            Ok(if is_orthogonal { residual.max(scaled_residual) } else { f64::INFINITY })
        };
        let best = first_within(&mut ranking, bound.residual, error)?.ok_or_else(|| {
            let bound = bound.residual;
            Error::Device(format!("no plan for this shape is within {bound} eps; run `warpfactor selftest`"))
        })?;
        self.remember::<T>(ctx, tiers[best]);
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
    use super::{Bound, Candidate, Context, Element, Errors, Properties, Select, first_within};
    use std::time::Duration;

    /// Its tiers are the milliseconds that they take, and the built-in one is the slowest.
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    struct Sleep(u32);

    impl Select for Sleep {
        type Tier = u64;

        fn built_in<T: Element>(self, _: &Properties) -> u64 {
            60
        }

        fn rivals<T: Element>(self, _: &Properties) -> Vec<u64> {
            vec![1, 5, 5, 2]
        }

        fn allows<T: Element>(self, tier: u64, _: &Properties) -> bool {
            tier != 2
        }
    }

    #[test]
    fn the_winner_replaces_the_built_in_tier_for_its_shape_and_type_alone() {
        let (ctx, bound) = (&Context::emulator(), Bound { residual: 20.0, orthogonality: 40.0 });
        let run = |milliseconds| {
            std::thread::sleep(Duration::from_millis(milliseconds));
            Ok(())
        };
        let errors = |tier, ()| {
            Ok(Errors {
                residual: 1.0,
                scaled_residual: 1.0,
                orthogonality: Some(if tier == 1 { 41.0 } else { 1.0 }),
            })
        };
        let tuning = Sleep(0).tune::<f32, _>(ctx, run, errors, bound).unwrap();
        assert_eq!((tuning.ranking().len(), &*tuning.best().plan), (3, "5"));
        assert_eq!(Sleep(0).select::<f32>(&ctx.clone(), None), Ok(5));
        assert_eq!([Sleep(1).select::<f32>(ctx, None), Sleep(0).select::<f64>(ctx, None)], [Ok(60), Ok(60)]);
    }

    #[test]
    fn faster_plans_that_miss_the_bound_are_rejected() {
        let mut ranking = vec![Candidate { plan: String::new(), microseconds: 1.0, error: None }; 4];
        let errors = [f64::INFINITY, 20.5, 3.0, 1.0];
        assert_eq!(first_within(&mut ranking, 20.0, |index| Ok(errors[index])), Ok(Some(2)));
        assert_eq!(ranking.iter().filter_map(|candidate| candidate.error).collect::<Vec<_>>(), errors[..3]);
        assert_eq!(first_within(&mut ranking, 0.5, |index| Ok(errors[index])), Ok(None));
    }
}

//! Tuning the factorization.

use super::{Cholesky, CholeskyFactor};
use crate::device::lock;
use crate::measure::{cholesky_error, random_spd};
use crate::tuning::rank;
use crate::{Result, Scalar, Tuning};

impl Cholesky<'_> {
    /// Times the plans for `shape` on random matrices, and has the context and its clones use the best
    /// one for that shape, type and precision from now on. Results may then differ in their last bits.
    ///
    /// This waits for the device, takes from a fraction of a second to a minute, and needs room for the
    /// batch twice and for two matrices in f64. Nothing else ever tunes.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (key, [count, n, _]) = (self.shape::<T>(shape)?, shape);
        let (a, tiers) = (random_spd::<T>(self.ctx, count, n)?, key.candidates(self.ctx.properties()));
        let run = |tier| Self { tier: Some(tier), ..self }.run(&a);
        let error = |factor: CholeskyFactor<T>| {
            Ok(cholesky_error(a.view(), factor.l().view().as_lower(self.triangle))?.worst())
        };
        let (best, tuning) = rank(self.ctx, tiers, run, (error, self.precision.error_floor(n)))?;
        lock(&self.ctx.tuned.cholesky).insert(key, best);
        Ok(tuning)
    }
}

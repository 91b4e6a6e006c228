//! Retrying the matrices that are not positive definite, with a growing shift.

use super::launch::{Potrf, Settings};
use super::logdet::Summarize;
use super::select::{CholeskyTier, Shape};
use crate::ops::triangular::Copier;
use crate::plan::{Argument, Plan};
use crate::runtime::{Batch, Buffer, Result, Scalar, SpanMut, View, require};
use gpu_kernels::triangular::copy::{Args, Form};
use gpu_kernels::triangular::diagonal::Summary;
use gpu_kernels::{Shift, Typed};
use simt::{Global, Real};

/// Each try's shift is this many times the one before.
const GROWTH: f64 = 10.0;

/// How [`Cholesky::jitter`](crate::Cholesky::jitter) retries. By default the first shift is 10⁻⁶ (f32) or 10⁻⁸ (f64)
/// times the mean of the matrix's diagonal, and there are three tries, each with ten times the last shift.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Jitter {
    start: Option<f64>,
    relative: bool,
    tries: u32,
}

impl Default for Jitter {
    fn default() -> Self {
        Self { start: None, relative: true, tries: 3 }
    }
}

impl Jitter {
    /// Starts at this shift.
    pub fn absolute(start: f64) -> Self {
        Self { start: Some(start), relative: false, ..Self::default() }
    }

    /// Starts at this multiple of the mean of each matrix's diagonal.
    pub fn relative(start: f64) -> Self {
        Self { start: Some(start), ..Self::default() }
    }

    /// Sets how often a matrix is retried.
    pub fn tries(self, tries: u32) -> Self {
        Self { tries, ..self }
    }

    /// The retries of a factorization of `a`.
    pub(super) fn retry<T: Scalar>(
        self,
        settings: Settings,
        a: View<'_, T>,
        shift: Shift<T::Device>,
    ) -> Result<Retry<'_, T>> {
        let start = self.start.unwrap_or(if T::Device::DTYPE.is_double() { 1e-8 } else { 1e-6 });
        require!(
            start > 0.0 && start.is_finite(),
            "jitter must start at a positive, finite value, and not {start}"
        );
        require!(u32::try_from(a.shape()[0]).is_ok(), "jitter takes at most {} matrices at a time", u32::MAX);
        // cuBLAS's bits depend on the count, which must not depend on how many neighbours failed.
        let chunk_limit =
            if matches!(settings.tier, CholeskyTier::Blocked(_)) { 1 } else { settings.chunk_limit };
        Ok(Retry { settings: Settings { chunk_limit, ..settings }, a, shift, start, jitter: self })
    }
}

/// What the retries need of a call.
pub(super) struct Retry<'a, T: Scalar> {
    settings: Settings,
    a: View<'a, T>,
    /// The caller's own.
    shift: Shift<T::Device>,
    start: f64,
    jitter: Jitter,
}

impl<T: Scalar> Retry<'_, T> {
    /// Writes to `l` and `status` what a retry mends, and returns the jitter of each matrix.
    pub fn run(&self, l: View<'_, T>, mut status: SpanMut<'_, i32>) -> Result<Vec<T>> {
        let mut codes = status.to_vec()?;
        let mut jitter = vec![T::default(); codes.len()];
        if codes.iter().all(|&code| code <= 0) {
            return Ok(jitter);
        }
        let (shifts, mut amounts) = self.starts()?;
        for _ in 0..self.jitter.tries {
            let total = |index: usize| T::nearest(shifts[index] + amounts[index]);
            // A matrix whose diagonal has no positive mean, or that needs an infinite shift, is beyond help.
            let worth_a_try =
                |&index: &usize| codes[index] > 0 && amounts[index] > 0.0 && total(index).into().is_finite();
            let failed: Vec<usize> = (0..codes.len()).filter(worth_a_try).collect();
            if failed.is_empty() {
                break;
            }
            let totals: Vec<T> = failed.iter().map(|&index| total(index)).collect();
            for (&index, code) in failed.iter().zip(self.refactor(&failed, &totals, l)?) {
                (codes[index], jitter[index]) = (code, T::nearest(amounts[index]));
                amounts[index] *= GROWTH;
            }
        }
        status.write(&codes).map(|()| jitter)
    }

    /// For each matrix, the caller's shift and the first jitter.
    fn starts(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let (ctx, count) = (self.a.ctx, self.a.shape()[0]);
        let mut shifts = vec![T::nearest(self.shift.all.to_f64()); count];
        if !self.shift.each.is_null() {
            ctx.device().download(self.shift.each.address(), bytemuck::cast_slice_mut(&mut shifts))?;
        }
        let shifts: Vec<f64> = shifts.into_iter().map(T::into).collect();
        if !self.jitter.relative {
            return Ok((shifts, vec![self.start; count]));
        }
        let mean = Summarize::<T::Device>::load(ctx, self.a.shape(), Summary::Mean)?;
        let ([means], _) = Plan::new(ctx, mean).run(&[self.a.into()])?;
        let means = means.into_buffer::<T>();
        let amounts = means
            .to_vec()?
            .into_iter()
            .zip(&shifts)
            .map(|(mean, shift)| self.start * (mean.into() + shift))
            .collect();
        Ok((shifts, amounts))
    }

    /// Gathers some matrices, factors them with these shifts, and puts the factors back. Returns their codes.
    fn refactor(&self, indices: &[usize], shifts: &[T], l: View<'_, T>) -> Result<Vec<i32>> {
        let (ctx, [_, n, _]) = (self.a.ctx, self.a.shape());
        let picks = Buffer::from_slice(ctx, &indices.iter().map(|&index| index as u32).collect::<Vec<_>>())?;
        let (gathered, copier) = (Batch::<T>::unwritten(ctx, [indices.len(), n, n])?, Copier::load(ctx)?);
        let copy = |from: View<'_, T>, to: View<'_, T>, picks: [Global<u32>; 2]| {
            let args =
                Args { picks, ..Args::new(from.matrices(), to.matrices(), Form::Same, indices.len() as u32) };
            // SAFETY: the picks are indices of the whole batch, and `gathered` has a matrix for each.
            unsafe { copier.launch(ctx.stream(), args) }
        };
        copy(self.a, gathered.view(), [picks.global(), Global::NULL])?;
        let settings =
            Settings { shape: Shape { count: indices.len(), ..self.settings.shape }, ..self.settings };
        let (plan, shifts) =
            (Plan::new(ctx, Potrf::<T::Device>::load(ctx, settings)?), Buffer::from_slice(ctx, shifts)?);
        let ([factors], status) =
            plan.run(&[Argument::to_factor(&gathered.view().shifted(&shifts), indices.len())?])?;
        copy(factors.into_batch().view(), l, [Global::NULL, picks.global()])?;
        status.to_vec()
    }
}

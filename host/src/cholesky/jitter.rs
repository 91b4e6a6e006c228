//! Retrying the matrices that are not positive definite, with a growing shift.

use super::{Cholesky, LogdetPlan, Tier};
use crate::error::require;
use crate::triangular::Copier;
use crate::{Batch, Buffer, Input, Result, Scalar, Span, SpanMut, View, ViewMut};
use gpu_kernels::triangular::copy::{Args, Form};
use gpu_kernels::triangular::diagonal::Summary;
use simt::Global;

/// Each try's shift is this many times the one before.
const GROWTH: f64 = 10.0;

/// How [`Cholesky::jitter`] retries. By default the first shift is 10⁻⁶ (f32) or 10⁻⁸ (f64) times the
/// mean of the matrix's diagonal, and there are three tries, each with ten times the last shift.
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

    pub(super) fn retry<'a, T: Scalar>(
        self,
        cholesky: Cholesky<'a>,
        a: &Input<'a, T>,
    ) -> Result<Retry<'a, T>> {
        let (start, count) =
            (self.start.unwrap_or(if size_of::<T>() == 8 { 1e-8 } else { 1e-6 }), a.view.shape()[0]);
        require!(
            start > 0.0 && start.is_finite(),
            "jitter must start at a positive, finite value, and not {start}"
        );
        require!(u32::try_from(count).is_ok(), "jitter takes at most {} matrices at a time", u32::MAX);
        let shift = a.shift_only(count)?;
        let each = (!shift.each.is_null()).then_some(shift.each.address());
        let all = a.shift.as_ref().map_or(T::default(), |shift| shift.all);
        // cuBLAS's bits depend on the count, which must not depend on how many neighbours failed.
        let chunk_limit =
            if matches!(cholesky.tier, Some(Tier::Blocked(_))) { 1 } else { cholesky.chunk_limit };
        Ok(Retry {
            cholesky: Cholesky { chunk_limit, ..cholesky },
            a: a.view,
            each,
            all,
            start,
            jitter: self,
        })
    }
}

/// What the retries need of a call.
pub(super) struct Retry<'a, T> {
    cholesky: Cholesky<'a>,
    a: View<'a, T>,
    /// The caller's own shift: the address of one for each matrix, or the value for all.
    each: Option<u64>,
    all: T,
    start: f64,
    jitter: Jitter,
}

impl<T: Scalar> Retry<'_, T> {
    /// Mends `l` and `status` where it can, and returns the jitter of each matrix.
    pub fn run(&self, ViewMut(l): ViewMut<'_, T>, mut status: SpanMut<'_, i32>) -> Result<Vec<T>> {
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
        let (ctx, count) = (self.cholesky.ctx, self.a.shape()[0]);
        let mut shifts = vec![self.all; count];
        if let Some(address) = self.each {
            ctx.device().download(address, bytemuck::cast_slice_mut(&mut shifts))?;
        }
        let shifts: Vec<f64> = shifts.into_iter().map(T::into).collect();
        if !self.jitter.relative {
            return Ok((shifts, vec![self.start; count]));
        }
        let mut means = Buffer::<T>::unwritten(ctx, count)?;
        LogdetPlan::new(ctx, self.a.shape())?.summarize(
            ctx.stream(),
            self.a,
            (&mut means).into(),
            Summary::Mean,
        )?;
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
        let (ctx, [_, n, _]) = (self.cholesky.ctx, self.a.shape());
        let picks = Buffer::from_slice(ctx, &indices.iter().map(|&index| index as u32).collect::<Vec<_>>())?;
        let (gathered, copier) = (Batch::<T>::unwritten(ctx, [indices.len(), n, n])?, Copier::load(ctx)?);
        let copy = |from: View<'_, T>, to: View<'_, T>, picks: [Global<u32>; 2]| {
            let args =
                Args { picks, ..Args::new(from.matrices(), to.matrices(), Form::Same, indices.len() as u32) };
            // SAFETY: the picks are indices of the whole batch, and `gathered` has a matrix for each.
            unsafe { copier.launch(ctx.stream(), args) }
        };
        copy(self.a, gathered.view(), [picks.global(), Global::NULL])?;
        let factor =
            self.cholesky.run(gathered.view().shifted(Span::from(&Buffer::from_slice(ctx, shifts)?)))?;
        copy(factor.l.view(), l, [Global::NULL, picks.global()])?;
        factor.status.to_vec()
    }
}

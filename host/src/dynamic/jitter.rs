//! Cholesky with jitter as a plan. It waits for the device, so it is no [`Operation`](crate::plan::Operation).

use super::request::{Options, Request};
use crate::ops::cholesky::{Cholesky, CholeskyPlan};
use crate::plan::{AnyPlan, Argument, Operand, Signature};
use crate::runtime::{Context, Error, Result, Scalar, SpanMut, Stream};
use std::fmt;

/// Takes A, and gives L and what was added to each diagonal.
pub(super) struct WithJitter<T: Scalar> {
    first_try: CholeskyPlan<T>,
    options: Options,
    signature: Signature,
}

impl<T: Scalar> WithJitter<T> {
    pub fn prepare(request: &Request<'_>) -> Result<Self> {
        let first_try = request.cholesky().prepare::<T>(request.shapes[0])?;
        let mut signature = first_try.0.signature().clone();
        signature.outputs.push(Operand::values::<T::Device>("array of shifts", signature.count, 1));
        Ok(Self { first_try, options: request.options, signature })
    }
}

impl<T: Scalar> AnyPlan for WithJitter<T> {
    fn context(&self) -> &Context {
        self.first_try.0.context()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn workspace_bytes(&self) -> usize {
        self.first_try.workspace_bytes()
    }

    unsafe fn enqueue(
        &self,
        stream: Stream<'_>,
        arguments: &[Argument<'_>],
        workspace: Option<SpanMut<'_, u8>>,
        status: Option<SpanMut<'_, i32>>,
    ) -> Result<()> {
        let (&[a, l, added], Some(status)) = (arguments, status) else {
            return Err(Error::InvalidInput("jitter takes three arrays and the statuses".into()));
        };
        let same_statuses = SpanMut { len: self.signature.count, ..status };
        // SAFETY: the caller's promise.
        unsafe { self.first_try.0.enqueue(stream, &[a, l], workspace, Some(status)) }?;
        stream.synchronize()?;
        let Options { triangle, precision, jitter, .. } = self.options;
        let cholesky = Cholesky::new(self.context()).triangle(triangle).precision(precision);
        added.span::<T>()?.0.write(&cholesky.retry(jitter, [a.view()?, l.view()?], same_statuses)?)
    }
}

impl<T: Scalar> fmt::Display for WithJitter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.first_try.0.fmt(f)
    }
}

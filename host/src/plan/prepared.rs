//! The one plan, which runs any operation: it checks the arguments, and launches each chunk of the batch.

use super::{Argument, Array, Chunk, Chunks, Operation, Signature};
use crate::runtime::{Buffer, Context, Error, Input, Result, Scalar, SpanMut, Stream, require};
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// A plan whose type of matrices is known only at run time. It displays as the tier that it uses.
pub trait AnyPlan: fmt::Display + Send + Sync {
    /// The context that it was prepared on.
    fn context(&self) -> &Context;

    /// What it takes and gives.
    fn signature(&self) -> &Signature;

    /// The workspace that a call needs.
    fn workspace_bytes(&self) -> usize;

    /// Checks the arguments, which are the inputs and then the outputs, and enqueues the work. The workspace and the
    /// statuses may be left out where there are none.
    ///
    /// # Safety
    /// The outputs must be borrowed for writing, as a [`ViewMut`](crate::ViewMut) or a [`SpanMut`] is.
    unsafe fn enqueue(
        &self,
        stream: Stream<'_>,
        arguments: &[Argument<'_>],
        workspace: Option<SpanMut<'_, u8>>,
        status: Option<SpanMut<'_, i32>>,
    ) -> Result<()>;

    /// Allocates the outputs, their statuses and the workspace, and enqueues the work on a stream that is the
    /// context's own.
    fn allocate_and_enqueue(
        &self,
        stream: Stream<'_>,
        inputs: &[Argument<'_>],
    ) -> Result<(Vec<Array>, Buffer<i32>)> {
        let (ctx, Signature { count, outputs, has_status, .. }) = (self.context(), self.signature());
        require!(
            stream.handle == ctx.stream().handle,
            "results are allocated in the order of the context's stream"
        );
        let _current = stream.make_current()?;
        let outputs: Vec<_> =
            outputs.iter().map(|output| Array::unwritten(ctx, output)).collect::<Result<_>>()?;
        let mut status = Buffer::unwritten(ctx, if *has_status { *count } else { 0 })?;
        let mut workspace = Buffer::unwritten(ctx, self.workspace_bytes())?;
        let arguments: Vec<_> = inputs.iter().copied().chain(outputs.iter().map(Array::argument)).collect();
        // SAFETY: nothing else has the new arrays.
        unsafe {
            self.enqueue(stream, &arguments, Some((&mut workspace).into()), Some((&mut status).into()))
        }?;
        Ok((outputs, status))
    }
}

pub(crate) struct Plan<T> {
    ctx: Context,
    operation: Box<dyn Operation<T>>,
    signature: Signature,
    chunks: Chunks,
    workspace_bytes: usize,
}

impl<T: Element> Plan<T> {
    pub fn new(ctx: &Context, operation: impl Operation<T> + 'static) -> Self {
        Self::in_chunks_of(usize::MAX, ctx, Box::new(operation))
    }

    /// A plan whose chunks have at most this many matrices.
    pub fn in_chunks_of(most: usize, ctx: &Context, operation: Box<dyn Operation<T>>) -> Self {
        let (signature, limits) = (operation.signature(), operation.limits().at_most(most));
        let chunks = Chunks::new(signature.count, limits, |count| operation.workspace_bytes(count));
        let workspace_bytes =
            if chunks.size == 0 { 0 } else { operation.workspace_bytes(chunks.size as u32) };
        Self { ctx: ctx.clone(), operation, signature, chunks, workspace_bytes }
    }

    /// The first input, with its shift or its statuses. Fails if the operation takes the other.
    pub fn first_input<'a, S: Scalar>(&self, input: Input<'a, S>) -> Result<Argument<'a>> {
        match self.signature.takes_shift {
            true => Argument::to_factor(&input, self.signature.count),
            false => Argument::factors(input),
        }
    }

    /// [`AnyPlan::enqueue`], for a public plan, whose own parameters say which arguments are written.
    pub fn call<'a>(
        &self,
        stream: Stream<'_>,
        arguments: &[Argument<'_>],
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        // SAFETY: the public plans take their outputs as `ViewMut` and `SpanMut`.
        unsafe { self.enqueue(stream, arguments, Some(workspace.into()), Some(status.into())) }
    }

    /// Allocates the `N` outputs and their statuses, and enqueues on the context's stream.
    pub fn run<const N: usize>(&self, inputs: &[Argument<'_>]) -> Result<([Array; N], Buffer<i32>)> {
        let (outputs, status) = self.allocate_and_enqueue(self.ctx.stream(), inputs)?;
        let miscounted = |_| Error::InvalidInput(format!("the operation does not have {N} results"));
        Ok((outputs.try_into().map_err(miscounted)?, status))
    }

    /// The start of a span that must have `len` elements.
    fn start_of<U>(&self, span: Option<SpanMut<'_, U>>, len: usize, what: &str) -> Result<Global<U>> {
        let span = span.unwrap_or(SpanMut { ctx: &self.ctx, start: Global::NULL, len: 0 });
        span.require(&self.ctx, len, what).map(|()| span.start)
    }
}

impl<T: Element> AnyPlan for Plan<T> {
    fn context(&self) -> &Context {
        &self.ctx
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    unsafe fn enqueue(
        &self,
        stream: Stream<'_>,
        arguments: &[Argument<'_>],
        workspace: Option<SpanMut<'_, u8>>,
        status: Option<SpanMut<'_, i32>>,
    ) -> Result<()> {
        let (signature, expected) = (&self.signature, self.signature.operands().count());
        let pairs = || arguments.iter().zip(signature.operands());
        self.ctx.require_same(stream.ctx, "stream")?;
        require!(
            arguments.len() == expected,
            "the operation takes {expected} arrays, not {}",
            arguments.len()
        );
        pairs().try_for_each(|(argument, operand)| argument.require(&self.ctx, operand))?;
        let workspace = self.start_of(workspace, self.workspace_bytes, "workspace")?;
        let status =
            self.start_of(status, if signature.has_status { signature.count } else { 0 }, "status array")?;

        let _current = stream.make_current()?;
        self.chunks.each().try_for_each(|(first, count)| {
            let operands: Vec<_> =
                pairs().map(|(argument, operand)| argument.matrices(operand, first)).collect();
            let (shift, inherited) = (arguments[0].shift().skip(first), arguments[0].inherited.skip(first));
            let chunk = Chunk { operands: &operands, shift, inherited, status: status.offset(first), count };
            // SAFETY: the arguments vouch for their memory, and have the sizes that the signature names.
            unsafe { self.operation.launch(stream, chunk, workspace) }
        })
    }
}

impl<T> fmt::Display for Plan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.operation.fmt(f)
    }
}

/// Declares a public type around a [`Plan`], to which its file adds an `enqueue` with the operation's own parameters.
macro_rules! public_plan {
    ($(#[$doc:meta])* pub struct $name:ident;) => {
        $(#[$doc])*
        pub struct $name<T: $crate::runtime::Scalar>(pub(crate) $crate::plan::Plan<T::Device>);

        /// How the plan works, in words that may change between releases.
        impl<T: $crate::runtime::Scalar> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }
    };
    ($(#[$doc:meta])* pub struct $name:ident with workspace;) => {
        $crate::plan::public_plan!($(#[$doc])* pub struct $name;);

        impl<T: $crate::runtime::Scalar> $name<T> {
            /// The workspace that a call needs, which may be none. It need not be aligned or cleared.
            pub fn workspace_bytes(&self) -> usize {
                $crate::plan::AnyPlan::workspace_bytes(&self.0)
            }
        }
    };
}
pub(crate) use public_plan;

//! Loading and launching kernels: warpfactor's own, and yours.
//!
//! Write a kernel with `simt`, compile its crate with `simt-build`, and hand the table of images to
//! [`Function::load`]. The same call then runs it on a GPU or on the emulator.

use crate::device::{Call, Handle};
use crate::error::require;
use crate::{Context, Result, Stream};
use simt::warp::WARP_SIZE;
use simt::{Image, Kernel};

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub(crate) blocks: u32,
    pub(crate) threads: u32,
    pub(crate) shared_bytes: u32,
    pub(crate) cooperative: bool,
}

impl Grid {
    /// `blocks` blocks of `threads` threads, which is a whole number of warps.
    pub fn new(blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, shared_bytes: 0, cooperative: false }
    }

    /// Gives each block this much shared memory.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Runs all blocks at once, as a grid barrier needs, or fails if they do not fit.
    pub fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }
}

/// A kernel that is loaded on a device, and takes an `A`.
#[derive(Debug)]
pub struct Function<A> {
    ctx: Context,
    kernel: Kernel<A>,
    handle: Handle,
}

impl<A: Copy> Function<A> {
    /// Loads a kernel from the table that `simt-build` made of its crate. A second load costs a look-up.
    pub fn load(ctx: &Context, images: &'static [Image], kernel: Kernel<A>) -> Result<Self> {
        let architecture = ctx.properties().architecture;
        let image =
            images.iter().find(|image| image.architecture == architecture && image.name == kernel.name);
        let Some(image) = image else {
            return Err(crate::Error::InvalidInput(format!(
                "kernel {} is not among these images",
                kernel.name
            )));
        };
        Ok(Self { ctx: ctx.clone(), kernel, handle: ctx.device().load(image)? })
    }

    /// Loads one of warpfactor's own kernels.
    pub(crate) fn own(ctx: &Context, kernel: Kernel<A>) -> Result<Self> {
        Self::load(ctx, crate::IMAGES, kernel)
    }

    /// Enqueues the kernel. On the emulator it has run, or its fault is returned, when this returns.
    ///
    /// # Safety
    /// The images must have been compiled from this kernel. With this grid and argument it must stay
    /// within memory that is valid until it ends, be free of races, and reach each barrier and warp
    /// operation with all threads that take part.
    pub unsafe fn launch(&self, stream: Stream<'_>, grid: Grid, args: A) -> Result<()> {
        let Kernel { name, max_threads, body } = self.kernel;
        let Grid { blocks, threads, shared_bytes, .. } = grid;
        let shared_limit = self.ctx.properties().shared_bytes;
        self.ctx.require_same(stream.ctx, "stream")?;
        require!(
            (1..=max_threads).contains(&threads) && threads.is_multiple_of(WARP_SIZE),
            "kernel {name} takes whole warps, up to {max_threads} threads, and not {threads}"
        );
        require!(
            shared_bytes <= shared_limit,
            "kernel {name} asks for {shared_bytes} bytes of shared memory, but a block can have {shared_limit}"
        );
        if blocks == 0 {
            return Ok(());
        }
        let call = Call { name, function: self.handle, args: (&raw const args).cast(), body: &|| body(args) };
        // SAFETY: the caller's promise, and `args` is the kernel's one parameter.
        unsafe { stream.device().launch(stream.handle, grid, call) }
    }
}

//! Loading and launching kernels: warpfactor's own, and yours.
//!
//! Write a kernel with `simt`, compile its crate with `simt-build`, and hand the table of images to
//! [`Function::load`]. The same call then runs it on a GPU or on the emulator.

use super::device::interface::{Call, Handle};
use super::{Context, Error, Result, Stream, require};
use simt::warp::WARP_SIZE;
use simt::{Image, Kernel};

pub use super::device::interface::Grid;

/// warpfactor's own kernels, in the order of their architectures and then of their names.
pub(crate) static IMAGES: &[Image] = include!(concat!(env!("OUT_DIR"), "/gpu-kernels.rs"));

/// A kernel that is loaded on a device, and takes an `A`.
#[derive(Debug)]
pub struct Function<A> {
    ctx: Context,
    kernel: Kernel<A>,
    handle: Handle,
    /// Whether it is one of warpfactor's, each of which waits for the launch before it.
    is_own: bool,
}

impl<A: Copy> Function<A> {
    /// Loads a kernel from the table that `simt-build` made of its crate. A second load costs a look-up.
    pub fn load(ctx: &Context, images: &'static [Image], kernel: Kernel<A>) -> Result<Self> {
        let architecture = ctx.properties().architecture;
        let is_it = |image: &&Image| image.architecture() == architecture && image.name() == kernel.name;
        let missing = || Error::InvalidInput(format!("kernel {} is not among these images", kernel.name));
        let image = images.iter().find(is_it).ok_or_else(missing)?;
        Ok(Self { ctx: ctx.clone(), kernel, handle: ctx.device().load(image)?, is_own: false })
    }

    /// Loads the instance that one of warpfactor's own families has for a type.
    pub(crate) fn own(ctx: &Context, kernel: Option<Kernel<A>>) -> Result<Self> {
        let missing = || Error::InvalidInput("the plan has no kernel for this type and size".into());
        let kernel = kernel.ok_or_else(missing)?;
        let key = (ctx.properties().architecture as u8, kernel.name);
        let before = IMAGES.partition_point(|image| (image.architecture() as u8, image.name()) < key);
        Ok(Self { is_own: true, ..Self::load(ctx, &IMAGES[before..], kernel)? })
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
        let call = Call {
            name,
            function: self.handle,
            args: (&raw const args).cast(),
            waits: self.is_own,
            body: &|| body(args),
        };
        // SAFETY: the caller's promise, and `args` is the kernel's one parameter.
        unsafe { stream.device().launch(stream.handle, grid, call) }
    }
}

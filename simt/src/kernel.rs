//! Declaring a kernel, and what it may ask about its own compilation.

/// The typed handle of a kernel whose argument is an `A`. [`kernel!`](crate::kernel) declares one.
#[derive(Clone, Copy, Debug)]
pub struct Kernel<A> {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub max_threads: u32,
    #[doc(hidden)]
    pub body: fn(A),
}

/// Declares kernels: a [`Kernel`] constant on the CPU, and an entry of the same name on the GPU.
///
/// The argument is one `#[repr(C)]` struct of plain fields. `max_threads` and the optional
/// `min_blocks` (for each multiprocessor) are CUDA's `__launch_bounds__`. A kernel's name must be
/// unique in its crate, which enables `feature(abi_ptx)` for the GPU.
#[macro_export]
macro_rules! kernel {
    ($(
        $(#[$doc:meta])*
        $vis:vis const $name:ident: Kernel<$args:ty> = $body:expr,
            max_threads = $threads:expr $(, min_blocks = $blocks:expr)?;
    )+) => {$(
        $(#[$doc])*
        $vis const $name: $crate::Kernel<$args> =
            $crate::entry!(stringify!($name), $args, $body, $threads, 0 $(+ ($blocks))?);
    )+};
}

/// A [`Kernel`] of any name, and on the GPU its entry.
#[doc(hidden)]
#[macro_export]
macro_rules! entry {
    ($name:expr, $args:ty, $body:expr, $threads:expr, $blocks:expr) => {{
        // On the CPU this has the body compiled once, and not again in each crate that names the kernel.
        #[cfg_attr(target_arch = "nvptx64", inline(always))]
        #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
        fn __body(args: $args) {
            let body: fn($args) = $body;
            body(args)
        }

        #[cfg(target_arch = "nvptx64")]
        #[unsafe(export_name = $name)]
        extern "ptx-kernel" fn __entry(args: $args) {
            $crate::launch_bounds::<{ $threads }, { $blocks }>();
            __body(args)
        }

        $crate::Kernel { name: $name, max_threads: $threads, body: __body }
    }};
}

/// Leaves a comment that `simt-build` turns into the entry's directives.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn launch_bounds<const THREADS: u32, const BLOCKS: u32>() {
    ptx!("// launch bounds {} {}", const THREADS, const BLOCKS)
}

/// Whether this is the GPU build for [`Architecture::Sm90a`](crate::Architecture::Sm90a): for choosing launch
/// bounds. A kernel's body asks [`is_hopper`] instead, which the emulator can answer too.
pub const BUILT_FOR_HOPPER: bool = cfg!(simt_hopper);

/// Whether the kernel runs as [`Architecture::Sm90a`](crate::Architecture::Sm90a). On the GPU this is a constant,
/// so the other arm of a branch on it is never compiled.
#[inline(always)]
pub fn is_hopper() -> bool {
    bodies! {
        gpu => BUILT_FOR_HOPPER,
        emulator => crate::emulator::current().is_hopper(),
    }
}

/// Hides a loop's bound from the compiler, which otherwise unrolls every loop of a known length.
#[inline(always)]
pub fn rolled(bound: u32) -> u32 {
    bodies! {
        gpu => pure_ptx!("mov.u32 {}, {};", reg32, in(reg32) bound),
        emulator => bound,
    }
}

/// As the first statement of a loop that LLVM has left [`rolled`], keeps ptxas from unrolling it too.
#[inline(always)]
pub fn keep_rolled() {
    bodies! { gpu => ptx!(".pragma \"nounroll\";"), emulator => () }
}

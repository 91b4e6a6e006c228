//! The standard library of a CUDA kernel written in Rust.
//!
//! Every operation has two bodies, side by side: one PTX instruction for the GPU, and its emulation
//! for the CPU. So a kernel is an ordinary Rust function that `cargo test` can run, under a sanitizer,
//! on a machine with no GPU.
//!
//! ```
//! use simt::{Global, kernel, thread};
//!
//! #[repr(C)]
//! #[derive(Clone, Copy)]
//! pub struct Args {
//!     pub values: Global<f32>,
//! }
//!
//! kernel! {
//!     /// Doubles one value in each thread.
//!     pub const DOUBLE: Kernel<Args> = double, max_threads = 32;
//! }
//!
//! fn double(args: Args) {
//!     let value = args.values.at(thread::thread_idx_x());
//!     value.store(2.0 * value.load());
//! }
//! ```
//!
//! # Safety
//! Memory accesses in a kernel are safe calls. The launch is the `unsafe` step: it promises that the
//! kernel stays inside its memory, is free of races, and reaches each collective operation with all
//! the threads that it names. The emulator checks that promise.
#![cfg_attr(target_arch = "nvptx64", no_std, allow(internal_features))]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch, link_llvm_intrinsics, core_float_math))]

/// Picks an operation's body for the device that is being compiled for.
macro_rules! bodies {
    (gpu => $gpu:expr, emulator => $emulator:expr $(,)?) => {
        cfg_select! {
            target_arch = "nvptx64" => { $gpu }
            _ => { $emulator }
        }
    };
}

/// One inline PTX instruction.
#[cfg(target_arch = "nvptx64")]
macro_rules! ptx {
    ($($instruction:tt)*) => {
        // SAFETY: the instruction touches only its operands and the memory that they address, for
        // which the kernel's launch has vouched.
        unsafe { core::arch::asm!($($instruction)*, options(nostack)) }
    };
}

/// One inline PTX instruction whose result depends on its operands alone.
#[cfg(target_arch = "nvptx64")]
macro_rules! pure_ptx {
    ($instruction:expr, $class:ident $(, $($operands:tt)*)?) => {{
        let result;
        // SAFETY: the instruction touches no memory.
        unsafe {
            core::arch::asm!($instruction, out($class) result, $($($operands)*,)? options(pure, nomem, nostack))
        };
        result
    }};
}

pub mod atomic;
pub mod bulk;
pub mod copy;
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
pub mod emulator;
pub mod flag;
pub mod fp16;
mod global;
pub mod grid;
mod hardware;
mod image;
#[cfg(target_arch = "nvptx64")]
mod intrinsics;
mod kernel;
pub mod mma;
mod real;
mod shared;
pub mod thread;
pub mod warp;
pub mod wgmma;
mod word;

pub use global::Global;
pub use hardware::Architecture;
pub use image::Image;
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
pub use kernel::launch_bounds;
pub use kernel::{BUILT_FOR_HOPPER, Kernel, is_hopper, keep_rolled, rolled};
pub use real::Real;
pub use shared::Shared;
pub use word::Word;

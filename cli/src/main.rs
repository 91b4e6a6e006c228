//! The `warpfactor` command.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

/// The system's allocator, but running out of memory ends the command with a message and not with an abort.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn or_exit(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        // Neither of these allocates, and an output has no name until it is whole.
        let advice = "use a smaller file, or --dtype f32";
        let _ = writeln!(std::io::stderr(), "error: the host has no memory for {bytes} more bytes; {advice}");
        std::process::exit(2);
    }
    memory
}

// SAFETY: each function is the system's, unless it does not return.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_exit(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_exit(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_exit(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn main() -> std::process::ExitCode {
    warpfactor::run(std::env::args_os()).into()
}

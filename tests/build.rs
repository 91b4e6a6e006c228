//! Compiles the probes for the GPU, as any crate with kernels of its own would.

fn main() -> Result<(), simt_build::Error> {
    simt_build::compile("probes")
}

//! Compiles the kernels for the GPU.

fn main() -> Result<(), simt_build::Error> {
    simt_build::compile("../gpu-kernels")
}

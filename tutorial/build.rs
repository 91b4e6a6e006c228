fn main() -> Result<(), simt_build::Error> {
    simt_build::compile("kernels")
}

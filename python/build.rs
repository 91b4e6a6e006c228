//! Keeps `host`'s stand-ins for the CUDA driver's functions out of the module's exports.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,--exclude-libs,ALL");
}

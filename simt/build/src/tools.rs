//! Finds what the device build needs beyond cargo.

use crate::{Error, Result};
use std::env;
use std::path::PathBuf;
use std::process::Command;

const LIBRARY: &str = "lib/rustlib/src/rust/library";

/// A path from the environment. The build runs again when it changes.
pub fn variable(name: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Where `scripts/setup.sh` installs what the toolchain lacks.
fn cache() -> Option<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").filter(|value| !value.is_empty()).map(PathBuf::from);
    Some(base.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("warpfactor"))
}

fn rustc(argument: &str) -> Result<String> {
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg(argument).output();
    let output = output.map_err(|error| Error(format!("cannot run rustc: {error}")))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// The source of `core`, which is compiled for the GPU along with the kernels.
pub fn rust_src() -> Result<PathBuf> {
    let version = rustc("--version")?.split(' ').nth(1).unwrap_or_default().to_owned();
    let candidates = [
        variable("SIMT_RUST_SRC"),
        Some(PathBuf::from(rustc("--print=sysroot")?).join(LIBRARY)),
        cache().map(|cache| cache.join(format!("rust-src-{version}")).join(LIBRARY)),
    ];
    candidates.into_iter().flatten().find(|library| library.join("core").is_dir()).ok_or_else(|| {
        Error(format!(
            "compiling GPU kernels needs the source of Rust {version}'s standard library: run `rustup component \
             add rust-src` or warpfactor's `make setup`, or set SIMT_RUST_SRC to its `library` folder"
        ))
    })
}

/// NVIDIA's assembler, if there is one.
pub fn ptxas() -> Option<PathBuf> {
    let from_setup = cache().map(|cache| cache.join("cuda-tools/bin/ptxas"));
    variable("SIMT_PTXAS").or_else(|| {
        let runs =
            |path: &PathBuf| Command::new(path).arg("--version").output().is_ok_and(|o| o.status.success());
        from_setup.into_iter().chain([PathBuf::from("ptxas")]).find(runs)
    })
}

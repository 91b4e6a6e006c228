//! Finds what the device build needs beyond Rust.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// A path from the environment. The build runs again when it changes.
pub fn variable(name: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Where `scripts/setup.sh` installs what the toolchain lacks.
pub fn cache() -> Option<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").filter(|value| !value.is_empty()).map(PathBuf::from);
    Some(base.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("warpfactor"))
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

//! Runs a second cargo, for the GPU.
//!
//! It builds a generated crate that only depends on the kernel crate. That crate has its own
//! workspace, lock file and profile, so nothing is written beside the kernels' source.

use crate::toolchain::Toolchain;
use crate::{Architecture, Error, Result, at, write};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "nvptx64-nvidia-cuda";

const FLAGS: &[&str] = &[
    "-Ctarget-feature=+ptx80",
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
    // This pass copies barriers and shuffles into both arms of a branch, which splits the warp.
    "-Zmir-enable-passes=-JumpThreading",
    // So does LLVM with a call, unless it is told that the function may hold one.
    "-Cllvm-args=-force-attribute=convergent",
    // An array stays in registers only if the loops that index it are unrolled.
    "-Cllvm-args=-unroll-threshold=20000",
    // A call on the GPU passes its arrays through local memory.
    "-Cllvm-args=-inline-threshold=100000",
    // A loop of unknown length is meant to stay small.
    "-Cllvm-args=-unroll-runtime=false",
    // LLVM moves code out of loops and into branches with no thought for registers, and hundreds of
    // values then spill. ptxas makes the same moves where there is room for them.
    "-Cllvm-args=-opt-disable=licm,sink",
    "-Cllvm-args=-instcombine-code-sinking=false",
    "-Cllvm-args=-disable-machine-licm",
    "-Cllvm-args=-disable-machine-sink",
];

/// With those thresholds, optimising all of `core` takes minutes. What kernels use of it is optimised with them.
const UNOPTIMISED: &str = "-Cno-prepopulate-passes";

/// Variables with these prefixes configure the outer build, and must not reach the inner one.
const OUTER_SETTINGS: [&str; 5] =
    ["CARGO_PROFILE_", "CARGO_BUILD_", "CARGO_INCREMENTAL", "CARGO_MAKEFLAGS", "CLIPPY_"];

pub struct DeviceCrate {
    name: String,
    manifest: String,
    build_dir: PathBuf,
    toolchain: Toolchain,
}

impl DeviceCrate {
    pub fn new(kernels: &Path, build_dir: &Path, toolchain: Toolchain) -> Result<Self> {
        let package = package_name(kernels)?;
        let name = format!("{}_device", package.replace('-', "_"));
        let manifest = format!(
            "cargo-features = ['profile-rustflags']\n[workspace]\n[package]\nname = {name:?}\nedition = '2024'\n\
             [lib]\npath = 'lib.rs'\ncrate-type = ['staticlib']\n\
             [dependencies]\nkernels = {{ package = {package:?}, path = {kernels:?} }}\n\
             [profile.release]\nlto = 'fat'\ncodegen-units = 1\n\
             [profile.release.package.core]\nrustflags = [{UNOPTIMISED:?}]\n\
             [profile.release.package.compiler_builtins]\nrustflags = [{UNOPTIMISED:?}]\n"
        );
        Ok(Self { name, manifest, build_dir: build_dir.into(), toolchain })
    }

    /// The PTX of the whole crate.
    pub fn compile(&self, architecture: Architecture) -> Result<String> {
        let target_dir = self.build_dir.join(architecture.name);
        // Two copies of a kernel crate may share the build folder, and must not read each other's PTX.
        let copy = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.manifest);
        let folder = target_dir.join(format!("{}-{copy:016x}", self.name));
        at(&folder, fs::create_dir_all(&folder))?;
        write(&folder.join("Cargo.toml"), &self.manifest)?;
        write(&folder.join("lib.rs"), "#![no_std]\nextern crate kernels;\n")?;

        let cpu = format!("-Ctarget-cpu={}", architecture.name);
        let flags = [&[cpu.as_str()], FLAGS, architecture.flags].concat().join("\x1f");
        let Toolchain { cargo, rustc, rust_src, .. } = &self.toolchain;
        let mut command = Command::new(cargo);
        for (name, _) in env::vars_os() {
            if OUTER_SETTINGS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&folder)
            .args([
                "rustc",
                "--quiet",
                "--release",
                "--target",
                TARGET,
                "-Zbuild-std=core",
                "--",
                "--emit=asm=kernels.ptx",
            ])
            .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTC_WRAPPER", ""), ("RUSTC_WORKSPACE_WRAPPER", "")])
            .envs([("CARGO_TARGET_DIR", &target_dir), ("CARGO_BUILD_BUILD_DIR", &target_dir)])
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
            .envs([("RUSTC", rustc), ("__CARGO_TESTS_ONLY_SRC_ROOT", rust_src)]);
        let output = at(cargo, command.output())?;
        if !output.status.success() {
            let (log, advice) = (String::from_utf8_lossy(&output.stderr), self.toolchain.advice());
            return Err(Error(format!(
                "the kernels do not compile for {}:\n{log}{advice}",
                architecture.name
            )));
        }

        self.watch_sources(&target_dir.join(TARGET).join(format!("release/lib{}.d", self.name)))?;
        let ptx = folder.join("kernels.ptx");
        at(&ptx, fs::read_to_string(&ptx))
    }

    /// Has the outer build run again when a file changes that the inner one read.
    fn watch_sources(&self, dep_info: &Path) -> Result<()> {
        let rule = at(dep_info, fs::read_to_string(dep_info))?.replace("\\ ", "\0");
        for source in rule.split_whitespace().skip(1).map(|path| PathBuf::from(path.replace('\0', " "))) {
            if !source.starts_with(&self.build_dir) && !source.starts_with(&self.toolchain.rust_src) {
                println!("cargo::rerun-if-changed={}", source.display());
            }
        }
        Ok(())
    }
}

fn package_name(folder: &Path) -> Result<String> {
    let path = folder.join("Cargo.toml");
    println!("cargo::rerun-if-changed={}", path.display());
    let manifest: toml::Table = at(&path, fs::read_to_string(&path))?
        .parse()
        .map_err(|error| Error(format!("{}: {error}", path.display())))?;
    let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
    name.map(String::from).ok_or_else(|| Error(format!("{} names no package", path.display())))
}

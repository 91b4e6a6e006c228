//! Runs a second cargo, for the GPU.
//!
//! It builds a generated crate that only depends on the kernel crate. That crate has its own
//! workspace, lock file and profile, so nothing is written beside the kernels' source.

use crate::cache::{Cache, Compiled, hash};
use crate::toolchain::Toolchain;
use crate::{Architecture, Error, Result, at, write};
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
    kernels: PathBuf,
    package: String,
    /// The features that are compiled one at a time. `None` stands for the crate as it is.
    families: Vec<Option<String>>,
    /// The text of the crate's manifest and of those above it, one of which may be its workspace's.
    manifests: Vec<String>,
    build_dir: PathBuf,
    toolchain: Toolchain,
}

impl DeviceCrate {
    pub fn new(kernels: &Path, build_dir: &Path, toolchain: Toolchain) -> Result<Self> {
        let path = kernels.join("Cargo.toml");
        println!("cargo::rerun-if-changed={}", path.display());
        let manifest: toml::Table = at(&path, fs::read_to_string(&path))?
            .parse()
            .map_err(|error| Error(format!("{}: {error}", path.display())))?;
        let entry =
            |keys: &[&str]| keys[1..].iter().try_fold(manifest.get(keys[0])?, |table, key| table.get(key));
        let package = entry(&["package", "name"]).and_then(toml::Value::as_str);
        let package = package.ok_or_else(|| Error(format!("{} names no package", path.display())))?.into();

        let by_feature = entry(&["package", "metadata", "simt", "build-by-feature"]);
        let features = entry(&["features", "default"]).filter(|_| by_feature == Some(&true.into()));
        let families = features.and_then(toml::Value::as_array).map_or(vec![None], |features| {
            features.iter().map(|feature| feature.as_str().map(String::from)).collect()
        });

        let mut manifests = Vec::new();
        for text in
            kernels.ancestors().filter_map(|folder| fs::read_to_string(folder.join("Cargo.toml")).ok())
        {
            manifests.push(text);
            if manifests.last().is_some_and(|text| text.contains("[workspace")) {
                break;
            }
        }
        let (kernels, build_dir) = (kernels.into(), build_dir.into());
        Ok(Self { kernels, package, families, manifests, build_dir, toolchain })
    }

    /// The PTX of each family. The outer build runs again when a file changes that any of them is made of.
    pub fn compile(&self, architecture: Architecture) -> Result<Vec<String>> {
        let compile = |family: &Option<String>| {
            let name =
                format!("{}_{}", self.package, family.as_deref().unwrap_or("device")).replace('-', "_");
            let settings = hash((&self.manifests, &self.toolchain.version, flags(architecture)));
            let stem = self.build_dir.join(architecture.name).join(&name);
            let compiled = Cache { stem, kernels: &self.kernels, settings }
                .get_or_compile(|| self.run_cargo(architecture, &name, family.as_deref()))?;
            compiled.sources.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
            Ok(compiled.ptx)
        };
        self.families.iter().map(compile).collect()
    }

    fn manifest(&self, name: &str, family: Option<&str>) -> String {
        let Self { package, kernels, .. } = self;
        let features = family
            .map_or(String::new(), |family| format!(", default-features = false, features = [{family:?}]"));
        format!(
            "cargo-features = ['profile-rustflags']\n[workspace]\n[package]\nname = {name:?}\nedition = '2024'\n\
             [lib]\npath = 'lib.rs'\ncrate-type = ['staticlib']\n\
             [dependencies]\nkernels = {{ package = {package:?}, path = {kernels:?}{features} }}\n\
             [profile.release]\nlto = 'fat'\ncodegen-units = 1\n\
             [profile.release.package.core]\nrustflags = [{UNOPTIMISED:?}]\n\
             [profile.release.package.compiler_builtins]\nrustflags = [{UNOPTIMISED:?}]\n"
        )
    }

    fn run_cargo(&self, architecture: Architecture, name: &str, family: Option<&str>) -> Result<Compiled> {
        let (target_dir, manifest) = (self.build_dir.join(architecture.name), self.manifest(name, family));
        // Two copies of a kernel crate may share the build folder, and must not read each other's PTX.
        let folder = target_dir.join(format!("{name}-{:016x}", hash(&manifest)));
        at(&folder, fs::create_dir_all(&folder))?;
        write(&folder.join("Cargo.toml"), manifest)?;
        write(&folder.join("lib.rs"), "#![no_std]\nextern crate kernels;\n")?;

        let Toolchain { cargo, rustc, rust_src, .. } = &self.toolchain;
        let mut command = Command::new(cargo);
        for (name, _) in env::vars_os() {
            if OUTER_SETTINGS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&folder)
            .args(["rustc", "--quiet", "--release", "--target", TARGET, "-Zbuild-std=core"])
            .args(["--", "--emit=asm=kernels.ptx"])
            .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTC_WRAPPER", ""), ("RUSTC_WORKSPACE_WRAPPER", "")])
            .envs([("CARGO_TARGET_DIR", &target_dir), ("CARGO_BUILD_BUILD_DIR", &target_dir)])
            .env("CARGO_ENCODED_RUSTFLAGS", flags(architecture))
            .envs([("RUSTC", rustc), ("__CARGO_TESTS_ONLY_SRC_ROOT", rust_src)]);
        let output = at(cargo, command.output())?;
        if !output.status.success() {
            let (log, advice) = (String::from_utf8_lossy(&output.stderr), self.toolchain.advice());
            return Err(Error(format!(
                "the kernels do not compile for {}:\n{log}{advice}",
                architecture.name
            )));
        }

        let (ptx, dep_info) =
            (folder.join("kernels.ptx"), target_dir.join(format!("{TARGET}/release/lib{name}.d")));
        Ok(Compiled { ptx: at(&ptx, fs::read_to_string(&ptx))?, sources: self.sources(&dep_info)? })
    }

    /// The files that cargo read, other than the standard library's and the generated ones.
    fn sources(&self, dep_info: &Path) -> Result<Vec<PathBuf>> {
        let rule = at(dep_info, fs::read_to_string(dep_info))?.replace("\\ ", "\0");
        let paths = rule.split_whitespace().skip(1).map(|path| PathBuf::from(path.replace('\0', " ")));
        let others = [&self.build_dir, &self.toolchain.rust_src];
        Ok(paths.filter(|path| !others.iter().any(|folder| path.starts_with(folder))).collect())
    }
}

/// As `CARGO_ENCODED_RUSTFLAGS` takes them.
fn flags(architecture: Architecture) -> String {
    let cpu = format!("-Ctarget-cpu={}", architecture.name);
    [&[cpu.as_str()], FLAGS, architecture.flags].concat().join("\x1f")
}

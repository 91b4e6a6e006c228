//! Chooses the Rust that compiles the kernels.
//!
//! The device build uses unstable features, which any release may change. `rust-toolchain.toml` pins the release
//! only inside a checkout: `cargo install --git` and a git dependency are built with the user's own.

use crate::tools::{cache, variable};
use crate::{Error, Result};
use std::env;
use std::path::PathBuf;
use std::process::Command;

/// The release that the kernels are tested with.
const PINNED: &str = concat!(env!("CARGO_PKG_RUST_VERSION"), ".0");

const LIBRARY: &str = "lib/rustlib/src/rust/library";

pub struct Toolchain {
    pub cargo: PathBuf,
    pub rustc: PathBuf,
    /// The source of `core`, which is compiled for the GPU along with the kernels.
    pub rust_src: PathBuf,
    pub version: String,
}

impl Toolchain {
    /// The pinned release, if it runs this build or rustup has it. Otherwise the user's own, which may well work.
    pub fn choose() -> Result<Self> {
        let own =
            ["cargo", "rustc"].map(|tool| env::var_os(tool.to_uppercase()).unwrap_or(tool.into()).into());
        match Self::inspect(own) {
            Ok(own) if own.version == PINNED => Ok(own),
            own => pinned_tools().and_then(|tools| Self::inspect(tools).ok()).map_or(own, Ok),
        }
    }

    fn inspect([cargo, rustc]: [PathBuf; 2]) -> Result<Self> {
        let ask = |question: &str| {
            answer(Command::new(&rustc).arg(question))
                .ok_or_else(|| Error(format!("cannot run `{} {question}`", rustc.display())))
        };
        let version = ask("--version")?.split(' ').nth(1).unwrap_or_default().to_owned();
        let candidates = [
            variable("SIMT_RUST_SRC"),
            Some(PathBuf::from(ask("--print=sysroot")?).join(LIBRARY)),
            cache().map(|cache| cache.join(format!("rust-src-{version}")).join(LIBRARY)),
        ];
        match candidates.into_iter().flatten().find(|library| library.join("core").is_dir()) {
            Some(rust_src) => Ok(Self { cargo, rustc, rust_src, version }),
            None => Err(Error(format!(
                "compiling GPU kernels needs the source of the standard library, which Rust {version} lacks here. {} \
                 Without rustup, set SIMT_RUST_SRC to the source's `library` folder.",
                install_advice()
            ))),
        }
    }

    /// What to add to a compiler's error, which another release than the pinned one may have caused.
    pub fn advice(&self) -> String {
        if self.version == PINNED {
            return String::new();
        }
        format!(
            "This is Rust {}, and GPU kernels are tested with {PINNED}. {}",
            self.version,
            install_advice()
        )
    }
}

fn install_advice() -> String {
    format!(
        "Run `rustup toolchain install {PINNED} --profile minimal --component rust-src`, and build again."
    )
}

/// Cargo and rustc of the pinned release. A build never downloads them.
fn pinned_tools() -> Option<[PathBuf; 2]> {
    let [cargo, rustc] = ["cargo", "rustc"].map(|tool| {
        answer(
            Command::new("rustup")
                .args(["which", "--toolchain", PINNED, tool])
                .env("RUSTUP_AUTO_INSTALL", "0"),
        )
    });
    Some([cargo?.into(), rustc?.into()])
}

/// What a command prints, if it succeeds.
fn answer(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

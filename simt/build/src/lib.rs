//! Compiles a crate of `simt` kernels for the GPU, with rustc's own `nvptx64` back end.
//!
//! In `build.rs`:
//! ```no_run
//! simt_build::compile("../kernels")?;
//! # Ok::<(), simt_build::Error>(())
//! ```
//! In the crate that launches the kernels, with the name of the kernel crate's folder:
//! ```text
//! static IMAGES: &[simt::Image] = include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
//! ```
//!
//! Each kernel becomes a module of its own, for sm_80 and for sm_90a, so a program loads only what it
//! uses. Where ptxas is found the table holds machine code too, and the driver need not compile.
//! Both are stored compressed.
//!
//! A large crate can put each family of kernels behind a default feature, and have each compiled by itself. An
//! edit then recompiles only the families that read the file:
//! ```toml
//! [package.metadata.simt]
//! build-by-feature = true
//! ```
//!
//! The kernels are compiled by Rust 1.95.0 wherever rustup has it, whichever release builds the rest.
//!
//! | variable | meaning |
//! |---|---|
//! | `SIMT_RUST_SRC` | the `library` folder of rust-src, if the toolchain lacks that component |
//! | `SIMT_PTXAS` | the ptxas to use; by default the one from set-up, or else the one on `PATH` |
//! | `SIMT_BUILD_DIR` | where the device build is kept; by default in `OUT_DIR` |

mod assemble;
mod cache;
mod cargo;
mod ptx;
mod sources;
mod toolchain;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io, thread};

/// Why kernels could not be compiled.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A build script's `main` prints its error with `Debug`, so that shows the plain message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

type Result<T> = std::result::Result<T, Error>;

/// Names the file in an I/O error.
fn at<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| Error(format!("{}: {error}", path.display())))
}

/// Writes a file unless it already holds `content`, which keeps later builds incremental.
fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content.as_ref()) {
        Ok(())
    } else {
        at(path, fs::write(path, content))
    }
}

#[derive(Clone, Copy)]
struct Architecture {
    /// As rustc and ptxas spell it.
    name: &'static str,
    /// As `simt::Architecture` spells it.
    variant: &'static str,
    flags: &'static [&'static str],
}

/// In the order of `simt::Architecture`.
const ARCHITECTURES: [Architecture; 2] = [
    Architecture { name: "sm_80", variant: "Sm80", flags: &[] },
    Architecture { name: "sm_90a", variant: "Sm90a", flags: &["--cfg=simt_hopper"] },
];

/// Compiles the kernel crate in `folder`, and writes the table of its images to `OUT_DIR/FOLDER.rs`.
pub fn compile(folder: impl AsRef<Path>) -> Result<()> {
    let folder = at(folder.as_ref(), folder.as_ref().canonicalize())?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error("call this from a build script".into()))?);
    let build_dir = tools::variable("SIMT_BUILD_DIR").unwrap_or_else(|| out.join("simt"));
    let device_crate = cargo::DeviceCrate::new(&folder, &build_dir, toolchain::Toolchain::choose()?)?;
    let ptxas = tools::ptxas();

    // Builds of other profiles may share these folders, and run at the same time.
    let lock = |folder: &Path| -> Result<fs::File> {
        let turn = at(folder, fs::create_dir_all(folder).and_then(|()| fs::File::open(folder)))?;
        at(folder, turn.lock()).map(|()| turn)
    };
    let images = out.join(&*name);

    let assemble_for = |architecture: Architecture| -> Result<BTreeMap<String, String>> {
        let (copies, assembled) = (
            images.join(architecture.name),
            build_dir.join(architecture.name).join("assembled").join(&*name),
        );
        at(&copies, fs::create_dir_all(&copies))?;
        let _turn = lock(&assembled)?;
        // A kernel that is behind no feature comes with every family.
        let mut modules = BTreeMap::new();
        for family in device_crate.compile(architecture)? {
            modules.extend(ptx::split(&family)?.into_iter().map(|module| (module.name, module.ptx)));
        }
        for (kernel, ptx) in &modules {
            let stem = assembled.join(kernel);
            assemble::assemble(ptxas.as_deref(), architecture, ptx, &stem)?;
            for extension in assemble::FILES {
                write(
                    &copies.join(kernel).with_extension(extension),
                    at(&stem, fs::read(stem.with_extension(extension)))?,
                )?;
            }
        }
        Ok(modules)
    };
    let modules = side_by_side(ARCHITECTURES, assemble_for)?;

    let (kept, kernels) = (
        build_dir.join("sources").join(&*name),
        modules.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>(),
    );
    let _turn = lock(&kept)?;
    side_by_side([0, 1], |first| {
        kernels.iter().skip(first).step_by(2).try_for_each(|&kernel| {
            let texts: Vec<_> =
                modules.iter().map(|all| all.get(kernel).map_or("", String::as_str)).collect();
            write(&images.join(kernel).with_extension("lzma"), sources::compress(&texts, &kept.join(kernel))?)
        })
    })?;
    write(&out.join(format!("{name}.rs")), table(&images, &kernels, &modules))
}

fn side_by_side<I: Send, R: Send>(items: [I; 2], work: impl Fn(I) -> Result<R> + Sync) -> Result<Vec<R>> {
    thread::scope(|scope| {
        let threads = items.map(|item| scope.spawn(|| work(item)));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// The expression that includes the files in `images`, in the order of the architectures and then of the names.
fn table(images: &Path, kernels: &BTreeSet<&String>, modules: &[BTreeMap<String, String>]) -> String {
    let (mut sources, mut rows) = (String::new(), String::new());
    for (index, &kernel) in kernels.iter().enumerate() {
        let ptx = images.join(kernel).with_extension("lzma");
        let _ = writeln!(sources, "static PTX_{index}: &[u8] = include_bytes!({ptx:?});");
    }
    for (architecture, own) in ARCHITECTURES.iter().zip(modules) {
        for (index, &kernel) in kernels.iter().enumerate().filter(|(_, kernel)| own.contains_key(**kernel)) {
            let [_, _, cubin, report] = assemble::FILES
                .map(|extension| images.join(architecture.name).join(kernel).with_extension(extension));
            let _ = writeln!(
                rows,
                "::simt::Image::new({kernel:?}, ::simt::Architecture::{}, PTX_{index}, include_bytes!({cubin:?}), include_str!({report:?})),",
                architecture.variant
            );
        }
    }
    format!(
        "{{\n{sources}// SAFETY: these are the compilers' own outputs.\n#[allow(unsafe_code, unused_unsafe)]\n\
         const TABLE: &[::simt::Image] = unsafe {{ &[\n{rows}] }};\nTABLE\n}}\n"
    )
}

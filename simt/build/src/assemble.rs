//! Turns a module's PTX into machine code, and compresses that.

use crate::{Architecture, Error, Result, at, write};
use std::fs;
use std::path::Path;
use std::process::Command;

/// The extensions of a module's files: PTX, machine code, that compressed, and ptxas's report.
pub const FILES: [&str; 4] = ["ptx", "cubin", "cubin.deflate", "txt"];

/// Higher levels take much longer, and save little.
const DEFLATE_LEVEL: u8 = 6;

/// Writes the [`FILES`] at `stem`, unless they are up to date. With no ptxas, only the PTX holds anything.
pub fn assemble(ptxas: Option<&Path>, architecture: Architecture, ptx: &str, stem: &Path) -> Result<()> {
    let [source, cubin, small_cubin, report] = FILES.map(|kind| stem.with_extension(kind));
    let heading = ptxas.map(|ptxas| format!("{}\n", ptxas.display()));
    let holds =
        |path: &Path, test: &dyn Fn(&str) -> bool| fs::read_to_string(path).is_ok_and(|text| test(&text));
    let is_assembled =
        heading.as_ref().is_some_and(|heading| holds(&report, &|old| old.starts_with(heading)));
    if is_assembled && small_cubin.exists() && holds(&source, &|old| old == ptx) {
        return Ok(());
    }
    // The report is emptied first and written last, so an interrupted build is not taken for a finished one.
    write(&report, "").and(write(&source, ptx))?;
    let Some((ptxas, heading)) = ptxas.zip(heading) else {
        return write(&cubin, "").and(write(&small_cubin, ""));
    };
    let mut command = Command::new(ptxas);
    let output =
        at(ptxas, command.args(["-v", "-arch", architecture.name, "-o"]).args([&cubin, &source]).output())?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(Error(format!(
            "{} rejects {}:\n{log}It must be from CUDA 12 or later.",
            ptxas.display(),
            source.display()
        )));
    }
    write(&small_cubin, deflate(&at(&cubin, fs::read(&cubin))?))?;
    write(&report, heading + &log)
}

/// Machine code is unpacked in a program's first call, and DEFLATE is quick at that.
fn deflate(bytes: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec(bytes, DEFLATE_LEVEL)
}

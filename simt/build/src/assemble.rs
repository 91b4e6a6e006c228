//! Turns a module's PTX into machine code, and compresses both.

use crate::{Architecture, Error, Result, at, write};
use lzma_rust2::{LzmaOptions, LzmaWriter};
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

/// The extensions of a module's files: PTX, machine code, those two compressed, and ptxas's report.
pub const FILES: [&str; 5] = ["ptx", "cubin", "ptx.lzma", "cubin.deflate", "txt"];

/// Higher levels take much longer, and save little.
const DEFLATE_LEVEL: u8 = 6;
const LZMA_PRESET: u32 = 6;

/// Writes the [`FILES`] at `stem`, unless they are up to date. With no ptxas, only those of the PTX hold anything.
pub fn assemble(ptxas: Option<&Path>, architecture: Architecture, ptx: &str, stem: &Path) -> Result<()> {
    let [source, cubin, small_source, small_cubin, report] = FILES.map(|kind| stem.with_extension(kind));
    let heading = ptxas.map(|ptxas| format!("{}\n", ptxas.display()));
    let holds =
        |path: &Path, test: &dyn Fn(&str) -> bool| fs::read_to_string(path).is_ok_and(|text| test(&text));
    let is_assembled =
        heading.as_ref().is_some_and(|heading| holds(&report, &|old| old.starts_with(heading)));
    if is_assembled && small_source.exists() && small_cubin.exists() && holds(&source, &|old| old == ptx) {
        return Ok(());
    }
    // LLVM puts two lines of comment around each inline instruction.
    let code: String =
        ptx.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
    // The report is emptied first and written last, so an interrupted build is not taken for a finished one.
    write(&report, "").and(write(&source, ptx))?;
    write(&small_source, at(&source, lzma(&code))?)?;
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

/// PTX is unpacked only to be compiled, which takes far longer. So it gets the format that packs it smallest.
fn lzma(text: &str) -> io::Result<Vec<u8>> {
    let options = LzmaOptions::with_preset(LZMA_PRESET);
    let mut writer = LzmaWriter::new_use_header(Vec::new(), &options, Some(text.len() as u64))?;
    writer.write_all(text.as_bytes())?;
    writer.finish()
}

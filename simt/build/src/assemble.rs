//! Turns a module's PTX into machine code.

use crate::{Architecture, Error, Result, at, write};
use std::fs;
use std::path::Path;
use std::process::Command;

/// Writes `STEM.ptx`, `STEM.cubin` and ptxas's report `STEM.txt`. With no ptxas, the last two are empty.
pub fn assemble(ptxas: Option<&Path>, architecture: Architecture, ptx: &str, stem: &Path) -> Result<()> {
    let [source, cubin, report] = ["ptx", "cubin", "txt"].map(|extension| stem.with_extension(extension));
    let Some(ptxas) = ptxas else {
        return write(&source, ptx).and(write(&cubin, "")).and(write(&report, ""));
    };
    let heading = format!("{}\n", ptxas.display());
    let holds =
        |path: &Path, test: &dyn Fn(&str) -> bool| fs::read_to_string(path).is_ok_and(|text| test(&text));
    if holds(&source, &|old| old == ptx) && holds(&report, &|old| old.starts_with(&heading)) {
        return Ok(());
    }
    // The report is emptied first and written last, so an interrupted build is not taken for a finished one.
    write(&report, "").and(write(&source, ptx))?;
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
    write(&report, heading + &log)
}

//! Compresses a kernel's PTX for all architectures as one text. They are so alike that the second takes a tenth of the first.

use crate::{Result, at, cache, write};
use lzma_rust2::{LzmaOptions, LzmaWriter};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Higher ones take much longer, and save little.
const PRESET: u32 = 6;

/// Returns the compressed modules with a NUL between them, and keeps those at `stem` for the next build.
pub fn compress(modules: &[&str], stem: &Path) -> Result<Vec<u8>> {
    // LLVM puts two lines of comment around each inline instruction.
    let code = |ptx: &&str| -> String {
        ptx.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
    };
    let ([packed, stamp], hash) =
        (["lzma", "hash"].map(|kind| stem.with_extension(kind)), cache::hash(modules).to_string());
    if !(packed.exists() && fs::read_to_string(&stamp).is_ok_and(|old| old == hash)) {
        // The stamp is emptied first and written last, so an interrupted build is not taken for a finished one.
        write(&stamp, "")?;
        write(&packed, at(&packed, lzma(&modules.iter().map(code).collect::<Vec<_>>().join("\0")))?)?;
        write(&stamp, hash)?;
    }
    at(&packed, fs::read(&packed))
}

/// PTX is unpacked only to be compiled, which takes far longer. So it gets the format that packs it smallest.
fn lzma(text: &str) -> io::Result<Vec<u8>> {
    let mut writer =
        LzmaWriter::new_use_header(Vec::new(), &LzmaOptions::with_preset(PRESET), Some(text.len() as u64))?;
    writer.write_all(text.as_bytes())?;
    writer.finish()
}

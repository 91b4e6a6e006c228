//! An output that appears whole or not at all: it is written beside its place, and renamed into it.

use super::{Stored, invalid, matrix_market, named, npy};
use crate::failure::Result;
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub struct Output {
    path: PathBuf,
    shape: Vec<usize>,
    is_npy: bool,
}

impl Output {
    /// Checks, before any work is done, that matrices of this shape can be written here.
    pub fn create(path: &Path, shape: &[usize]) -> Result<Self> {
        let check = || {
            let is_npy = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
                Some("npy") => true,
                Some("mtx") if shape.iter().rev().skip(2).all(|&length| length == 1) => false,
                Some("mtx") => {
                    return Err(invalid(
                        "a Matrix Market file holds one matrix; write a batch to .npy".into(),
                    ));
                }
                _ => return Err(invalid("an output's name must end in .npy or .mtx".into())),
            };
            if fs::metadata(path).is_ok_and(|old| !old.is_file()) {
                return Err(invalid("this exists and is not a file".into()));
            }
            // Through a link, it is the link's target that gets replaced.
            let output =
                Self { path: path.canonicalize().unwrap_or(path.into()), shape: shape.into(), is_npy };
            output.temporary().map(|_| output)
        };
        named(path, check())
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        let folder =
            self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let permissions =
            fs::metadata(&self.path).map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let file =
            tempfile::Builder::new().prefix(".warpfactor").permissions(permissions).tempfile_in(folder);
        file.map_err(|error| invalid(format!("cannot write in {}: {}", folder.display(), error.kind())))
    }

    pub fn write<T: Stored>(self, values: &[T]) -> Result<()> {
        let write = || {
            let file = self.temporary()?;
            let mut writer = BufWriter::new(file.as_file());
            match self.shape[..] {
                [.., rows, columns] if !self.is_npy => {
                    matrix_market::write(&mut writer, rows, columns, values)
                }
                [rows] if !self.is_npy => matrix_market::write(&mut writer, rows, 1, values),
                _ => npy::write(&mut writer, &self.shape, values),
            }?;
            writer.flush()?;
            drop(writer);
            file.as_file().sync_all()?;
            file.persist(&self.path).map(drop).map_err(io::Error::from)
        };
        named(&self.path, write())
    }
}

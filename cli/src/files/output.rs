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
            let in_folder =
                folder(path).canonicalize().map(|folder| folder.join(path.file_name().unwrap_or_default()));
            let output = Self {
                path: path.canonicalize().or(in_folder).unwrap_or(path.into()),
                shape: shape.into(),
                is_npy,
            };
            output.temporary().map(|_| output)
        };
        named(path, check())
    }

    /// The same for those of several outputs that are asked for, which must be different files.
    pub fn create_all<const N: usize>(
        wanted: [(&Option<PathBuf>, Vec<usize>); N],
    ) -> Result<[Option<Self>; N]> {
        let mut outputs = [const { None::<Self> }; N];
        for (index, (path, shape)) in wanted.into_iter().enumerate() {
            let Some(path) = path else { continue };
            let output = Self::create(path, &shape)?;
            if outputs.iter().flatten().any(|other| other.path == output.path) {
                return named(path, Err(invalid("two outputs cannot go to one file".into())));
            }
            outputs[index] = Some(output);
        }
        Ok(outputs)
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        let folder = folder(&self.path);
        let permissions =
            fs::metadata(&self.path).map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let file =
            tempfile::Builder::new().prefix(".warpfactor").permissions(permissions).tempfile_in(folder);
        file.map_err(|error| invalid(format!("cannot write in {}: {}", folder.display(), error.kind())))
    }

    pub fn write<T: Stored>(self, values: &[T]) -> Result<()> {
        Self::write_all([Some(self)], [values])
    }

    /// Puts no output in its place until all are written.
    pub fn write_all<T: Stored, const N: usize>(outputs: [Option<Self>; N], values: [&[T]; N]) -> Result<()> {
        let wanted =
            outputs.iter().zip(values).filter_map(|(output, values)| output.as_ref().zip(Some(values)));
        let written = wanted.map(|(output, values)| Ok((output.write_beside(values)?, &output.path)));
        let written: Vec<_> = written.collect::<Result<_>>()?;
        written
            .into_iter()
            .try_for_each(|(file, path)| named(path, file.persist(path).map(drop).map_err(io::Error::from)))
    }

    fn write_beside<T: Stored>(&self, values: &[T]) -> Result<NamedTempFile> {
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
            file.as_file().sync_all().map(|()| file)
        };
        named(&self.path, write())
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

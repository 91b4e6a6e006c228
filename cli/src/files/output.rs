//! An output that appears whole or not at all: it is written as a draft, and renamed into its place.

use super::draft::{Draft, folder};
use super::messages::{invalid, named};
use super::number::Written;
use super::{matrix_market, npy, table};
use crate::failure::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Npy,
    MatrixMarket,
    Table { separator: char },
}

pub struct Output {
    path: PathBuf,
    shape: Vec<usize>,
    format: Format,
    is_packed: bool,
}

impl Output {
    /// Checks, before any work is done, that matrices of this shape can be written here.
    pub fn create(path: &Path, shape: &[usize]) -> Result<Self> {
        let check = || {
            let name = path.to_string_lossy().to_lowercase();
            let format = Format::of(name.strip_suffix(".gz").unwrap_or(&name), shape)?;
            match fs::metadata(path) {
                Ok(old) if !old.is_file() => return Err(invalid("this exists and is not a file".into())),
                Ok(old) if old.permissions().readonly() => {
                    return Err(invalid("this exists and is read-only".into()));
                }
                _ => {}
            }
            // Through a link, it is the link's target that gets replaced.
            let in_folder =
                folder(path).canonicalize().map(|folder| folder.join(path.file_name().unwrap_or_default()));
            let path = path.canonicalize().or(in_folder).unwrap_or(path.into());
            Draft::new(&path).map(|_| Self {
                path,
                shape: shape.into(),
                format,
                is_packed: name.ends_with(".gz"),
            })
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

    pub fn write<T: Written>(self, values: &[T]) -> Result<()> {
        Self::write_all([Some(self)], [values])
    }

    /// Puts no output in its place until all are written.
    pub fn write_all<T: Written, const N: usize>(
        outputs: [Option<Self>; N],
        values: [&[T]; N],
    ) -> Result<()> {
        Self::persist(outputs.iter().zip(values).filter_map(|(output, values)| Self::drafted(output, values)))
    }

    /// The same for two outputs of different types.
    pub fn write_both(
        [first, second]: [Option<Self>; 2],
        a: &[impl Written],
        b: &[impl Written],
    ) -> Result<()> {
        Self::persist(Self::drafted(&first, a).into_iter().chain(Self::drafted(&second, b)))
    }

    fn drafted<'a>(output: &'a Option<Self>, values: &[impl Written]) -> Option<Result<(Draft, &'a Path)>> {
        output.as_ref().map(|output| Ok((named(&output.path, output.draft(values))?, &*output.path)))
    }

    fn persist<'a>(drafts: impl Iterator<Item = Result<(Draft, &'a Path)>>) -> Result<()> {
        let (drafts, mut names) = (drafts.collect::<Result<Vec<_>>>()?, Vec::new());
        for (draft, path) in drafts {
            names.push((named(path, draft.name_beside(path))?, path));
        }
        names
            .into_iter()
            .try_for_each(|(name, path)| named(path, name.persist(path).map_err(io::Error::from)))
    }

    fn draft<T: Written>(&self, values: &[T]) -> io::Result<Draft> {
        let draft = Draft::new(&self.path)?;
        if self.is_packed {
            let mut packer = GzEncoder::new(&draft.file, Compression::fast());
            self.encode(&mut packer, values).and_then(|()| packer.try_finish())?;
        } else {
            self.encode(&mut &draft.file, values)?;
        }
        draft.file.sync_all().map(|()| draft)
    }

    fn encode<T: Written>(&self, to: &mut dyn Write, values: &[T]) -> io::Result<()> {
        let mut to = BufWriter::with_capacity(1 << 16, to);
        let [rows, columns] = match self.shape[..] {
            [.., rows, columns] => [rows, columns],
            _ => [values.len(), 1],
        };
        match self.format {
            Format::Npy => npy::write(&mut to, &self.shape, values),
            Format::MatrixMarket => matrix_market::write(&mut to, rows, columns, values),
            Format::Table { separator } => table::write(&mut to, separator, columns, values),
        }?;
        to.flush()
    }
}

impl Format {
    /// The format that a name asks for, if it can hold an array of this shape.
    fn of(name: &str, shape: &[usize]) -> io::Result<Self> {
        let format = match name.rsplit_once('.').unwrap_or_default().1 {
            "npy" => return Ok(Self::Npy),
            "mtx" => Self::MatrixMarket,
            "csv" => Self::Table { separator: ',' },
            "tsv" => Self::Table { separator: '\t' },
            _ => {
                return Err(invalid(
                    "an output's name must end in .npy, .mtx, .csv or .tsv, perhaps with .gz".into(),
                ));
            }
        };
        if shape.iter().rev().skip(2).any(|&length| length != 1) {
            return Err(invalid("a text file holds one matrix; write a batch to .npy".into()));
        }
        if format != Self::MatrixMarket && shape.contains(&0) {
            return Err(invalid("a table cannot hold an empty matrix; write it to .npy or .mtx".into()));
        }
        Ok(format)
    }
}

//! Opening a file of matrices: its format, told by its content, and the limits on its size.

use super::messages::{invalid, named};
use super::number::Stored;
use super::table::{self, Labels, Table};
use super::{compression, matrix_market, npy};
use crate::failure::Result;
use crate::options::Dtype;
use crate::terminal;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

/// The most elements that a file's matrices may have when dense: one matrix of order 65,536.
const MAX_ELEMENTS: usize = 1 << 32;

/// Enough of a file to tell its format.
const START_BYTES: u64 = 4096;

/// What a command can use of a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Squares,
    Matrices,
    /// Matrices, or one vector, which counts as a column.
    Vectors,
}

/// A file whose header has been read.
pub struct Input {
    path: PathBuf,
    reader: Box<dyn BufRead>,
    shape: Vec<usize>,
    format: Format,
}

enum Format {
    Npy(npy::Header),
    MatrixMarket(matrix_market::Header),
    Table(Table),
}

impl Input {
    pub fn open(path: &Path, labels: Labels, wanted: Wanted) -> Result<Self> {
        let open = || {
            let file = File::open(path)?;
            let size =
                Some(file.metadata()?).filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
            Self::from_reader(path, file, size, labels, wanted)
        };
        let input = named(path, open())?;
        if let Format::Table(table) = &input.format
            && let Some(skipped) = table.skipped()
        {
            terminal::warn(&format!("note: {}: {skipped} taken as labels", path.display()));
        }
        Ok(input)
    }

    /// The same for an operation that takes only square matrices.
    pub fn open_squares(path: &Path, labels: Labels, operation: &str) -> Result<Self> {
        let input = Self::open(path, labels, Wanted::Squares)?;
        let [_, rows, columns] = input.batch_shape();
        let misfit =
            || invalid(format!("{operation} needs square matrices, but the file holds {rows} × {columns}"));
        named(path, if rows == columns { Ok(input) } else { Err(misfit()) })
    }

    pub(super) fn from_reader(
        path: &Path,
        file: impl Read + 'static,
        size: Option<u64>,
        labels: Labels,
        wanted: Wanted,
    ) -> io::Result<Self> {
        let (content, growth) = peek(file).and_then(|(start, file)| compression::unpack(&start, file))?;
        let (start, mut reader) = peek(content)?;
        let (shape, format) = if start.starts_with(npy::MAGIC) {
            npy::Header::read(&mut reader).map(|header| (header.shape.clone(), Format::Npy(header)))?
        } else if matrix_market::has_banner(&start) {
            let header = matrix_market::Header::read(&mut reader)?;
            (header.shape.into(), Format::MatrixMarket(header))
        } else {
            if size.is_some_and(|size| size > table::MAX_BYTES) {
                return Err(invalid(format!(
                    "a table may have at most {} bytes; save it as .npy",
                    table::MAX_BYTES
                )));
            }
            require_text(path, &start)?;
            let table = Table::read(&mut reader, labels, wanted == Wanted::Squares)?;
            (table.shape().into(), Format::Table(table))
        };
        let input = Self { path: path.into(), reader, shape, format };
        input.require_shape(wanted)?;
        input.require_data(size, growth).map(|()| input)
    }

    fn require_shape(&self, wanted: Wanted) -> io::Result<()> {
        let shape = &self.shape;
        // An empty axis counts as one, or a few bytes could ask for billions of statuses.
        let elements = shape.iter().try_fold(1usize, |product, &length| product.checked_mul(length.max(1)));
        if elements.is_none_or(|elements| elements > MAX_ELEMENTS) {
            return Err(invalid(format!(
                "shape {shape:?} is past the limit of {MAX_ELEMENTS} dense elements"
            )));
        }
        match (&shape[..], wanted) {
            ([], _) => Err(invalid("the array is a single number, but a matrix needs two dimensions".into())),
            ([_], Wanted::Squares | Wanted::Matrices) => {
                Err(invalid(format!("the array has shape {shape:?}, but a matrix needs two dimensions")))
            }
            _ => Ok(()),
        }
    }

    fn require_data(&self, size: Option<u64>, growth: u64) -> io::Result<()> {
        let needed = match &self.format {
            Format::Npy(header) => header.data_bytes(),
            Format::MatrixMarket(header) => header.least_data_bytes(),
            Format::Table(_) => 0,
        };
        size.filter(|size| size.saturating_mul(growth) < needed).map_or(Ok(()), |size| {
            Err(invalid(format!(
                "the file is cut short: its header promises {needed} bytes or more, but it has {size}"
            )))
        })
    }

    /// Any batch dimensions, then rows and columns.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The batch dimensions, followed by others.
    pub fn with_last(&self, last: &[usize]) -> Vec<usize> {
        [&self.shape[..self.shape.len().saturating_sub(2)], last].concat()
    }

    /// `[count, rows, columns]`.
    pub fn batch_shape(&self) -> [usize; 3] {
        match &self.shape[..] {
            [batch @ .., rows, columns] => [batch.iter().product(), *rows, *columns],
            vector => [1, vector.iter().product(), 1],
        }
    }

    /// The type that holds the file's values.
    pub fn dtype(&self) -> Dtype {
        if let Format::Npy(header) = &self.format { header.dtype() } else { Dtype::F64 }
    }

    /// The values in row-major order.
    pub fn read<T: Stored>(mut self) -> Result<Vec<T>> {
        let read = || {
            // Zeros take no memory until they are written, so a pipe that ends early has cost little.
            let len = self.shape.iter().product();
            let mut values = bytemuck::allocation::try_zeroed_vec(len)
                .map_err(|()| invalid(format!("there is no memory for its {len} dense elements")))?;
            match self.format {
                Format::Npy(header) => header.read_values(&mut self.reader, &mut values),
                Format::MatrixMarket(header) => header.read_values(&mut self.reader, &mut values),
                Format::Table(table) => table.read_values(&mut values),
            }?;
            // Looking for the end has a decompressor compare its checksum.
            match self.reader.fill_buf()? {
                [] => Ok(values),
                _ => Err(invalid(format!(
                    "there is more in the file than the {len} values of its first array"
                ))),
            }
        };
        named(&self.path, read())
    }
}

/// The first bytes, and a reader that still has them.
fn peek(mut reader: impl Read + 'static) -> io::Result<(Vec<u8>, Box<dyn BufRead>)> {
    let mut start = Vec::new();
    reader.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(BufReader::with_capacity(1 << 16, Cursor::new(start).chain(reader)))))
}

/// Fails unless a file that has no other format's mark can be a table.
fn require_text(path: &Path, start: &[u8]) -> io::Result<()> {
    let name = path.to_string_lossy().to_lowercase();
    let name = compression::ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name);
    Err(invalid(String::from(match start {
        [] => "the file is empty",
        [b'P', b'K', 3, 4, ..] => {
            "this is a zip archive, as .xlsx and .npz files are; save the matrix as .csv or .npy"
        }
        _ if name.ends_with(".npy") => "this is not a .npy file, though its name says so",
        // Its entries would pass for a table of three columns.
        _ if name.ends_with(".mtx") => "a Matrix Market file must start with %%MatrixMarket",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Ok(()),
        _ if start.contains(&0) => "this is not a .npy, Matrix Market, CSV or TSV file",
        _ => return Ok(()),
    })))
}

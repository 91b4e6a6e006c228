//! Reading and writing matrices. An input's format is told by its content, an output's by its name.

mod matrix_market;
mod npy;
mod output;

pub use output::Output;

use crate::failure::{Failure, Result};
use crate::options::Dtype;
use checks::Float;
use flate2::bufread::MultiGzDecoder;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

/// The most elements that a file's matrices may have when dense: one matrix of order 65,536.
const MAX_ELEMENTS: usize = 1 << 32;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// A type that matrices are computed and stored in.
pub trait Stored: Float + npyz::AutoSerialize + std::fmt::LowerExp {
    const DTYPE: Dtype;
}

impl Stored for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Stored for f64 {
    const DTYPE: Dtype = Dtype::F64;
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
}

fn invalid(message: String) -> io::Error {
    io::Error::other(message)
}

fn named<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| Failure::Input(format!("{}: {error}", path.display())))
}

impl Input {
    /// Opens a file of matrices.
    pub fn open(path: &Path) -> Result<Self> {
        let input = Self::open_vectors(path)?;
        let too_few =
            invalid(format!("the array has shape {:?}, but a matrix needs two dimensions", input.shape));
        named(path, if input.shape.len() < 2 { Err(too_few) } else { Ok(input) })
    }

    /// Opens a file of matrices, or of one vector, which counts as a column.
    pub fn open_vectors(path: &Path) -> Result<Self> {
        named(path, Self::read_header(path))
    }

    fn read_header(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut size =
            Some(file.metadata()?).filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        let mut reader: Box<dyn BufRead> = Box::new(BufReader::new(file));
        if reader.fill_buf()?.starts_with(GZIP_MAGIC) {
            (reader, size) = (Box::new(BufReader::new(MultiGzDecoder::new(reader))), None);
        }
        let (shape, format) = if reader.fill_buf()?.starts_with(npy::MAGIC) {
            npy::Header::read(&mut reader).map(|header| (header.shape.clone(), Format::Npy(header)))?
        } else {
            matrix_market::Header::read(&mut reader)
                .map(|header| (header.shape.into(), Format::MatrixMarket(header)))?
        };

        if shape.is_empty() {
            return Err(invalid("the array is a single number, but a matrix needs two dimensions".into()));
        }
        // An empty axis counts as one, or a few bytes could ask for billions of statuses.
        let elements = shape.iter().try_fold(1usize, |product, &length| product.checked_mul(length.max(1)));
        if elements.is_none_or(|elements| elements > MAX_ELEMENTS) {
            return Err(invalid(format!(
                "shape {shape:?} is past the limit of {MAX_ELEMENTS} dense elements"
            )));
        }
        let needed = match &format {
            Format::Npy(header) => header.data_bytes(),
            Format::MatrixMarket(header) => header.least_data_bytes(),
        };
        if let Some(size) = size.filter(|&size| size < needed) {
            return Err(invalid(format!(
                "the file is cut short: its header promises {needed} bytes or more, but it has {size}"
            )));
        }
        Ok(Self { path: path.into(), reader, shape, format })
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
        match &self.format {
            Format::Npy(header) => header.dtype(),
            Format::MatrixMarket(_) => Dtype::F64,
        }
    }

    /// The values in row-major order.
    pub fn read<T: Stored>(mut self) -> Result<Vec<T>> {
        let read = || {
            let (len, mut values) = (self.shape.iter().product(), Vec::new());
            values
                .try_reserve_exact(len)
                .map_err(|_| invalid(format!("there is no memory for its {len} dense elements")))?;
            values.resize(len, T::default());
            match self.format {
                Format::Npy(header) => header.read_values(&mut self.reader, &mut values),
                Format::MatrixMarket(header) => header.read_values(&mut self.reader, &mut values),
            }
            .map(|()| values)
        };
        named(&self.path, read())
    }
}

/// Rounds a value, unless that would turn it into an infinity.
fn narrow<T: Stored>(value: f64) -> io::Result<T> {
    let rounded = T::round_from(value);
    if value.is_finite() && !rounded.into().is_finite() {
        return Err(invalid(format!("{value:e} is too large for {}; use --dtype f64", T::NAME)));
    }
    Ok(rounded)
}

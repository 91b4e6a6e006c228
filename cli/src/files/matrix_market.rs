//! The Matrix Market format: coordinate and array; real, integer and pattern; with any symmetry.

use super::messages::{excerpt, invalid};
use super::number::{OUT_OF_RANGE, Stored, Written, is_out_of_range, narrow, parse_number};
use std::io::{self, BufRead, Read, Write};

/// The format allows 1024 characters in a line. This is lenient, and still stops on a binary file.
const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

pub struct Header {
    pub shape: [usize; 2],
    /// The number of entries of a coordinate file.
    entries: Option<usize>,
    is_pattern: bool,
    symmetry: Symmetry,
    lines: Lines,
}

/// Reads lines and counts them.
#[derive(Default)]
struct Lines {
    number: usize,
    bytes: Vec<u8>,
}

impl Lines {
    /// The next line that is not blank, without the space around it.
    fn next(&mut self, reader: &mut impl BufRead, skip_comments: bool) -> io::Result<Option<String>> {
        loop {
            self.bytes.clear();
            let length = reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut self.bytes)?;
            if length == 0 {
                return Ok(None);
            }
            self.number += 1;
            if length as u64 == MAX_LINE_BYTES {
                return Err(self.error("it is too long for a Matrix Market file"));
            }
            let line = String::from_utf8_lossy(&self.bytes);
            let line = line.trim_start_matches('\u{feff}').trim();
            if !(line.is_empty() || skip_comments && line.starts_with('%')) {
                return Ok(Some(line.into()));
            }
        }
    }

    fn error(&self, cause: impl std::fmt::Display) -> io::Error {
        invalid(format!("line {}: {cause}", self.number))
    }
}

fn after_banner(lower_case: &str) -> Option<&str> {
    lower_case
        .trim_start_matches('\u{feff}')
        .trim_start()
        .trim_start_matches(['%', ' '])
        .strip_prefix("matrixmarket")
}

/// Whether a file that starts with these bytes says that it has this format.
pub fn has_banner(start: &[u8]) -> bool {
    after_banner(&String::from_utf8_lossy(start).to_lowercase()).is_some()
}

impl Header {
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = Lines::default();
        let banner = lines.next(reader, false)?.unwrap_or_default().to_lowercase();
        let words = after_banner(&banner).unwrap_or_default();
        let ["matrix", layout @ ("coordinate" | "array"), field, symmetry] =
            words.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(lines.error("expected `%%MatrixMarket matrix coordinate|array FIELD SYMMETRY`"));
        };
        if !matches!(
            (field, layout),
            ("real" | "double" | "integer" | "unsigned-integer", _) | ("pattern", "coordinate")
        ) {
            return Err(lines.error(format_args!(
                "the field is {}, but warpfactor takes real, integer or coordinate pattern",
                excerpt(field)
            )));
        }
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => {
                return Err(lines.error(format_args!(
                    "the symmetry is {}, not general, symmetric or skew-symmetric",
                    excerpt(symmetry)
                )));
            }
        };

        let sizes = lines.next(reader, true)?.unwrap_or_default();
        let sizes: Result<Vec<usize>, _> = sizes.split_whitespace().map(str::parse).collect();
        let (shape, entries) = match (layout, sizes.as_deref()) {
            ("array", Ok(&[rows, columns])) => ([rows, columns], None),
            ("coordinate", Ok(&[rows, columns, entries])) => ([rows, columns], Some(entries)),
            ("array", _) => return Err(lines.error("expected the numbers of rows and columns")),
            _ => return Err(lines.error("expected the numbers of rows, columns and entries")),
        };
        if symmetry != Symmetry::General && shape[0] != shape[1] {
            return Err(lines.error(format_args!("a {} × {} matrix cannot be symmetric", shape[0], shape[1])));
        }
        Ok(Self { shape, entries, is_pattern: field == "pattern", symmetry, lines })
    }

    fn entry_count(&self) -> usize {
        let [rows, columns] = self.shape;
        self.entries.unwrap_or(match self.symmetry {
            Symmetry::General => rows * columns,
            Symmetry::Symmetric => rows * (rows + 1) / 2,
            Symmetry::Skew => rows * rows.saturating_sub(1) / 2,
        })
    }

    /// An entry takes at least a digit and a line end.
    pub fn least_data_bytes(&self) -> u64 {
        (self.entry_count() as u64).saturating_mul(2)
    }

    /// Adds the entries to `values`, which starts as zeros.
    pub fn read_values<T: Stored>(mut self, reader: &mut impl BufRead, values: &mut [T]) -> io::Result<()> {
        let ([rows, columns], symmetry, count) = (self.shape, self.symmetry, self.entry_count());
        let first_row = |j: usize| match symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => j,
            Symmetry::Skew => j + 1,
        };
        let mut array_order = (0..columns).flat_map(|j| (first_row(j)..rows).map(move |i| (i, j)));
        for found in 0..count {
            let line = self.lines.next(reader, true)?;
            let line = line.ok_or_else(|| {
                invalid(format!("the file is cut short: it has {found} of its {count} entries"))
            })?;
            let mut add = |(i, j): (usize, usize), value: f64| {
                narrow(values[i * columns + j].into() + value).map(|sum| values[i * columns + j] = sum)
            };
            let outcome = self.entry(&line, &mut array_order).and_then(|((i, j), value)| match symmetry {
                Symmetry::Symmetric if i != j => add((i, j), value).and(add((j, i), value)),
                Symmetry::Skew if i != j => add((i, j), value).and(add((j, i), -value)),
                _ => add((i, j), value),
            });
            outcome.map_err(|cause| self.lines.error(cause))?;
        }
        match self.lines.next(reader, true)? {
            None => Ok(()),
            Some(_) => Err(self
                .lines
                .error(format_args!("there are more than the {count} entries that the header promises"))),
        }
    }

    fn entry(
        &self,
        line: &str,
        array_order: &mut impl Iterator<Item = (usize, usize)>,
    ) -> io::Result<((usize, usize), f64)> {
        let index = |text: &str, what: &str, length: usize| {
            let index = text.parse::<usize>().ok().filter(|index| (1..=length).contains(index));
            index
                .map(|index| index - 1)
                .ok_or_else(|| invalid(format!("{what} `{}` is not between 1 and {length}", excerpt(text))))
        };
        let place = |i: &str, j: &str| {
            io::Result::Ok((index(i, "row", self.shape[0])?, index(j, "column", self.shape[1])?))
        };
        let number = |text: &str| {
            let fault = || if is_out_of_range(text) { OUT_OF_RANGE } else { "not a number" };
            parse_number(text).ok_or_else(|| invalid(format!("`{}` is {}", excerpt(text), fault())))
        };
        match (self.entries.is_some(), self.is_pattern, &line.split_whitespace().collect::<Vec<_>>()[..]) {
            (false, _, [value]) => Ok((array_order.next().unwrap_or_default(), number(value)?)),
            (true, false, [i, j, value]) => Ok((place(i, j)?, number(value)?)),
            (true, true, [i, j]) => Ok((place(i, j)?, 1.0)),
            (false, ..) => Err(invalid("expected one value".into())),
            (true, false, _) => Err(invalid("expected a row, a column and a value".into())),
            (true, true, _) => Err(invalid("expected a row and a column".into())),
        }
    }
}

/// Writes one row-major matrix in the array form, with digits that read back exactly.
pub fn write<T: Written>(mut to: impl Write, rows: usize, columns: usize, values: &[T]) -> io::Result<()> {
    let field = if T::IS_INTEGER { "integer" } else { "real" };
    writeln!(to, "%%MatrixMarket matrix array {field} general\n{rows} {columns}")?;
    let mut by_columns = (0..columns).flat_map(|j| (0..rows).map(move |i| values[i * columns + j]));
    by_columns.try_for_each(
        |value| if T::IS_INTEGER { writeln!(to, "{value:?}") } else { writeln!(to, "{value:e}") },
    )
}

//! Where a table's matrix is: below any titles and header, and beside any column of row labels.
//!
//! Labels that are text are plain to see. Those that are numbers are known by the marks that pandas and R
//! leave, and where those could be values too, the user must say.

use super::cell::is_label;
use super::text::{Row, Text};
use crate::files::messages::invalid;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::io;

/// Names that pandas and spreadsheets give a column which numbers the rows, in lower case.
const INDEX_NAMES: [&str; 5] = ["index", "unnamed: 0", "id", "row", "#"];

/// What the user says of the labels of every table in a command.
#[derive(Args, Clone, Copy, Default)]
pub struct Labels {
    /// Whether a table has a row of column labels [default: tell from its content]
    #[arg(long, value_parser = yes_or_no())]
    pub header: Option<bool>,
    /// Whether a table has a column of row labels [default: tell from its content]
    #[arg(long, value_parser = yes_or_no())]
    pub index: Option<bool>,
}

fn yes_or_no() -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(["yes", "no"]).map(|word| word == "yes")
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub skipped_rows: usize,
    pub has_index: bool,
    pub shape: [usize; 2],
}

impl Layout {
    pub fn of(text: &Text, labels: Labels, square: bool) -> io::Result<Self> {
        let mut body = Body::below_titles(text)?;
        if !body.header.as_ref().is_some_and(|header| header.width + 1 >= body.width && header.width > 1)
            && labels.header.map_or_else(|| body.starts_with_header(square), Ok)?
        {
            body = Body::at(text, body.skipped + 1)?;
        }
        let has_index = labels.index.map_or_else(|| body.has_index(square), Ok)?;
        // In a header with spaces for separators, one label may look like several.
        let named = body.header.as_ref().filter(|_| text.separator != b' ').map_or(0, |header| header.width);
        let columns = body.width.max(named) - usize::from(has_index);
        if columns == 0 {
            return Err(no_numbers());
        }
        body.require_full_rows(has_index, columns)?;
        Ok(Self { skipped_rows: body.skipped, has_index, shape: [body.height, columns] })
    }
}

fn no_numbers() -> io::Error {
    invalid("the file has no row of numbers, and is neither a .npy nor a Matrix Market file".into())
}

/// The rows that are left when some are skipped.
struct Body<'a> {
    text: &'a Text,
    skipped: usize,
    /// The last of those.
    header: Option<Row>,
    first: Row,
    height: usize,
    width: usize,
}

impl<'a> Body<'a> {
    fn at(text: &'a Text, skipped: usize) -> io::Result<Self> {
        let mut rows = text.rows();
        let (header, first) = (rows.by_ref().take(skipped).last(), rows.next().ok_or_else(no_numbers)?);
        let (height, width) =
            rows.fold((1, first.width), |(height, width), row| (height + 1, width.max(row.width)));
        Ok(Self { text, skipped, header, first, height, width })
    }

    /// Skips the leading rows of text, with any notes such as `Rows,3` among them that are too short to be data.
    fn below_titles(text: &'a Text) -> io::Result<Self> {
        let last = text.rows().last().ok_or_else(no_numbers)?;
        let values = |row: &Row| row.cells().filter(|cell| !is_label(cell)).count();
        let (last_has_label, last_values) = (is_label(last.first()), values(&last));
        // Spaces cut a title such as `Run 7` into cells, but it does not look like the rows below.
        let is_sentence = |row: &Row| {
            let is_unlike = if last_has_label {
                values(row) < last_values && row.cells().take(2).all(is_label)
            } else {
                row.width != last.width || values(row) + 1 < row.width
            };
            text.separator == b' ' && is_label(row.first()) && is_unlike
        };
        let is_text = |row: &Row| {
            is_sentence(row)
                || (row.cells().any(is_label)
                    && row.cells().all(|cell| matches!(cell, "" | "-") || is_label(cell)))
        };
        let is_note = |row: &Row| {
            let has_words = text.separator == b' ' && row.cells().take(2).all(is_label);
            has_words || (is_label(row.first()) && row.width == 2 && last.width > 2)
        };
        let leading = text.rows().take_while(|row| is_text(row) || is_note(row));
        Self::at(text, leading.zip(1..).filter(|(row, _)| is_text(row)).last().map_or(0, |(_, count)| count))
    }

    fn rows(&self) -> impl Iterator<Item = Row> {
        self.text.rows().skip(self.skipped)
    }

    /// Whether the first row, though it has numbers, labels the columns.
    fn starts_with_header(&self, square: bool) -> io::Result<bool> {
        let (first, height, width) = (&self.first, self.height, self.width);
        let has_text_labels = || self.rows().skip(1).all(|row| is_label(row.first()));
        let has_fractions =
            || self.rows().skip(1).all(|row| row.cells().any(|cell| cell.contains(['.', ',', 'e'])));
        let is_short = first.is_one_short_of(width);
        if height == 1 {
            return Ok(false);
        }
        if is_short || first.first().is_empty() {
            let names = first.cells().skip((!is_short).into());
            let is_marked = !is_short || first.starts_with_quote || counts_from(0, names.clone());
            let is_numbered = (0..2).any(|start| counts_from(start, names.clone())) && self.rows_count(1);
            // A symmetric matrix that has lost its corner repeats its first row too, but seldom in whole numbers.
            let is_repeated = height == width
                && self
                    .rows()
                    .skip(1)
                    .zip(names)
                    .all(|(row, name)| row.first() == name && name.parse::<u64>().is_ok());
            return Ok(is_marked && (has_text_labels() || is_numbered || (is_repeated && has_fractions())));
        }
        // pandas numbers the columns from 0, and people number them by year.
        let counts = if is_label(first.first()) {
            let start = first.cells().nth(1).and_then(|cell| cell.parse::<u16>().ok());
            width > 2
                && start.is_some_and(|start| counts_from(start.into(), first.cells().skip(1)))
                && has_text_labels()
        } else {
            counts_from(0, first.cells()) && (width > 1 || has_fractions())
        };
        match (counts, square) {
            (false, _) => Ok(false),
            (true, true) => Ok(height + usize::from(is_label(first.first())) == width + 1),
            (true, false) => Err(invalid(format!(
                "line {} counts up, so it may hold column labels or values; say which with --header yes|no",
                self.text.line(first)
            ))),
        }
    }

    /// Whether the first cells, after `skip` rows, count up from 0 or from 1.
    fn rows_count(&self, skip: usize) -> bool {
        (0..2).any(|start| counts_from(start, self.rows().skip(skip).map(|row| row.first().to_owned())))
    }

    fn has_index(&self, square: bool) -> io::Result<bool> {
        if self.width > 1 && self.rows().all(|row| is_label(row.first())) {
            return Ok(true);
        }
        let Some(header) = self.header.as_ref().filter(|_| self.width > 1) else { return Ok(false) };
        let is_short = header.width + 1 == self.width;
        let is_quoted = is_short && header.starts_with_quote && self.rows().all(|row| row.starts_with_quote);
        let is_full = header.width == self.width && header.cells().skip(1).all(|cell| !cell.is_empty());
        if (is_full && header.first().is_empty()) || (is_quoted && header.width > 1) {
            return Ok(true);
        }
        if square {
            let repeats_header = || {
                self.rows().zip(header.cells().skip(is_full.into())).all(|(row, name)| row.first() == name)
            };
            return Ok(self.width == self.height + 1 && (self.rows_count(0) || repeats_header()));
        }
        let is_named = INDEX_NAMES.iter().any(|name| header.first().eq_ignore_ascii_case(name));
        if (is_full && is_named) || (is_short && self.rows_count(0)) {
            return Err(invalid(
                "the first column may hold row labels or values; say which with --index yes|no".into(),
            ));
        }
        Ok(false)
    }

    /// Fails before memory is taken for a matrix that is mostly missing.
    fn require_full_rows(&self, has_index: bool, columns: usize) -> io::Result<()> {
        let found = |row: &Row| row.width - usize::from(has_index);
        self.rows().zip(1..).find(|(row, _)| found(row) < columns).map_or(Ok(()), |(row, i): (_, usize)| {
            let (line, j) = (self.text.line(&row), found(&row) + 1);
            let text = if row.cells().all(is_label) { ", and this row is text" } else { "" };
            Err(invalid(format!(
                "row {i}, column {j} (line {line}) is empty: the table has {columns} columns{text}"
            )))
        })
    }
}

/// Whether the cells are `start`, `start + 1` and so on, in bare digits.
fn counts_from(start: usize, cells: impl Iterator<Item = impl AsRef<str>>) -> bool {
    cells.zip(start..).all(|(cell, count)| cell.as_ref() == count.to_string())
}

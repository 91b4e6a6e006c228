//! CSV and TSV, as people save them. The csv crate cuts the rows; the rest is telling numbers from labels.

mod cell;
mod layout;
mod text;

pub use layout::Labels;
pub use text::MAX_BYTES;

use super::messages::{excerpt, invalid};
use super::number::{Stored, Written, narrow};
use layout::Layout;
use std::io::{self, Read, Write};
use text::{Row, Text};

const CORNER_ADVICE: &str = "; if that row and column are labels, say --header yes --index yes";

pub struct Table {
    text: Text,
    layout: Layout,
}

impl Table {
    /// `square` says that only a square matrix is of use, which settles some doubts about labels.
    pub fn read(reader: impl Read, labels: Labels, square: bool) -> io::Result<Self> {
        let text = Text::read(reader)?;
        Ok(Self { layout: Layout::of(&text, labels, square)?, text })
    }

    pub fn shape(&self) -> [usize; 2] {
        self.layout.shape
    }

    /// What was taken for labels, if anything was.
    pub fn skipped(&self) -> Option<String> {
        let above = match self.layout.skipped_rows {
            0 => None,
            1 => Some("the first row".into()),
            count => Some(format!("the first {count} rows")),
        };
        let beside = self.layout.has_index.then(|| "the first column".into());
        [above, beside].into_iter().flatten().reduce(|above, beside| format!("{above} and {beside}"))
    }

    /// Fills `values` in row-major order.
    pub fn read_values<T: Stored>(&self, values: &mut [T]) -> io::Result<()> {
        let (Layout { skipped_rows, has_index, shape: [_, columns] }, mut marks) =
            (self.layout, Marks::default());
        for (i, (row, values)) in
            self.text.rows().skip(skipped_rows).zip(values.chunks_mut(columns)).enumerate()
        {
            let mut cells = row.cells().skip(has_index.into());
            for (j, value) in values.iter_mut().enumerate() {
                let (cell, place) = (cells.next().unwrap_or_default(), || self.place(&row, i, j));
                let advice = if (i, j, cell) == (0, 0, "") { CORNER_ADVICE } else { "" };
                let number = cell::number(cell)
                    .ok_or_else(|| invalid(format!("{} {}{advice}", place(), cell::fault(cell))))?;
                *value = narrow(number).map_err(|cause| invalid(format!("{}: {cause}", place())))?;
                marks.see(cell, place);
            }
        }
        marks.require_one_meaning(self.text.separator)
    }

    fn place(&self, row: &Row, i: usize, j: usize) -> String {
        format!("row {}, column {} (line {})", i + 1, j + 1, self.text.line(row))
    }
}

/// The first numbers with a point and with a comma, either of which may be there to group thousands.
#[derive(Default)]
struct Marks {
    point: Option<String>,
    comma: Option<String>,
    comma_is_decimal: bool,
}

impl Marks {
    fn see(&mut self, cell: &str, place: impl Fn() -> String) {
        let describe = || format!("{} is `{}`", place(), excerpt(cell));
        if cell.contains(',') {
            self.comma.get_or_insert_with(describe);
            self.comma_is_decimal |= !cell::may_group_thousands(cell);
        } else if self.point.is_none() && cell.contains('.') {
            self.point = Some(describe());
        }
    }

    fn require_one_meaning(self, separator: u8) -> io::Result<()> {
        match (self.comma, self.point) {
            (Some(comma), Some(point)) => Err(invalid(format!(
                "{comma}, but {point}; save the table with one decimal mark and no thousands separators"
            ))),
            (Some(comma), None) if !self.comma_is_decimal && separator != b';' => Err(invalid(format!(
                "{comma}, whose comma may mark decimals or thousands; save the table with decimal points and no \
                 thousands separators"
            ))),
            _ => Ok(()),
        }
    }
}

/// Writes one row-major matrix without labels, with digits that read back exactly.
pub fn write<T: Written>(
    mut to: impl Write,
    separator: char,
    columns: usize,
    values: &[T],
) -> io::Result<()> {
    values.iter().zip(1..).try_for_each(|(value, count): (_, usize)| {
        write!(to, "{value:?}{}", if count.is_multiple_of(columns) { '\n' } else { separator })
    })
}

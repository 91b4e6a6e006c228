//! A table's text: its encoding, its separator and its rows.

use super::cell;
use crate::files::messages::invalid;
use csv::{ReaderBuilder, StringRecord};
use std::io::{self, Read};
use std::iter;

/// A table has no header that gives its size, so it is held in memory, and this is its limit.
pub const MAX_BYTES: u64 = 1 << 32;

/// In the order in which they win a tie. A space stands for any run of spaces and tabs.
const SEPARATORS: [u8; 4] = *b"\t;, ";

/// The lines that vote on the separator. They are the last ones, as titles come first.
const VOTERS: usize = 32;
const VOTING_BYTES: usize = 4096;

pub struct Text {
    /// With `\n` for every line end, and comments blanked.
    content: String,
    pub separator: u8,
}

/// A row that is not empty.
#[derive(Clone)]
pub struct Row {
    record: StringRecord,
    start: usize,
    /// Without the empty cells of trailing separators.
    pub width: usize,
    pub starts_with_quote: bool,
}

impl Row {
    fn new(read: &StringRecord, text: &str, separator: u8) -> Self {
        let before = read.position().map_or(0, |position| position.byte() as usize);
        let start = before + text.as_bytes()[before..].iter().take_while(|&&byte| byte == b'\n').count();
        let starts_with_quote = text.as_bytes().get(start) == Some(&b'"');
        let mut record = StringRecord::with_capacity(read.as_slice().len(), read.len());
        record.extend(read.iter().filter(|cell| separator != b' ' || !cell.is_empty()));
        let trailing = record.iter().rev().take_while(|cell| unquoted(cell).is_empty()).count();
        // pandas writes a lone empty cell as `""`, to tell it from an empty line.
        let least = usize::from(starts_with_quote && read.len() == 1);
        Self { width: (record.len() - trailing).max(least), record, start, starts_with_quote }
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.record.iter().take(self.width).map(unquoted)
    }

    /// Whether it lacks one cell of `width`, as R's header does, and not because that cell is empty.
    pub fn is_one_short_of(&self, width: usize) -> bool {
        self.record.len() + 1 == width
    }

    pub fn first(&self) -> &str {
        self.cells().next().unwrap_or_default()
    }
}

/// The csv crate leaves the quotes on a cell that starts with a space.
fn unquoted(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

impl Text {
    pub fn read(reader: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(invalid(format!(
                "the table is past the limit of {MAX_BYTES} bytes; save it as .npy"
            )));
        }
        let (mut content, mut declared) = (String::new(), None);
        // UTF-16 has a byte-order mark. In any other encoding the numbers are ASCII, and only labels can be garbled.
        let (decoded, ..) = encoding_rs::UTF_8.decode(&bytes);
        content.reserve_exact(decoded.len() + 1);
        for line in decoded.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')) {
            match line.trim_matches('"').strip_prefix("sep=").map(str::as_bytes) {
                Some(&[separator]) if content.is_empty() => declared = Some(separator),
                _ if is_comment(line) => {}
                _ => content.push_str(line),
            }
            content.push('\n');
        }
        drop(decoded);
        drop(bytes);
        let separator = declared.unwrap_or_else(|| vote(&content));
        Ok(Self { content: if separator == b' ' { content.replace('\t', " ") } else { content }, separator })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        rows(&self.content, self.separator)
    }

    /// Counted from one. It takes a pass over the text, so it is for messages.
    pub fn line(&self, row: &Row) -> usize {
        1 + self.content.as_bytes()[..row.start].iter().filter(|&&byte| byte == b'\n').count()
    }
}

/// NumPy's and Octave's `#` or MATLAB's `%`, unless that is a cell by itself or a spreadsheet's error.
fn is_comment(line: &str) -> bool {
    line.strip_prefix(['#', '%']).is_some_and(|rest| !rest.starts_with([',', ';', '\t']))
        && !cell::is_spreadsheet_error(line)
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // The crate's own iterator would copy all of this buffer for each row, however long the longest has been.
    let mut buffer = StringRecord::new();
    iter::from_fn(move || {
        // Valid text in memory, with rows of any length, has no error to give.
        reader.read_record(&mut buffer).unwrap_or(false).then(|| Row::new(&buffer, text, separator))
    })
    .filter(|row| row.width > 0)
}

/// Each line votes for the separators that cut it and leave the most of it in numbers.
fn vote(content: &str) -> u8 {
    let (mut votes, mut fallback) = ([0; SEPARATORS.len()], b',');
    for line in content.lines().rev().filter(|line| line.contains(char::is_alphanumeric)).take(VOTERS) {
        let line = &line[..line.floor_char_boundary(VOTING_BYTES)];
        let in_numbers = SEPARATORS.map(|separator| {
            let line = if separator == b' ' { &line.replace('\t', " ") } else { line };
            let row = rows(line, separator).next().filter(|row| row.record.len() > 1);
            row.map_or(0, |row| row.cells().filter(|cell| cell::number(cell).is_some()).map(str::len).sum())
        });
        let most = in_numbers.into_iter().fold(1, usize::max);
        // Words that only spaces cut may be a title, so they count only where no other line does.
        if in_numbers == [0, 0, 0, most] && line.split(' ').any(cell::is_label) {
            fallback = b' ';
            continue;
        }
        votes.iter_mut().zip(in_numbers).for_each(|(votes, bytes)| *votes += usize::from(bytes == most));
    }
    let winner = SEPARATORS.into_iter().zip(votes).rev().max_by_key(|&(_, votes)| votes);
    winner.filter(|&(_, votes)| votes > 0).map_or(fallback, |(separator, _)| separator)
}

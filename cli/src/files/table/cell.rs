//! What one cell holds: a number, something that was meant as one, or a label.

use crate::files::messages::excerpt;
use crate::files::number::{OUT_OF_RANGE, is_out_of_range, parse_number};

/// What programs write for a value that is missing, in lower case.
const MISSING: [&str; 8] = ["na", "n/a", "<na>", "null", "none", "-", "?", "."];
const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"];

/// Its value, with either a point or a comma as the decimal mark.
pub fn number(cell: &str) -> Option<f64> {
    parse_number(cell).or_else(|| {
        let digits_follow =
            cell.split_once(',').is_none_or(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()));
        digits_follow.then(|| parse_number(&with_point(cell))).flatten()
    })
}

/// The cell with a decimal point and ASCII signs.
fn with_point(cell: &str) -> String {
    cell.replacen('−', "-", 2).replacen(',', ".", 1)
}

pub fn is_spreadsheet_error(text: &str) -> bool {
    SPREADSHEET_ERRORS.iter().any(|error| text.starts_with(error))
}

/// Whether it is text that nobody meant as a value. Taking a damaged value for a label would drop its row or column.
pub fn is_label(cell: &str) -> bool {
    !cell.is_empty()
        && number(cell).is_none()
        && !is_missing(cell)
        && !is_formatted(cell)
        && !is_out_of_range(&with_point(cell))
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word)) || is_spreadsheet_error(cell)
}

/// Whether it is a number in a dress, such as `$1,200.50`, `(3)`, `7%` or `1+2j`.
fn is_formatted(cell: &str) -> bool {
    let bare = cell.trim_matches(|c: char| c.is_whitespace() || "$€£¥%()[]+-−,;".contains(c));
    let is_date = bare.matches(['-', '/']).count() == 2 && !bare.contains(['.', 'e', 'E']);
    bare.starts_with(|c: char| c.is_numeric() || c == '.')
        && bare
            .trim_end_matches(['i', 'j'])
            .chars()
            .all(|c| c.is_numeric() || c.is_whitespace() || ".,'+-eE".contains(c))
        && !is_date
}

/// Whether the comma of a number such as `1,234` may separate thousands.
pub fn may_group_thousands(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '−']).split_once(',').is_some_and(|(high, low)| {
        (1..=3).contains(&high.len())
            && !high.starts_with('0')
            && low.len() == 3
            && low.bytes().all(|c| c.is_ascii_digit())
    })
}

/// What is wrong with a cell that is no number.
pub fn fault(cell: &str) -> String {
    let shown = excerpt(cell);
    match cell {
        "" => "is empty".into(),
        _ if is_missing(cell) => format!("is `{shown}`, but every value must be given"),
        _ if is_out_of_range(&with_point(cell)) => format!("is `{shown}`, which is {OUT_OF_RANGE}"),
        _ if is_formatted(cell) => {
            format!("is `{shown}`, which is not a plain number, such as -1234.5")
        }
        _ => format!("is `{shown}`, which is not a number"),
    }
}

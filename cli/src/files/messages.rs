//! How a fault in a file is told.

use crate::failure::{Failure, Result};
use std::io;
use std::path::Path;

pub(super) fn invalid(message: String) -> io::Error {
    io::Error::other(message)
}

pub(super) fn named<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| Failure::Input(format!("{}: {error}", path.display())))
}

/// As much of a file's text as a message can show, with nothing in it that a terminal would obey.
pub(super) fn excerpt(text: &str) -> String {
    let mut shown: String =
        text.chars().take(40).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    shown.extend(text.chars().nth(40).map(|_| '…'));
    shown
}

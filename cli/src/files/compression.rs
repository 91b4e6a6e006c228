//! Compressed input, which is told by its first bytes.

use super::messages::invalid;
use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use std::io::{self, BufRead, Read};

/// The endings of the files that are unpacked.
pub const ENDINGS: [&str; 2] = [".gz", ".bz2"];

/// The most bytes that each method makes of one.
const GZIP_MOST_GROWTH: u64 = 1032;
const BZIP2_MOST_GROWTH: u64 = 1 << 21;

/// The content of a file that begins with `start`, and at most how many times the file's size that is.
pub fn unpack(start: &[u8], file: Box<dyn BufRead>) -> io::Result<(Box<dyn Read>, u64)> {
    let refused = |method: &str| {
        Err(invalid(format!("it is compressed with {method}; unpack it, or use gzip or bzip2")))
    };
    match start {
        [0x1f, 0x8b, ..] => Ok((Box::new(MultiGzDecoder::new(file)), GZIP_MOST_GROWTH)),
        // The mark of a first block, or of the end, tells it from a table whose first label starts so.
        [b'B', b'Z', b'h', _, 0x31, 0x41, 0x59, 0x26, ..]
        | [b'B', b'Z', b'h', _, 0x17, 0x72, 0x45, 0x38, ..] => {
            Ok((Box::new(MultiBzDecoder::new(file)), BZIP2_MOST_GROWTH))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => refused("xz"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => refused("zstd"),
        _ => Ok((file, 1)),
    }
}

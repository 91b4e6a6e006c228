//! What can go wrong.

use crate::runtime::Status;

/// The result of a call into warpfactor.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message says what was wrong, where, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The arguments do not fit together. Nothing was enqueued.
    #[error("{0}")]
    InvalidInput(String),

    /// The operation failed for a matrix. The others in its batch are unharmed.
    #[error("{} {status}{}", subject(*index, *count), advice(*status, *in_f64))]
    #[non_exhaustive]
    Failed {
        /// The first matrix that failed, counted from zero.
        index: usize,
        /// The number of matrices in the batch.
        count: usize,
        /// Why it failed.
        status: Status,
        #[doc(hidden)]
        in_f64: bool,
    },

    /// The device has no room for an allocation. The context still works.
    #[error("the device is out of memory{}; free some, or use a smaller batch", shortage(*bytes))]
    #[non_exhaustive]
    OutOfMemory {
        /// The size of the allocation, or zero for one that cuBLAS or the driver made for itself.
        bytes: usize,
    },

    /// There is no NVIDIA driver, or it finds no GPU.
    #[error("{0}")]
    NoGpu(String),

    /// The device, its driver or cuBLAS is missing something or reported a fault.
    #[error("{0}")]
    Device(String),
}

fn subject(index: usize, count: usize) -> String {
    if count == 1 { "the matrix".into() } else { format!("matrix {index} of {count}") }
}

fn shortage(bytes: usize) -> String {
    if bytes == 0 { String::new() } else { format!(" for {bytes} more bytes") }
}

fn advice(status: Status, in_f64: bool) -> &'static str {
    match status {
        Status::NotPositiveDefinite { .. } if in_f64 => "; add jitter to the diagonal",
        Status::NotPositiveDefinite { .. } => "; add jitter to the diagonal or use f64",
        _ => "",
    }
}

/// Returns [`Error::InvalidInput`] with a formatted message, unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::runtime::Error::InvalidInput(format!($($message)+)));
        }
    };
}
pub(crate) use require;

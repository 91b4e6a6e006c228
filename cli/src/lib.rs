//! The `warpfactor` command, as a function for the binary and the Python package. It is no stable interface.

mod bench;
mod cholesky;
mod eigh;
mod failure;
mod files;
mod info;
mod inv;
mod lstsq;
mod lu;
mod options;
mod qr;
mod report;
mod selftest;
mod solve;
mod svd;
mod symmetry;
mod terminal;
mod tune;

use clap::{Parser, Subcommand};
use options::Common;
use std::ffi::OsString;

/// Batched matrix factorizations on NVIDIA GPUs.
#[derive(Parser)]
#[command(
    name = "warpfactor",
    version,
    after_help = "Exit status: 0 done, 1 a matrix failed, 2 bad input or usage, 3 device trouble."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Factor the symmetric positive definite matrices in a file
    Cholesky(cholesky::Arguments),
    /// Solve A·X = B for symmetric positive definite matrices A, or with --general for any square ones
    Solve(solve::Arguments),
    /// Factor the matrices in a file as Q·R
    Qr(qr::Arguments),
    /// Find the X that makes ‖A·X − B‖ least; for wide matrices A, the one of least norm
    Lstsq(lstsq::Arguments),
    /// Find the eigenvalues and eigenvectors of the symmetric matrices in a file
    Eigh(eigh::Arguments),
    /// Find the singular values and vectors of the matrices in a file
    Svd(svd::Arguments),
    /// Factor the matrices in a file as P·A = L·U, and find their determinants
    Lu(lu::Arguments),
    /// Invert the square matrices in a file
    Inv(inv::Arguments),
    /// Describe the device
    Info,
    /// Check every kernel and kind of plan on the device
    Selftest,
    /// Time warpfactor beside cuSOLVER, and check both
    Bench(bench::Arguments),
    /// Rank the plans for a shape
    Tune(tune::Arguments),
}

/// Runs a command line, whose first word is the program, and returns the exit status.
#[doc(hidden)]
pub fn run(words: impl IntoIterator<Item = OsString>) -> u8 {
    let Arguments { command, common } = Arguments::parse_from(words);
    let outcome = match command {
        Command::Cholesky(arguments) => cholesky::run(&arguments, &common),
        Command::Solve(arguments) => solve::run(&arguments, &common),
        Command::Qr(arguments) => qr::run(&arguments, &common),
        Command::Lstsq(arguments) => lstsq::run(&arguments, &common),
        Command::Eigh(arguments) => eigh::run(&arguments, &common),
        Command::Svd(arguments) => svd::run(&arguments, &common),
        Command::Lu(arguments) => lu::run(&arguments, &common),
        Command::Inv(arguments) => inv::run(&arguments, &common),
        Command::Info => info::run(&common),
        Command::Selftest => selftest::run(&common),
        Command::Bench(arguments) => bench::run(&arguments, &common),
        Command::Tune(arguments) => tune::run(&arguments, &common),
    };
    let Err(failure) = outcome else { return 0 };
    let (status, message) = failure.into_status_and_message();
    terminal::warn(&format!("error: {message}"));
    status
}

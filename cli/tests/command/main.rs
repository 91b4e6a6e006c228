//! The `warpfactor` command, run as a user runs it: on a GPU where there is one, and else on the emulator.

mod cholesky;
mod eigh;
mod formats;
mod instruments;
mod limits;
mod lu;
mod qr;
#[path = "../sandbox/mod.rs"]
mod sandbox;
mod solve;
mod svd;
mod tables;

use sandbox::Sandbox;

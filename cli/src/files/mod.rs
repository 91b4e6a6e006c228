//! Reading and writing matrices. An input's format is told by its content, an output's by its name.

mod compression;
mod draft;
#[cfg(test)]
mod fuzz;
mod input;
mod matrix_market;
mod messages;
mod npy;
mod number;
mod output;
mod table;

pub use input::{Input, Wanted};
pub use number::Stored;
pub use output::Output;
pub use table::Labels;

//! The benchmark and the self-test of any operation in the dynamic table.

mod benchmark;
mod copy;
mod gemm;
mod selftest;
mod stages;

pub use benchmark::{Measurement, benchmark};
pub use copy::{copy, copy_lower};
pub use gemm::{Contender, Multiplication, multiply_by_ranges, race_products};
pub use selftest::selftest;
pub use stages::Stage;

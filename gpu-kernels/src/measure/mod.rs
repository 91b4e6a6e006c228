//! Kernels for the benchmark and the tuner: making input on the device, and checking results there.

pub mod convert;
pub mod normal;
pub mod row_sums;

//! Stands in for the crate with which cust's build script finds a CUDA toolkit.

/// Links nothing: `host` defines the driver's functions itself, and opens the driver at run time.
pub fn include_cuda() {}

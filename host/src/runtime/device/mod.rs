//! The two devices, a GPU and the emulator, behind one interface.

mod cublas;
pub(crate) mod cuda;
pub(crate) mod emulator;
pub(crate) mod gemm;
pub(crate) mod interface;
pub(crate) mod library;

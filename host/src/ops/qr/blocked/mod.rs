//! The drivers for large matrices, which apply wide blocks of reflectors by GEMMs.

mod equilibrate;
pub(super) mod geqrf;
pub(super) mod ormqr;
mod reflector;

//! The drivers for large matrices, which apply wide blocks of reflectors by matrix products.

mod equilibrate;
pub(super) mod geqrf;
pub(super) mod ormqr;
mod reflector;

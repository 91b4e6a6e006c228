//! What all operations share.
//!
//! An [`Operation`] says what it takes and gives, how much workspace it needs, and how to launch one chunk of a batch.
//! The one [`Plan`] does the rest: it checks arguments, cuts the batch into chunks, and allocates results. Beside
//! those stand the choice of a tier with its tuner, the accuracy bounds, and the means to measure errors on the device.

mod argument;
mod bounds;
mod chunks;
mod operation;
mod options;
mod prepared;
pub(crate) mod random;
pub(crate) mod residuals;
mod signature;
mod statuses;
mod tuner;
mod workspace;

pub use argument::{Argument, Array};
pub use bounds::{Bound, Errors};
pub(crate) use chunks::{Chunks, Limits};
pub(crate) use gpu_kernels::status::Inherited;
pub(crate) use operation::{Chunk, Operation};
pub use options::{Precision, Side, Triangle};
pub use prepared::AnyPlan;
pub(crate) use prepared::{Plan, public_plan};
#[cfg(feature = "unstable")]
pub use signature::Form;
pub use signature::{Operand, Signature};
pub(crate) use statuses::{Counters, Report, Reporter, loss};
pub(crate) use tuner::Select;
pub use tuner::{Candidate, Tuning};
pub(crate) use workspace::Carver;

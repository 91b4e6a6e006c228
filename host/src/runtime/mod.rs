//! Devices, their memory and streams, views of matrices, and timing. Nothing here knows of any operation.

mod batch;
mod buffer;
mod context;
pub(crate) mod device;
mod error;
mod event;
#[cfg(feature = "unstable")]
mod fork;
#[cfg(feature = "unstable")]
mod graph;
mod input;
pub mod kernel;
mod scalar;
mod side_stream;
mod status;
mod stream;
mod timer;
mod trace;
mod view;

pub use batch::Batch;
pub use buffer::{Buffer, Plain, Span, SpanMut};
pub use context::Context;
pub(crate) use device::gemm::{self, Gemm};
pub use device::interface::Properties;
pub(crate) use device::interface::lock;
pub(crate) use error::require;
pub use error::{Error, Result};
#[cfg(feature = "unstable")]
pub use fork::Fork;
#[cfg(feature = "unstable")]
pub use graph::{Graph, beside_capture};
pub use input::{Input, InputMut, Shift};
pub(crate) use kernel::{Function, Grid};
pub use scalar::Scalar;
pub(crate) use side_stream::SideStream;
pub use status::Status;
pub use stream::Stream;
pub use timer::Timer;
#[cfg(feature = "unstable")]
pub use timer::Timing;
#[cfg(feature = "unstable")]
pub(crate) use trace::Recorder;
pub(crate) use view::{Layout, require_square};
pub use view::{View, ViewMut};

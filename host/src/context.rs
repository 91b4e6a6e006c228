//! A device, with the stream, memory pool and loaded kernels that go with it.

use crate::device::cuda::Cuda;
use crate::device::emulator::Emulator;
use crate::device::{Device, Handle, Properties};
use crate::error::require;
use crate::triangular::SolveTier;
use crate::{Error, Result, Stream, cholesky, eigh, qr};
use std::fmt;
use std::sync::Arc;

/// A GPU or the emulator. Clones share one stream and one pool of memory, and any thread may use one.
#[derive(Clone)]
pub struct Context {
    device: Arc<dyn Device>,
    pub(crate) tuned: Arc<Tuned>,
    /// The stream that new plans are expected to run on.
    pub(crate) planned_stream: Handle,
    /// The device as that stream has it.
    pub(crate) properties: Arc<Properties>,
    /// The tier that a test forces on all solves.
    pub(crate) solve_tier: Option<SolveTier>,
}

/// The plans that the tuner has found best on a context's device.
#[derive(Default)]
pub(crate) struct Tuned {
    pub cholesky: cholesky::Tuned,
    pub qr: qr::Tuned,
    pub eigh: eigh::Tuned,
}

impl Context {
    /// GPU 0 or, with a logged warning, the emulator if the machine has no GPU. A GPU that is there
    /// but cannot be used is an error.
    pub fn auto() -> Result<Self> {
        match Self::cuda(0) {
            Err(Error::NoGpu(cause)) => {
                log::warn!("running on the CPU emulator, which is slow: {cause}");
                Ok(Self::emulator())
            }
            gpu => gpu,
        }
    }

    /// The GPU with this ordinal, through its primary CUDA context. The thread's current context stays as it is.
    pub fn cuda(ordinal: u32) -> Result<Self> {
        Ok(Self::new(Cuda::open(ordinal, None)?))
    }

    /// The emulator, which runs the same kernels on the CPU under a sanitizer.
    pub fn emulator() -> Self {
        Self::new(Emulator::new(simt::emulator::Options::default()))
    }

    pub(crate) fn new(device: impl Device + 'static) -> Self {
        Self {
            planned_stream: device.stream(),
            properties: Arc::new(device.properties().clone()),
            device: Arc::new(device),
            tuned: Arc::default(),
            solve_tier: None,
        }
    }

    /// The device's name, such as "NVIDIA H200" or "emulator".
    pub fn name(&self) -> &str {
        &self.device.properties().name
    }

    /// Whether this is the emulator.
    pub fn is_emulator(&self) -> bool {
        self.device.properties().is_emulator
    }

    /// The context's own stream, in whose order all its memory is allocated, copied and freed.
    pub fn stream(&self) -> Stream<'_> {
        Stream::new(self, self.device.stream())
    }

    /// What plans are chosen for.
    pub(crate) fn properties(&self) -> &Properties {
        &self.properties
    }

    pub(crate) fn device(&self) -> &dyn Device {
        &*self.device
    }

    /// Fails unless `other`, the context of the argument `what`, is this one or a clone of it.
    pub(crate) fn require_same(&self, other: &Self, what: &str) -> Result<()> {
        require!(
            Arc::ptr_eq(&self.device, &other.device),
            "the {what} belongs to another context; use one for the whole call"
        );
        Ok(())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.name()).finish()
    }
}

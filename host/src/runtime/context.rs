//! A device, with the stream, memory pool and loaded kernels that go with it.

use super::device::cuda::Cuda;
#[cfg(feature = "unstable")]
use super::device::cuda::current::Current;
use super::device::emulator::Emulator;
use super::device::interface::{Device, Handle, Properties};
use super::{Error, Result, require};
use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

/// A GPU or the emulator. Clones share one stream and one pool of memory, and any thread may use one.
#[derive(Clone)]
pub struct Context {
    device: Arc<dyn Device>,
    /// The tuner's cache, which has an entry of its own type for each kind of shape.
    pub(crate) tuned: Arc<Mutex<Vec<Box<dyn Any + Send>>>>,
    /// The stream that new plans are expected to run on.
    pub(crate) planned_stream: Handle,
    /// The device as that stream has it.
    pub(crate) properties: Arc<Properties>,
    /// A tier that a test forces on every operation that has tiers of its type.
    pub(crate) forced_tier: Option<Arc<dyn Any + Send + Sync>>,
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
            forced_tier: None,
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

    /// What plans are chosen for.
    pub(crate) fn properties(&self) -> &Properties {
        &self.properties
    }

    /// A clone whose plans leave all but so many multiprocessors to other work.
    pub(crate) fn confined_to(&self, multiprocessors: u32) -> Self {
        Self { properties: Arc::new(self.properties().confined_to(multiprocessors)), ..self.clone() }
    }

    /// A clone that forces this tier on every operation that has tiers of its type, as a part of another too.
    #[cfg(feature = "unstable")]
    pub(crate) fn forcing(&self, tier: impl Any + Send + Sync) -> Self {
        Self { forced_tier: Some(Arc::new(tier)), ..self.clone() }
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

#[cfg(feature = "unstable")]
impl Current {
    /// Makes a GPU's context current, for calls of other CUDA libraries. The emulator has none.
    pub fn of(ctx: &Context) -> Result<Self> {
        Self::of_stream((!ctx.is_emulator()).then(|| ctx.device.stream()))
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.name()).finish()
    }
}

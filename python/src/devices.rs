//! The process's contexts, each opened on its first use and never closed: a captured graph needs its kernels.

use host::{Context, Error, Result, Stream};
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

/// A GPU's ordinal and a `CUstream`.
pub type Queue = (u32, usize);

pub fn borrow(ctx: &Context, stream: usize) -> Stream<'_> {
    // SAFETY: the Python half passes the current stream of the arrays' library on their device, for one call.
    unsafe { Stream::from_raw(ctx, std::ptr::with_exposed_provenance_mut(stream)) }
}

pub fn gpu(ordinal: u32) -> Result<Context> {
    static OPEN: Mutex<BTreeMap<u32, Context>> = Mutex::new(BTreeMap::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(ctx) = open.get(&ordinal) {
        return Ok(ctx.clone());
    }
    Ok(open.entry(ordinal).or_insert(Context::cuda(ordinal)?).clone())
}

/// Where arrays in host memory go: GPU 0, or else the emulator, with the reason.
pub fn for_host_memory() -> Result<(Context, Option<String>)> {
    static EMULATOR: OnceLock<Context> = OnceLock::new();
    match gpu(0) {
        Err(Error::NoGpu(cause)) => Ok((EMULATOR.get_or_init(Context::emulator).clone(), Some(cause))),
        ctx => Ok((ctx?, None)),
    }
}

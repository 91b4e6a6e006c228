//! The handler of JAX's custom calls, so that no Python runs in a compiled computation.
//!
//! A call's attributes name the operation and its options, and its buffers give the shapes. So the plan is made for
//! what one device has of a sharded batch, and an exported computation runs in any process that has the package.

mod api;
mod frame;

use crate::array::Array;
use crate::devices::Queue;
use crate::options::Fields;
use crate::plan::Plan;
use api::{CallFrame, Outcome};
use frame::{Failure, Frame, Value};
use host::Error;
use pyo3::ffi::PyCapsule_New;
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

/// As for the Python half's plans.
const MOST_KEPT: usize = 1024;

/// The handler for a GPU's buffers or for the CPU's, as `jax.ffi.register_ffi_target` takes it.
#[pyfunction]
pub fn xla_handler(py: Python<'_>, on_gpu: bool) -> PyResult<Bound<'_, PyAny>> {
    let handler: unsafe extern "C" fn(*const CallFrame) -> Outcome =
        if on_gpu { handle::<true> } else { handle::<false> };
    // SAFETY: the call gives a new reference or null, and the function outlives it.
    unsafe { Bound::from_owned_ptr_or_err(py, PyCapsule_New(handler as *mut _, ptr::null(), None)) }
}

/// # Safety
/// Only XLA may call this, with buffers of that kind.
unsafe extern "C" fn handle<const ON_GPU: bool>(frame: *const CallFrame) -> Outcome {
    // SAFETY: the caller's promise.
    let frame = unsafe { Frame::new(&*frame) };
    if frame.answer_metadata() {
        return ptr::null_mut();
    }
    let run = || -> Result<(), Failure> {
        let queue = ON_GPU.then(|| frame.queue()).transpose()?;
        let gpu = queue.map(|(ordinal, _)| ordinal);
        let [mut arrays, results] = frame.arrays(gpu)?;
        let plan = plan_for(&frame.attributes(), &arrays, queue)?;
        arrays.extend(results);
        frame.with_workspace(plan.workspace_bytes(), |address| {
            arrays.push(Array { address, element_bytes: 1, gpu, axes: vec![(plan.workspace_bytes(), 1)] });
            // SAFETY: the buffers are on the plan's device, and XLA orders them on its stream.
            unsafe { plan.run_on(&arrays) }
        })
    };
    run().map_or_else(|failure| frame.report(failure), |()| ptr::null_mut())
}

fn plan_for(
    attributes: &[(&str, Value<'_>)],
    inputs: &[Array],
    queue: Option<Queue>,
) -> host::Result<Arc<Plan>> {
    type Key = (Vec<(String, u64)>, bool, Vec<Vec<usize>>, Option<Queue>);
    static KEPT: Mutex<BTreeMap<Key, Arc<Plan>>> = Mutex::new(BTreeMap::new());
    let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);

    let is_f64 = inputs.first().is_some_and(|first| first.element_bytes == size_of::<f64>());
    let shapes = inputs.iter().map(|input| input.axes.iter().map(|&(length, _)| length).collect()).collect();
    let setting = |&(name, value): &(&str, Value<'_>)| match value {
        Value::Number(number) => (name.into(), number.to_bits()),
        Value::Text(text) => (format!("{name} {text}"), 0),
        Value::Other => (name.into(), 0),
    };
    let key: Key = (attributes.iter().map(setting).collect(), is_f64, shapes, queue);
    if let Some(plan) = kept().get(&key).filter(|plan| plan.suits_stream()) {
        return Ok(plan.clone());
    }

    let value = |wanted: &str| attributes.iter().find(|(name, _)| *name == wanted).map(|&(_, value)| value);
    let missing = |name: &str| Error::InvalidInput(format!("the custom call lacks the attribute {name}"));
    let number =
        |name| if let Some(Value::Number(number)) = value(name) { Ok(number) } else { Err(missing(name)) };
    let text = |name| if let Some(Value::Text(text)) = value(name) { Ok(text) } else { Err(missing(name)) };
    let fields = Fields::by_name(number, text("precision")?)?;
    let plan = Arc::new(Plan::prepare(text("operation")?, fields, is_f64, &key.2, queue)?);
    let mut kept = kept();
    if kept.len() >= MOST_KEPT {
        kept.clear();
    }
    Ok(kept.entry(key).insert_entry(plan).get().clone())
}

//! An operation that is prepared for its shapes, device and stream, and a call of it that can be repeated.

use crate::array::Array;
use crate::devices::{self, Queue, borrow};
use crate::error::exception;
use crate::options::Fields;
use crate::staging::Staged;
use dlpark::python::{ImportedDlpack, from_dlpack};
use host::unstable::dynamic::{AnyPlan, DType, Request};
use host::unstable::{beside_capture, is_planned_for, planning_for};
use host::{Buffer, Context, Error, Result, SpanMut, Stream};
use pyo3::prelude::*;

#[pyclass(frozen)]
pub struct Plan {
    ctx: Context,
    /// `None` for arrays in host memory.
    queue: Option<Queue>,
    prepared: Box<dyn AnyPlan>,
}

/// A call that has been made, with the layouts of its arrays.
#[pyclass(frozen)]
pub struct Call {
    plan: Py<Plan>,
    /// The inputs, the results, their statuses and any workspace.
    arrays: Vec<Array>,
}

#[pymethods]
impl Call {
    /// Those of its arrays.
    #[getter]
    fn addresses(&self) -> Vec<u64> {
        self.arrays.iter().map(|array| array.address).collect()
    }

    /// Makes the same call on other arrays of the same layouts and device. Returns `false`, with nothing done, if
    /// the plan no longer suits its stream.
    fn repeat(&self, py: Python<'_>, addresses: Vec<u64>) -> PyResult<bool> {
        let plan = self.plan.get();
        if addresses.len() != self.arrays.len() || !plan.suits_stream() {
            return Ok(false);
        }
        let moved = |(array, address): (&Array, u64)| Array { address, ..array.clone() };
        let arrays: Vec<_> = self.arrays.iter().zip(addresses).map(moved).collect();
        // SAFETY: the Python half passes such arrays, and keeps them for the call.
        py.detach(|| unsafe { plan.run_on(&arrays) }).map(|()| true).map_err(exception)
    }
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python<'_>,
        name: &str,
        options: Fields,
        is_f64: bool,
        shapes: Vec<Vec<usize>>,
        queue: Option<Queue>,
    ) -> PyResult<Self> {
        py.detach(|| beside_capture(|| Self::prepare(name, options, is_f64, &shapes, queue)))
            .map_err(exception)
    }

    /// The workspace that the caller must bring. For arrays in host memory, the plan has its own.
    #[getter]
    pub fn workspace_bytes(&self) -> usize {
        self.queue.map_or(0, |_| self.prepared.workspace_bytes())
    }

    /// Whether its stream still has the multiprocessors that it was planned for.
    pub fn suits_stream(&self) -> bool {
        self.queue.is_none_or(|(_, stream)| is_planned_for(borrow(&self.ctx, stream)))
    }

    /// Takes the capsules of the inputs, and of new arrays for the results, their statuses and any workspace.
    /// Work on a GPU's arrays is only enqueued, so their library must free memory in the order of the stream.
    fn run(this: Py<Self>, py: Python<'_>, capsules: Vec<Bound<'_, PyAny>>) -> PyResult<Call> {
        let import = |capsule: &Bound<'_, PyAny>| from_dlpack(capsule.as_borrowed(), None, None);
        let (plan, owners) = (this.get(), capsules.iter().map(import).collect::<PyResult<Vec<_>>>()?);
        let arrays: Vec<_> =
            owners.iter().map(|owner| plan.array(owner)).collect::<Result<_>>().map_err(exception)?;
        // SAFETY: the arrays are on the plan's device, and `owners` keeps them alive.
        py.detach(|| unsafe { plan.run_on(&arrays) }).map_err(exception)?;
        Ok(Call { plan: this, arrays })
    }
}

impl Plan {
    pub fn prepare(
        name: &str,
        options: Fields,
        is_f64: bool,
        shapes: &[Vec<usize>],
        queue: Option<Queue>,
    ) -> Result<Self> {
        let (options, dtype) = (options.options()?, if is_f64 { DType::F64 } else { DType::F32 });
        let ctx = match queue {
            Some((ordinal, stream)) => planning_for(borrow(&devices::gpu(ordinal)?, stream)),
            None => devices::for_host_memory()?.0,
        };
        let shapes = &shapes.iter().map(|shape| with_one_batch_axis(shape)).collect::<Result<Vec<_>>>()?;
        let prepared = Request { ctx: &ctx, name, dtype, options, shapes }.prepare()?;
        Ok(Self { prepared, ctx, queue })
    }

    /// # Safety
    /// The arrays must be on the plan's device, and be alive. The caller orders a GPU's on the plan's stream.
    pub unsafe fn run_on(&self, arrays: &[Array]) -> Result<()> {
        let signature = self.prepared.signature();
        let too_few = || Error::InvalidInput("the operation takes more arrays".into());
        let (inputs, rest) = arrays.split_at_checked(signature.inputs.len()).ok_or_else(too_few)?;
        let (outputs, workspace) = rest
            .split_at_checked(signature.outputs.len() + usize::from(signature.has_status))
            .ok_or_else(too_few)?;
        let workspace = workspace.first().map_or((0, 0), |array| (array.address, array.len()));
        // SAFETY: the caller's promise.
        unsafe {
            match self.queue {
                Some((_, stream)) => self.enqueue(borrow(&self.ctx, stream), inputs, outputs, workspace),
                None => self.run_on_copies(inputs, outputs),
            }
        }
    }

    fn array(&self, owner: &ImportedDlpack) -> Result<Array> {
        let array = Array::of(owner.validate().map_err(|error| Error::InvalidInput(error.to_string()))?)?;
        if array.len() > 0 && array.gpu != self.queue.map(|(ordinal, _)| ordinal) {
            return Err(Error::InvalidInput("the arrays are not all on one device".into()));
        }
        Ok(array)
    }

    /// # Safety
    /// The arrays, and the workspace's address and bytes, must be on the plan's device. Until the work on `stream`
    /// has ended they must stay valid, nothing else may write the inputs, and nothing else may use the rest.
    unsafe fn enqueue(
        &self,
        stream: Stream<'_>,
        inputs: &[Array],
        outputs: &[Array],
        workspace: (u64, usize),
    ) -> Result<()> {
        let (ctx, signature) = (&self.ctx, self.prepared.signature());
        let arrays = inputs.iter().chain(outputs).zip(signature.operands()).enumerate();
        // SAFETY: the caller's promise.
        unsafe {
            let arguments =
                arrays.map(|(index, (array, operand))| array.argument(ctx, operand, index >= inputs.len()));
            let status = outputs.get(signature.outputs.len()).map(|array| array.statuses(ctx)).transpose()?;
            let workspace = SpanMut::from_raw(ctx, workspace.0, workspace.1);
            self.prepared.enqueue(stream, &arguments.collect::<Result<Vec<_>>>()?, Some(workspace), status)
        }
    }

    /// # Safety
    /// The arrays must be in host memory that is valid to read, and for the outputs to write.
    unsafe fn run_on_copies(&self, inputs: &[Array], outputs: &[Array]) -> Result<()> {
        let ctx = &self.ctx;
        // SAFETY: the caller's promise.
        let sent: Vec<_> =
            inputs.iter().map(|array| unsafe { Staged::input(ctx, array) }).collect::<Result<_>>()?;
        let results: Vec<_> =
            outputs.iter().map(|array| Staged::output(ctx, array)).collect::<Result<_>>()?;
        let workspace = Buffer::<u8>::zeros(ctx, self.prepared.workspace_bytes())?;
        let arrays = |staged: &[Staged]| staged.iter().map(|staged| staged.array.clone()).collect::<Vec<_>>();
        // SAFETY: the copies are this call's own, and are freed in the order of the context's stream.
        unsafe {
            self.enqueue(
                ctx.stream(),
                &arrays(&sent),
                &arrays(&results),
                (workspace.global().address(), workspace.len()),
            )?;
            results.iter().zip(outputs).try_for_each(|(result, array)| result.copy_to(array))
        }
    }
}

fn with_one_batch_axis(shape: &[usize]) -> Result<[usize; 3]> {
    match shape {
        [batch @ .., rows, columns] => Ok([batch.iter().product(), *rows, *columns]),
        _ => Err(Error::InvalidInput("a matrix needs two dimensions".into())),
    }
}

//! The one class of the module: an operation that is prepared for its shapes, device and stream.

use crate::array::Array;
use crate::devices;
use crate::error::exception;
use crate::options::Fields;
use crate::staging::Staged;
use dlpark::python::{ImportedDlpack, from_dlpack};
use host::unstable::dynamic::{AnyPlan, DType, Request};
use host::unstable::{beside_capture, planning_for};
use host::{Buffer, Context, Error, Result, SpanMut, Stream};
use pyo3::prelude::*;

/// A GPU's ordinal and a `CUstream`.
type Queue = (u32, usize);

#[pyclass(frozen)]
pub struct Plan {
    ctx: Context,
    /// `None` for arrays in host memory.
    queue: Option<Queue>,
    prepared: Box<dyn AnyPlan>,
    /// Whether it holds no side stream, and suits any share of the GPU's multiprocessors.
    #[pyo3(get)]
    is_light: bool,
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
        let (options, dtype) = (options.options()?, if is_f64 { DType::F64 } else { DType::F32 });
        let prepare = || {
            let ctx = match queue {
                Some((ordinal, stream)) => planning_for(borrow(&devices::gpu(ordinal)?, stream)),
                None => devices::for_host_memory()?.0,
            };
            let shapes =
                &shapes.iter().map(|shape| with_one_batch_axis(shape)).collect::<Result<Vec<_>>>()?;
            let prepared = Request { ctx: &ctx, name, dtype, options, shapes }.prepare()?;
            // Such plans all need a workspace, unless there is nothing to do.
            let is_light = prepared.workspace_bytes() == 0 && !shapes.iter().any(|shape| shape.contains(&0));
            Ok(Self { prepared, ctx, queue, is_light })
        };
        py.detach(|| beside_capture(prepare)).map_err(exception)
    }

    /// The workspace that the caller must bring. For arrays in host memory, the plan has its own.
    #[getter]
    fn workspace_bytes(&self) -> usize {
        self.queue.map_or(0, |_| self.prepared.workspace_bytes())
    }

    /// Takes the capsules of the inputs, and of new arrays for the results, their statuses and any workspace.
    /// Work on a GPU's arrays is only enqueued, so their library must free memory in the order of the stream.
    fn run(
        &self,
        py: Python<'_>,
        inputs: Vec<Bound<'_, PyAny>>,
        outputs: Vec<Bound<'_, PyAny>>,
        workspace: Option<Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let capsules = inputs.iter().chain(&outputs).chain(&workspace);
        let owners: Vec<_> = capsules
            .map(|capsule| from_dlpack(capsule.as_borrowed(), None, None))
            .collect::<PyResult<_>>()?;
        let arrays: Vec<_> =
            owners.iter().map(|owner| self.array(owner)).collect::<Result<_>>().map_err(exception)?;
        let (inputs, rest) = arrays.split_at(inputs.len());
        let (outputs, workspace) = rest.split_at(outputs.len());
        let run = || match self.queue {
            Some((_, stream)) => {
                let workspace = workspace.first().map_or((0, 0), |array| (array.address, array.len()));
                // SAFETY: the arrays are on this GPU, and the caller orders their use and release on this stream.
                unsafe { self.enqueue(borrow(&self.ctx, stream), inputs, outputs, workspace) }
            }
            // SAFETY: the arrays are in host memory, and `owners` keeps them alive.
            None => unsafe { self.run_on_copies(inputs, outputs) },
        };
        py.detach(run).map_err(exception)
    }
}

impl Plan {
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

fn borrow(ctx: &Context, stream: usize) -> Stream<'_> {
    // SAFETY: the Python half passes the current stream of the arrays' library on their device, for one call.
    unsafe { Stream::from_raw(ctx, std::ptr::with_exposed_provenance_mut(stream)) }
}

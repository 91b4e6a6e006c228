"""What warpfactor needs of an array library, and how an operation runs on its arrays."""

import functools
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy

from . import _native
from ._operations import ArgumentError, Array, Options, Shape, output_shapes
from ._status import describe_failure

# A GPU's ordinal and a stream, or None for host memory.
Queue = tuple[int, int] | None


class Library(ABC):
    name: str
    linalg_error: type[Exception] = numpy.linalg.LinAlgError

    @abstractmethod
    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        """A new array on `like`'s device, by default of its type."""

    @abstractmethod
    def broadcast_to(self, array: Array, shape: Shape) -> Array: ...

    @abstractmethod
    def export(self, array: Array) -> object:
        """A DLPack capsule, which need only be ready in the order of the current stream."""

    def stored(self, array: Array) -> Array:
        """An input whose memory holds its values in a form that DLPack can describe: itself, or a copy."""
        return array

    def queue(self, array: Array) -> Queue:
        return None

    def is_capturing(self, array: Array) -> bool:
        """Whether the work on `array` is going into a graph, so that its values cannot be read."""
        return False

    def needs_gradient(self, array: Array) -> bool:
        return False

    def is_f64(self, array: Array) -> bool:
        """Fails for a type that is neither that nor float32."""
        if array.dtype.char not in "fd":
            raise wrong_type(array)
        return bool(array.dtype.char == "d")

    def require_one_device(self, a: Array, b: Array) -> None:
        if self.queue(a) != self.queue(b):
            raise ArgumentError(f"the arrays must be on one device, but are on {a.device} and {b.device}")

    def squared_residuals(self, a: Array, x: Array, b: Array) -> Array:
        return ((a @ x - b) ** 2).sum(-2)

    def info(self, status: Array, overwrite: bool) -> Array:
        """The statuses made positive, in their own memory if that is allowed and saves time."""
        return abs(status)

    def require_out(self, out: Array, value: Array) -> None:
        if not isinstance(out, type(value)) or out.dtype != value.dtype:
            raise TypeError(f"`out` must be a {self.name} array of {value.dtype}")
        if out.shape != value.shape:
            raise ArgumentError(f"`out` has shape {out.shape}, but the result has {value.shape}")

    def store(self, out: Array, value: Array) -> None:
        out[...] = value

    def run(self, name: str, options: Options, inputs: Sequence[Array], check: bool) -> list[Array]:
        """The results and the statuses. With `check` it waits, and raises if a matrix failed."""
        return self.run_into(name, options, inputs, self.allocate(name, options, inputs), check)

    def allocate(self, name: str, options: Options, inputs: Sequence[Array]) -> list[Array]:
        *results, status = output_shapes(name, options, [array.shape for array in inputs])
        return [*[self.empty(inputs[0], shape) for shape in results], self.empty(inputs[0], status, "int32")]

    def run_into(
        self, name: str, options: Options, inputs: Sequence[Array], outputs: list[Array], check: bool
    ) -> list[Array]:
        a, export = inputs[0], self.export
        if name == "cholesky_jitter" and self.is_capturing(a):
            raise RuntimeError("jitter waits for the device, so it cannot be captured in a CUDA graph")
        plan = prepare(name, options, self.is_f64(a), [array.shape for array in inputs], self.queue(a))
        workspace = export(self.empty(a, (size,), "uint8")) if (size := plan.workspace_bytes) else None
        capsules = [export(_one_batch_axis(self.stored(x))) for x in inputs]
        plan.run(capsules, [export(x) for x in outputs], workspace)
        if check:
            self.raise_for_failure(name, outputs[-1], a)
        return outputs

    def raise_for_failure(self, name: str, status: Array, a: Array) -> None:
        if not self.is_capturing(status) and status.any():
            codes = status.reshape(-1).tolist()
            raise self.linalg_error(describe_failure(name, codes, status.shape, self.is_f64(a)))


def wrong_type(array: Array) -> TypeError:
    return TypeError(
        f"warpfactor takes float32 and float64, but the array is {array.dtype}; convert it first"
    )


def prepare(name: str, options: Options, is_f64: bool, shapes: Sequence[Shape], queue: Queue) -> _native.Plan:
    if queue is None:
        _warn_of_emulator()
    return _native.Plan(name, options, is_f64, shapes, queue)


@functools.cache
def _warn_of_emulator() -> None:
    if cause := _native.why_no_gpu():
        message = f"warpfactor is running on its CPU emulator, which is slow: {cause}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


def _one_batch_axis(array: Array) -> Array:
    """A view if one stride steps through the whole batch, and else a copy."""
    if array.ndim <= 3:
        return array
    *batch, rows, columns = array.shape
    return array.reshape(math.prod(batch), rows, columns)

"""What warpfactor needs of an array library, and how an operation runs on its arrays."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy

from . import _native
from ._operations import OPERATIONS, ArgumentError, Array, Options, Shape
from ._plans import Prepared, Queue, prepare
from ._status import describe_failure

_R = TypeVar("_R")


class Library(ABC):
    name: str
    # Its module with `log`, `where` and the like.
    math: Any = numpy
    linalg_error: type[Exception] = numpy.linalg.LinAlgError

    @abstractmethod
    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        """A new array on `like`'s device, by default of its type."""

    @abstractmethod
    def broadcast_to(self, array: Array, shape: Shape) -> Array: ...

    @abstractmethod
    def export(self, array: Array) -> object:
        """A DLPack capsule, which need only be ready in the order of the current stream."""

    def is_contiguous(self, array: Array) -> bool:
        """Whether its elements lie in row-major order, without gaps."""
        return bool(array.flags.c_contiguous)

    def contiguous(self, array: Array) -> Array:
        return array if self.is_contiguous(array) else array.copy(order="C")

    def stored(self, array: Array) -> Array:
        """An input whose memory holds its values in a form that DLPack can describe: itself, or a copy."""
        return array

    def queue(self, array: Array) -> Queue:
        return None

    def is_capturing(self, array: Array) -> bool:
        """Whether the work on `array` is going into a graph, so that its values cannot be read."""
        return False

    def can_read(self, array: Array) -> bool:
        """Whether a call may wait for its values, and choose its path by them."""
        return not self.is_capturing(array)

    def as_int64(self, array: Array) -> Array:
        return array.astype("int64")

    def as_pivots(self, array: Array) -> Array:
        """Integers of any type as int32."""
        if array.dtype.kind not in "iu":
            raise not_integers(array)
        return array if array.dtype == "int32" else array.astype("int32")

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

    def product(self, a: Array, b: Array) -> Array:
        """A·B at full precision, whatever the library is set to. Either may be one matrix for all."""
        if 0 in a.shape or 0 in b.shape:
            return a @ b
        return self._multiply("product", a, b)

    def _multiply(self, name: str, a: Array, b: Array) -> Array:
        factors = [_one_batch_axis(self._as_factor(self.stored(x))) for x in (a, b)]
        prepared = self.prepare(name, Options(), (a, b))
        result = self.empty(a, *prepared.results[0])
        prepared.plan.run([*map(self.export, (*factors, result, *self._workspace(a, prepared)))])
        return result

    def _as_factor(self, array: Array) -> Array:
        """A large product in float64 is cuBLAS's, which needs contiguous rows or columns."""
        is_ready = not self.is_f64(array) or self.is_contiguous(array.swapaxes(-1, -2))
        return array if is_ready else self.contiguous(array)

    def squared_residuals(self, a: Array, x: Array, b: Array) -> Array:
        """For the inputs of a solve, as `conform` returns them."""
        return ((self.product(a, x) - b) ** 2).sum(-2)

    def info(self, status: Array) -> Array:
        """The statuses made positive."""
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
        a, prepared = inputs[0], self.prepare(name, options, inputs)
        outputs, _ = self.run_into(prepared, inputs, [self.empty(a, *result) for result in prepared.results])
        if check:
            self.raise_for_failure(name, outputs[-1], a)
        return outputs

    def run_composite(
        self, name: str, inputs: Sequence[Array], numbers: Sequence[float], check: bool
    ) -> Sequence[Array]:
        """As `run`, for a function that is made of several operations."""
        result, *_, status = self._compose(name, inputs, numbers)
        if check:
            self.raise_for_failure(name, status, inputs[0])
        return result, status

    def _compose(self, name: str, inputs: Sequence[Array], numbers: Sequence[float]) -> Sequence[Array]:
        from . import _composites

        function: Any = {"gaussian_log_prob": _composites.log_prob, "symmetric_power": _composites.power}[
            name
        ]
        with numpy.errstate(all="ignore"):
            outputs: Sequence[Array] = function(self, *inputs, *numbers)
        return outputs

    def side_by_side(self, works: Sequence[Callable[[], _R]], arrays: Sequence[Array]) -> list[_R]:
        """Does pieces of work that are independent, each on the device of one of the arrays."""
        return [work() for work in works]

    def run_directly(
        self, name: str, options: Options, inputs: Sequence[Array], check: bool
    ) -> list[Array] | None:
        """`conform` and `run` by a shorter way, if the library has one for these inputs."""
        return None

    def prepare(self, name: str, options: Options, inputs: Sequence[Array]) -> Prepared:
        a = inputs[0]
        if OPERATIONS[name].waits and self.is_capturing(a):
            raise RuntimeError("jitter waits for the device, so it cannot be captured in a CUDA graph")
        return prepare(name, options, self.is_f64(a), tuple([x.shape for x in inputs]), self.queue(a))

    def run_into(
        self, prepared: Prepared, inputs: Sequence[Array], results: Sequence[Array]
    ) -> tuple[list[Array], _native.Call]:
        """The results and the statuses, and the call that has been made."""
        a = inputs[0]
        if OPERATIONS[prepared.name].has_row:
            inputs = (a, self.contiguous(inputs[1]), *inputs[2:])
        outputs = list(results)
        if OPERATIONS[prepared.name].has_status:
            outputs.append(self.empty(a, prepared.batch, "int32"))
        arrays = [*[_one_batch_axis(self.stored(x)) for x in inputs], *outputs, *self._workspace(a, prepared)]
        return outputs, prepared.plan.run([*map(self.export, arrays)])

    def _workspace(self, like: Array, prepared: Prepared) -> list[Array]:
        size = prepared.workspace_bytes
        return [self.empty(like, (size,), "uint8")] if size else []

    def any(self, status: Array) -> bool:
        """Waits, and tells whether any status is not zero."""
        return bool(status.any())

    def failures(self, status: Array) -> list[int]:
        """Waits, and returns all the statuses if any failed. A graph that is being captured has none."""
        return [] if self.is_capturing(status) or not self.any(status) else status.reshape(-1).tolist()

    def raise_for_failure(self, name: str, status: Array, a: Array) -> None:
        if codes := self.failures(status):
            raise self.linalg_error(describe_failure(name, codes, status.shape, self.is_f64(a)))


def wrong_type(array: Array) -> TypeError:
    return TypeError(
        f"warpfactor takes float32 and float64, but the array is {array.dtype}; convert it first"
    )


def not_integers(pivots: Array) -> TypeError:
    return TypeError(f"the pivots must be integers, but are {pivots.dtype}")


def _one_batch_axis(array: Array) -> Array:
    """A view if one stride steps through the whole batch, and else a copy."""
    if array.ndim <= 3:
        return array
    *batch, rows, columns = array.shape
    return array.reshape(math.prod(batch), rows, columns)

"""JAX's arrays.

JAX lends its stream and its allocator only to a callback inside a computation, so each operation is a small
computation of its own. That also lets it be traced by `jax.jit` and `jax.vmap`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from ._library import Library
from ._operations import OPERATIONS, Array, Options, Shape
from ._plans import Prepared, Queue, prepare
from ._versions import require_version

require_version("warpfactor", "JAX", jax.__version__, "0.6.2")

_DLPACK_CUDA = 2


class Jax(Library):
    name = "JAX"

    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        return jax.numpy.empty_like(like, dtype, shape)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return jax.numpy.broadcast_to(array, shape)

    def export(self, array: Array) -> object:
        return array.__dlpack__()

    def is_capturing(self, array: Array) -> bool:
        return isinstance(array, jax.core.Tracer)

    def as_int64(self, array: Array) -> Array:
        """As far as JAX is set to have that type."""
        return array.astype(int)

    def product(self, a: Array, b: Array) -> Array:
        return jax.numpy.matmul(a, b, precision="highest")

    def require_out(self, out: Array, value: Array) -> None:
        raise TypeError("JAX's arrays cannot be changed, so there is no `out` for them")

    def run(self, name: str, options: Options, inputs: Sequence[Array], check: bool) -> list[Array]:
        a = inputs[0]
        device = _likely_device() if self.is_capturing(a) else next(iter(a.devices()))
        gpu = device.local_hardware_id if device.platform == "gpu" else None
        outputs = list(_computation(name, options, gpu)(*inputs))
        if check:
            self.raise_for_failure(name, outputs[-1], a)
        return outputs


LIBRARY = Jax()


def _likely_device() -> Any:
    """A trace does not tell where it will run. The CPU needs no workspace, so a GPU's serves both."""
    try:
        return jax.local_devices(backend="gpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]


@functools.lru_cache(maxsize=256)
def _computation(name: str, options: Options, gpu: int | None) -> Callable[..., Sequence[Array]]:
    """A function of the inputs, whose workspace is sized for this GPU."""
    from jax.experimental.buffer_callback import buffer_callback

    def prepared_for(inputs: Sequence[Array], queue: Queue) -> Prepared:
        return prepare(name, options, LIBRARY.is_f64(inputs[0]), tuple(x.shape for x in inputs), queue)

    def launch(context: Any, outputs: list[Any], *inputs: Any) -> None:
        kind, ordinal = map(int, inputs[0].__dlpack_device__())
        queue = (ordinal, context.stream) if kind == _DLPACK_CUDA else None
        prepared_for(inputs, queue).plan.run([LIBRARY.export(x) for x in (*inputs, *outputs)])

    def compute(*inputs: Array) -> list[Array]:
        prepared = prepared_for(inputs, None if gpu is None else (gpu, 0))
        types = [jax.ShapeDtypeStruct(shape, dtype or inputs[0].dtype) for shape, dtype in prepared.results]
        types += [
            jax.ShapeDtypeStruct(prepared.batch, "int32"),
            jax.ShapeDtypeStruct([prepared.workspace_bytes], "uint8"),
        ]
        return list(buffer_callback(launch, types)(*inputs)[:-1])

    def compute_mapped(size: int, mapped: list[bool], *inputs: Array) -> tuple[list[Array], list[bool]]:
        """The mapped axis is one more batch dimension."""
        batch = (size, *inputs[-1].shape[mapped[-1] : -2])
        whole: list[Array] = []
        for x, is_mapped in zip(inputs, mapped, strict=True):
            if is_mapped and x.ndim == 3:
                x = x.reshape(size, *[1] * (len(batch) - 1), *x.shape[1:])
            serves_all = OPERATIONS[name].is_solve and x.ndim == 2 and not whole
            whole.append(x if serves_all else jax.numpy.broadcast_to(x, (*batch, *x.shape[-2:])))
        outputs = mappable(*whole)
        return outputs, [True] * len(outputs)

    mappable = jax.custom_batching.custom_vmap(compute)
    mappable.def_vmap(compute_mapped)
    compiled: Callable[..., Sequence[Array]] = jax.jit(mappable)
    return compiled

"""The steps that all the functions share: find the library, check and broadcast the inputs, fill `out`."""

import math
import sys
from collections.abc import Sequence

import numpy

from . import _numpy
from ._library import Library
from ._operations import (
    OPERATIONS,
    ArgumentError,
    Array,
    Options,
    common_batch,
    require_matrices,
    require_pivots,
    require_reflectors,
)


def library_of(array: Array) -> Library:
    """A library that has made an array is imported already, and warpfactor imports no other."""
    if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor):
        # A relative import would take a microsecond on every call.
        import warpfactor._torch as tensors

        return tensors.LIBRARY
    if isinstance(array, numpy.ndarray):
        return _numpy.LIBRARY
    if "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray):
        import warpfactor._cupy as arrays

        return arrays.LIBRARY
    if "jax" in sys.modules and isinstance(array, sys.modules["jax"].Array):
        from . import _jax

        return _jax.LIBRARY
    raise TypeError(
        f"expected a PyTorch, CuPy, JAX or NumPy array, or a list, but got {type(array).__name__}"
    )


def as_array(value: Array, keeps_integers: bool = False) -> Array:
    """A list, or NumPy's integers or booleans, as float64. Anything else stays as it is."""
    if isinstance(value, (list, tuple)):
        value = numpy.asarray(value)
        value = value.astype("float64") if value.dtype.kind == "f" else value
    if isinstance(value, numpy.ndarray) and value.dtype.kind in "biu" and not keeps_integers:
        return value.astype("float64")
    return value


def as_arrays(*values: Array) -> list[Array]:
    """`as_array` of each, which must then be a library's."""
    arrays = [as_array(value) for value in values]
    for array in arrays:
        library_of(array)
    return arrays


def conform(library: Library, name: str, options: Options, inputs: Sequence[Array]) -> Sequence[Array]:
    """The inputs as an operation takes them: B with all the batch dimensions, and A with those or none."""
    a = inputs[0]
    is_f64 = library.is_f64(a)
    require_matrices(name, a.shape)
    if options.precision != "accurate":
        if options.precision not in ("tf32", "fp16", "fast"):
            raise ArgumentError(
                f"precision must be 'accurate', 'tf32', 'fp16' or 'fast', not {options.precision!r}"
            )
        if is_f64:
            raise ArgumentError(f"precision {options.precision!r} is for float32 only")
    if len(inputs) == 1:
        return inputs

    operation = OPERATIONS[name]
    for index, b in enumerate(inputs[1:], 1):
        if (other := library_of(b)).name != library.name:
            raise TypeError(f"the arrays must be of one library, but are {library.name}'s and {other.name}'s")
        if not (operation.has_pivots and index == 1) and library.is_f64(b) != is_f64:
            raise TypeError(f"the arrays must have one type, but are {a.dtype} and {b.dtype}")
        library.require_one_device(a, b)
    if operation.has_tau:
        require_reflectors(options, *[x.shape for x in inputs])
        return inputs
    if operation.has_pivots:
        require_pivots(a.shape, inputs[1].shape)

    *factors, b = inputs
    batch = common_batch(a.shape, b.shape, options.left)
    if a.ndim > 2 and a.shape[:-2] != batch:
        if math.prod(a.shape[:-2]) == 1:
            factors = [x.reshape(x.shape[-2:]) for x in factors]
        else:
            factors = [library.broadcast_to(x, (*batch, *x.shape[-2:])) for x in factors]
    return *factors, b if b.shape[:-2] == batch else library.broadcast_to(b, (*batch, *b.shape[-2:]))


def run(library: Library, name: str, options: Options, inputs: Sequence[Array], check: bool) -> list[Array]:
    """The results, followed by the statuses."""
    direct = library.run_directly(name, options, inputs, check)
    return direct or library.run(name, options, conform(library, name, options, inputs), check)


def call(name: str, options: Options, inputs: Sequence[Array], check: bool) -> tuple[Library, list[Array]]:
    """The inputs' library, and what `run` gives with it."""
    library = library_of(inputs[0])
    return library, run(library, name, options, inputs, check)


def call_on_vectors(name: str, options: Options, inputs: Sequence[Array]) -> tuple[Library, Array, Array]:
    """The library, the result and the statuses of an unchecked call whose last input may be one vector."""
    *matrices, b = inputs
    if b.ndim != 1:
        library, (x, status) = call(name, options, inputs, False)
        return library, x, status
    library, (x, status) = call(name, options, (*matrices, b[:, None] if options.left else b[None, :]), False)
    return library, x[..., 0] if options.left else x[..., 0, :], status


def as_row(values: Array, name: str = "tau") -> Array:
    """τ or pivots, as the operations take them."""
    if values.ndim == 0:
        raise ArgumentError(f"{name} needs one dimension or more, but is a single number")
    return values[..., None, :]


def deliver(library: Library, results: Sequence[Array], out: Sequence[Array] | None) -> Sequence[Array]:
    """The results, in the arrays of `out` if there are any. None of those is changed unless all fit."""
    if out is None:
        return results
    if not isinstance(out, (list, tuple)) or len(out) != len(results):
        raise TypeError(f"`out` must be a tuple of {len(results)} arrays")
    for target, result in zip(out, results, strict=True):
        library.require_out(target, result)
    for target, result in zip(out, results, strict=True):
        library.store(target, result)
    return out


def deliver_one(library: Library, result: Array, out: Array | None) -> Array:
    return result if out is None else deliver(library, (result,), (out,))[0]

"""The one primitive behind all operations: its types, its batching, and the custom call that it becomes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import batching, mlir

from .. import _native
from .._operations import OPERATIONS, ArgumentError, Array, Options, batch_shape, describe_results
from .._plans import prepare, warn_of_emulator

TARGET = "warpfactor"
jax.ffi.register_ffi_target(TARGET, _native.xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target(TARGET, _native.xla_handler(True), platform="CUDA")
jax.ffi.register_ffi_target_as_batch_partitionable(TARGET)

# Takes the inputs as `conform` gives them, and gives the results and any statuses.
PRIMITIVE: Any = Primitive("warpfactor")
PRIMITIVE.multiple_results = True


def run(name: str, options: Options, *inputs: Array) -> list[Array]:
    return list(PRIMITIVE.bind(*varying_alike(inputs), name=name, options=options))


def has_fixed_shape(*arrays: Array) -> bool:
    return all(isinstance(length, int) for x in arrays for length in x.shape)


def run_if_usable(platform: str, name: str, options: Options, *inputs: Array) -> list[Array]:
    """Makes a plan first, while a GPU or a cuBLAS that is of no use can still be left to JAX."""
    if platform == "cuda" and has_fixed_shape(*inputs):
        shapes = tuple(x.shape for x in inputs)
        # A computation may be lowered for a GPU on a machine that has none.
        for gpu in [x for x in jax.local_devices() if x.platform == "gpu"][:1]:
            prepare(name, options, inputs[0].dtype == "float64", shapes, (gpu.local_hardware_id, 0))
    return run(name, options, *inputs)


def varying_alike(inputs: Sequence[Array]) -> Sequence[Array]:
    """Under `shard_map`, makes each input count as differing between devices where any of them does."""
    types = [jax.typeof(x) for x in inputs]
    if len({getattr(x, "mat", None) or getattr(x, "vma", None) for x in types}) == 1:
        return inputs
    zero = sum(jnp.zeros_like(x, "int32", ()) for x in inputs)
    return [x + jnp.asarray(zero, x.dtype) for x in inputs]


@functools.lru_cache(maxsize=256)
def _compiled(name: str, options: Options) -> Callable[..., Sequence[Array]]:
    compiled: Callable[..., Sequence[Array]] = jax.jit(
        functools.partial(PRIMITIVE.bind, name=name, options=options)
    )
    return compiled


def result_types(*inputs: Any, name: str, options: Options) -> list[Any]:
    """The results' batch dimensions are sharded as those of the last input, which has them all."""
    shapes, model = [x.shape for x in inputs], inputs[-1]
    batch = batch_shape(shapes)
    results = describe_results(name, options, shapes) + [(batch, "int32")] * OPERATIONS[name].has_status
    if any(axis is not None for x in inputs for axis in tuple(x.sharding.spec)[x.ndim - 2 :]):
        raise ArgumentError("a matrix must lie on one device: shard only the batch dimensions")

    def of(shape: Sequence[int], dtype: str | None) -> Any:
        axes = (*tuple(model.sharding.spec)[: len(batch)], *[None] * (len(shape) - len(batch)))
        sharding = jax.sharding.NamedSharding(model.sharding.mesh, jax.sharding.PartitionSpec(*axes))
        dtype_of_result = numpy.dtype(dtype or inputs[0].dtype)
        return model.update(shape=shape, dtype=dtype_of_result, weak_type=False, sharding=sharding)

    return [of(*result) for result in results]


def with_one_batch(inputs: Sequence[Array]) -> list[Array]:
    batch = batch_shape([x.shape for x in inputs])
    return [jnp.broadcast_to(x, (*batch, *x.shape[-2:])) for x in inputs]


def _run_mapped(inputs: Sequence[Array], axes: Sequence[int | None], *, name: str, options: Options) -> Any:
    """The mapped axis is one more batch dimension. An A that serves a whole batch stays one matrix."""
    *first, last = inputs
    is_shared = bool(first) and not OPERATIONS[name].has_tau and first[0].ndim == 2
    is_shared = is_shared and all(axis is None for axis in axes[:-1])
    size = next(x.shape[axis] for x, axis in zip(inputs, axes, strict=True) if axis is not None)
    moved = [
        x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(inputs, axes, strict=True)
    ]
    batch = (size, *moved[-1].shape[1:-2])
    whole = [
        jnp.broadcast_to(jnp.expand_dims(x, range(1, 1 + moved[-1].ndim - x.ndim)), (*batch, *x.shape[-2:]))
        for x in moved[len(first) * is_shared :]
    ]
    outputs = run(name, options, *first * is_shared, *whole)
    return outputs, [0] * len(outputs)


def _sharding_rule(inputs: Sequence[Any], results: Sequence[Any], batch_axes: int) -> Any:
    """Tells the partitioner that all arrays share their batch dimensions, and no other."""
    lengths = list(results[0].shape[:batch_axes])

    def letter(index: int) -> str:
        return chr(ord("i") + index) if index <= 17 else f"z_{index - 17}"

    def axes(array: Any) -> str:
        own = range(len(lengths), len(lengths) + array.ndim - batch_axes)
        lengths.extend(array.shape[batch_axes:])
        return f"[{', '.join(map(letter, [*range(batch_axes), *own]))}]"

    left, right = (", ".join(map(axes, arrays)) for arrays in (inputs, results))
    sizes = ", ".join(f"{letter(index)}={length}" for index, length in enumerate(lengths))
    return ir.Attribute.parse(f"#sdy.op_sharding_rule<({left})->({right}) {{{sizes}}}, custom>")


def _lower(ctx: Any, *operands: Any, name: str, options: Options) -> Any:
    inputs, results = ctx.avals_in, ctx.avals_out
    batch_axes, attributes = inputs[-1].ndim - 2, {}
    is_sharded = getattr(ctx.module_context.axis_context, "num_devices", 1) > 1
    if is_sharded and inputs[0].ndim < inputs[-1].ndim:
        # The partitioner cuts every operand, so an A that serves all must be repeated.
        repeated = mlir.lower_fun(lambda *x: run(name, options, *with_one_batch(x)), multiple_results=True)
        return repeated(ctx, *operands)
    lengths = [length for x in (*inputs, *results) for length in x.shape]
    is_static = has_fixed_shape(*inputs, *results)
    if batch_axes and inputs[0].ndim == inputs[-1].ndim and is_static and math.prod(lengths):
        attributes = {
            "mhlo.frontend_attributes": ir.DictAttr.get(
                {"num_batch_dims": ir.StringAttr.get(str(batch_axes))}
            ),
            "sdy.sharding_rule": _sharding_rule(inputs, results, batch_axes),
        }
    if "cpu" in ctx.module_context.platforms:
        warn_of_emulator()
    fields = {
        field: numpy.float64(x) if isinstance(x, float) else x for field, x in options._asdict().items()
    }
    return jax.ffi.ffi_lowering(TARGET, extra_attributes=attributes)(ctx, *operands, operation=name, **fields)


PRIMITIVE.def_impl(lambda *inputs, name, options: _compiled(name, options)(*inputs))
PRIMITIVE.def_abstract_eval(result_types)
batching.primitive_batchers[PRIMITIVE] = _run_mapped
mlir.register_lowering(PRIMITIVE, _lower, platform="cpu")
mlir.register_lowering(PRIMITIVE, _lower, platform="cuda")

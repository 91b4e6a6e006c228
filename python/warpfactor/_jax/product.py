"""The products in the derivatives: at full precision, and on the tensor cores if they are large."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .._native import DeviceError
from .._operations import Array, Options
from . import primitive

# With a shorter side, or fewer multiply-adds, XLA's own product is as quick.
LEAST_LENGTH = 256
LEAST_WORK = 1 << 30

# A·B, for factors with the same batch dimensions.
PRODUCT: Any = Primitive("warpfactor_product")
_plain = functools.partial(jnp.matmul, precision="highest")


def product(*factors: Array) -> Array:
    return functools.reduce(_multiply, factors)


def _multiply(a: Array, b: Array) -> Array:
    return PRODUCT.bind(*primitive.varying_alike([a, b])) if _gains(a, b) else _plain(a, b)


def _gains(a: Array, b: Array) -> bool:
    if (
        not primitive.has_fixed_shape(a, b)
        or a.shape[:-2] != b.shape[:-2]
        or not a.dtype == b.dtype == "float32"
    ):
        return False
    return bool(min(*a.shape[-2:], b.shape[-1]) >= LEAST_LENGTH and a.size * b.shape[-1] >= LEAST_WORK)


def _multiply_mapped(factors: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, int]:
    return product(
        *(x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(factors, axes, strict=True))
    ), 0


def _on_gpu(a: Array, b: Array) -> Array:
    with contextlib.suppress(DeviceError):
        return primitive.run_if_usable("cuda", "product", Options(), a, b)[0]
    return _plain(a, b)


PRODUCT.def_impl(jax.jit(PRODUCT.bind))
PRODUCT.def_abstract_eval(lambda a, b: primitive.result_types(a, b, name="product", options=Options())[0])
ad.defbilinear(
    PRODUCT, lambda change, _, b: product(change, b.mT), lambda change, a, _: product(a.mT, change)
)
batching.primitive_batchers[PRODUCT] = _multiply_mapped
mlir.register_lowering(PRODUCT, mlir.lower_fun(_plain, multiple_results=False))
mlir.register_lowering(PRODUCT, mlir.lower_fun(_on_gpu, multiple_results=False), platform="cuda")

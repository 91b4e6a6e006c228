"""JAX's arrays.

JAX lends its stream and its allocator only inside a computation, so each operation is a primitive of its own.
That also lets it be traced, differentiated, mapped and sharded.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from .._library import Library
from .._operations import Array, Options, Shape
from .._versions import require_version

require_version("warpfactor", "JAX", jax.__version__, "0.6.2")

from . import derivatives, primitive, product  # noqa: E402, F401


class Jax(Library):
    name = "JAX"
    math = jnp

    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        if self.is_capturing(like) or len(like.devices()) > 1:
            return jnp.empty(shape, dtype or like.dtype)
        return jnp.empty_like(like, dtype, shape)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return jnp.broadcast_to(array, shape)

    def export(self, array: Array) -> object:
        return array.__dlpack__()

    def is_capturing(self, array: Array) -> bool:
        return isinstance(array, jax.core.Tracer)

    def as_int64(self, array: Array) -> Array:
        """As far as JAX is set to have that type."""
        return array.astype(int)

    def product(self, a: Array, b: Array) -> Array:
        return product.product(a, b)

    def require_out(self, out: Array, value: Array) -> None:
        raise TypeError("JAX's arrays cannot be changed, so there is no `out` for them")

    def run(self, name: str, options: Options, inputs: Sequence[Array], check: bool) -> list[Array]:
        outputs = primitive.run(name, options, *inputs)
        if check:
            self.raise_for_failure(name, outputs[-1], inputs[0])
        return outputs

    def _compose(self, name: str, inputs: Sequence[Array], numbers: Sequence[float]) -> Sequence[Array]:
        from .composites import COMPOSITES

        result: Sequence[Array] = COMPOSITES[name](*numbers, *inputs)
        return result


LIBRARY = Jax()

"""NumPy's arrays, which the native module copies to the GPU and back."""

from collections.abc import Sequence

import numpy

from ._library import Library
from ._operations import Array, Shape


class NumPy(Library):
    name = "NumPy"

    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        return numpy.empty(shape, dtype or like.dtype.char)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return numpy.broadcast_to(array, shape)

    def export(self, array: Array) -> object:
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:
            # Before NumPy 2.1 there are no versions, and a read-only array cannot be exported.
            return numpy.require(array, requirements="W").__dlpack__()

    def stored(self, array: Array) -> Array:
        # DLPack has no word for another byte order, or for a stride that is not whole elements.
        if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
            return array.astype(array.dtype.char, order="C")
        return array

    def is_f64(self, array: Array) -> bool:
        if type(array) is not numpy.ndarray and numpy.ma.is_masked(array):
            raise TypeError("the array has masked entries; give them values with `filled` first")
        return super().is_f64(array)

    def product(self, a: Array, b: Array) -> Array:
        return a @ b

    def squared_residuals(self, a: Array, x: Array, b: Array) -> Array:
        return super().squared_residuals(numpy.asarray(a), x, numpy.asarray(b))

    def _compose(self, name: str, inputs: Sequence[Array], numbers: Sequence[float]) -> Sequence[Array]:
        return [numpy.asarray(x) for x in super()._compose(name, [*map(numpy.asarray, inputs)], numbers)]

    def info(self, status: Array) -> Array:
        return numpy.asarray(abs(status))

    def require_out(self, out: Array, value: Array) -> None:
        super().require_out(out, value)
        if not out.flags.writeable:
            raise TypeError("`out` is read-only")


LIBRARY = NumPy()

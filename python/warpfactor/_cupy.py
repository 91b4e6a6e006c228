"""CuPy's arrays, on their own device and its current stream, with results from CuPy's pool."""

from collections.abc import Sequence

import cupy

from . import _native
from ._library import Library
from ._operations import Array, Options, Shape


class CuPy(Library):
    name = "CuPy"
    math = cupy

    def empty(self, like: Array, shape: Shape, dtype: str | None = None) -> Array:
        with like.device:
            return cupy.empty(shape, dtype or like.dtype)

    def broadcast_to(self, array: Array, shape: Shape) -> Array:
        return cupy.broadcast_to(array, shape)

    def export(self, array: Array) -> object:
        return array.__dlpack__(stream=-1)

    def queue(self, array: Array) -> tuple[int, int]:
        return array.device.id, cupy.cuda.get_current_stream(array.device.id).ptr

    def is_capturing(self, array: Array) -> bool:
        return bool(cupy.cuda.get_current_stream(array.device.id).is_capturing())

    def run(self, name: str, options: Options, inputs: Sequence[Array], check: bool) -> list[Array]:
        with inputs[0].device:
            return super().run(name, options, inputs, check)

    def _compose(self, name: str, inputs: Sequence[Array], numbers: Sequence[float]) -> Sequence[Array]:
        with inputs[0].device:
            # This has CuPy load its cuBLAS, which a product in float64 then finds.
            cupy.cuda.device.get_cublas_handle()
            return super()._compose(name, inputs, numbers)

    def squared_residuals(self, a: Array, x: Array, b: Array) -> Array:
        with a.device:
            # This has CuPy load its cuBLAS, which the product then finds.
            cupy.cuda.device.get_cublas_handle()
            return super().squared_residuals(a, x, b)

    def any(self, status: Array) -> bool:
        # CuPy would take seconds to compile its first reduction.
        with status.device:
            return _native.any_failure(status.data.ptr, status.size, self.queue(status))

    def info(self, status: Array) -> Array:
        with status.device:
            return abs(status)

    def as_int64(self, array: Array) -> Array:
        with array.device:
            return super().as_int64(array)

    def as_pivots(self, array: Array) -> Array:
        with array.device:
            return super().as_pivots(array)

    def store(self, out: Array, value: Array) -> None:
        with out.device:
            super().store(out, value)


LIBRARY = CuPy()

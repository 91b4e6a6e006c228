"""Tensors as arrays: on their own device and its current stream, with results from PyTorch's allocator."""

import warnings
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from .. import _native
from .._library import Library, not_integers, wrong_type
from .._operations import ArgumentError, Shape
from .._plans import Queue

TYPES = {"int32": torch.int32, "int64": torch.int64, "uint8": torch.uint8}
is_lazy_clone = torch._C._is_cow_tensor  # type: ignore[attr-defined]


class Tensors(Library):
    name = "PyTorch"
    math = torch
    linalg_error = torch.linalg.LinAlgError

    def empty(self, like: torch.Tensor, shape: Shape, dtype: str | None = None) -> torch.Tensor:
        # PyTorch parses a keyword sooner than a tuple that might be the first of several sizes.
        return like.new_empty(size=shape, dtype=TYPES[dtype]) if dtype else like.new_empty(size=shape)

    def broadcast_to(self, array: torch.Tensor, shape: Shape) -> torch.Tensor:
        return array.expand(shape)

    def export(self, array: torch.Tensor) -> object:
        return to_dlpack(_alias(array) if is_lazy_clone(array) else array)

    def is_contiguous(self, array: torch.Tensor) -> bool:
        return array.is_contiguous()

    def contiguous(self, array: torch.Tensor) -> torch.Tensor:
        return array.contiguous()

    def stored(self, array: torch.Tensor) -> torch.Tensor:
        # DLPack has no word for a negation that PyTorch has put off, or for zeros that it has not stored.
        if array.is_neg() or array._is_zerotensor():
            return array.clone()
        if not array.untyped_storage().nbytes() and array.numel():
            raise ArgumentError("the tensor has elements but no memory: its storage has been freed")
        return array

    def queue(self, array: torch.Tensor) -> Queue:
        if array.is_cuda:
            gpu = array.get_device()
            return gpu, torch._C._cuda_getCurrentRawStream(gpu)
        if not array.is_cpu:
            raise TypeError(f"warpfactor takes CUDA and CPU tensors, but this one is on {array.device}")
        return None

    def is_capturing(self, array: torch.Tensor) -> bool:
        if not array.is_cuda:
            return False
        if array.get_device() == torch._C._cuda_getDevice():
            return torch.cuda.is_current_stream_capturing()
        with torch.cuda.device(array.device):
            return torch.cuda.is_current_stream_capturing()

    def any(self, status: torch.Tensor) -> bool:
        if queue := self.queue(status):
            return _native.any_failure(status.data_ptr(), status.numel(), queue)
        return bool(status.any())

    def as_pivots(self, array: torch.Tensor) -> torch.Tensor:
        if array.is_floating_point() or array.is_complex() or array.dtype is torch.bool:
            raise not_integers(array)
        return array.int()

    def needs_gradient(self, array: torch.Tensor) -> bool:
        return array.requires_grad and torch.is_grad_enabled()

    def is_f64(self, array: torch.Tensor) -> bool:
        if array.layout is not torch.strided or array.is_nested:
            kind = "nested" if array.is_nested else array.layout
            raise TypeError(f"warpfactor takes dense tensors, but this one is {kind}")
        if array.dtype is torch.float32:
            return False
        if array.dtype is torch.float64:
            return True
        raise wrong_type(array)

    def require_one_device(self, a: torch.Tensor, b: torch.Tensor) -> None:
        if a.device != b.device:
            raise ArgumentError(f"the arrays must be on one device, but are on {a.device} and {b.device}")

    def product(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        if a.is_cuda and a.numel() and b.numel():
            return super().product(a, b)  # type: ignore[no-any-return]
        # No setting narrows a product in float64.
        return (a.double() @ b.double()).to(a.dtype).contiguous()

    def lower_product(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        """The lower triangle of A·B."""
        is_native = a.is_cuda and a.numel() and b.numel()
        result: torch.Tensor = self._multiply("lower_product", a, b) if is_native else self.product(a, b)
        return result.tril_()

    def require_out(self, out: torch.Tensor, value: torch.Tensor) -> None:
        if not isinstance(out, torch.Tensor) or not torch.can_cast(value.dtype, out.dtype):
            raise TypeError(f"`out` must be a tensor that can hold {value.dtype}")
        self.require_one_device(out, value)
        if self.needs_gradient(out) or self.needs_gradient(value):
            raise ArgumentError("`out` does not support gradients, but an argument requires them")

    def store(self, out: torch.Tensor, value: torch.Tensor) -> None:
        if out.shape != value.shape:
            if out.numel():
                warnings.warn(f"`out` was resized from {out.shape} to {value.shape}", stacklevel=1)
            out.resize_(value.shape)
        out.copy_(value)


def _alias(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory, without a claim on it. Asked for its address, a lazy clone would first be copied."""
    bindings: Any = torch._C
    address, size = bindings._data_address(tensor), tensor.untyped_storage().nbytes()
    storage = bindings._construct_storage_from_data_pointer(address, tensor.device, size)
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


TENSORS = Tensors()

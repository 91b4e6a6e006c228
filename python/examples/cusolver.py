"""cuSOLVER's batched eigendecomposition, called directly. It is the peer of the Shampoo example.

PyTorch reaches this routine only from 2.12 on, so an older `torch.linalg.eigh` would be too easy to beat.
"""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p

import torch

WITH_VECTORS, LOWER, FLOAT32 = 1, 0, 0


class BatchedEigh:
    """`cusolverDnXsyevBatched` for float32, from the copy of the library that PyTorch uses."""

    def __init__(self) -> None:
        # PyTorch loads the library on its first use.
        torch.linalg.eigh(torch.eye(2, device="cuda"))
        is_cuda_13 = int(str(torch.version.cuda).split(".")[0]) >= 13
        self.library = ctypes.CDLL("libcusolver.so.12" if is_cuda_13 else "libcusolver.so.11")
        self.handle, self.params, numbers = c_void_p(), c_void_p(), [c_int() for _ in range(3)]
        self.call("DnCreate", byref(self.handle))
        self.call("DnCreateParams", byref(self.params))
        for kind, number in enumerate(numbers):
            self.call("GetProperty", kind, byref(number))
        self.version = ".".join(str(number.value) for number in numbers)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, f"cusolver{name}")(*arguments):
            raise RuntimeError(f"cusolver{name} failed with status {status}")

    def __call__(self, a: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        vectors, values = a.clone(memory_format=torch.contiguous_format), a.new_empty(a.shape[:-1])
        info = a.new_empty(a.shape[:-2], dtype=torch.int32)
        n, count, sizes = c_int64(a.shape[-1]), c_int64(info.numel()), (c_size_t(), c_size_t())
        problem = (self.handle, self.params, WITH_VECTORS, LOWER, n)
        arrays = (FLOAT32, address(vectors), n, FLOAT32, address(values), FLOAT32)

        self.call("DnSetStream", self.handle, c_void_p(torch.cuda.current_stream().cuda_stream))
        self.call("DnXsyevBatched_bufferSize", *problem, *arrays, *map(byref, sizes), count)
        device, host = (
            a.new_empty(sizes[0].value, dtype=torch.uint8),
            ctypes.create_string_buffer(sizes[1].value),
        )
        self.call(
            "DnXsyevBatched",
            *problem,
            *arrays,
            address(device),
            sizes[0],
            host,
            sizes[1],
            address(info),
            count,
        )
        if info.any():
            raise RuntimeError("cuSOLVER did not converge")
        # Its matrices are column-major.
        return values, vectors.mT


def address(tensor: torch.Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())

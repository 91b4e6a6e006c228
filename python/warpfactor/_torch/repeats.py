"""Repeats a call on tensors that are like those of an earlier one, which has checked all that can be checked.

Most of a small call's time is the host's. A repeat only allocates, and hands the native module new addresses.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._operations import Options, Shape
from .._plans import MOST_KEPT, Prepared
from .tensors import TENSORS, is_lazy_clone

# An operation, its options, and whether the results have the layouts of PyTorch's own.
Job = tuple[str, Options, bool]


class _Repeat(NamedTuple):
    call: _native.Call
    # For each input, whether another tensor has its shape, strides, type, device and dispatch keys.
    fits: list[Callable[[Tensor], bool]]
    # The GPU and the stream, or None for the CPU.
    queue: tuple[int, int] | None
    # The shapes, strides and types of the results, their statuses and any workspace.
    layouts: list[tuple[Shape, Shape, torch.dtype]]
    has_workspace: bool


_KEPT: dict[tuple[Any, ...], _Repeat] = {}
# A loop finds its call here, without making a key.
_LATEST: dict[Job, _Repeat] = {}
# What the code that PyTorch's compiler generates checks and allocates with, in half the usual time.
_GUARDS: Any = torch._C._dynamo.guards
_current_gpu = getattr(torch._C, "_cuda_getDevice", int)
_current_stream = getattr(torch._C, "_cuda_getCurrentRawStream", int)


def _key(job: Job, inputs: Sequence[Tensor]) -> tuple[Any, ...]:
    stream = inputs[0].is_cuda and _current_stream(inputs[0].get_device())
    return job, stream, *[(x.shape, x.stride(), x.dtype, x.device) for x in inputs]


def _suits(repeat: _Repeat, inputs: Sequence[Tensor]) -> bool:
    for index, fits in enumerate(repeat.fits):
        if not fits(inputs[index]):
            return False
    queue = repeat.queue
    return queue is None or queue == (_current_gpu(), _current_stream(queue[0]))


def again(job: Job, inputs: Sequence[Tensor]) -> list[Tensor] | None:
    """The results and the statuses, if there has been such a call. The inputs must be dense tensors."""
    repeat = _LATEST.get(job)
    if repeat is None or not _suits(repeat, inputs):
        if (repeat := _KEPT.get(_key(job, inputs))) is None or not _suits(repeat, inputs):
            return None
        _LATEST[job] = repeat
    addresses, outputs = [], []
    for x in inputs:
        if is_lazy_clone(x) or not x.untyped_storage().nbytes():
            return None
        addresses.append(x.data_ptr())
    call, _, queue, layouts, has_workspace = repeat
    allocate = _GUARDS._empty_strided_cuda if queue else _GUARDS._empty_strided_cpu
    for shape, strides, dtype in layouts:
        outputs.append(x := allocate(shape, strides, dtype))
        addresses.append(x.data_ptr())
    if not call.repeat(addresses):
        return None
    return outputs[:-1] if has_workspace else outputs


def first(
    job: Job, given: Sequence[Tensor], prepared: Prepared, inputs: Sequence[Tensor], results: list[Tensor]
) -> list[Tensor]:
    """Runs a plan on `inputs`, made from those `given`, and keeps the call unless that took a copy."""
    outputs, call = TENSORS.run_into(prepared, inputs, results)
    if not prepared.is_kept or any(not x.numel() or x._is_zerotensor() or is_lazy_clone(x) for x in given):
        return outputs
    if call.addresses[: len(given)] == [x.data_ptr() for x in given]:
        layouts = [(tuple(x.shape), x.stride(), x.dtype) for x in outputs]
        if size := prepared.workspace_bytes:
            layouts.append(((size,), (1,), torch.uint8))
        if len(_KEPT) >= MOST_KEPT:
            _KEPT.clear()
            _LATEST.clear()
        # One guard for all would refuse a tensor that is passed twice.
        fits = [
            _GUARDS.TensorGuards(x, dynamic_dims_sizes=None, dynamic_dims_strides=None).check for x in given
        ]
        repeat = _Repeat(call, fits, TENSORS.queue(given[0]), layouts, size > 0)
        _KEPT[_key(job, given)] = _LATEST[job] = repeat
    return outputs

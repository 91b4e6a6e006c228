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

# The operation first, and then all that its checks, its plan and its layouts depend on.
Key = tuple[Any, ...]


class _Repeat(NamedTuple):
    call: _native.Call
    allocate: Callable[[Shape, Shape, torch.dtype], Tensor]
    # The shapes, strides and types of the results, their statuses and any workspace.
    layouts: list[tuple[Shape, Shape, torch.dtype]]
    has_workspace: bool


_KEPT: dict[Key, _Repeat] = {}
# What the code that PyTorch's compiler generates allocates with. It takes half the time of `torch.empty`.
_GUARDS: Any = torch._C._dynamo.guards


def key_of(name: str, options: Options, inputs: Sequence[Tensor], is_patched: bool) -> Key | None:
    """For dense tensors. `None` if their memory does not simply hold their values, on the current device."""
    key: list[Any] = [name, options, is_patched]
    for x in inputs:
        if x.is_neg() or x._is_zerotensor() or is_lazy_clone(x) or not x.untyped_storage().nbytes():
            return None
        key += x.shape, x.stride(), x.dtype, x.device
    if inputs[0].is_cuda:
        if (gpu := inputs[0].get_device()) != torch._C._cuda_getDevice():
            return None
        key.append(torch._C._cuda_getCurrentRawStream(gpu))
    return tuple(key)


def again(key: Key | None, inputs: Sequence[Tensor]) -> list[Tensor] | None:
    """The results and the statuses, if there has been such a call."""
    if key is None or (repeat := _KEPT.get(key)) is None:
        return None
    call, allocate, layouts, has_workspace = repeat
    outputs = [allocate(*layout) for layout in layouts]
    if not call.repeat([x.data_ptr() for x in (*inputs, *outputs)]):
        return None
    return outputs[:-1] if has_workspace else outputs


def first(
    key: Key | None, given: Sequence[Tensor], prepared: Prepared, inputs: Sequence[Tensor], results: list[Tensor]
) -> list[Tensor]:
    """Runs a plan on `inputs`, which were made from those `given`, and keeps the call unless that took a copy."""
    outputs, call = TENSORS.run_into(prepared, inputs, results)
    if key is None or not prepared.is_kept or not all(x.numel() for x in given):
        return outputs
    if call.addresses[: len(given)] == [x.data_ptr() for x in given]:
        layouts = [(tuple(x.shape), x.stride(), x.dtype) for x in outputs]
        if size := prepared.workspace_bytes:
            layouts.append(((size,), (1,), torch.uint8))
        if len(_KEPT) >= MOST_KEPT:
            _KEPT.clear()
        allocate = _GUARDS._empty_strided_cuda if given[0].is_cuda else _GUARDS._empty_strided_cpu
        _KEPT[key] = _Repeat(call, allocate, layouts, size > 0)
    return outputs

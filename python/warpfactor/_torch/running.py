"""Runs an operation for one of PyTorch's own operators, with that operator's layouts and errors."""

import functools

import torch
from torch import Tensor

from .._call import as_row, conform
from .._operations import OPERATIONS, ArgumentError, Options, Shape
from . import repeats
from .tensors import TENSORS

# A look-up is quicker than making the tuple.
options = functools.cache(Options)


class Unsupported(Exception):
    """PyTorch's own kernel must take the call, or raise its own error."""


def _column_major(like: Tensor, shape: Shape) -> Tensor:
    strides = [1, max(shape[-2], 1)]
    step = strides[1] * max(shape[-1], 1)
    for length in reversed(shape[:-2]):
        strides.insert(0, step)
        step *= max(length, 1)
    return like.new_empty_strided(shape, strides)


def run(name: str, form: Options, *inputs: Tensor) -> list[Tensor]:
    """Any statuses, after the results in the layout of PyTorch's own, on which its compiler relies."""
    if outputs := repeats.again(job := (name, form, True), inputs):
        return outputs
    operation = OPERATIONS[name]
    try:
        if operation.has_pivots and inputs[1].dtype is not torch.int32:
            raise Unsupported
        arranged = (inputs[0], as_row(inputs[1]), *inputs[2:]) if operation.has_row else inputs
        ready = conform(TENSORS, name, form, arranged)
    except (TypeError, ArgumentError) as error:
        raise Unsupported from error
    a, prepared = ready[0], TENSORS.prepare(name, form, ready)
    matrices = len(prepared.batch) + 2
    results = [
        _column_major(a, x) if len(x) == matrices else TENSORS.empty(a, x, dtype)
        for x, dtype in prepared.results
    ]
    if name == "svd" and a.is_cuda:
        # cuSOLVER gives V by columns.
        results[2] = TENSORS.empty(a, *prepared.results[2])
    if operation.is_lu and not form.left:
        results[0] = TENSORS.empty(a, *prepared.results[0])
    return repeats.first(job, inputs, prepared, ready, results)


def check_info(info: Tensor, caller: str) -> None:
    """Raises in PyTorch's own words, which programs match."""
    if TENSORS.failures(info):
        torch.ops.aten._linalg_check_errors(info, caller, is_matrix=info.ndim == 0)

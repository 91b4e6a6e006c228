"""Runs independent pieces of work on side streams, so that those which leave the GPU idle overlap."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch.utils._pytree import tree_leaves

_R = TypeVar("_R")
# Each stream has its own plans and its own share of PyTorch's allocator, so there are only a few.
_STREAMS = 4


@functools.cache
def _side_stream(device: torch.device, index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def side_by_side(works: Sequence[Callable[[], _R]], devices: Sequence[torch.device]) -> list[_R]:
    """All the work follows what is on each device's current stream, and that stream then follows it."""
    pairs = [
        (torch.cuda.current_stream(x), _side_stream(x, index % _STREAMS)) for index, x in enumerate(devices)
    ]
    for current, side in pairs:
        side.wait_stream(current)
    results = []
    try:
        for work, (current, side) in zip(works, pairs, strict=True):
            with torch.cuda.stream(side):
                results.append(work())
            for tensor in tree_leaves(results[-1]):
                tensor.record_stream(current)
    finally:
        for current, side in pairs:
            current.wait_stream(side)
    return results

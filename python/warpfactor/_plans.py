"""The native module's plans, which are kept for the next call of the same shapes."""

import functools
import math
import warnings
from typing import NamedTuple

from . import _native
from ._operations import OPERATIONS, Options, Shape, batch_shape, describe_results

# A GPU's ordinal and a stream, or None for host memory.
Queue = tuple[int, int] | None


class Prepared(NamedTuple):
    name: str
    plan: _native.Plan
    workspace_bytes: int
    # The shapes and types of the results, and the shape of the statuses.
    results: list[tuple[Shape, str | None]]
    batch: Shape
    is_kept: bool


MOST_KEPT = 1024
# The plan for a larger matrix may hold a side stream, which the next can use once this one has gone.
_MOST_ELEMENTS = 1 << 25
# By the arguments of `prepare`.
_KEPT: dict[tuple[str, Options, bool, tuple[Shape, ...], Queue], Prepared] = {}


def prepare(name: str, options: Options, is_f64: bool, shapes: tuple[Shape, ...], queue: Queue) -> Prepared:
    """For inputs of these shapes."""
    key = name, options, is_f64, shapes, queue
    if (prepared := _KEPT.get(key)) and prepared.plan.suits_stream():
        return prepared
    if queue is None:
        warn_of_emulator()
    plan = _native.Plan(name, options, is_f64, shapes, queue)
    is_kept = not OPERATIONS[name].waits and math.prod(shapes[0][-2:]) <= _MOST_ELEMENTS
    results = describe_results(name, options, shapes)
    prepared = Prepared(name, plan, plan.workspace_bytes, results, batch_shape(shapes), is_kept)
    if is_kept:
        if len(_KEPT) >= MOST_KEPT:
            _KEPT.clear()
        _KEPT[key] = prepared
    return prepared


@functools.cache
def warn_of_emulator() -> None:
    if cause := _native.why_no_gpu():
        message = f"warpfactor is running on its CPU emulator, which is slow: {cause}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)

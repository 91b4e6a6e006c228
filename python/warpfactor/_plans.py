"""The native module's plans, of which those for short calls are kept."""

import functools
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


_MOST_KEPT = 1024
# By the arguments of `prepare`.
KEPT: dict[tuple[str, Options, bool, tuple[Shape, ...], Queue], Prepared] = {}


def prepare(name: str, options: Options, is_f64: bool, shapes: tuple[Shape, ...], queue: Queue) -> Prepared:
    """For inputs of these shapes."""
    key = name, options, is_f64, shapes, queue
    if prepared := KEPT.get(key):
        return prepared
    if queue is None:
        _warn_of_emulator()
    plan = _native.Plan(name, options, is_f64, shapes, queue)
    prepared = Prepared(name, plan, plan.workspace_bytes, *_describe(name, options, shapes))
    # Any other plan may hold a side stream, which the next can use once this one has gone.
    if plan.is_light and not OPERATIONS[name].waits:
        if len(KEPT) >= _MOST_KEPT:
            KEPT.clear()
        KEPT[key] = prepared
    return prepared


@functools.lru_cache(_MOST_KEPT)
def _describe(
    name: str, options: Options, shapes: tuple[Shape, ...]
) -> tuple[list[tuple[Shape, str | None]], Shape]:
    return describe_results(name, options, shapes), batch_shape(shapes)


@functools.cache
def _warn_of_emulator() -> None:
    if cause := _native.why_no_gpu():
        message = f"warpfactor is running on its CPU emulator, which is slow: {cause}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)

"""One function for a list of arrays of different shapes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ._call import as_arrays, library_of
from ._library import Library
from ._operations import ArgumentError, Array
from ._status import with_status

_R = TypeVar("_R")

# Their second array may have one dimension less than the others: τ, pivots, or a vector for each matrix.
_TAKE_ROWS = {"householder_product", "ormqr", "lu_solve", "solve", "solve_ex", "lstsq", "gaussian_log_prob"}


def foreach(function: Callable[..., _R], arrays: Sequence[Array], /, *more: Any, **options: Any) -> list[_R]:
    """The list of `function(arrays[i], more[0][i], …, **options)`, for one of warpfactor's functions.

    Arrays of one shape go as one batch, and with PyTorch the batches run side by side. Of `more`, a list or a
    tuple has an array for each place, and anything else is passed as it is. It waits, and raises where
    `function` would, naming the place in the list.
    """
    if "out" in options:
        raise TypeError("foreach returns new arrays, so it has no `out`")
    lists = [list(arrays), *(x for x in more if isinstance(x, (list, tuple)))]
    if len({len(x) for x in lists}) > 1:
        raise ArgumentError(f"the lists must have one length, but have {[len(x) for x in lists]}")
    items = [as_arrays(*item) for item in zip(*lists, strict=True)]

    def arguments(own: Sequence[Array]) -> list[Any]:
        rest = iter(own[1:])
        return [own[0], *(next(rest) if isinstance(x, (list, tuple)) else x for x in more)]

    def run_alone(place: int) -> None:
        try:
            function(*arguments(items[place]), **options)
        except (ValueError, TypeError, RuntimeError) as error:
            raise type(error)(f"array {place} of {len(items)}: {error}") from None

    def run(library: Library, places: Sequence[int]) -> tuple[Any, Array]:
        own = items[places[0]]
        if len(places) > 1:
            own = [library.math.stack(same) for same in zip(*(items[place] for place in places), strict=True)]
        try:
            return with_status(function, *arguments(own), **options)
        except (ValueError, TypeError):
            run_alone(places[0])
            raise

    results: dict[int, _R] = {}
    failed: list[int] = []
    for library, groups in _groups(function, items, more).items():
        works = [functools.partial(run, library, places) for places in groups]
        outcomes = library.side_by_side(works, [items[places[0]][0] for places in groups])
        for places, (result, status) in zip(groups, outcomes, strict=True):
            results.update(zip(places, _unstack(result, len(places)), strict=True))
            codes = library.failures(status) if library.can_read(status) else []
            failed += {places[index * len(places) // len(codes)] for index, code in enumerate(codes) if code}
    for place in sorted(failed):
        run_alone(place)
    return [results[place] for place in range(len(items))]


def _groups(
    function: Any, items: Sequence[Sequence[Array]], more: Sequence[Any]
) -> dict[Library, list[list[int]]]:
    """The places whose arrays can be stacked. Those that broadcast would then be read in another way."""
    takes_rows = getattr(function, "__name__", "") in _TAKE_ROWS
    shares_array = any(getattr(x, "ndim", 0) for x in more)
    groups: dict[Library, dict[object, list[int]]] = {}
    for place, item in enumerate(items):
        ranks = [x.ndim for x in item]
        if takes_rows and len(item) > 1 and item[1].shape[:-1] == item[0].shape[:-2]:
            ranks[1] += 1
        stacks = len(set(ranks)) == 1 and ranks[0] >= 2 and not shares_array
        # CuPy's devices have no hash.
        key = (
            tuple((tuple(x.shape), x.dtype, str(getattr(x, "device", ""))) for x in item) if stacks else place
        )
        groups.setdefault(library_of(item[0]), {}).setdefault(key, []).append(place)
    return {library: list(own.values()) for library, own in groups.items()}


def _unstack(result: Any, count: int) -> list[Any]:
    """A result that is left empty, such as Q in mode "r", has no batch dimension."""
    if count == 1:
        return [result]
    if isinstance(result, tuple):
        return [type(result)(*fields) for fields in zip(*(_unstack(x, count) for x in result), strict=True)]
    return list(result) if len(result) else [result] * count

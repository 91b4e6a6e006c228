"""How an operation went for each matrix."""

import enum
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, TypeVar

import numpy

from . import _native
from ._operations import OPERATIONS, Array, Shape

_P = ParamSpec("_P")
_R = TypeVar("_R")


class Status(enum.IntEnum):
    """A status code. Any k > 0 is one too: pivot k, counted from 1, is not positive, or in LU is zero."""

    OK = 0
    NOT_FINITE = -1
    SINGULAR = -2
    OVERFLOW = -3
    NOT_CONVERGED = -4
    INVALID_PIVOTS = -5


def with_status(function: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> tuple[_R, Array]:
    """Calls one of warpfactor's functions without waiting for errors, and returns `(result, status)`.

    `status` is an int32 array with a `Status` code for each matrix. The results of one that failed are NaN.
    """
    body: Callable[..., tuple[_R, Array]] | None = getattr(function, "_body", None)
    if body is None:
        raise TypeError(f"{function!r} is not one of warpfactor's functions on matrices")
    return body(False, *args, **kwargs)


def public(body: Callable[Concatenate[bool, _P], tuple[_R, Array]]) -> Callable[_P, _R]:
    """The public form of `body(check, ...)`, which returns a result and the statuses."""

    @functools.wraps(body)
    def function(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        return body(True, *args, **kwargs)[0]

    signature = inspect.signature(body)
    result = signature.return_annotation.__args__[0]
    signature = signature.replace(
        parameters=list(signature.parameters.values())[1:], return_annotation=result
    )
    vars(function).update(_body=body, __signature__=signature)
    # A pickle then names the function as users do, wherever it is defined.
    function.__module__ = "warpfactor"
    return function


def describe_failure(name: str, codes: Sequence[int], batch: Shape, is_f64: bool) -> str:
    """Names the first matrix that failed."""
    failed = [index for index, code in enumerate(codes) if code]
    code, place = codes[failed[0]], tuple(map(int, numpy.unravel_index(failed[0], batch)))
    subject = "the matrix"
    if len(batch) == 1:
        subject = f"matrix {place[0]} of {batch[0]}"
    elif batch:
        subject = f"matrix {place} of {tuple(batch)}"
    is_lu = name in OPERATIONS and OPERATIONS[name].is_lu
    message = f"{subject} {_native.describe(code, is_lu)}"
    if code > 0 and name == "cholesky_jitter":
        message += " with jitter too; start with more" + ("" if is_f64 else ", or use float64")
    elif code > 0 and not is_lu:
        advice = "; add jitter to its diagonal" if name == "gaussian_log_prob" else "; use cholesky_jitter"
        message += advice + ("" if is_f64 else " or float64")
    if code == Status.SINGULAR and name == "lstsq":
        message += "; driver='gelsd' gives the solution of least norm"
    if code == Status.SINGULAR and name == "symmetric_power":
        message += "; under a negative exponent, give a positive min_eigenvalue"
    return message if len(failed) == 1 else f"{message} ({len(failed)} matrices failed)"

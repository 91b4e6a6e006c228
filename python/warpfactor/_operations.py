"""The operations of the native module: their options, and the shapes that they take and give."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _native

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
Precision: TypeAlias = Literal["accurate", "tf32", "fp16", "fast"]


class ArgumentError(ValueError, RuntimeError):
    """Arguments that do not fit together. NumPy's callers catch the one base, and PyTorch's the other."""


class Options(NamedTuple):
    """Each operation reads those that apply to it."""

    upper: bool = False
    left: bool = True
    unit_diagonal: bool = False
    complete: bool = False
    precision: str = "accurate"
    jitter: float = 0.0
    relative: bool = False
    tries: int = 0
    # Whether the statuses are PyTorch's `info`, which saves a launch to make them so.
    positive: bool = False
    transpose: bool = False
    # Whether least squares solves with an ill-conditioned matrix too, as PyTorch's does.
    any_condition: bool = False
    # Singular values up to this share of the largest count as zero. A negative one stands for max(m, n)·eps.
    rtol: float = -1.0
    atol: float = 0.0
    hermitian: bool = False


class Output(NamedTuple):
    # NumPy's name of its type, unless that is the inputs'.
    dtype: str | None
    # A formula for each axis after those of the batch, which `_length` evaluates.
    dims: tuple[Any, ...]


class Operation(NamedTuple):
    """A row of the native module's table."""

    input_count: int
    outputs: tuple[Output, ...]
    has_status: bool
    # Whether it waits for the device, so that no CUDA graph can hold it.
    waits: bool
    is_square: bool
    # Whether it takes A and B, where one A may serve a whole batch of B.
    is_solve: bool
    # Whether it takes a raw form, and then its τ as one row for each matrix. Nothing broadcasts.
    has_tau: bool
    # Whether it takes LU factors, their pivots as one row for each matrix, and B.
    has_pivots: bool
    # Whether a positive status is a zero pivot.
    is_lu: bool

    @property
    def has_row(self) -> bool:
        """Whether the second input is such a row, which must be contiguous."""
        return self.has_tau or self.has_pivots


OPERATIONS = {
    name: Operation(
        len(inputs),
        tuple(Output(dtype, tuple(dims)) for dtype, dims in outputs),
        has_status,
        waits,
        is_square=inputs[0] != "General",
        is_solve=inputs[1:] == ["RightHandSide"],
        has_tau="Tau" in inputs,
        has_pivots="Pivots" in inputs,
        is_lu=is_lu,
    )
    for name, inputs, outputs, has_status, waits, is_lu in _native.operations()
}


def require_matrices(name: str, shape: Shape) -> None:
    if len(shape) < 2:
        raise ArgumentError(f"a matrix needs two dimensions, but the array has shape {tuple(shape)}")
    if OPERATIONS[name].is_square and shape[-1] != shape[-2]:
        raise ArgumentError(f"the matrices must be square, but the array has shape {tuple(shape)}")


def common_batch(a: Shape, b: Shape, left: bool) -> Shape:
    """The batch dimensions of a solve with matrices of shape `a` and right-hand sides of shape `b`."""
    if len(b) < 2:
        raise _misfit(a, b, "these need one dimension or more")
    if b[-2 if left else -1] != a[-2]:
        raise _misfit(a, b, f"these need {a[-2]} {'rows' if left else 'columns'}")
    ours, theirs = tuple(a)[:-2], tuple(b)[:-2]
    if ours == theirs:
        return ours
    ours, theirs = (1,) * (len(b) - len(a)) + ours, (1,) * (len(a) - len(b)) + theirs
    if any(x != y and x != 1 and y != 1 for x, y in zip(ours, theirs, strict=True)):
        raise _misfit(a, b, "their batch dimensions do not broadcast")
    return tuple(y if x == 1 else x for x, y in zip(ours, theirs, strict=True))


def require_reflectors(options: Options, a: Shape, tau: Shape, other: Shape | None = None) -> None:
    *batch, m, n = a
    if len(tau) != len(a) or tuple(tau[:-2]) != tuple(batch) or tau[-1] > min(m, n):
        raise ArgumentError(
            f"matrices of shape {tuple(a)} need a tau of shape {(*batch, min(m, n))} or a shorter one, "
            f"but it has {(*tau[:-2], tau[-1])}"
        )
    if other is None:
        if m < n:
            raise ArgumentError(f"Q has no more columns than rows, but the array has shape {tuple(a)}")
    elif len(other) != len(a) or tuple(other[:-2]) != tuple(batch) or other[-2 if options.left else -1] != m:
        raise ArgumentError(
            f"reflectors of shape {tuple(a)} do not fit matrices of shape {tuple(other)}: these need the "
            f"same batch dimensions, and {m} {'rows' if options.left else 'columns'}"
        )


def require_pivots(a: Shape, pivots: Shape) -> None:
    if tuple(pivots) != (*a[:-2], 1, a[-1]):
        raise ArgumentError(
            f"factors of shape {tuple(a)} need pivots of shape {tuple(a[:-1])}, "
            f"but they have {(*pivots[:-2], pivots[-1])}"
        )


def _misfit(a: Shape, b: Shape, cause: str) -> ArgumentError:
    return ArgumentError(
        f"matrices of shape {tuple(a)} do not fit right-hand sides of shape {tuple(b)}: {cause}"
    )


def batch_shape(inputs: Sequence[Shape]) -> Shape:
    """That of the results and of their statuses. An input either has all of it, or is one matrix."""
    return tuple(max(reversed(inputs), key=len)[:-2])


def describe_results(name: str, options: Options, inputs: Sequence[Shape]) -> list[tuple[Shape, str | None]]:
    """The shape of each result, and its type unless that is the inputs'. The lengths may be symbolic."""
    batch = batch_shape(inputs)
    return [
        ((*batch, *[_length(dim, options, inputs) for dim in dims]), dtype)
        for dtype, dims in OPERATIONS[name].outputs
    ]


def _length(formula: Any, options: Options, inputs: Sequence[Shape]) -> int:
    word, first, second = formula
    if word == "axis":
        return inputs[first][second]  # type: ignore[no-any-return]
    if word == "min":
        return min(_length(first, options, inputs), _length(second, options, inputs))
    return _length(first if options.complete else second, options, inputs)

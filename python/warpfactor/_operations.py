"""The operations of the native module: their options, and the shapes that they take and give."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
Precision: TypeAlias = Literal["accurate", "tf32", "fp16"]


class ArgumentError(ValueError, RuntimeError):
    """Arguments that do not fit together. NumPy's callers catch the one base, and PyTorch's the other."""


class Options(NamedTuple):
    """Each operation reads those that apply to it. The native module takes them in this order."""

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


NAMES = (
    "cholesky",
    "cholesky_jitter",
    "cholesky_solve",
    "cholesky_inverse",
    "solve_triangular",
    "geqrf",
    "qr",
    "qr_r",
    "householder_product",
    "ormqr",
    "lstsq",
    "eigh",
    "eigvalsh",
)
# These take A and B, and one A may serve a whole batch of B.
SOLVES = ("cholesky_solve", "solve_triangular", "lstsq")
# These take a raw form, its τ as one row for each matrix, and for `ormqr` a third matrix. Nothing broadcasts.
WITH_TAU = ("householder_product", "ormqr")
_RECTANGULAR = ("geqrf", "qr", "qr_r", "lstsq", *WITH_TAU)


def require_matrices(name: str, shape: Shape) -> None:
    if len(shape) < 2:
        raise ArgumentError(f"a matrix needs two dimensions, but the array has shape {tuple(shape)}")
    if name not in _RECTANGULAR and shape[-1] != shape[-2]:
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


def _misfit(a: Shape, b: Shape, cause: str) -> ArgumentError:
    return ArgumentError(
        f"matrices of shape {tuple(a)} do not fit right-hand sides of shape {tuple(b)}: {cause}"
    )


def output_shapes(name: str, options: Options, inputs: Sequence[Shape]) -> list[Shape]:
    """The shapes of the results, and last that of the int32 statuses, which a product lacks."""
    *leading, m, n = inputs[0 if name == "householder_product" else -1]
    batch = tuple(leading)
    if name in ("cholesky", "cholesky_solve", "cholesky_inverse", "solve_triangular", *WITH_TAU):
        return [(*batch, m, n), batch]
    if name == "cholesky_jitter":
        return [(*batch, n, n), batch, batch]
    if name == "eigh":
        return [(*batch, n), (*batch, n, n), batch]
    if name == "eigvalsh":
        return [(*batch, n), batch]
    if name == "product":
        return [(*max(batch, inputs[0][:-2], key=len), inputs[0][-2], n), ()]
    if name == "lstsq":
        return [(*batch, inputs[0][-1], n), batch]
    k = m if options.complete else min(m, n)
    if name == "geqrf":
        return [(*batch, m, n), (*batch, k), batch]
    if name == "qr":
        return [(*batch, m, k), (*batch, k, n), batch]
    return [(*batch, k, n), batch]

"""The singular value decomposition, the pseudo-inverse and the polar decomposition."""

from typing import NamedTuple

from ._call import as_array, call, deliver, deliver_one, library_of
from ._operations import ArgumentError, Array, Options
from ._status import public

# PyTorch's names for cuSOLVER's routines.
DRIVERS = (None, "gesvd", "gesvdj", "gesvda")


class Svd(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class Polar(NamedTuple):
    U: Array
    H: Array


def _require_driver(driver: str | None) -> None:
    if driver not in DRIVERS:
        raise ArgumentError(f"the driver must be None, 'gesvd', 'gesvdj' or 'gesvda', not {driver!r}")


def tolerance(name: str, value: float) -> float:
    if getattr(value, "ndim", 0):
        raise ArgumentError(f"{name} must be one number for the whole batch, but is an array")
    if not value >= 0:
        raise ArgumentError(f"{name} must be zero or more, but is {value}")
    return float(value)


@public
def svd(
    check: bool,
    /,
    A: Array,
    full_matrices: bool = True,
    *,
    driver: str | None = None,
    out: tuple[Array, Array, Array] | None = None,
) -> tuple[Svd, Array]:
    """U, the descending singular values S, and Vh, with A = U·diag(S)·Vh. `driver` changes nothing.

    U and Vh are square, or without `full_matrices` have only as many vectors as there are values. In each row
    of Vh the entry of largest magnitude is positive; for a wide A, in each column of U. Waits, and raises
    `LinAlgError` for a matrix that is not finite.
    """
    _require_driver(driver)
    library, (*factors, status) = call("svd", Options(complete=bool(full_matrices)), (as_array(A),), check)
    return Svd(*deliver(library, factors, out)), status


@public
def svdvals(check: bool, /, A: Array, *, driver: str | None = None, out: Array = None) -> tuple[Array, Array]:
    """The singular values of `svd` alone."""
    _require_driver(driver)
    A = as_array(A)
    has_vectors = library_of(A).needs_gradient(A)
    library, outputs = call("svd" if has_vectors else "svdvals", Options(), (A,), check)
    return deliver_one(library, outputs[1 if has_vectors else 0], out), outputs[-1]


@public
def pinv(
    check: bool,
    /,
    A: Array,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    out: Array = None,
) -> tuple[Array, Array]:
    """The Moore–Penrose inverse. With `hermitian`, A is symmetric and only its lower triangle is read.

    A singular value counts as zero if it is at most `atol`, or `rtol` times the largest. `rcond` is another
    name for `rtol`, which by default is max(m, n)·eps, or zero beside a positive `atol`. Waits, and raises
    `LinAlgError` for a matrix that is not finite.
    """
    if rcond is not None and rtol is not None:
        raise ArgumentError("rcond is another name for rtol, so give only one of them")
    options = Options(atol=0.0 if atol is None else tolerance("atol", atol), hermitian=bool(hermitian))
    if (relative := rtol if rcond is None else rcond) is not None or options.atol > 0:
        options = options._replace(rtol=0.0 if relative is None else tolerance("rtol", relative))
    library, (inverse, status) = call("pinv", options, (as_array(A),), check)
    return deliver_one(library, inverse, out), status


@public
def polar(check: bool, /, A: Array, *, out: tuple[Array, Array] | None = None) -> tuple[Polar, Array]:
    """U and H with A = U·H, where H is symmetric and positive semidefinite.

    U is the nearest matrix to A that has orthonormal columns, or rows if A is wide, whatever A's rank.
    Waits, and raises `LinAlgError` for a matrix that is not finite.
    """
    library, (*factors, status) = call("polar", Options(), (as_array(A),), check)
    return Polar(*deliver(library, factors, out)), status

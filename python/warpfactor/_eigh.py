"""The eigendecomposition of symmetric matrices."""

from typing import Literal, NamedTuple

from ._call import as_array, call, deliver, deliver_one, library_of
from ._operations import ArgumentError, Array, Options, Precision
from ._status import public


class Eigh(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def _options(triangle: str, precision: Precision) -> Options:
    if triangle not in ("L", "U", "l", "u"):
        raise ArgumentError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    return Options(triangle in ("U", "u"), precision=precision)


@public
def eigh(
    check: bool,
    /,
    input: Array,
    UPLO: Literal["L", "U"] = "L",
    *,
    precision: Precision = "accurate",
    out: tuple[Array, Array] | None = None,
) -> tuple[Eigh, Array]:
    """The eigenvalues in ascending order, and the eigenvectors as columns, from the triangle `UPLO`.

    Each vector's entry of largest magnitude is positive. Waits, and raises `LinAlgError` for a matrix that is
    not finite.
    """
    library, (values, vectors, status) = call("eigh", _options(UPLO, precision), (as_array(input),), check)
    return Eigh(*deliver(library, (values, vectors), out)), status


@public
def eigvalsh(
    check: bool,
    /,
    input: Array,
    UPLO: Literal["L", "U"] = "L",
    *,
    precision: Precision = "accurate",
    out: Array = None,
) -> tuple[Array, Array]:
    """The eigenvalues of `eigh` alone."""
    input = as_array(input)
    name = "eigh" if library_of(input).needs_gradient(input) else "eigvalsh"
    library, outputs = call(name, _options(UPLO, precision), (input,), check)
    return deliver_one(library, outputs[0], out), outputs[-1]

"""The QR factorization, and products with its Q."""

from typing import Literal, NamedTuple

from ._call import (
    as_array,
    as_arrays,
    as_row,
    call,
    call_on_vectors,
    deliver,
    deliver_one,
    library_of,
)
from ._operations import ArgumentError, Array, Options, Precision
from ._status import public


class QR(NamedTuple):
    Q: Array
    R: Array


class Geqrf(NamedTuple):
    a: Array
    tau: Array


@public
def qr(
    check: bool,
    /,
    A: Array,
    mode: Literal["reduced", "complete", "r"] = "reduced",
    *,
    precision: Precision = "accurate",
    out: tuple[Array, Array] | None = None,
) -> tuple[QR, Array]:
    """Q and R with A = Q·R, by Householder reflections, with LAPACK's signs. In mode "r", Q is empty.

    Waits, and raises `LinAlgError` for a matrix that is not finite. One that lacks full rank is no error.
    """
    if mode not in ("reduced", "complete", "r"):
        raise ArgumentError(f"mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    A = as_array(A)
    name = "qr_r" if mode == "r" and not library_of(A).needs_gradient(A) else "qr"
    library, outputs = call(name, Options(complete=mode == "complete", precision=precision), (A,), check)
    q = library.empty(A, (0,)) if mode == "r" else outputs[0]
    return QR(*deliver(library, (q, outputs[-2]), out)), outputs[-1]


@public
def geqrf(
    check: bool, /, input: Array, *, precision: Precision = "accurate", out: tuple[Array, Array] | None = None
) -> tuple[Geqrf, Array]:
    """The QR factorization in LAPACK's form: R with the reflectors below it, and their τ.

    Waits, and raises `LinAlgError` for a matrix that is not finite.
    """
    library, (raw, tau, status) = call("geqrf", Options(precision=precision), (as_array(input),), check)
    return Geqrf(*deliver(library, (raw, tau), out)), status


@public
def householder_product(
    check: bool, /, input: Array, tau: Array, *, precision: Precision = "accurate", out: Array = None
) -> tuple[Array, Array]:
    """The first columns of Q, as many as `input` has, from the results of `geqrf`. `tau` may stop early.

    Never waits or raises on values: where a reflector is not finite, Q is NaN.
    """
    input, tau = as_arrays(input, tau)
    library, (q, status) = call(
        "householder_product", Options(precision=precision), (input, as_row(tau)), False
    )
    return deliver_one(library, q, out), status


@public
def ormqr(
    check: bool,
    /,
    input: Array,
    tau: Array,
    other: Array,
    left: bool = True,
    transpose: bool = False,
    *,
    precision: Precision = "accurate",
    out: Array = None,
) -> tuple[Array, Array]:
    """Q·C, or without `left` C·Q, where `other` is C. Q comes from `geqrf`'s results, and is not formed.

    With `transpose` it takes Qᵀ. Never waits or raises on values: where a reflector is not finite, the result
    is NaN, and where a column of C is not, that column is; without `left`, that row.
    """
    input, tau, other = as_arrays(input, tau, other)
    options = Options(left=bool(left), precision=precision, transpose=bool(transpose))
    library, product, status = call_on_vectors("ormqr", options, (input, as_row(tau), other))
    return deliver_one(library, product, out), status

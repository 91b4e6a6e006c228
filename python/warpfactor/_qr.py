"""The QR factorization and least squares."""

from typing import Literal, NamedTuple

from ._call import (
    as_array,
    as_arrays,
    as_row,
    call,
    call_on_vectors,
    conform,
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


class Lstsq(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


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


@public
def lstsq(
    check: bool,
    /,
    input: Array,
    b: Array,
    rcond: float | None = None,
    *,
    driver: Literal["gels"] | None = None,
    precision: Precision = "accurate",
    out: tuple[Array, Array, Array, Array] | None = None,
) -> tuple[Lstsq, Array]:
    """The X that makes ‖A·X − B‖ least; for a wide A, the one of least norm. Batch dimensions broadcast.

    As with PyTorch's "gels", the only driver here, `rcond` is not used, `rank` and `singular_values` are
    empty, and `residuals` has the squared norms for a tall A and is empty otherwise. Waits, and raises
    `LinAlgError` for a matrix that lacks full rank or is not finite.
    """
    if driver not in (None, "gels"):
        raise ArgumentError(f"warpfactor solves by QR, so the driver must be None or 'gels', not {driver!r}")
    input, b = as_arrays(input, b)
    is_vector = b.ndim == 1 or b.shape == input.shape[:-1]
    library, options = library_of(input), Options(precision=precision)
    a, columns = conform(library, "lstsq", options, (input, b[..., None] if is_vector else b))
    x, status = library.run("lstsq", options, (a, columns), check)
    is_tall = input.shape[-2] > input.shape[-1]
    results = (
        x[..., 0] if is_vector else x,
        library.squared_residuals(a, x, columns) if is_tall else library.empty(x, (0,)),
        library.empty(x, (0,), "int64"),
        library.empty(x, (0,)),
    )
    return Lstsq(*deliver(library, results, out)), status

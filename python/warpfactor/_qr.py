"""The QR factorization and least squares."""

from typing import Literal, NamedTuple

from ._call import call, deliver, library_of, require_arrays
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
    library, (raw, tau, status) = call("geqrf", Options(precision=precision), (input,), check)
    return Geqrf(*deliver(library, (raw, tau), out)), status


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
    require_arrays(input, b)
    is_vector = b.ndim == 1 or b.shape == input.shape[:-1]
    columns = b[..., None] if is_vector else b
    library, (x, status) = call("lstsq", Options(precision=precision), (input, columns), check)
    is_tall = input.shape[-2] > input.shape[-1]
    results = (
        x[..., 0] if is_vector else x,
        library.squared_residuals(input, x, columns) if is_tall else library.empty(x, (0,)),
        library.empty(x, (0,), "int64"),
        library.empty(x, (0,)),
    )
    return Lstsq(*deliver(library, results, out)), status

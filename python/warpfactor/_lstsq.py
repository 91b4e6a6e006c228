"""Least squares: by QR for matrices of full rank, and by the SVD for any."""

from typing import Literal, NamedTuple

from ._call import as_arrays, conform, deliver, library_of
from ._library import Library
from ._operations import ArgumentError, Array, Options, Precision
from ._status import public
from ._svd import tolerance

# Of float32, and of float64.
_EPS = (2.0**-23, 2.0**-52)


class Lstsq(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


@public
def lstsq(
    check: bool,
    /,
    input: Array,
    b: Array,
    rcond: float | None = None,
    *,
    driver: Literal["gels", "gelsd", "gelss"] | None = None,
    precision: Precision = "accurate",
    out: tuple[Array, Array, Array, Array] | None = None,
) -> tuple[Lstsq, Array]:
    """The X of least norm among those that make ‖A·X − B‖ least. Batch dimensions broadcast.

    The default driver, "gels", solves by QR and needs full rank. As in PyTorch, `rcond` is then not used, and
    `rank` and `singular_values` are empty. "gelsd" and "gelss" solve by the SVD, and count a singular value
    as zero if it is at most `rcond` times the largest: by default max(m, n)·eps, and eps if it is negative.

    `residuals` has the squared norms for tall matrices of full rank, and is empty otherwise. A call that
    cannot wait for the ranks takes them to be full. Waits, and raises `LinAlgError` for a matrix that is not
    finite, or under "gels" lacks full rank.
    """
    if driver not in (None, "gels", "gelsd", "gelss"):
        raise ArgumentError(f"the driver must be None, 'gels', 'gelsd' or 'gelss', not {driver!r}")
    input, b = as_arrays(input, b)
    is_vector = b.ndim == 1 or b.shape == input.shape[:-1]
    library, options = library_of(input), Options(precision=precision)
    a, columns = conform(library, "lstsq", options, (input, b[..., None] if is_vector else b))
    m, n = input.shape[-2:]
    has_residuals = m > n
    if driver in (None, "gels"):
        x, status = library.run("lstsq", options, (a, columns), check)
        rank, values = library.empty(x, (0,), "int64"), library.empty(x, (0,))
    else:
        x, rank, values, status = library.run("gelsd", _cutoff(library, a, rcond), (a, columns), check)
        if has_residuals and check and library.can_read(rank):
            has_residuals = all(each == n for each in rank.reshape(-1).tolist())
        rank = library.as_int64(rank)
    residuals = library.squared_residuals(a, x, columns) if has_residuals else library.empty(x, (0,))
    return Lstsq(*deliver(library, (x[..., 0] if is_vector else x, residuals, rank, values), out)), status


def _cutoff(library: Library, a: Array, rcond: float | None) -> Options:
    if rcond is None:
        return Options()
    if rcond < 0:
        return Options(rtol=_EPS[library.is_f64(a)])
    return Options(rtol=tolerance("rcond", rcond))

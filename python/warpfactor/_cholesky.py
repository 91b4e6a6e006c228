"""The Cholesky factorization, and what is done with triangular matrices."""

import math
from typing import NamedTuple

from ._call import as_array, as_arrays, call, call_on_vectors, deliver, deliver_one, library_of
from ._operations import ArgumentError, Array, Options, Precision
from ._status import public


class CholeskyEx(NamedTuple):
    L: Array
    info: Array


class CholeskyJitter(NamedTuple):
    L: Array
    jitter: Array


@public
def cholesky(
    check: bool, /, input: Array, *, upper: bool = False, precision: Precision = "accurate", out: Array = None
) -> tuple[Array, Array]:
    """L with A = L·Lᵀ from the lower triangles, or with `upper`, U = Lᵀ from the upper ones.

    Waits, and raises `LinAlgError` for a matrix that is not positive definite or not finite.
    """
    library, (factor, status) = call(
        "cholesky", Options(bool(upper), precision=precision), (as_array(input),), check
    )
    return deliver_one(library, factor, out), status


@public
def cholesky_ex(
    check: bool,
    /,
    input: Array,
    *,
    upper: bool = False,
    check_errors: bool = False,
    precision: Precision = "accurate",
    out: tuple[Array, Array] | None = None,
) -> tuple[CholeskyEx, Array]:
    """`cholesky` that does not wait or raise, unless `check_errors` asks for it.

    `info` is 0, or the pivot that is not positive, counted from 1; it is 1 for a matrix that is not finite.
    The factor of a matrix that failed is NaN.
    """
    # Only an error's message and `with_status`, which does not check, have a use for the statuses.
    options = Options(bool(upper), precision=precision, positive=check and not check_errors)
    library, (factor, status) = call("cholesky", options, (as_array(input),), check and bool(check_errors))
    info = status if options.positive else library.info(status)
    return CholeskyEx(*deliver(library, (factor, info), out)), status


@public
def cholesky_jitter(
    check: bool,
    /,
    input: Array,
    *,
    upper: bool = False,
    jitter: float | None = None,
    relative: bool = True,
    tries: int = 3,
    precision: Precision = "accurate",
) -> tuple[CholeskyJitter, Array]:
    """`cholesky` that retries each matrix which is not positive definite with a shift of its diagonal.

    The first shift is `jitter`, by default 1e-6 in float32 and 1e-8 in float64, and if `relative`, times the
    mean of the diagonal. Each further try takes ten times more. The result's `jitter` is what each matrix
    got. It always waits, and raises `LinAlgError` if the last try fails too.
    """
    input = as_array(input)
    if jitter is None:
        jitter = 1e-8 if library_of(input).is_f64(input) else 1e-6
    if not 0 < jitter < math.inf:
        raise ArgumentError(f"jitter must be positive and finite, not {jitter}")
    if not 0 <= tries < 2**31:
        raise ArgumentError(f"tries must be 0 or more and below 2³¹, not {tries}")
    options = Options(
        bool(upper), precision=precision, jitter=float(jitter), relative=bool(relative), tries=tries
    )
    _, (factor, added, status) = call("cholesky_jitter", options, (input,), check)
    return CholeskyJitter(factor, added), status


@public
def cholesky_solve(
    check: bool,
    /,
    input: Array,
    input2: Array,
    upper: bool = False,
    *,
    precision: Precision = "accurate",
    out: Array = None,
) -> tuple[Array, Array]:
    """X with A·X = B, where `input` is B and `input2` is A's Cholesky factor. Batch dimensions broadcast.

    B may be one vector. Never waits or raises on values: where the factor is singular or not finite, X is
    NaN, and where a column of B is not finite, that column of X is.
    """
    options = Options(bool(upper), precision=precision)
    library, x, status = call_on_vectors("cholesky_solve", options, as_arrays(input2, input))
    return deliver_one(library, x, out), status


@public
def cholesky_inverse(
    check: bool, /, input: Array, upper: bool = False, *, precision: Precision = "accurate", out: Array = None
) -> tuple[Array, Array]:
    """A⁻¹, exactly symmetric, from A's Cholesky factor.

    Waits, and raises `LinAlgError` for a factor that is singular or not finite.
    """
    options = Options(bool(upper), precision=precision)
    library, (inverse, status) = call("cholesky_inverse", options, (as_array(input),), check)
    return deliver_one(library, inverse, out), status


@public
def solve_triangular(
    check: bool,
    /,
    input: Array,
    B: Array,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    precision: Precision = "accurate",
    out: Array = None,
) -> tuple[Array, Array]:
    """X with A·X = B, or without `left` X·A = B, for a triangular A. Batch dimensions broadcast.

    B may be one vector. Never waits or raises on values: where A is singular or not finite, X is NaN, and
    where a column of B is not finite, that column of X is; without `left`, that row.
    """
    options = Options(bool(upper), bool(left), bool(unitriangular), precision=precision)
    library, x, status = call_on_vectors("solve_triangular", options, as_arrays(input, B))
    return deliver_one(library, x, out), status

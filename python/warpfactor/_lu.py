"""The LU factorization, and solves, inverses and determinants of general matrices."""

from typing import NamedTuple

from ._call import as_array, as_arrays, as_row, call, call_on_vectors, deliver, deliver_one, library_of
from ._operations import ArgumentError, Array, Options
from ._status import Status, describe_failure, public


class LuFactor(NamedTuple):
    LU: Array
    pivots: Array


class LuFactorEx(NamedTuple):
    LU: Array
    pivots: Array
    info: Array


class SolveEx(NamedTuple):
    result: Array
    info: Array


class InvEx(NamedTuple):
    inverse: Array
    info: Array


class Slogdet(NamedTuple):
    sign: Array
    logabsdet: Array


def _require_pivoting(pivot: bool) -> None:
    if not pivot:
        raise ArgumentError("warpfactor's LU always pivots, so `pivot` must be true")


@public
def lu_factor(
    check: bool, /, A: Array, *, pivot: bool = True, out: tuple[Array, Array] | None = None
) -> tuple[LuFactor, Array]:
    """P·A = L·U in LAPACK's form: U with L below it, and the row that each step swapped with, counted from 1.

    Waits, and raises `LinAlgError` for a matrix that has a zero pivot or is not finite.
    """
    _require_pivoting(pivot)
    library, (*factors, status) = call("lu_factor", Options(), (as_array(A),), check)
    return LuFactor(*deliver(library, factors, out)), status


@public
def lu_factor_ex(
    check: bool,
    /,
    A: Array,
    *,
    pivot: bool = True,
    check_errors: bool = False,
    out: tuple[Array, Array, Array] | None = None,
) -> tuple[LuFactorEx, Array]:
    """`lu_factor` that does not wait or raise, unless `check_errors` asks for it.

    `info` is the `Status`. If that is k > 0, pivot k is zero and the factors are still valid.
    """
    _require_pivoting(pivot)
    library, outputs = call("lu_factor", Options(), (as_array(A),), check and bool(check_errors))
    return LuFactorEx(*deliver(library, outputs, out)), outputs[-1]


@public
def lu_solve(
    check: bool,
    /,
    LU: Array,
    pivots: Array,
    B: Array,
    *,
    left: bool = True,
    adjoint: bool = False,
    out: Array = None,
) -> tuple[Array, Array]:
    """X with A·X = B, or without `left` X·A = B, from the results of `lu_factor`. `adjoint` takes Aᵀ.

    Waits, and raises for pivots that are not LAPACK's. SciPy's and JAX's count from 0, so add 1 to those.
    Where the factors are singular or not finite, X is NaN.
    """
    LU, B = as_arrays(LU, B)
    is_f64, pivots = library_of(LU).is_f64(LU), as_array(pivots, keeps_integers=True)
    inputs = (LU, as_row(library_of(pivots).as_pivots(pivots), "pivots"), B)
    library, x, status = call_on_vectors(
        "lu_solve", Options(left=bool(left), transpose=bool(adjoint)), inputs
    )
    if check and library.can_read(status) and Status.INVALID_PIVOTS in (codes := library.failures(status)):
        invalid = [code * (code == Status.INVALID_PIVOTS) for code in codes]
        raise ArgumentError(describe_failure("lu_solve", invalid, status.shape, is_f64))
    return deliver_one(library, x, out), status


def _solve(A: Array, B: Array, left: bool, check: bool) -> tuple[Array, Array]:
    """As in PyTorch, a B that has A's shape without its last axis is a batch of vectors."""
    A, B = as_arrays(A, B)
    is_vector = B.ndim == 1 or (A.ndim >= 2 and tuple(B.shape) == tuple(A.shape[:-1]))
    if is_vector:
        B = B[..., None] if left else B[..., None, :]
    _, (x, status) = call("solve", Options(left=bool(left)), (A, B), check)
    return (x[..., 0] if left else x[..., 0, :]) if is_vector else x, status


@public
def solve(check: bool, /, A: Array, B: Array, *, left: bool = True, out: Array = None) -> tuple[Array, Array]:
    """X with A·X = B, or without `left` X·A = B. B may be one vector, or a vector for each matrix.

    Waits, and raises `LinAlgError` for a singular matrix, or if A or B is not finite.
    """
    x, status = _solve(A, B, left, check)
    return deliver_one(library_of(x), x, out), status


@public
def solve_ex(
    check: bool,
    /,
    A: Array,
    B: Array,
    *,
    left: bool = True,
    check_errors: bool = False,
    out: tuple[Array, Array] | None = None,
) -> tuple[SolveEx, Array]:
    """`solve` that does not wait or raise, unless `check_errors` asks for it. `info` is the `Status`."""
    x, status = _solve(A, B, left, check and bool(check_errors))
    return SolveEx(*deliver(library_of(x), (x, status), out)), status


@public
def inv(check: bool, /, A: Array, *, out: Array = None) -> tuple[Array, Array]:
    """A⁻¹. Waits, and raises `LinAlgError` for a matrix that is singular or not finite."""
    library, (inverse, status) = call("inv", Options(), (as_array(A),), check)
    return deliver_one(library, inverse, out), status


@public
def inv_ex(
    check: bool, /, A: Array, *, check_errors: bool = False, out: tuple[Array, Array] | None = None
) -> tuple[InvEx, Array]:
    """`inv` that does not wait or raise, unless `check_errors` asks for it. `info` is the `Status`."""
    library, outputs = call("inv", Options(), (as_array(A),), check and bool(check_errors))
    return InvEx(*deliver(library, outputs, out)), outputs[-1]


@public
def det(check: bool, /, A: Array, *, out: Array = None) -> tuple[Array, Array]:
    """The determinant, which is ±∞ or 0 past the type's range; `slogdet` has no such limit.

    Never waits or raises on values: it is 0 for a zero pivot, and NaN for a matrix that is not finite.
    """
    library, (determinant, status) = call("det", Options(), (as_array(A),), False)
    return deliver_one(library, determinant, out), status


@public
def slogdet(check: bool, /, A: Array, *, out: tuple[Array, Array] | None = None) -> tuple[Slogdet, Array]:
    """The determinant's sign, and the natural logarithm of its magnitude.

    Never waits or raises on values: they are 0 and −∞ for a zero pivot, and NaN for a matrix that is not
    finite.
    """
    library, (*results, status) = call("slogdet", Options(), (as_array(A),), False)
    return Slogdet(*deliver(library, results, out)), status

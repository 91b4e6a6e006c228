"""The functions that are made of several operations, for any array library."""

import math

from ._call import as_array, as_arrays, conform, library_of, run
from ._library import Library
from ._operations import ArgumentError, Array, Options
from ._status import Status, public
from ._svd import tolerance

_PLAIN, _TRANSPOSED = Options(), Options(transpose=True)


def log_prob(library: Library, covariance: Array, residual: Array) -> tuple[Array, Array, Array, Array]:
    """The logarithm of the density, the covariance's factor L, L⁻¹·residual as a column, and the statuses."""
    factor, of_factor = run(library, "cholesky", _PLAIN, (covariance,), False)
    whitened, status = run(library, "solve_triangular", _PLAIN, (factor, residual[..., None]), False)
    half_logdet = library.math.log(factor.diagonal(0, -2, -1)).sum(-1)
    value = -0.5 * ((whitened**2).sum((-2, -1)) + factor.shape[-1] * math.log(2 * math.pi)) - half_logdet
    return value, factor, whitened, library.math.where(of_factor != 0, of_factor, status)


def weights(library: Library, factor: Array, whitened: Array) -> Array:
    """α = K⁻¹·residual, as a column."""
    return run(library, "solve_triangular", _TRANSPOSED, (factor, whitened), False)[0]


def inverse(library: Library, factor: Array) -> Array:
    return run(library, "cholesky_inverse", _PLAIN, (factor,), False)[0]


@public
def gaussian_log_prob(check: bool, /, covariance: Array, residual: Array) -> tuple[Array, Array]:
    """ln N(residual; 0, covariance), for shapes (…, n, n) and (…, n), whose batch dimensions broadcast.

    The lower triangle is read. The gradient is in closed form, and takes one inverse. Waits, and raises
    `LinAlgError` for a covariance that is not positive definite, or for input that is not finite.
    """
    covariance, residual = as_arrays(covariance, residual)
    if residual.ndim == 0:
        raise ArgumentError("the residual needs one dimension or more, but is a single number")
    library = library_of(covariance)
    conform(library, "cholesky_solve", Options(), (covariance, residual[..., None]))
    value, status = library.run_composite("gaussian_log_prob", (covariance, residual), (), check)
    return value, status


def power(library: Library, a: Array, exponent: float, least: float) -> tuple[Array, Array, Array, Array]:
    """The power, the eigenvalues and the eigenvectors, and the statuses."""
    where = library.math.where
    values, vectors, status = run(library, "eigh", _PLAIN, (a,), False)
    clamped = values.clip(least, None)
    powers = clamped**exponent
    is_singular, overflows = ((clamped == 0) & (exponent < 0)).any(-1), (powers == math.inf).any(-1)
    status = where((status == 0) & is_singular, int(Status.SINGULAR), status)
    status = where((status == 0) & overflows, int(Status.OVERFLOW), status)
    scaled = vectors * where(status[..., None] == 0, powers, math.nan)[..., None, :]
    halved = 0.5 * library.product(scaled, vectors.swapaxes(-1, -2))
    return halved + halved.swapaxes(-1, -2), values, vectors, status


def slopes(library: Library, values: Array, exponent: float, least: float) -> Array:
    """The divided differences (f(λᵢ) − f(λⱼ))/(λᵢ − λⱼ), in a form that does not cancel for close ones."""
    xp = library.math
    rows, columns = values[..., :, None], values[..., None, :]
    high, low = xp.maximum(rows, columns), xp.minimum(rows, columns)
    is_live = (high > least) & (exponent != 0)
    top, bottom = xp.where(is_live, high, 1), xp.where(is_live, low.clip(least, None), 1)
    logarithm = xp.log(xp.where((bottom == top) | (bottom == 0), 0.5, bottom / top))
    growth = xp.where(bottom == 0, 1, xp.expm1(exponent * logarithm) / xp.expm1(logarithm))
    slope = top ** (exponent - 1) * xp.where(bottom == top, exponent, growth)
    # Where the lower one is clamped, the function is flat over a part of the gap.
    share = xp.where(low < bottom, (top - bottom) / xp.where(low < bottom, top - low, 1), 1)
    return xp.where(is_live, slope * share, 0)


@public
def symmetric_power(
    check: bool, /, A: Array, exponent: float, *, min_eigenvalue: float = 0
) -> tuple[Array, Array]:
    """V·max(Λ, min_eigenvalue)^exponent·Vᵀ, from the lower triangle: a root, or an inverse root.

    The gradient is right at repeated eigenvalues too, and clamped ones count as constants. Waits, and raises
    `LinAlgError` for a matrix that is not finite, or that leaves a zero under a negative exponent.
    """
    if getattr(exponent, "ndim", 0) or not math.isfinite(exponent):
        raise ArgumentError(f"the exponent must be one finite number, but is {exponent}")
    A, numbers = as_array(A), (float(exponent), tolerance("min_eigenvalue", min_eigenvalue))
    library = library_of(A)
    conform(library, "eigh", Options(), (A,))
    result, status = library.run_composite("symmetric_power", (A,), numbers, check)
    return result, status

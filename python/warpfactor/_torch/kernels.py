"""warpfactor in the form of the kernels of PyTorch's own operators, and the table of them all."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from .._status import Status, describe_failure
from .._svd import DRIVERS
from . import lu_kernels
from .running import Unsupported, check_info, options, run
from .tensors import TENSORS


def _cholesky_ex(a: Tensor, *, upper: bool = False, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    factor, info = run("cholesky", options(upper, positive=True), a)
    if check_errors:
        check_info(info, "linalg.cholesky_ex")
    return factor, info


def _cholesky(a: Tensor, upper: bool = False) -> Tensor:
    if not a.numel():
        raise Unsupported
    factor, info = _cholesky_ex(a, upper=upper)
    check_info(info, "cholesky")
    return factor


def _cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    return run("cholesky_solve", options(upper), factor, b)[0]


def _cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    inverse, status = run("cholesky_inverse", options(upper), factor)
    # PyTorch raises for some of these, in its own words, and has a result for the others.
    if TENSORS.failures(status):
        raise Unsupported
    return inverse


def _solve_triangular(
    a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    return run("trsm", options(upper, left, unitriangular), a, b)[0]


def _triangular_solve(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    x, copy = run("trsm_and_copy", options(upper, True, unitriangular, transpose=transpose), a, b)
    return x, copy


def _geqrf(a: Tensor) -> tuple[Tensor, Tensor]:
    raw, tau, _ = run("geqrf", options(), a)
    return raw, tau


def _qr(a: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    if mode == "r":
        return a.new_empty(0), run("qr_r", options(), a)[0]
    if mode not in ("reduced", "complete"):
        raise Unsupported
    q, r, _ = run("qr", options(complete=mode == "complete"), a)
    return q, r


def _householder_product(a: Tensor, tau: Tensor) -> Tensor:
    return run("householder_product", options(), a, tau)[0]


def _ormqr(a: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    if tau.ndim == 0 or a.ndim < 2 or tau.shape[-1] != min(a.shape[-2:]):
        raise Unsupported
    return run("ormqr", options(left=left, transpose=transpose), a, tau, other)[0]


def _lstsq(
    a: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    # On the CPU the default driver takes matrices that lack full rank.
    if (driver or ("gels" if a.is_cuda else "gelsy")) != "gels" or a.ndim - b.ndim not in (0, 1):
        raise Unsupported
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    if a.ndim < 2 or (not is_vector and a.ndim != b.ndim) or not (a.numel() and b.numel()):
        raise Unsupported
    m, n = a.shape[-2:]
    form = options(complete=m > n, any_condition=True)
    x, status = run("lstsq", form, a, b[..., None] if is_vector else b)
    # PyTorch's solution too is the first rows of an array that has the rest of Qᵀ·B below them.
    if m > n:
        x, rest = x.split_with_sizes((n, m - n), -2)
        residuals = torch.linalg.vector_norm(rest, dim=-2).square_()
    else:
        residuals = a.new_empty(0)
    results = x[..., 0] if is_vector else x, residuals, a.new_empty(0, dtype=torch.int64), a.new_empty(0)
    # With a zero on R's diagonal, PyTorch's kernel decides between an error and a result.
    if Status.SINGULAR in TENSORS.failures(status):
        raise Unsupported
    return results


def _eigh(a: Tensor, triangle: str = "L", with_vectors: bool = True) -> tuple[Tensor, Tensor]:
    if triangle not in ("L", "U", "l", "u"):
        raise Unsupported
    *results, status = run("eigh" if with_vectors else "eigvalsh", options(triangle in "Uu"), a)
    if Status.NOT_FINITE in (codes := TENSORS.failures(status)):
        cause = describe_failure("eigh", codes, status.shape, TENSORS.is_f64(a))
        raise torch.linalg.LinAlgError(f"linalg.eigh: The algorithm failed to converge because {cause}")
    if codes:
        raise Unsupported
    return results[0], results[1] if with_vectors else a.new_empty(0)


def _svd(
    a: Tensor, full_matrices: bool = False, compute_uv: bool = True, *, driver: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    if driver not in (DRIVERS if a.is_cuda else (None,)):
        raise Unsupported
    *results, status = run("svd" if compute_uv else "svdvals", options(complete=full_matrices), a)
    # PyTorch's kernel decides between an error and a result.
    if TENSORS.failures(status):
        raise Unsupported
    return (
        (results[0], results[1], results[2]) if compute_uv else (a.new_empty(0), results[0], a.new_empty(0))
    )


class Kernel(NamedTuple):
    run: Callable[..., Any]
    # The name of the overload that takes `out`.
    out: str
    # When PyTorch gives an `out` that it resizes the layout of its usual result, and not a row-major one.
    restrides: Literal["always", "if empty", "never"]


# `linalg.cholesky`, `linalg.eigh`, `linalg.svd`, `linalg.pinv` and many more are made of these.
KERNELS = {
    "linalg_cholesky_ex": Kernel(_cholesky_ex, "L", "always"),
    "cholesky": Kernel(_cholesky, "out", "never"),
    "cholesky_solve": Kernel(_cholesky_solve, "out", "never"),
    "cholesky_inverse": Kernel(_cholesky_inverse, "out", "if empty"),
    "linalg_solve_triangular": Kernel(_solve_triangular, "out", "always"),
    "triangular_solve": Kernel(_triangular_solve, "X", "always"),
    "geqrf": Kernel(_geqrf, "a", "if empty"),
    "linalg_qr": Kernel(_qr, "out", "always"),
    "linalg_householder_product": Kernel(_householder_product, "out", "if empty"),
    "ormqr": Kernel(_ormqr, "out", "if empty"),
    "linalg_lstsq": Kernel(_lstsq, "out", "if empty"),
    "_linalg_eigh": Kernel(_eigh, "eigenvalues", "always"),
    "_linalg_svd": Kernel(_svd, "U", "always"),
    "linalg_lu_factor_ex": Kernel(lu_kernels.lu_factor_ex, "out", "always"),
    "linalg_lu_solve": Kernel(lu_kernels.lu_solve, "out", "always"),
    "_linalg_solve_ex": Kernel(lu_kernels.solve_ex, "result", "always"),
    "linalg_inv_ex": Kernel(lu_kernels.inv_ex, "inverse", "always"),
    "_linalg_det": Kernel(lu_kernels.det, "result", "always"),
    "_linalg_slogdet": Kernel(lu_kernels.slogdet, "sign", "always"),
}


def with_out(kernel: Kernel, names: list[str]) -> Callable[..., Any]:
    """The form of a kernel that copies its results into the keyword arguments of these names."""

    def into_targets(*args: Any, **kwargs: Any) -> Any:
        targets = [kwargs.pop(name) for name in names]
        results = kernel.run(*args, **kwargs)
        pairs = list(zip(targets, results if len(names) > 1 else [results], strict=True))
        # Some operators convert to another type, and some refuse to.
        if any((target.dtype, target.device) != (result.dtype, result.device) for target, result in pairs):
            raise Unsupported
        for target, result in pairs:
            if target.shape != result.shape:
                _resize(target, result, kernel.restrides)
            target.copy_(result)
        return tuple(targets) if len(names) > 1 else targets[0]

    return into_targets


def _resize(target: Tensor, like: Tensor, restrides: str) -> None:
    if target.numel():
        message = f"An output with one or more elements was resized from {target.shape} to {like.shape}"
        warnings.warn(message, stacklevel=1)
    if not like.numel() or restrides == "never" or (restrides == "if empty" and target.numel()):
        target.resize_(like.shape)
    else:
        reach = sum((length - 1) * stride for length, stride in zip(like.shape, like.stride(), strict=True))
        target.resize_(1 + reach).as_strided_(like.shape, like.stride())

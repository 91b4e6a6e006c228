"""Batched Cholesky, QR, symmetric eigendecomposition, SVD and LU on NVIDIA GPUs, in place of `torch.linalg`.

The functions take PyTorch, CuPy, JAX or NumPy arrays of float32 or float64, with any leading batch
dimensions, and return the same kind. Lists and NumPy's integers are taken as float64.
"""

from ._cholesky import (
    cholesky,
    cholesky_ex,
    cholesky_inverse,
    cholesky_jitter,
    cholesky_solve,
    solve_triangular,
)
from ._composites import gaussian_log_prob, symmetric_power
from ._cublas import add_pip_folders as _add_pip_folders
from ._eigh import eigh, eigvalsh
from ._foreach import foreach
from ._lstsq import lstsq
from ._lu import det, inv, inv_ex, lu_factor, lu_factor_ex, lu_solve, slogdet, solve, solve_ex
from ._native import VERSION as __version__
from ._patch import patch_jax, patch_torch
from ._qr import geqrf, householder_product, ormqr, qr
from ._status import Status, with_status
from ._svd import pinv, polar, svd, svdvals

__all__ = [
    "Status",
    "__version__",
    "cholesky",
    "cholesky_ex",
    "cholesky_inverse",
    "cholesky_jitter",
    "cholesky_solve",
    "det",
    "eigh",
    "eigvalsh",
    "foreach",
    "gaussian_log_prob",
    "geqrf",
    "householder_product",
    "inv",
    "inv_ex",
    "lstsq",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "ormqr",
    "patch_jax",
    "patch_torch",
    "pinv",
    "polar",
    "qr",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "svd",
    "svdvals",
    "symmetric_power",
    "with_status",
]

_add_pip_folders()

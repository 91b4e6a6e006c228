"""Batched Cholesky, QR and symmetric eigendecomposition on NVIDIA GPUs, in place of `torch.linalg`.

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
from ._cublas import add_pip_folders as _add_pip_folders
from ._eigh import eigh, eigvalsh
from ._native import VERSION as __version__
from ._patch import patch_torch
from ._qr import geqrf, householder_product, lstsq, ormqr, qr
from ._status import Status, with_status

__all__ = [
    "Status",
    "__version__",
    "cholesky",
    "cholesky_ex",
    "cholesky_inverse",
    "cholesky_jitter",
    "cholesky_solve",
    "eigh",
    "eigvalsh",
    "geqrf",
    "householder_product",
    "lstsq",
    "ormqr",
    "patch_torch",
    "qr",
    "solve_triangular",
    "with_status",
]

_add_pip_folders()

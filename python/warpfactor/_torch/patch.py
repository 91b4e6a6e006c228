"""Replaces the kernels of PyTorch's own operators.

They sit below autograd, so PyTorch's formulas, transforms and compiler work as before, and reach warpfactor
too. It does not matter under which name a program has imported a function, or when.
"""

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._call import conform
from .._operations import ArgumentError, Options, Shape
from .._versions import require_version
from . import LIBRARY
from .tensors import TENSORS

require_version("patch_torch", "PyTorch", torch.__version__, "2.9")


class _Unsupported(Exception):
    """PyTorch's own kernel must take the call, or raise its own error."""


def _column_major(like: Tensor, shape: Shape) -> Tensor:
    return like.new_empty((*shape[:-2], shape[-1], shape[-2])).mT


def _run(name: str, options: Options, *inputs: Tensor, check: bool = False) -> list[Tensor]:
    """The results in the layout of PyTorch's own, on which its compiler relies."""
    try:
        ready = conform(LIBRARY, name, options, inputs)
    except (TypeError, ArgumentError) as error:
        raise _Unsupported from error
    a, prepared = ready[0], TENSORS.prepare(name, options, ready)
    matrices = len(prepared.batch) + 2
    results = [_column_major(a, x) if len(x) == matrices else a.new_empty(x) for x in prepared.results]
    return TENSORS.run_into(prepared, ready, results, check)


def _cholesky_ex(a: Tensor, *, upper: bool = False, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    factor, status = _run("cholesky", Options(upper, positive=not check_errors), a, check=check_errors)
    return factor, status.abs() if check_errors else status


def _cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    return _run("cholesky_solve", Options(upper), factor, b)[0]


def _cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    return _run("cholesky_inverse", Options(upper), factor, check=True)[0]


def _solve_triangular(
    a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    return _run("solve_triangular", Options(upper, left, unitriangular), a, b)[0]


def _geqrf(a: Tensor) -> tuple[Tensor, Tensor]:
    raw, tau, _ = _run("geqrf", Options(), a)
    return raw, tau


def _qr(a: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    if mode == "r":
        return a.new_empty(0), _run("qr_r", Options(), a)[0]
    if mode not in ("reduced", "complete"):
        raise _Unsupported
    q, r, _ = _run("qr", Options(complete=mode == "complete"), a)
    return q, r


def _lstsq(
    a: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    # On the CPU the default driver takes matrices that lack full rank.
    if (driver or ("gels" if a.is_cuda else "gelsy")) != "gels" or a.ndim - b.ndim not in (0, 1):
        raise _Unsupported
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    columns = b[..., None] if is_vector else b
    x = _run("lstsq", Options(), a, columns, check=True)[0]
    residuals = TENSORS.squared_residuals(a, x, columns) if a.shape[-2] > a.shape[-1] else a.new_empty(0)
    return x[..., 0] if is_vector else x, residuals, a.new_empty(0, dtype=torch.int64), a.new_empty(0)


def _eigh(a: Tensor, triangle: str = "L", with_vectors: bool = True) -> tuple[Tensor, Tensor]:
    if triangle not in ("L", "U", "l", "u"):
        raise _Unsupported
    outputs = _run("eigh" if with_vectors else "eigvalsh", Options(triangle in "Uu"), a, check=True)
    return outputs[0], outputs[1] if with_vectors else a.new_empty(0)


# `linalg.cholesky`, `linalg.eigh` and `linalg.eigvalsh` are made of these.
_KERNELS: dict[str, Callable[..., Any]] = {
    "linalg_cholesky_ex": _cholesky_ex,
    "cholesky_solve": _cholesky_solve,
    "cholesky_inverse": _cholesky_inverse,
    "linalg_solve_triangular": _solve_triangular,
    "geqrf": _geqrf,
    "linalg_qr": _qr,
    "linalg_lstsq": _lstsq,
    "_linalg_eigh": _eigh,
}


def _or_else(kernel: Callable[..., Any], original: Any) -> Callable[..., Any]:
    def dispatch(keys: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return kernel(*args, **kwargs)
        except _Unsupported:
            pass
        return original.call_boxed(keys, *args, **kwargs)

    return dispatch


def _register(device: str) -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, kernel in _KERNELS.items():
            original = torch.library.get_kernel(f"aten::{name}", device)
            library.impl(name, _or_else(kernel, original), device, with_keyset=True)
    return library


_lock = threading.Lock()
# For each device that is patched, its kernels and how many patches want them.
_patched: dict[str, tuple[torch.library.Library, int]] = {}


def install(devices: Sequence[str]) -> Callable[[], None]:
    """Returns what undoes it, to be called once. A device's kernels stay until its last patch is undone."""
    devices = [device for device in devices if device == "CPU" or torch.version.cuda]
    with _lock:
        for device in devices:
            library, users = _patched.get(device) or (_register(device), 0)
            _patched[device] = library, users + 1

    def undo() -> None:
        with _lock:
            for device in devices:
                library, users = _patched.pop(device)
                if users > 1:
                    _patched[device] = library, users - 1
                else:
                    library._destroy()

    return undo

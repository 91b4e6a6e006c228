"""The kernels of PyTorch's operators that stand on LU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .running import Unsupported, check_info, options, run


def _factors_transpose(operator: Callable[[Tensor], Sequence[Tensor]]) -> bool:
    """Whether an operator gives the factors of Aᵀ for a contiguous A. Its backward formula relies on that."""
    a = torch.tensor([[1, 3], [2, 2]], dtype=torch.float32, device="cpu")
    return any(x.shape == a.shape and x[0, 0] == 3 for x in operator(a))


_SOLVE_TRANSPOSES = _factors_transpose(lambda a: torch.ops.aten._linalg_solve_ex(a, a))
_DET_TRANSPOSES = _factors_transpose(torch.ops.aten._linalg_det)
_SLOGDET_TRANSPOSES = _factors_transpose(torch.ops.aten._linalg_slogdet)
_INFO = options(positive=True)


def _turns(a: Tensor, transposes: bool) -> bool:
    if a.ndim < 2:
        raise Unsupported
    return transposes and a.is_contiguous()


def lu_factor_ex(a: Tensor, *, pivot: bool = True, check_errors: bool = False) -> tuple[Tensor, ...]:
    if not pivot:
        raise Unsupported
    lu, pivots, info = run("lu_factor", _INFO, a)
    if check_errors:
        check_info(info, "torch.linalg.lu_factor_ex")
    return lu, pivots, info


def lu_solve(lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool = True, adjoint: bool = False) -> Tensor:
    return run("lu_solve", options(left=left, transpose=adjoint, positive=True), lu, pivots, b)[0]


def solve_ex(a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False) -> tuple[Tensor, ...]:
    turns, is_vector = _turns(a, _SOLVE_TRANSPOSES), b.ndim == 1 or b.shape == a.shape[:-1]
    if is_vector and not left:
        raise Unsupported
    a, b = a.mT if turns else a, b.unsqueeze(-1) if is_vector else b
    form = options(left=left, transpose=turns, positive=True)
    if a.shape[:-2] == b.shape[:-2]:
        x, lu, pivots, info = run("solve_and_factors", form, a, b)
    else:
        lu, pivots, info = run("lu_factor", _INFO, a)
        x = run("lu_solve", form, lu, pivots, b)[0]
    if check_errors:
        check_info(info, "torch.linalg.solve_ex")
    if is_vector:
        # PyTorch lays a batch of vectors out as if they were the rows of a column-major matrix.
        x = x.squeeze(-1)
        x = x.mT.contiguous().mT if x.ndim > 1 else x
    return x, lu, pivots, info


def inv_ex(a: Tensor, *, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    if _turns(a, _SOLVE_TRANSPOSES):
        # A result for the right side is row-major, so its transpose has PyTorch's layout.
        transposed, info = run("inv", options(left=False, positive=True), a.mT)
        inverse = transposed.mT
    else:
        inverse, info = run("inv", _INFO, a)
    if check_errors:
        check_info(info, "linalg.inv_ex")
    return inverse, info


def det(a: Tensor) -> tuple[Tensor, ...]:
    return tuple(run("det_and_factors", _INFO, a.mT if _turns(a, _DET_TRANSPOSES) else a)[:-1])


def slogdet(a: Tensor) -> tuple[Tensor, ...]:
    return tuple(run("slogdet_and_factors", _INFO, a.mT if _turns(a, _SLOGDET_TRANSPOSES) else a)[:-1])

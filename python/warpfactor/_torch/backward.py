"""Under the patch, gives large Cholesky factorizations and their solves warpfactor's own backward formulas.

PyTorch's multiply full matrices, and leave the tensor cores idle in float32. They stay in the graph, behind a
node that either applies warpfactor's formula or hands the gradient on. So all that is not a plain first
derivative is still PyTorch's: forward mode, `torch.func`, the compiler, and gradients of gradients.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._native import DeviceError
from .._operations import Options
from . import gradients
from .gradients import Gradients, Saved

# With a smaller order, or fewer multiply-adds, a formula in Python costs the host more than it saves the GPU.
LEAST_ORDER = 256
LEAST_WORK = 1 << 34

_BINDINGS: Any = torch._C
# Any other dispatch key stands for a mode, a subclass or a transform, which must see PyTorch's own calls.
_PLAIN_KEYS = functools.reduce(
    operator.or_,
    [
        _BINDINGS.DispatchKeySet(getattr(_BINDINGS.DispatchKey, name)).raw_repr()
        for device in ("CPU", "CUDA")
        for name in (device, f"Autograd{device}", f"Autocast{device}", "ADInplaceOrView", "BackendSelect")
    ],
)


class Call(NamedTuple):
    formula: Callable[[Saved, Tensor], Gradients]
    options: Options
    # A, and any B.
    inputs: Sequence[Tensor]
    # The tensor whose elements, times the order, count the multiply-adds of PyTorch's formula.
    gauge: Tensor
    reads_a: bool = True


def _cholesky_ex(a: Tensor, *, upper: bool = False, check_errors: bool = False) -> Call:
    return Call(gradients.FORMULAS["cholesky"], Options(upper), [a], a, reads_a=False)


def _cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Call:
    return Call(gradients.whole_cholesky_solve, Options(upper), [factor, b], factor)


def _cholesky_inverse(factor: Tensor, upper: bool = False) -> Call:
    return Call(gradients.whole_cholesky_inverse, Options(upper), [factor], factor)


def _solve_triangular(
    a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Call:
    return Call(gradients.FORMULAS["solve_triangular"], Options(upper, left, unitriangular), [a, b], b)


# By the names of PyTorch's operators, whose arguments these take.
CALLS: dict[str, Callable[..., Call]] = {
    "linalg_cholesky_ex": _cholesky_ex,
    "cholesky_solve": _cholesky_solve,
    "cholesky_inverse": _cholesky_inverse,
    "linalg_solve_triangular": _solve_triangular,
}


def _gains(call: Call) -> bool:
    a, last = call.inputs[0], call.inputs[-1]
    return (
        a.shape[-1] >= LEAST_ORDER
        and call.gauge.numel() * a.shape[-1] >= LEAST_WORK
        and a.requires_grad
        and a.dtype in (torch.float32, torch.float64)
        and a.shape[:-2] in ((), last.shape[:-2])
    )


class WarpfactorFormula(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Call, result: Tensor, *inputs: Tensor) -> Tensor:
        ctx.formula, ctx.options = call.formula, call.options
        ctx.save_for_backward(result, *inputs[: call.reads_a])
        ctx.set_materialize_grads(False)
        return result.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, ...]:
        wanted = ctx.needs_input_grad[2:]
        if gradient is not None and _is_plain_pass(gradient):
            result, *inputs = ctx.saved_tensors
            try:
                return None, None, *ctx.formula(Saved(ctx.options, inputs, [result], wanted), gradient)
            except (DeviceError, MemoryError):
                pass
        return None, gradient, *[None] * len(wanted)


def _is_plain_pass(gradient: Tensor) -> bool:
    if torch.compiler.is_compiling() or torch.is_grad_enabled():
        return False
    return _are_plain(_BINDINGS._dispatch_keys(gradient) | _BINDINGS._dispatch_tls_local_include_set())


def _are_plain(keys: Any) -> bool:
    return not keys.raw_repr() & ~_PLAIN_KEYS and forward_ad._current_level < 0


def with_formula(
    describe: Callable[..., Call], original: Any, below: Callable[..., Any]
) -> Callable[..., Any]:
    """A kernel for autograd, from PyTorch's own and the patched one for the device."""

    def dispatch(keys: Any, *args: Any, **kwargs: Any) -> Any:
        if not _are_plain(keys):
            return original.call_boxed(keys, *args, **kwargs)
        # A call without gradients should enter Python only once.
        if not _BINDINGS._any_requires_grad(*args):
            return below(keys, *args, **kwargs)
        outputs = original.call_boxed(keys, *args, **kwargs)
        if not (torch.is_grad_enabled() and _gains(call := describe(*args, **kwargs))):
            return outputs
        result, *rest = [outputs] if isinstance(outputs, Tensor) else outputs
        result = WarpfactorFormula.apply(call, result, *call.inputs)  # type: ignore[no-untyped-call]
        return (result, *rest) if rest else result

    return dispatch

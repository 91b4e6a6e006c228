"""The functions that are made of several operations, as operators with closed-form gradients.

Each also returns the factorization that its gradient needs. For a gradient of that gradient, the backward
formula factors again, this time under autograd's eyes.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _composites
from .._operations import Options
from . import LIBRARY
from .tensors import TENSORS

# An inverse of at most this count·n³ takes about as long as autograd takes to start its backward pass. So the
# forward pass enqueues it.
_SHORT_INVERSE = 1 << 35


def _log_prob(covariance: Tensor, residual: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    with torch.autocast(covariance.device.type, enabled=False):
        value, factor, whitened, status = _composites.log_prob(
            LIBRARY, covariance.detach(), residual.detach()
        )
    return value.contiguous(), factor, whitened, status.contiguous()


log_prob = torch.library.custom_op("warpfactor::gaussian_log_prob", _log_prob, mutates_args=())


@log_prob.register_fake
def _log_prob_types(covariance: Tensor, residual: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    value = covariance.new_empty(torch.broadcast_shapes(covariance.shape[:-2], residual.shape[:-1]))
    whitened = value.new_empty((*value.shape, residual.shape[-1], 1))
    return value, covariance.new_empty(covariance.shape), whitened, torch.empty_like(value, dtype=torch.int32)


def _save_factor(ctx: Any, inputs: Sequence[Tensor], output: Sequence[Tensor]) -> None:
    ctx.save_for_backward(*inputs, *output[1:3])
    ctx.mark_non_differentiable(*output[1:3])
    ctx.set_materialize_grads(False)
    ctx.inverse = None


def _log_prob_gradients(ctx: Any, gradient: Tensor | None, *_: object) -> tuple[Tensor | None, Tensor | None]:
    """(α·αᵀ − K⁻¹)/2 and −α, each summed over the batch dimensions that its input was broadcast to."""
    covariance, residual, factor, whitened = ctx.saved_tensors
    if gradient is None:
        return None, None
    if torch.is_grad_enabled():
        _value, factor, whitened, _status = _composites.log_prob(LIBRARY, covariance, residual)
    # The inverse comes first, so that the GPU has work while the host launches the rest.
    inverse, ctx.inverse = None if torch.is_grad_enabled() else ctx.inverse, None
    if inverse is None and ctx.needs_input_grad[0]:
        inverse = _composites.inverse(LIBRARY, factor)
    weights, gradient = _composites.weights(LIBRARY, factor, whitened), gradient[..., None, None]
    of_residual = (
        (-gradient * weights)[..., 0].sum_to_size(residual.shape) if ctx.needs_input_grad[1] else None
    )
    if inverse is None:
        return None, of_residual
    scale = -0.5 * gradient
    if weights.shape[:-1] == covariance.shape[:-1]:
        return torch.addcmul(inverse, weights, weights.mT, value=-1) * scale, of_residual
    if covariance.ndim == 2:
        rows = (weights.shape[:-2].numel(), weights.shape[-2])
        outer = LIBRARY.product((scale * weights).reshape(rows).mT, weights.reshape(rows))
    else:
        outer = (scale * weights * weights.mT).sum_to_size(covariance.shape)
    return inverse * scale.sum_to_size(*covariance.shape[:-2], 1, 1) - outer, of_residual


class DirectLogProb(torch.autograd.Function):
    """The same where no compiler or transform needs an operator, which would double the host's time."""

    @staticmethod
    def forward(ctx: Any, covariance: Tensor, residual: Tensor, parts: Sequence[Tensor]) -> Tensor:
        value, factor, whitened = parts
        ctx.save_for_backward(covariance, residual, factor, whitened)
        is_short = factor.numel() * factor.shape[-1] <= _SHORT_INVERSE
        ctx.inverse = _composites.inverse(LIBRARY, factor) if is_short and covariance.requires_grad else None
        return value

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *_log_prob_gradients(ctx, gradient), None


def direct_log_prob(covariance: Tensor, residual: Tensor, check: bool) -> tuple[Tensor, Tensor]:
    *parts, status = _log_prob(covariance, residual)
    if check:
        LIBRARY.raise_for_failure("gaussian_log_prob", status, covariance)
    if LIBRARY.needs_gradient(covariance) or LIBRARY.needs_gradient(residual):
        return DirectLogProb.apply(covariance, residual, parts), status  # type: ignore[no-untyped-call]
    return parts[0], status


def _log_prob_mapped(info: Any, axes: Sequence[int | None], covariance: Tensor, residual: Tensor) -> Any:
    ranks = [
        x.ndim - core - (axis is not None)
        for x, core, axis in zip((covariance, residual), (2, 1), axes, strict=True)
    ]
    covariance, residual = (
        x if axis is None else x.movedim(axis, 0)[(slice(None),) + (None,) * (max(ranks) - rank)]
        for x, rank, axis in zip((covariance, residual), ranks, axes, strict=True)
    )
    value, factor, *rest = log_prob(covariance, residual)
    if axes[0] is None:
        return (value, factor, *rest), (0, None, 0, 0)
    return (value, factor.flatten(0, max(ranks) - ranks[0]), *rest), 0


log_prob.register_autograd(_log_prob_gradients, setup_context=_save_factor)
log_prob.register_vmap(_log_prob_mapped)


@torch.library.custom_op("warpfactor::symmetric_power", mutates_args=())
def power(a: Tensor, exponent: float, least: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    with torch.autocast(a.device.type, enabled=False):
        result, values, vectors, status = _composites.power(TENSORS, a, exponent, least)
    return result.contiguous(), values, vectors, status


@power.register_fake
def _power_types(a: Tensor, exponent: float, least: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    status = a.new_empty(a.shape[:-2], dtype=torch.int32)
    return a.new_empty(a.shape), a.new_empty(a.shape[:-1]), a.new_empty(a.shape), status


def _save_eigenpairs(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    ctx.save_for_backward(inputs[0], *output[1:3])
    ctx.mark_non_differentiable(*output[1:3])
    ctx.numbers = inputs[1:]


def _power_gradients(ctx: Any, gradient: Tensor, *_: object) -> tuple[Tensor, None, None]:
    """V·(F∘(Vᵀ·Ḡ·V))·Vᵀ, where F has the divided differences of the power."""
    (a, values, vectors), product = ctx.saved_tensors, LIBRARY.product
    if torch.is_grad_enabled():
        values, vectors, _status = LIBRARY.run("eigh", Options(), (a,), False)
    inside = product(product(vectors.mT, (gradient + gradient.mT) * 0.5), vectors)
    inside = inside * _composites.slopes(LIBRARY, values, *ctx.numbers)
    return product(product(vectors, inside), vectors.mT), None, None


power.register_autograd(_power_gradients, setup_context=_save_eigenpairs)
power.register_vmap(lambda info, axes, a, *numbers: (power(a.movedim(axes[0], 0), *numbers), 0))

COMPOSITES: dict[str, Any] = {"gaussian_log_prob": log_prob, "symmetric_power": power}

"""A Gaussian process's likelihood and its gradient, by `MultivariateNormal` and by `gaussian_log_prob`."""

from collections.abc import Callable
from functools import partial

import torch
import warpfactor
from comparison import error, parse, report, timed
from torch import Tensor


def stock(covariance: Tensor, residual: Tensor) -> Tensor:
    normal = torch.distributions.MultivariateNormal(
        torch.zeros_like(residual), covariance, validate_args=False
    )
    return normal.log_prob(residual)  # type: ignore[no-any-return]


def gradient(log_prob: Callable[[Tensor, Tensor], Tensor], covariance: Tensor, residual: Tensor) -> Tensor:
    leaf = covariance.detach().requires_grad_()
    return torch.autograd.grad(log_prob(leaf, residual).sum(), leaf)[0]


def main() -> None:
    options = parse(__doc__, count=64, orders=[512])
    torch.manual_seed(0)
    for n in options.orders:
        x = torch.rand(options.count, n, 3, device=options.device, dtype=torch.float64)
        covariance = (torch.exp(-2 * torch.cdist(x, x) ** 2) + 0.1 * torch.eye(n, device=x.device)).float()
        residual = torch.sin(6 * x).sum(-1).float()
        reference = gradient(stock, covariance.double(), residual.double())
        runs = (
            timed(partial(gradient, f, covariance, residual), options.runs)
            for f in (stock, warpfactor.gaussian_log_prob)
        )
        theirs, ours = ((time, error(result, reference)) for result, time in runs)
        report(f"{options.count} × {n}", theirs, ours, torch.float32)


if __name__ == "__main__":
    main()

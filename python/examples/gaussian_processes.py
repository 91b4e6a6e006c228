"""Unmodified GPyTorch trains a batch of exact Gaussian processes, without and with `patch_torch()`."""

from functools import partial

import gpytorch
import torch
import warpfactor
from comparison import error, parse, report, timed

STEPS = 10


class Model(gpytorch.models.ExactGP):  # type: ignore[misc]
    def __init__(self, x: torch.Tensor, y: torch.Tensor) -> None:
        batch = x.shape[:1]
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood(batch_shape=batch))
        self.mean = gpytorch.means.ConstantMean(batch_shape=batch)
        self.kernel = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.RBFKernel(batch_shape=batch), batch_shape=batch
        )

    def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


def train(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Each process's loss at each step."""
    model = Model(x, y).to(x)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.1), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = -likelihood(model(x), y)
        loss.sum().backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def main() -> None:
    options = parse(__doc__, count=64, orders=[512])
    torch.manual_seed(0)
    for n in options.orders:
        x = torch.rand(options.count, n, 2, device=options.device)
        y = 1 + torch.sin(6 * x).sum(-1) + 0.1 * torch.randn_like(x[..., 0])
        reference = train(x.double(), y.double())
        for dtype in (torch.float32, torch.float64):
            work = partial(train, x.to(dtype), y.to(dtype))
            plain = timed(work, options.runs)
            with warpfactor.patch_torch(cpu=not x.is_cuda):
                patched = timed(work, options.runs)
            theirs, ours = ((time, error(result, reference)) for result, time in (plain, patched))
            report(f"{STEPS} steps of {options.count} × {n} in {dtype}", theirs, ours, dtype)


if __name__ == "__main__":
    # Past 800 points GPyTorch would take conjugate gradients, which are not exact.
    with gpytorch.settings.max_cholesky_size(1 << 20):
        main()

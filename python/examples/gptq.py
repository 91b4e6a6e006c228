"""GPTQ's inverse-Hessian factor: the upper Cholesky factor of H⁻¹, for a layer's damped Hessian H."""

from functools import partial

import torch
import warpfactor
from comparison import error, parse, report, timed


def with_pytorch(hessian: torch.Tensor) -> torch.Tensor:
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(hessian))
    factor: torch.Tensor = torch.linalg.cholesky(inverse, upper=True)
    return factor


def with_warpfactor(hessian: torch.Tensor) -> torch.Tensor:
    inverse = warpfactor.cholesky_inverse(warpfactor.cholesky(hessian))
    factor: torch.Tensor = warpfactor.cholesky(inverse, upper=True)
    return factor


def main() -> None:
    options = parse(__doc__, count=1, orders=[4096, 14336])
    torch.manual_seed(0)
    for n in options.orders:
        # A layer's inputs differ widely in scale, and GPTQ adds 1% of the mean diagonal.
        scales = torch.logspace(-1, 1, n, device=options.device)
        activations = torch.randn(options.count, 2 * n, n, device=options.device) * scales
        hessian = (activations.mT @ activations / n).squeeze(0)
        diagonal = hessian.diagonal(dim1=-2, dim2=-1)
        diagonal += 0.01 * diagonal.mean(-1, keepdim=True)

        reference = with_pytorch(hessian.double())
        runs = [timed(partial(factor, hessian), options.runs) for factor in (with_pytorch, with_warpfactor)]
        theirs, ours = ((time, error(result, reference)) for result, time in runs)
        report(f"n = {n}", theirs, ours, hessian.dtype)


if __name__ == "__main__":
    main()

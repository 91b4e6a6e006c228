"""A Shampoo update: the inverse fourth roots of each block's two statistics, applied to its gradient."""

from collections.abc import Callable
from functools import partial

import torch
import warpfactor
from comparison import error, parse, report, timed
from cusolver import BatchedEigh

Eigh = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]

# Relative to the largest eigenvalue. It keeps the roots of statistics that lack full rank finite.
DAMPING = 1e-3


def update(eigh: Eigh, statistics: torch.Tensor, gradients: torch.Tensor) -> torch.Tensor:
    values, vectors = eigh(statistics)
    roots = (values.clamp(min=0) + DAMPING * values[..., -1:]) ** -0.25
    left, right = (vectors * roots[..., None, :]) @ vectors.mT
    return torch.matmul(left @ gradients, right)


def main() -> None:
    options = parse(__doc__, count=24, orders=[256, 1024])
    torch.manual_seed(0)
    peers: dict[str, Eigh] = {"PyTorch": torch.linalg.eigh}
    if options.device != "cpu":
        direct = BatchedEigh()
        peers = {f"cuSOLVER {direct.version}": direct, **peers}
    for n in options.orders:
        # Early in training, the gradients of a few small batches span only a part of each block.
        thin = torch.randn(2, options.count, n, max(1, n // 4), device=options.device)
        gradients = thin[0] @ thin[1].mT / n
        statistics = torch.stack([gradients @ gradients.mT, gradients.mT @ gradients])

        reference = update(torch.linalg.eigh, statistics.double(), gradients.double())
        sides: list[Eigh] = [warpfactor.eigh, *peers.values()]
        runs = [timed(partial(update, eigh, statistics, gradients), options.runs) for eigh in sides]
        ours, *others = ((time, error(result, reference)) for result, time in runs)
        for peer, theirs in zip(peers, others, strict=True):
            report(f"{2 * options.count} × {n}", theirs, ours, gradients.dtype, peer)


if __name__ == "__main__":
    main()

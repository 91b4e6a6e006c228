"""Aligns point sets by Kabsch's method, and finds the principal components of a batch of data sets."""

from collections.abc import Callable
from functools import partial

import torch
import warpfactor
from comparison import error, parse, report, timed
from torch import Tensor

Svd = Callable[..., tuple[Tensor, Tensor, Tensor]]

POINTS = 20
# The data sets are this many times fewer than the point sets, and have this many samples for each feature.
FEWER = 400
SAMPLES = 4


def centred(rows: Tensor) -> Tensor:
    return rows - rows.mean(-2, keepdim=True)


def align(svd: Svd, moved: Tensor, fixed: Tensor) -> Tensor:
    """The rotations that bring each set of moved points nearest to the fixed ones."""
    u, _, vt = svd(centred(moved).mT @ centred(fixed))
    # If the best orthogonal matrix is a reflection, the direction that matters least is turned over.
    u[..., -1] *= (volume(u) * volume(vt)).sign()[..., None]
    return u @ vt


def volume(rows: Tensor) -> Tensor:
    return (rows[..., 0, :].cross(rows[..., 1, :], dim=-1) * rows[..., 2, :]).sum(-1)


def denoise(svd: Svd, data: Tensor, components: int) -> Tensor:
    """Each data set within the span of its first principal components."""
    u, values, vt = svd(centred(data), full_matrices=False)
    return u[..., :components] * values[..., None, :components] @ vt[..., :components, :]


def compare(label: str, task: Callable[..., Tensor], inputs: list[Tensor], runs: int) -> None:
    reference = task(torch.linalg.svd, *(x.double() for x in inputs))
    sides: list[Svd] = [torch.linalg.svd, warpfactor.svd]
    results = [timed(partial(task, svd, *inputs), runs) for svd in sides]
    theirs, ours = ((time, error(result, reference)) for result, time in results)
    report(label, theirs, ours, inputs[0].dtype)


def main() -> None:
    options = parse(__doc__, count=100_000, orders=[64])
    torch.manual_seed(0)
    normal = partial(torch.randn, device=options.device)

    fixed, (turns, _) = normal(options.count, POINTS, 3), warpfactor.qr(normal(options.count, 3, 3))
    moved = fixed @ (turns * volume(turns)[:, None, None]) + 0.01 * normal(fixed.shape) + 5
    compare(f"Kabsch, {options.count} sets of {POINTS} points", align, [moved, fixed], options.runs)

    for n in options.orders:
        count, m, k = max(1, options.count // FEWER), SAMPLES * n, max(1, n // 8)
        data = normal(count, m, k) @ normal(count, k, n) + 0.1 * normal(count, m, n)
        compare(f"PCA, {count} × ({m} × {n})", partial(denoise, components=k), [data], options.runs)


if __name__ == "__main__":
    main()

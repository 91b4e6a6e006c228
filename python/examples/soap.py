"""SOAP's two updates of its eigenbases, for a list of matrices of different orders: a loop, and `foreach`.

By default the list is that of GPT-2, whose 12 layers have eight matrices each.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import warpfactor
from comparison import error, parse, report, timed
from torch import Tensor


def measure(
    work: Callable[[], Sequence[Any]], whole: Callable[[Any], Tensor], arrays: list[Tensor], runs: int
) -> tuple[float, float]:
    """The time, and how far the product of the factors is from its matrix, at worst."""
    results: list[Any] = []

    def run() -> Tensor:
        results[:] = work()
        return arrays[0]

    time = timed(run, runs)[1]
    return time, max(
        error(whole([x.double() for x in y]), a.double()) for y, a in zip(results, arrays, strict=True)
    )


def main() -> None:
    options = parse(__doc__, count=12, orders=[768] * 5 + [2304, 3072, 3072])
    torch.manual_seed(0)
    gradients = [torch.randn(n, n, device=options.device) for n in options.orders * options.count]
    arrays = [g @ g.T / len(g) for g in gradients]
    wholes: dict[str, Callable[[Any], Tensor]] = {
        "eigh": lambda x: x[1] * x[0] @ x[1].T,
        "qr": lambda x: x[0] @ x[1],
    }
    for name, whole in wholes.items():
        stock, ours = getattr(torch.linalg, name), getattr(warpfactor, name)
        looped = measure(partial(lambda f: [*map(f, arrays)], stock), whole, arrays, options.runs)
        grouped = measure(partial(warpfactor.foreach, ours, arrays), whole, arrays, options.runs)
        report(f"{name} of {len(arrays)} matrices", looped, grouped, torch.float32)


if __name__ == "__main__":
    main()

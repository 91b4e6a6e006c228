"""What the examples share: their options, a timer, and a report that fails if an answer is wrong."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch


def parse(description: str | None, count: int, orders: list[int]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="cuda", help="with cpu, choose small sizes")
    parser.add_argument("--count", type=int, default=count, help="the matrices in a batch")
    parser.add_argument("--orders", type=int, nargs="+", default=orders)
    parser.add_argument("--runs", type=int, default=5, help="the timed runs, after one to warm up")
    return parser.parse_args()


def timed(work: Callable[[], torch.Tensor], runs: int) -> tuple[torch.Tensor, float]:
    """The result, and the median time in milliseconds until the device has finished."""
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        result = work()
        if result.is_cuda:
            torch.cuda.synchronize(result.device)
        times.append(time.perf_counter() - start)
    return result, 1e3 * statistics.median(times[1:])


def report(
    label: str,
    theirs: tuple[float, float],
    ours: tuple[float, float],
    dtype: torch.dtype,
    peer: str = "PyTorch",
) -> None:
    """Takes each side's time and relative error. warpfactor's may be four times the peer's, or 100 eps."""
    print(
        f"{label}: {peer} {theirs[0]:.2f} ms (error {theirs[1]:.1e}), "
        f"warpfactor {ours[0]:.2f} ms (error {ours[1]:.1e}), {theirs[0] / ours[0]:.2f}× the speed"
    )
    if not ours[1] <= max(4 * theirs[1], 100 * torch.finfo(dtype).eps):
        raise SystemExit("warpfactor's error is too large")


def error(result: torch.Tensor, reference: torch.Tensor) -> float:
    return float(torch.dist(result.to(reference), reference) / reference.square().sum().sqrt())

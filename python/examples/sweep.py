"""Times random calls of PyTorch with and without the patch, host time included, and compares the results."""

import argparse
import itertools
import json
import math
import random
import statistics
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import torch
import warpfactor
from random_calls import CALLS, Call, Draw

# A call counts as slower under this share of PyTorch's speed.
SLOWER = 0.95


class Row(NamedTuple):
    operator: str
    call: str
    # In µs.
    theirs: float
    ours: float
    # The results' distance, as a share of what is allowed.
    distance: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        return f"{self.ratio:6.2f}× {self.theirs:9.0f} µs {self.ours:9.0f} µs  {self.call}"


def timed(call: Call, device: str) -> tuple[Any, float]:
    """The result, and the median µs of the runs after the first: nine, or those that start within 10 ms."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 10 and sum(times[1:]) < 0.01):
        start = time.perf_counter()
        result = call.run()
        if device != "cpu":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return result, 1e6 * statistics.median(times[1:])


def distance(call: Call, ours: Any, theirs: Any) -> float:
    """The largest for any matrix, over a tolerance that grows with the lengths of the sums."""
    first = call.run.args[0]
    short, long = sorted(first.shape[-2:])
    tolerance, worst = (100 + 4 * short + math.sqrt(long)) * torch.finfo(first.dtype).eps, 0.0
    for x, y in zip(call.compared(ours), call.compared(theirs), strict=True):
        if x.shape != y.shape:
            return math.inf
        if x.numel():
            x, y = (z.reshape(len(z), -1).double() for z in (x, y))
            # The inputs' entries are about one, and a sum of them may cancel.
            relative = (x - y).norm(dim=1) / y.norm(dim=1).clamp(min=1)
            worst = max(worst, float(relative.nan_to_num(math.inf).max()))
    return float(worst / tolerance)


def describe(call: Call) -> str:
    shapes = ["×".join(map(str, x.shape)) + ("" if x.is_contiguous() else "ᵀ") for x in call.run.args]
    flags = [f"{name}={value}" for name, value in call.run.keywords.items()]
    return f"{call.run.func.__name__}({', '.join(shapes + flags)}), {call.run.args[0].dtype}"


def measure(operator: str, call: Call, device: str) -> Row | None:
    try:
        theirs, their_time = timed(call, device)
    except RuntimeError as error:
        print(f"left out, since PyTorch fails: {describe(call)}: {str(error).splitlines()[0]}")
        return None
    with warpfactor.patch_torch(cpu=device == "cpu"):
        ours, our_time = timed(call, device)
    # The host's other work can double a short call's time for a while, so both sides get two more turns.
    for _ in range(2 if min(their_time, our_time) < 500 and their_time < 5000 else 0):
        their_time = min(their_time, timed(call, device)[1])
        with warpfactor.patch_torch(cpu=device == "cpu"):
            our_time = min(our_time, timed(call, device)[1])
    apart = distance(call, ours, theirs)
    if apart > 1 and call.run.args[0].dtype == torch.float32:
        # It may be PyTorch's result that is off, so f64 decides.
        widened = [x.double() if x.is_floating_point() else x for x in call.run.args]
        apart = distance(call, ours, call.run.func(*widened, **call.run.keywords))
    return Row(operator, describe(call), their_time, our_time, apart)


def summarize(label: str, rows: list[Row]) -> None:
    ratios = [row.ratio for row in rows]
    slower = sum(ratio < SLOWER for ratio in ratios) / len(rows)
    print(f"{label:28}{len(rows):6}{statistics.geometric_mean(ratios):9.2f}×{slower:8.1%}{min(ratios):8.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=300, help="no call starts after this time")
    parser.add_argument("--calls", type=int, default=1200)
    parser.add_argument("--only", nargs="+", choices=CALLS, default=list(CALLS), metavar="OPERATOR")
    parser.add_argument("--order", type=int, default=6000, help="the largest")
    parser.add_argument("--elements", type=int, default=30_000_000, help="the most in an operand")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="with cpu, keep it small")
    parser.add_argument("--verbose", action="store_true", help="print every call")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every call there, for sweep_plot.py")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "(?s).*is deprecated")

    rows: list[Row] = []
    deadline = time.monotonic() + args.seconds
    for index, operator in zip(range(args.calls), itertools.cycle(args.only)):
        rng = random.Random(f"{args.seed} {index}")
        torch.manual_seed(rng.getrandbits(63))
        dtype = rng.choice([torch.float32, torch.float64])
        call = CALLS[operator](Draw(rng, args.device, dtype, args.order, args.elements))
        if row := measure(operator, call, args.device):
            rows.append(row)
            if args.verbose:
                print(row, "(differs)" if row.distance > 1 else "", flush=True)
        if time.monotonic() > deadline:
            break

    if args.json:
        args.json.write_text(json.dumps([row._asdict() for row in rows]))
    print(f"{'operator':28}{'calls':>6}{'mean':>10}{'slower':>8}{'worst':>9}")
    for operator in dict.fromkeys(row.operator for row in rows):
        summarize(operator, [row for row in rows if row.operator == operator])
    summarize("all", rows)
    print(
        "\nThe worst, with PyTorch's time and warpfactor's:",
        *sorted(rows, key=lambda row: row.ratio)[:20],
        sep="\n",
    )
    if wrong := [f"{row.call}: {row.distance:.1f} times the tolerance" for row in rows if row.distance > 1]:
        raise SystemExit("\n".join(["These results differ from PyTorch's:", *wrong]))


if __name__ == "__main__":
    main()

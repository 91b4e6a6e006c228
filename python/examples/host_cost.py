"""The time that the first call of a process takes, and the host's time for each later one, on a GPU."""

import statistics
import time
from collections.abc import Callable

import torch

# Few enough that the stream's queue never fills, which would make a call wait for the device.
CALLS = 200


def microseconds(call: Callable[[], object]) -> float:
    rounds = []
    for _ in range(21):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        rounds.append(time.perf_counter() - start)
    return 1e6 * statistics.median(rounds[1:]) / CALLS


def main() -> None:
    a = torch.eye(16, device="cuda").repeat(8, 1, 1)
    torch.cuda.synchronize()
    start = time.perf_counter()
    import warpfactor

    warpfactor.cholesky(a)
    print(f"import and first call: {time.perf_counter() - start:.2f} s")

    calls: dict[str, Callable[[], object]] = {
        "warpfactor.cholesky_ex": lambda: warpfactor.cholesky_ex(a),
        "warpfactor.geqrf, with_status": lambda: warpfactor.with_status(warpfactor.geqrf, a),
        "warpfactor.eigh, with_status": lambda: warpfactor.with_status(warpfactor.eigh, a),
        "warpfactor.cholesky_solve": lambda: warpfactor.cholesky_solve(a, a),
        "warpfactor.cholesky, with its wait": lambda: warpfactor.cholesky(a),
        "torch.linalg.cholesky_ex": lambda: torch.linalg.cholesky_ex(a),
    }
    for name, call in calls.items():
        print(f"{name}: {microseconds(call):.1f} µs")
    with warpfactor.patch_torch():
        print(
            f"torch.linalg.cholesky_ex, patched: {microseconds(lambda: torch.linalg.cholesky_ex(a)):.1f} µs"
        )


if __name__ == "__main__":
    main()

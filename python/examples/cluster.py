"""Factors a chunked batch on a Dask cluster whose workers have one GPU each."""

import argparse
import logging

import dask.array
import numpy
import warpfactor
from distributed import Client, Nanny, Scheduler, SpecCluster


def local_cluster(gpus: list[str]) -> SpecCluster:
    """One worker process for each GPU. It sees no other, so that is where its NumPy chunks go."""
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    workers = {
        index: {"cls": Nanny, "options": {**local, "nthreads": 1, "env": {"CUDA_VISIBLE_DEVICES": gpu}}}
        for index, gpu in enumerate(gpus)
    }
    return SpecCluster(
        scheduler={"cls": Scheduler, "options": local}, workers=workers, silence_logs=logging.WARNING
    )


def factor(client: Client, count: int, n: int, chunk: int) -> None:
    # A chunk must hold whole matrices, so only the batch dimension is cut.
    g = dask.array.random.default_rng(0).standard_normal((count, n, n), chunks=(chunk, n, n))
    a = g @ g.swapaxes(1, 2) / n + numpy.eye(n)
    # Without `meta`, Dask would try the function in this process, and so open a GPU here.
    factors = client.persist(a.map_blocks(warpfactor.cholesky, meta=numpy.empty((0, 0, 0))))

    residual = abs(factors @ factors.swapaxes(1, 2) - a).max().compute()
    workers = {worker for holders in client.who_has(factors).values() for worker in holders}
    print(f"{count} matrices on {len(workers)} workers, with a largest residual of {residual:.1e}")
    if not residual < 1e-12:
        raise SystemExit("the residual is too large")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", help="the address of a cluster; by default one is started here")
    parser.add_argument(
        "--gpus", nargs="+", default=["0"], help="the GPU of each worker that is started here"
    )
    parser.add_argument("--count", type=int, default=8192)
    parser.add_argument("--order", type=int, default=128)
    parser.add_argument("--chunk", type=int, default=512)
    options = parser.parse_args()
    if options.scheduler:
        with Client(options.scheduler) as client:
            factor(client, options.count, options.order, options.chunk)
    else:
        with local_cluster(options.gpus) as cluster, Client(cluster) as client:
            client.wait_for_workers(len(options.gpus), timeout=120)
            factor(client, options.count, options.order, options.chunk)


if __name__ == "__main__":
    main()

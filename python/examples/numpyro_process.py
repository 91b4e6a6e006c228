"""The gradient that NumPyro's samplers take of a Gaussian process, without and with `patch_jax()`."""

import statistics
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy
import numpyro
import torch
import warpfactor
from comparison import parse, report
from numpyro import distributions
from numpyro.infer.util import log_density


def model(x: jax.Array, y: jax.Array) -> None:
    length, noise = (numpyro.sample(name, distributions.LogNormal()) for name in ("length", "noise"))
    distances = ((x[:, :, None] - x[:, None]) ** 2).sum(-1)
    covariance = jnp.exp(-distances / length) + noise * jnp.eye(y.shape[-1], dtype=y.dtype)
    numpyro.sample("y", distributions.MultivariateNormal(0 * y, covariance, validate_args=False), obs=y)


def timed_gradient(data: list[Any], runs: int) -> tuple[Any, float]:
    """The gradient, and the median time in milliseconds after a first run."""

    def density(values: jax.Array, x: jax.Array, y: jax.Array) -> Any:
        return log_density(model, (x, y), {}, {"length": values[0], "noise": values[1]})[0]

    gradient, values, times = jax.jit(jax.grad(density)), jnp.array([0.5, 0.1], data[0].dtype), []
    for _ in range(1 + runs):
        start = time.perf_counter()
        result = gradient(values, *data).block_until_ready()
        times.append(time.perf_counter() - start)
    return numpy.asarray(result), 1e3 * statistics.median(times[1:])


def main() -> None:
    options = parse(__doc__, count=64, orders=[512])
    jax.config.update("jax_default_device", jax.devices(options.device)[0])
    for n in options.orders:
        x = numpy.random.default_rng(0).random((options.count, n, 3), numpy.float32)
        data = [x, numpy.sin(6 * x).sum(-1)]
        jax.config.update("jax_enable_x64", True)
        reference = timed_gradient([jnp.asarray(array, "float64") for array in data], 1)[0]
        jax.config.update("jax_enable_x64", False)
        plain = timed_gradient([*map(jnp.asarray, data)], options.runs)
        with warpfactor.patch_jax(cpu=options.device == "cpu"):
            patched = timed_gradient([*map(jnp.asarray, data)], options.runs)
        theirs, ours = ((ms, float(abs(result / reference - 1).max())) for result, ms in (plain, patched))
        report(f"{options.count} × {n}", theirs, ours, torch.float32, "JAX")


if __name__ == "__main__":
    main()

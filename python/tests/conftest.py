"""Each test that takes `kind` runs on every library and device that the machine has, and skips the others."""

import importlib
import os
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from warpfactor import _library

# JAX reads this when it starts.
CPU_DEVICES = int(os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4"))


def module_or_skip(name):
    try:
        return importlib.import_module(name)
    except ImportError as error:
        pytest.skip(f"skipped: {name} does not import ({error})")


def torch_on(device):
    torch = module_or_skip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("skipped: PyTorch has no GPU")
    return torch


@dataclass
class Kind:
    """How to make one library's arrays from NumPy's, and read them back."""

    name: str
    put: object
    get: object
    type: type
    error: type = np.linalg.LinAlgError


def make_kind(name):
    library, _, device = name.partition("-")
    if library == "numpy":
        return Kind(name, np.array, np.asarray, np.ndarray)
    if library == "torch":
        torch = torch_on(device)
        error = torch.linalg.LinAlgError
        return Kind(
            name, lambda x: torch.tensor(x, device=device), lambda x: x.cpu().numpy(), torch.Tensor, error
        )
    if library == "cupy":
        cupy = module_or_skip("cupy")
        if not cupy.is_available():
            pytest.skip("skipped: CuPy has no GPU")
        return Kind(name, cupy.array, cupy.asnumpy, cupy.ndarray)
    jax = module_or_skip("jax")
    jax.config.update("jax_enable_x64", True)
    try:
        place = jax.devices(device)[0]
    except RuntimeError:
        pytest.skip("skipped: JAX has no GPU")
    return Kind(name, lambda x: jax.device_put(x, place), np.asarray, jax.Array)


@pytest.fixture(params=["numpy", "torch-cpu", "jax-cpu", "torch-cuda", "cupy-cuda", "jax-gpu"])
def kind(request):
    return make_kind(request.param)


@pytest.fixture(params=["numpy", "torch-cpu", "torch-cuda", "cupy-cuda"])
def mutable_kind(request):
    return make_kind(request.param)


@pytest.fixture(params=["jax-cpu", "jax-gpu"])
def jax_kind(request):
    return make_kind(request.param)


@pytest.fixture(params=["torch-cuda", "cupy-cuda"])
def stream_kind(request):
    return make_kind(request.param)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    torch_on(request.param)
    return request.param


@pytest.fixture
def cuda():
    torch_on("cuda")
    return "cuda"


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def small_halves(monkeypatch):
    """Cholesky's derivatives go by halves from order 4 on."""
    monkeypatch.setattr("warpfactor._halves.STEP", 2)
    monkeypatch.setattr("warpfactor._halves.LEAST_WORK", 1)


@pytest.fixture
def small_products(monkeypatch, small_halves):
    """JAX's derivatives also give all their products in float32 to warpfactor."""
    monkeypatch.setattr("warpfactor._jax.product.LEAST_LENGTH", 1)
    monkeypatch.setattr("warpfactor._jax.product.LEAST_WORK", 1)


@pytest.fixture
def calls(monkeypatch):
    """The operations that reach the native module."""
    names, prepare = [], _library.prepare
    monkeypatch.setattr(_library, "prepare", lambda name, *rest: names.append(name) or prepare(name, *rest))
    if "torch" in sys.modules:
        repeats = importlib.import_module("warpfactor._torch.repeats")
        again = repeats.again

        def record(key, inputs):
            if outputs := again(key, inputs):
                names.append(key[0])
            return outputs

        monkeypatch.setattr(repeats, "again", record)
    return names

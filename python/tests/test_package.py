"""The package as a whole: importing it, its command, threads, pickles and the manual."""

import ctypes
import inspect
import os
import pickle
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import warpfactor
from cases import assert_close, spd

FUNCTIONS = [x for x in map(vars(warpfactor).get, warpfactor.__all__) if inspect.isfunction(x)]
ROOT = Path(__file__).parents[2]


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)


def test_importing_needs_no_other_array_library():
    code = "import sys, warpfactor; print(sorted({'torch', 'jax', 'cupy'} & set(sys.modules)))"
    assert python("-W", "error", "-c", code).stdout == "[]\n"


def test_without_a_gpu_there_is_one_warning():
    code = "import numpy as np, warpfactor as w; print(w.cholesky(4 * np.eye(1)), w.eigvalsh(np.eye(1)))"
    run = python("-W", "always", "-c", code, CUDA_VISIBLE_DEVICES="")
    assert run.stdout == "[[2.]] [1.]\n"
    assert run.stderr.count("RuntimeWarning: warpfactor is running on its CPU emulator, which is slow: ") == 1


def test_the_compiler_may_make_the_first_call():
    code = (
        "import torch, warpfactor;"
        "print(torch.compile(warpfactor.cholesky, backend='aot_eager', fullgraph=True)(4 * torch.eye(1)))"
    )
    assert python("-c", code).stdout == "tensor([[2.]])\n"


@pytest.mark.parametrize(
    ("module", "version", "call", "message"),
    [
        ("torch", "2.4.1+cu121", "cholesky(torch.eye(1))", "warpfactor needs PyTorch 2.5 or later"),
        ("torch", "2.8.0", "patch_torch()", "patch_torch needs PyTorch 2.9 or later"),
        ("jax", "0.6.0", "cholesky(jax.numpy.eye(1))", "warpfactor needs JAX 0.6.2 or later"),
    ],
)
def test_too_old_a_library_is_named(module, version, call, message):
    pytest.importorskip(module)
    run = python("-c", f"import warpfactor, {module}; {module}.__version__ = '{version}'; warpfactor.{call}")
    assert run.stderr.endswith(f"ImportError: {message}, but found {version}; upgrade it\n")


def test_the_module_exports_no_function_of_the_driver():
    module = ctypes.CDLL(warpfactor._native.__file__)
    assert hasattr(module, "PyInit__native") and not hasattr(module, "cuInit")


def test_the_command_factors_a_file(tmp_path):
    a, factor = tmp_path / "a.npy", tmp_path / "l.npy"
    np.save(a, spd(2, 5))
    assert python("-m", "warpfactor", "cholesky", a, "-o", factor).returncode == 0
    assert_close(np.load(factor), np.linalg.cholesky(spd(2, 5)))
    missing = python("-m", "warpfactor", "cholesky", tmp_path / "none.npy")
    assert missing.returncode == 2 and "none.npy" in missing.stderr
    assert python("-m", "warpfactor", "--version").stdout == f"warpfactor {warpfactor.__version__}\n"


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_functions_pickle_and_describe_themselves(function):
    assert pickle.loads(pickle.dumps(function)) is function
    assert function.__doc__ and "check" not in inspect.signature(function).parameters


def test_results_pickle():
    result = pickle.loads(pickle.dumps(warpfactor.eigh(np.diag([2.0, 1.0]))))
    assert result.eigenvalues.tolist() == [1, 2]


def test_threads_get_their_own_results(kind):
    def factor(n):
        return kind.get(warpfactor.cholesky(kind.put(spd(3, n))))

    with ThreadPoolExecutor(8) as pool:
        for n, result in enumerate(pool.map(factor, range(1, 33)), 1):
            assert_close(result, np.linalg.cholesky(spd(3, n)))


def test_other_threads_run_during_a_call():
    a, ticks, done = np.eye(4096 if warpfactor._native.why_no_gpu() is None else 256), [], threading.Event()
    warpfactor.cholesky(a)

    def tick():
        while not done.wait(0.001):
            ticks.append(time.perf_counter())

    thread = threading.Thread(target=tick)
    thread.start()
    start = time.perf_counter()
    warpfactor.cholesky(a)
    end = time.perf_counter()
    done.set()
    thread.join()
    quarter = (end - start) / 4
    assert any(start + quarter < moment < end - quarter for moment in ticks)


def test_the_manuals_examples_run():
    """In a process of their own, since the README's patch is never undone."""
    manual = (ROOT / "README.md").read_text() + (ROOT / "docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.S)
    assert len(examples) >= 4
    subprocess.run([sys.executable, "-c", f"for example in {examples!r}: exec(example, {{}})"], check=True)


def test_no_type_check_has_a_union():
    """PyTorch's compiler cannot trace one before 2.10, which is the version that these tests install."""
    sources = [path.read_text() for path in Path(warpfactor.__file__).parent.rglob("*.py")]
    assert sources and not [x for source in sources for x in re.findall(r"isinstance\([^)]*\|.*", source)]

"""Settings of the process and of CUDA, none of which may change a result. All need a GPU."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import hashlib, torch, warpfactor
torch.manual_seed(0)

def inputs(n, count=1, dtype=torch.float32):
    g = torch.randn(count, n, n, dtype=dtype)
    return (g @ g.mT / n + torch.eye(n, dtype=dtype)).cuda()

def results(a):
    factor = warpfactor.cholesky(a)
    return [*warpfactor.eigh(a), *warpfactor.qr(a), factor, warpfactor.cholesky_solve(a, factor)]
"""

BITS = """
for dtype in torch.float32, torch.float64:
    for result in results(inputs(700, 2, dtype)):
        print(hashlib.sha1(result.cpu().numpy().tobytes()).hexdigest())
"""

GREEN = """
from torch.cuda.green_contexts import GreenContext

def error(a, values, vectors, q, r, factor, x):
    a, values, vectors, q, r, factor, x = (t.cpu().double() for t in (a, values, vectors, q, r, factor, x))
    products = [vectors * values[:, None] @ vectors.mT, q @ r, factor @ factor.mT, a @ x]
    return max(float((product - a).abs().max()) for product in products)

batches = [inputs(n, count) for n, count in [(8, 3), (100, 40), (600, 2), (1024, 1), (2500, 1)]]
torch.cuda.synchronize()
green = GreenContext.create(num_sms=32, device_id=0)
if {on_its_stream}:
    torch.cuda.set_stream(green.Stream())
else:
    green.set_context()
for a in batches:
    # The input is ready only in the order of the stream.
    torch.cuda._sleep(100_000_000)
    b = 2 * a
    assert error(b, *results(b)) < 1e-4
print("right")
"""

STREAMS = """
a = inputs(100)
streams = [torch.cuda.Stream() for _ in range(32)]
warpfactor.eigh(a[:, :8, :8])

def outside_pytorch():
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    return total - free - torch.cuda.memory_reserved()

before = outside_pytorch()
for stream in streams:
    with torch.cuda.stream(stream):
        warpfactor.eigh(a)
print((outside_pytorch() - before) >> 20)
"""

FORK = """
import os, numpy
warpfactor.cholesky(numpy.eye(2))
if os.fork() == 0:
    try:
        warpfactor.cholesky(numpy.eye(2))
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


def output(code, **environment):
    command = [sys.executable, "-c", PRELUDE + code]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_variables_that_change_cublass_arithmetic_change_no_bit(cuda):
    emulation = {f"CUBLAS_EMULATE_{kind}_PRECISION": "1" for kind in ("SINGLE", "DOUBLE")}
    expected = output(BITS)
    assert output(BITS, NVIDIA_TF32_OVERRIDE="1") == expected
    assert output(BITS, **emulation, CUBLAS_EMULATION_STRATEGY="eager") == expected
    assert output(BITS, **emulation, CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT="20") == expected


@pytest.mark.parametrize("on_its_stream", [False, True])
def test_a_green_context_gives_the_right_results(cuda, on_its_stream):
    pytest.importorskip("torch.cuda.green_contexts")
    assert output(GREEN.format(on_its_stream=on_its_stream)) == "right\n"


def test_many_streams_keep_little_memory(cuda):
    if "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("skipped: the memory of other tests' processes would count too")
    assert int(output(STREAMS)) < 128


def test_a_forked_process_is_told_to_spawn(cuda):
    assert "start it with `spawn`" in output(FORK)

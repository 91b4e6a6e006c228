"""Order, waiting, memory and graphs, all of which need a GPU."""

import contextlib

import numpy as np
import pytest
import torch
import warpfactor
from cases import CASES, ONE_OF_EACH, as_type, assert_all_close, assert_close, spd

# About a quarter of a second, which is far longer than a call takes to enqueue.
BUSY_CYCLES = 500_000_000
# Large enough for cuBLAS, a workspace and many launches.
LARGE = 600


@contextlib.contextmanager
def side_stream(kind):
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.cuda.stream(stream))
        if kind.name == "cupy-cuda":
            stack.enter_context(pytest.importorskip("cupy").cuda.ExternalStream(stream.cuda_stream))
        yield stream


def read(kind, result):
    return tuple(map(kind.get, result)) if isinstance(result, tuple) else kind.get(result)


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
@pytest.mark.parametrize("n", [8, LARGE])
def test_a_call_joins_a_busy_stream_without_waiting(case, stream_kind, n):
    sources = [stream_kind.put(x) for x in as_type(case.inputs((2,), n), np.float32)]
    expected = read(stream_kind, case.ours(*sources))

    def enqueue():
        for x, source in zip(inputs, sources, strict=True):
            x[...] = source
        result, _ = warpfactor.with_status(getattr(warpfactor, case.name), *inputs, **case.options)
        for x in inputs:
            x[...] = np.nan if "float" in str(x.dtype) else 0
        return result

    with side_stream(stream_kind) as stream:
        # The first round loads kernels and fills the allocator, either of which may wait.
        inputs = [x * 0 for x in sources]
        enqueue()
        torch.cuda._sleep(BUSY_CYCLES)
        result = enqueue()
        assert not stream.query()
        stream.synchronize()
    np.testing.assert_equal(read(stream_kind, result), expected)


def test_an_error_comes_from_the_busy_stream(stream_kind):
    a = stream_kind.put(spd(2, 8))
    warpfactor.cholesky(a)
    with side_stream(stream_kind), pytest.raises(stream_kind.error, match="matrix 1 of 2"):
        torch.cuda._sleep(BUSY_CYCLES)
        a[1] *= -1
        warpfactor.cholesky(a)


def test_jax_orders_a_call_between_its_own_work(jax_kind):
    a = jax_kind.put(spd(64))
    busy = jax_kind.put(np.eye(64 if jax_kind.name == "jax-cpu" else 4096))
    for _ in range(20):
        busy = busy @ busy
    factor = warpfactor.cholesky_ex(a * busy[0, 0] * 4).L
    assert_close(jax_kind.get(factor / 2), np.linalg.cholesky(spd(64)))


def test_a_strided_tensor_is_not_copied_and_results_are_pytorchs_memory(cuda):
    a = torch.tensor(spd(1024, 32), device=cuda).mT[::2]
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    factor = warpfactor.cholesky_ex(a).L
    assert factor.nbytes <= torch.cuda.max_memory_allocated() - before < 1.1 * factor.nbytes


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("n", [8, LARGE])
def test_a_graph_replays_on_new_input(case, cuda, n):
    sources = [torch.tensor(x, device=cuda) for x in as_type(case.inputs((2,), n), np.float32)]
    expected = case.ours(*sources)
    inputs, graph = [torch.zeros_like(x) for x in sources], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = case.ours(*inputs)
    torch._foreach_copy_(inputs, sources)
    graph.replay()
    assert_all_close(case, result, expected)


def test_a_graph_holds_the_backward_pass_and_reports_failures(cuda):
    def step():
        factor, info = warpfactor.cholesky_ex(a)
        energy = factor.sum() + warpfactor.qr(a).R.sum() + warpfactor.eigvalsh(a).square().sum()
        return torch.autograd.grad(energy, a)[0], info

    a = torch.tensor(spd(2, 40), device=cuda, requires_grad=True)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        expected = step()[0]
    with torch.cuda.graph(graph, stream=stream):
        gradient, info = step()
    a.detach()[1, 5, 5] = -1
    graph.replay()
    assert info.tolist() == [0, 6] and gradient[1].isnan().all()
    assert_close(gradient[0], expected[0])


def test_jitter_refuses_to_be_captured(cuda):
    a = torch.eye(3, device=cuda)
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="cannot be captured"):
        warpfactor.cholesky_jitter(a + 1)

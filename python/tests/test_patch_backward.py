"""Large calls under the patch get warpfactor's backward formulas. Here the limits are so low that all do."""

import pytest
import torch
import warpfactor
from cases import assert_close, full_rank, general, spd
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint
from warpfactor._torch import backward

linalg = torch.linalg


@pytest.fixture(autouse=True)
def all_are_large(monkeypatch, small_halves):
    monkeypatch.setattr(backward, "LEAST_ORDER", 1)
    monkeypatch.setattr(backward, "LEAST_WORK", 1)


def solve(**flags):
    return lambda a, b: linalg.solve_triangular(a, b if flags.get("left", True) else b.mT, **flags)


CALLS = {
    "cholesky": (linalg.cholesky, spd(2, 11)),
    "upper cholesky": (lambda a: linalg.cholesky_ex(a, upper=True).L, spd(9)),
    "thin cholesky_solve": (torch.cholesky_solve, general(2, 7, 2), full_rank(2, 7, 7)),
    "shared cholesky_solve": (lambda b, a: b.cholesky_solve(a, True), general(3, 5, 2), full_rank(5, 5)),
    "inverse": (torch.cholesky_inverse, full_rank(2, 5, 5)),
    "upper inverse": (lambda a: a.cholesky_inverse(True), full_rank(5, 5)),
    "solve": (solve(upper=False), full_rank(2, 5, 5), general(2, 5, 3)),
    "unit solve": (solve(upper=True, unitriangular=True), full_rank(5, 5), general(2, 5, 3)),
    "right solve": (solve(upper=True, left=False), full_rank(5, 5), general(2, 5, 3)),
}


def leaves(device, *arrays):
    return [torch.tensor(x, device=device, requires_grad=True) for x in arrays]


def weighed(result):
    return (result * torch.arange(result.numel(), device=result.device).view(result.shape).cos()).sum()


@pytest.mark.parametrize("name", CALLS)
def test_the_gradients_are_pytorchs(device, name):
    function, *arrays = CALLS[name]
    inputs = leaves(device, *arrays)
    expected = torch.autograd.grad(weighed(function(*inputs)), inputs)
    with warpfactor.patch_torch(cpu=True), torch.profiler.profile() as profile:
        found = torch.autograd.grad(weighed(function(*inputs)), inputs)
    assert any(event.name.endswith("product") for event in profile.events())
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(ours, theirs, eps=1000)


def energy(a):
    factor = linalg.cholesky(a)
    return weighed(linalg.solve_triangular(factor, torch.cholesky_solve(a, factor), upper=False))


def with_a_dual_gradient(a):
    factor = linalg.cholesky(a)
    with forward_ad.dual_level():
        (gradient,) = torch.autograd.grad(factor, a, forward_ad.make_dual(a.detach(), a.detach().cos()))
        return forward_ad.unpack_dual(gradient).tangent


def with_changes_in_place(a):
    """PyTorch keeps the factor for the backward pass, but not its input."""
    factor = linalg.cholesky(copy := a.clone())
    copy.zero_()
    spoiled = linalg.cholesky(a).mul_(2).t_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        spoiled.sum().backward()
    return torch.autograd.grad(weighed(factor), a)[0]


USES = {
    "hessian": lambda a: torch.autograd.functional.hvp(energy, a, a.cos())[1],
    "vectorized": lambda a: torch.autograd.functional.jacobian(linalg.cholesky, a, vectorize=True),
    "func": torch.func.hessian(energy),
    "compile": lambda a: torch.autograd.grad(torch.compile(energy, backend="aot_eager")(a), a)[0],
    "checkpoint": lambda a: torch.autograd.grad(checkpoint(energy, a, use_reentrant=False), a)[0],
    "broadcast": lambda a: torch.autograd.grad(weighed(torch.cholesky_solve(a, a.expand(2, 4, 4))), a)[0],
    "dual": with_a_dual_gradient,
    "in place": with_changes_in_place,
}


@pytest.mark.parametrize("name", USES)
def test_all_other_uses_of_autograd_work(device, name):
    (a,) = leaves(device, spd(4))
    expected = USES[name](a)
    with warpfactor.patch_torch(cpu=True):
        assert_close(USES[name](a), expected, eps=10_000)


def test_halves_have_second_derivatives_too(device):
    def factor(a):
        return warpfactor.cholesky(a + a.mT)

    assert torch.autograd.gradgradcheck(factor, leaves(device, spd(2, 9)), fast_mode=True)


@pytest.mark.parametrize(("count", "n"), [(1, 2100), (30, 600)])
def test_large_gradients_are_as_accurate_as_pytorchs(cuda, monkeypatch, count, n):
    """A Gaussian process's covariance, with rows that differ in scale by up to 10⁸."""
    monkeypatch.undo()
    x = torch.rand(count, n, 2, device=cuda, dtype=torch.float64)
    scales = 10 ** (8 * x[..., :1] - 4)
    a = (torch.exp(-5 * torch.cdist(x, x) ** 2) + 0.01 * torch.eye(n, device=cuda)).float().double()

    def gradient(dtype):
        leaf = (scales * a * scales.mT).to(dtype).requires_grad_()
        result = linalg.cholesky(leaf) / scales
        return scales * torch.autograd.grad(weighed(result), leaf)[0] * scales.mT

    exact, theirs = gradient(torch.float64), gradient(torch.float32)
    with warpfactor.patch_torch():
        assert (gradient(torch.float32) - exact).norm() <= 2 * (theirs - exact).norm()
        assert (gradient(torch.float64) - exact).norm() <= 1e-9 * exact.norm()

"""`patch_torch` sends PyTorch's own calls to warpfactor, whose failed matrices are NaN throughout."""

import numpy as np
import pytest
import torch
import warpfactor
from cases import CASES, assert_all_close, assert_close, full_rank, general, spd
from torch.linalg import cholesky_ex as imported_earlier
from warpfactor import _library


@pytest.fixture
def calls(monkeypatch):
    """The operations that reach the native module."""
    names, prepare = [], _library.prepare
    monkeypatch.setattr(_library, "prepare", lambda name, *rest: names.append(name) or prepare(name, *rest))
    return names


def is_patched(device):
    return imported_earlier(-torch.eye(2, device=device)).L.isnan().all().item()


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize(("batch", "n"), [((), 1), ((2, 3), 5), ((2,), 40), ((0,), 3)])
def test_results_are_as_before(case, device, calls, batch, n):
    inputs = [torch.tensor(x, device=device) for x in case.inputs(batch, n)]
    expected = case.theirs(*(x.cpu() for x in inputs))
    with warpfactor.patch_torch(cpu=True):
        result = case.theirs(*inputs)
    assert len(calls) == 1
    assert_all_close(case, result, expected)


def test_a_patch_lasts_until_it_is_undone(device):
    first, second = warpfactor.patch_torch(cpu=True), warpfactor.patch_torch(cpu=True)
    first.undo()
    first.undo()
    assert is_patched(device)
    second.undo()
    assert not is_patched(device)


def test_cpu_tensors_are_left_alone_by_default(device):
    with warpfactor.patch_torch():
        assert is_patched(device) == (device == "cuda")


def test_the_rest_stays_pytorchs(device, calls):
    a = torch.tensor(spd(4), device=device)
    with warpfactor.patch_torch(cpu=True):
        assert_close(torch.linalg.cholesky(a.cdouble()).real, np.linalg.cholesky(spd(4)))
        assert torch.linalg.lstsq(torch.ones(4, 2), torch.ones(4, 1)).rank == 1
        with pytest.raises(RuntimeError, match="linalg.cholesky: A must be batches of square matrices"):
            torch.linalg.cholesky(a[:3])
        with pytest.raises(RuntimeError, match="unrecognized mode"):
            torch.linalg.qr(a, "raw")
    assert calls == []


def test_failures_are_reported_as_pytorch_does(device):
    a = torch.diag(torch.tensor([1, -1, torch.nan], device=device))
    with warpfactor.patch_torch(cpu=True):
        with pytest.raises(torch.linalg.LinAlgError, match="leading minor of order 2"):
            torch.linalg.cholesky(a[:2, :2])
        assert torch.linalg.cholesky_ex(a).info == 1
        assert torch.linalg.qr(a).R.isnan().all()


def energy(a, b):
    a = a + a.mT
    x = torch.cholesky_solve(b, torch.linalg.cholesky(a))
    r = torch.linalg.qr(x).R
    x = torch.linalg.solve_triangular(r, torch.cholesky_inverse(r, upper=True), upper=True)
    return x.sum() + torch.linalg.eigh(a).eigenvectors[..., 0].pow(4).sum()


@pytest.mark.parametrize(
    "transform",
    [torch.func.grad, torch.func.jacfwd, lambda f: torch.vmap(torch.func.grad(f)), torch.compile],
    ids=["grad", "jacfwd", "vmap", "compile"],
)
def test_pytorchs_transforms_work(device, calls, transform):
    inputs = [torch.tensor(x, device=device) for x in (spd(2, 4), full_rank(2, 4, 3))]
    expected = transform(energy)(*inputs)
    with warpfactor.patch_torch(cpu=True):
        assert_close(transform(energy)(*inputs), expected, eps=10_000)
    assert {"cholesky", "cholesky_solve", "qr", "solve_triangular", "cholesky_inverse", "eigh"} <= set(calls)


def test_the_backward_pass_reaches_warpfactor(device, calls):
    a = torch.tensor(spd(4), device=device, requires_grad=True)
    (expected,) = torch.autograd.grad(torch.linalg.cholesky(a), a, torch.tensor(general(4, 4), device=device))
    with warpfactor.patch_torch(cpu=True):
        torch.linalg.cholesky(a).backward(torch.tensor(general(4, 4), device=device))
    assert calls == ["cholesky", "solve_triangular", "solve_triangular"]
    assert_close(a.grad, expected)

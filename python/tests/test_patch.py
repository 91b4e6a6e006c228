"""`patch_torch` sends PyTorch's own calls to warpfactor, whose failed matrices are NaN throughout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import warpfactor
from cases import CASES, assert_all_close, assert_close, full_rank, general, spd
from torch.linalg import cholesky_ex as imported_earlier


def is_patched(device):
    return imported_earlier(-torch.eye(2, device=device)).L.isnan().all().item()


@pytest.mark.parametrize("case", [case for case in CASES if case.name != "polar"], ids=str)
@pytest.mark.parametrize(("batch", "n"), [((), 1), ((2, 3), 5), ((2,), 40), ((0,), 3)])
def test_results_are_as_before(case, device, calls, batch, n):
    inputs = [torch.tensor(x, device=device) for x in case.inputs(batch, n)]
    expected = case.theirs(*(x.cpu() for x in inputs))
    with warpfactor.patch_torch(cpu=True):
        result = case.theirs(*inputs)
    assert len(set(calls) - {"product"}) == 1 or (case.name, batch) == ("lstsq", (0,))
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


@pytest.mark.parametrize(
    "call",
    [
        lambda a: torch.linalg.cholesky_ex(-a, check_errors=True),
        lambda a: torch.linalg.cholesky_ex(-a[None], check_errors=True),
        lambda a: torch.cholesky(-a),
        lambda a: torch.cholesky_inverse(0 * a),
        lambda a: torch.linalg.lstsq(a * torch.arange(3, device=a.device), a, driver="gels"),
    ],
)
@pytest.mark.filterwarnings("ignore:torch.cholesky is deprecated")
def test_a_failure_has_pytorchs_outcome_in_its_own_words(device, call):
    def outcome():
        try:
            return str(call(torch.eye(3, device=device)))
        except RuntimeError as error:
            return type(error), str(error)

    expected = outcome()
    with warpfactor.patch_torch(cpu=True):
        assert outcome() == expected


def test_a_missing_sample_spoils_only_its_own_density(device):
    samples = torch.tensor([[0, 0], [1, 1], [0, torch.inf]], device=device)
    with warpfactor.patch_torch(cpu=True):
        normal = torch.distributions.MultivariateNormal(samples[0], torch.eye(2, device=device))
        densities = normal.log_prob(samples)
    assert_close(densities[:2], -np.log(2 * np.pi) - np.array([0, 1]))
    assert not densities[2].isfinite()


def test_an_ill_conditioned_fit_has_a_result(device, calls):
    x = torch.linspace(0, 1, 2000, device=device)
    a, y = torch.linalg.vander(x, N=10), torch.sin(6 * x)[:, None]
    with warpfactor.patch_torch(cpu=True):
        fit = torch.linalg.lstsq(a, y, driver="gels").solution
    assert "lstsq" in calls and (a.double() @ fit.double() - y).abs().max() < 1.5e-4


def test_out_gets_the_same_signs(device):
    a = torch.tensor([[4.0, 2.0], [2.0, 10.0]], device=device)
    out = a.new_empty(2), a.new_empty(2, 2)
    with warpfactor.patch_torch(cpu=True):
        torch.linalg.eigh(a, out=out)
        torch.testing.assert_close(out, tuple(torch.linalg.eigh(a)), rtol=0, atol=0)


def test_a_lazy_clone_is_not_copied(device):
    clone = torch.eye(3, device=device)._lazy_clone()
    with warpfactor.patch_torch(cpu=True):
        assert torch.equal(torch.linalg.cholesky(clone), torch.eye(3, device=device))
    assert torch._C._is_cow_tensor(clone)


def test_the_compiler_leaves_the_patchs_own_code_alone(device, calls):
    def frames():
        torch.compiler.reset()
        torch._dynamo.utils.counters.clear()
        torch.compile(lambda a: torch.linalg.lstsq(2 * a, a, driver="gels").solution + 1, backend="eager")(a)
        return torch._dynamo.utils.counters["frames"]["total"]

    a = torch.tensor(full_rank(5, 3), device=device)
    expected = frames()
    with warpfactor.patch_torch(cpu=True):
        assert frames() == expected
    assert "lstsq" in calls


@pytest.mark.parametrize(
    ("setting", "cause"), [("MOCK_CAPABILITY=7", "needs 8.0"), ("MOCK_CUBLAS=1", "cublasCreate")]
)
def test_a_gpu_that_cannot_be_used_goes_to_pytorch_with_one_warning(tmp_path, setting, cause):
    if not shutil.which("rustc") or torch.version.cuda:
        pytest.skip("skipped: the stand-in for the driver needs rustc, and a PyTorch that loads no driver")
    mock, driver = Path(__file__).parents[2] / "tests/driver/mock.rs", tmp_path / "libcuda.so.1"
    subprocess.run(["rustc", "--edition=2024", "--crate-type=cdylib", "-o", driver, mock], check=True)
    shutil.copy(driver, tmp_path / "libcublas.so.13")
    code = (
        "import torch, warpfactor; warpfactor.patch_torch(cpu=True);"
        "print([torch.linalg.eigh(2 * torch.eye(n).double()).eigenvalues.sum().item()"
        " for n in (60, 70)])"
    )
    environment = os.environ | dict([setting.split("=")], LD_LIBRARY_PATH=str(tmp_path))
    run = subprocess.run(
        [sys.executable, "-W", "always", "-c", code], env=environment, capture_output=True, text=True
    )
    assert run.stdout == "[120.0, 140.0]\n", run.stderr
    assert run.stderr.count("RuntimeWarning: warpfactor leaves such calls") == 1 and cause in run.stderr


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
    assert {"cholesky", "cholesky_solve", "qr", "trsm", "cholesky_inverse", "eigh"} <= set(calls)


def test_the_backward_pass_reaches_warpfactor(device, calls):
    a = torch.tensor(spd(4), device=device, requires_grad=True)
    (expected,) = torch.autograd.grad(torch.linalg.cholesky(a), a, torch.tensor(general(4, 4), device=device))
    with warpfactor.patch_torch(cpu=True):
        torch.linalg.cholesky(a).backward(torch.tensor(general(4, 4), device=device))
    assert calls == ["cholesky", "trsm", "trsm"]
    assert_close(a.grad, expected)

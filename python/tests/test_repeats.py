"""A call that is like an earlier one takes a shorter way, which must not mistake other tensors for alike."""

import pytest
import warpfactor
from conftest import module_or_skip
from warpfactor import _library

torch = module_or_skip("torch")


def solve(a, b):
    return torch.linalg.solve_triangular(a, b, upper=False)


@pytest.fixture(params=["patched", "direct"])
def ours(request, device):
    def patched(a, b):
        with warpfactor.patch_torch(cpu=device == "cpu"):
            return solve(a, b)

    return (
        patched if request.param == "patched" else lambda a, b: warpfactor.solve_triangular(a, b, upper=False)
    )


def system(device, n, batch=(2, 2)):
    a = torch.randn(*batch, n, n, device=device) / n + 2 * torch.eye(n, device=device)
    return a, torch.randn(*batch, n, n, device=device)


@pytest.mark.parametrize("n", [3, 40])
def test_a_repeat_has_its_own_results(device, ours, n, monkeypatch):
    systems = [system(device, n) for _ in range(3)]
    results = [ours(*systems[0])]
    monkeypatch.delattr(_library, "prepare")
    results += [ours(*each) for each in systems[1:]]
    for result, each in zip(results, systems, strict=True):
        torch.testing.assert_close(result, solve(*each))
        assert result.stride() == results[0].stride()


def test_one_tensor_may_be_both_inputs(device, ours, monkeypatch):
    a, _ = system(device, 3)
    ours(a, a)
    monkeypatch.delattr(_library, "prepare")
    torch.testing.assert_close(ours(a, a), solve(a, a))


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.mT,
        lambda x: x.transpose(0, 1),
        lambda x: x[:1].expand_as(x),
        lambda x: torch.stack([x + 1, x])[1],
        lambda x: torch.cat([x.new_ones(1), x.flatten()])[1:].view_as(x),
        lambda x: x._neg_view(),
        lambda x: x._lazy_clone(),
    ],
)
def test_other_tensors_of_the_same_shape_are_told_apart(device, ours, change):
    ours(*system(device, 4))
    for _ in range(2):
        a, b = system(device, 4)
        for inputs in (change(a), b), (a, change(b)):
            torch.testing.assert_close(ours(*inputs), solve(*[x.clone() for x in inputs]))


@pytest.mark.parametrize("count", [1, 3000])
def test_a_repeat_finds_its_own_failures(device, count):
    a = torch.ones(count, 1, 1, device=device)
    for failed in 0, count - 1:
        warpfactor.cholesky(a)
        broken = a.clone()
        broken[failed] = -1
        with pytest.raises(torch.linalg.LinAlgError, match=f"matrix {failed} of {count} "):
            warpfactor.cholesky(broken)

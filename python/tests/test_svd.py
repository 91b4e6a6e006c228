"""What is particular to the SVD and its uses: matrices that lack full rank, and tolerances."""

import numpy as np
import pytest
import torch
import warpfactor
from cases import assert_close, general, spd


def low_rank(*shape, rank):
    return general(*shape[:-1], rank) @ general(*shape[:-2], rank, shape[-1], seed=1)


@pytest.mark.parametrize("size", [(7, 4), (5, 5), (3, 6)], ids=str)
@pytest.mark.parametrize("rank", [2, 9])
@pytest.mark.parametrize("a_batch", [(), (2,)], ids=str)
def test_least_squares_of_any_rank_is_pytorchs(kind, size, rank, a_batch):
    a, b = low_rank(*a_batch, *size, rank=rank), general(2, size[0], 3)
    theirs = torch.linalg.lstsq(torch.tensor(a).expand(2, *size), torch.tensor(b), driver="gelsd")
    ours = warpfactor.lstsq(kind.put(a), kind.put(b), driver="gelsd")
    assert kind.get(ours.rank).dtype == np.int64
    for x, y in zip(ours, theirs, strict=True):
        assert_close(kind.get(x), y)


def test_the_tolerances_are_pytorchs():
    a = torch.tensor(np.diag([4, 1e-3, 1e-17]))
    for options in [{}, {"rcond": 1e-3}, {"rtol": 0}, {"atol": 1e-20}, {"atol": 1e-2, "rtol": 0}]:
        torch.testing.assert_close(warpfactor.pinv(a, **options), torch.linalg.pinv(a, **options))
    ranks = [warpfactor.lstsq(a, a, rcond, driver="gelsd").rank for rcond in (None, -1, 0, 0.5)]
    assert ranks == [2, 2, 3, 1]
    with pytest.raises(ValueError, match="rtol must be zero or more, but is nan"):
        warpfactor.pinv(a, rtol=float("nan"))
    with pytest.raises(ValueError, match="atol must be one number for the whole batch"):
        warpfactor.pinv(a, atol=a[0])


def test_a_symmetric_pseudoinverse_reads_the_lower_triangle(kind):
    a = spd(2, 5) - 1.6 * np.eye(5)
    damaged = np.where(np.tri(5), a, np.nan)
    assert_close(kind.get(warpfactor.pinv(kind.put(damaged), hermitian=True)), np.linalg.inv(a))


@pytest.mark.parametrize("rank", [0, 1, 3])
def test_the_polar_factor_is_orthogonal_at_any_rank(kind, dtype, rank):
    a = low_rank(2, 9, 6, rank=rank).astype(dtype)
    u, h = map(kind.get, warpfactor.polar(kind.put(a)))
    assert_close(u.swapaxes(1, 2) @ u, np.eye(6)[None].repeat(2, 0))
    assert_close(u @ h, a)
    assert (h == h.swapaxes(1, 2)).all()


def test_the_singular_error_points_to_the_svd():
    with pytest.raises(np.linalg.LinAlgError, match="driver='gelsd' gives the solution of least norm"):
        warpfactor.lstsq(np.ones((3, 2)), np.ones(3))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: warpfactor.pinv(a, rtol=1e-4),
        lambda a, b: warpfactor.pinv(a.mT @ a, rtol=1e-4, hermitian=True),
        lambda a, b: warpfactor.lstsq(a, b, 1e-4, driver="gelsd").solution,
        lambda a, b: warpfactor.lstsq(a.mT, b[:, :3], 1e-4, driver="gelsd").solution,
    ],
)
def test_a_matrix_that_keeps_its_low_rank_has_gradients(device, function):
    inputs = [
        torch.tensor(general(*x), device=device, requires_grad=True) for x in [(4, 2), (2, 3), (2, 4, 2)]
    ]
    assert torch.autograd.gradcheck(lambda x, y, b: function(x @ y, b), inputs, fast_mode=True)


def test_equal_singular_values_have_gradients(device):
    a = torch.eye(3, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(warpfactor.polar, [a], fast_mode=True)
    assert_close(torch.autograd.grad(warpfactor.svdvals(a).sum(), a)[0], np.eye(3))


def test_the_singular_values_of_least_squares_are_constants(device):
    a = torch.tensor(general(4, 3), device=device, requires_grad=True)
    assert not warpfactor.lstsq(a, a, driver="gelsd").singular_values.requires_grad


@pytest.mark.parametrize("size", [(12, 65), (31, 18), (70, 65)], ids=str)
@pytest.mark.parametrize("least", [0.5, 1e-12])
def test_singular_values_in_f64_are_lapacks(size, least):
    u, values, vt = np.linalg.svd(general(*size), full_matrices=False)
    a = u * np.geomspace(1, least, len(values)) @ vt
    assert_close(warpfactor.svdvals(a), np.linalg.svd(a, compute_uv=False), eps=20)

"""What is particular to LU: pivots, singular matrices, vectors, and the factors that PyTorch passes on."""

import numpy as np
import pytest
import torch
import warpfactor
from cases import assert_close, general, shuffled
from warpfactor import Status

SINGULAR = np.array([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [1.0, 0.0, 1.0]])


@pytest.mark.parametrize("n", [3, 20, 50])
def test_pytorch_takes_the_factors_and_the_reverse(device, n):
    a, b = (torch.tensor(general(2, n, k), device=device) for k in (n, 2))
    ours, theirs = warpfactor.lu_factor(a), torch.linalg.lu_factor(a)
    assert torch.equal(ours.pivots, theirs.pivots)
    p, lower, upper = torch.lu_unpack(*ours)
    assert_close(p @ lower @ upper, a)
    assert_close(a @ torch.linalg.lu_solve(*ours, b), b, eps=1e5)
    assert_close(a @ warpfactor.lu_solve(*theirs, b), b, eps=1e5)


def test_a_singular_matrix_is_named_and_harms_no_other(kind):
    a = kind.put(np.stack([np.eye(3), SINGULAR]))
    for function in [warpfactor.lu_factor, warpfactor.inv, lambda a: warpfactor.solve(a, a)]:
        with pytest.raises(kind.error, match="^matrix 1 of 2 is singular: pivot 3 is zero"):
            function(a)
    inverse, info = map(kind.get, warpfactor.inv_ex(a))
    assert info.tolist() == [0, 3] and (inverse[0] == np.eye(3)).all() and np.isnan(inverse[1]).all()
    assert_close(kind.get(warpfactor.lu_factor_ex(a).LU)[1], [[2, 4, 6], [0.5, -2, -2], [0.5, 0, 0]])
    assert kind.get(warpfactor.det(a)).tolist() == [1, 0]
    assert [kind.get(x).tolist() for x in warpfactor.slogdet(a)] == [[1, 0], [0, -np.inf]]


def test_a_determinant_past_the_range_has_a_logarithm():
    a = np.diag(np.float32([1e30, -1e30, 1e30]))
    assert warpfactor.det(a) == -np.inf
    assert_close(np.array(warpfactor.slogdet(a)), [-1, 90 * np.log(10)])
    assert_close(warpfactor.det(np.diag(np.float32([1e30, 1e30, 1e-30, 1e-30]))), 1.0)


def test_pivots_that_count_from_zero_are_refused(kind):
    lu, pivots = warpfactor.lu_factor(kind.put(shuffled(2, 4, 4)))
    with pytest.raises(ValueError, match="matrix 0 of 2 has pivots that are not LAPACK's"):
        warpfactor.lu_solve(lu, pivots - 1, lu)
    status = warpfactor.with_status(warpfactor.lu_solve, lu, pivots - 1, lu)[1]
    assert kind.get(status).tolist() == [Status.INVALID_PIVOTS] * 2
    with pytest.raises(TypeError, match="the pivots must be integers"):
        warpfactor.lu_solve(lu, lu[:, 0], lu)
    with pytest.raises(ValueError, match=r"need pivots of shape \(2, 4\)"):
        warpfactor.lu_solve(lu, pivots[0], lu)


def test_lists_are_factors_and_pivots_too():
    assert warpfactor.lu_solve([[2, 2], [0.5, 2]], [2, 2], [7, 6]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("a_batch", "b_shape"),
    [((), (4,)), ((3,), (4,)), ((3,), (3, 4)), ((), (3, 4, 2)), ((3,), (4, 2)), ((3, 1), (1, 2, 4, 2))],
)
def test_solves_broadcast_and_take_vectors_as_pytorch_does(kind, a_batch, b_shape):
    a, b = shuffled(*a_batch, 4, 4), general(*b_shape)
    expected = torch.linalg.solve(torch.tensor(a), torch.tensor(b))
    assert_close(kind.get(warpfactor.solve(kind.put(a), kind.put(b))), expected)
    if b_shape != (3, 4):
        assert_close(kind.get(warpfactor.lu_solve(*warpfactor.lu_factor(kind.put(a)), kind.put(b))), expected)


def test_one_factor_for_a_batch_has_its_gradient(device):
    a, b = (torch.tensor(x, device=device, requires_grad=True) for x in (shuffled(3, 3), general(2, 3, 2)))
    for solve in [warpfactor.solve, lambda a, b: warpfactor.lu_solve(*warpfactor.lu_factor(a), b)]:
        assert torch.autograd.gradcheck(solve, (a, b), fast_mode=True)


def test_a_singular_determinant_has_the_cofactors_as_its_gradient(device):
    a = torch.tensor(SINGULAR, device=device, requires_grad=True)
    assert_close(torch.autograd.grad(warpfactor.det(a), a)[0], [[4, 4, -4], [-2, -2, 2], [0, 0, 0]])


@pytest.mark.parametrize("turn", [lambda a: a, lambda a: a.mT.contiguous().mT], ids=["rows", "columns"])
def test_the_patch_finds_a_singular_matrix_where_pytorch_does(device, turn):
    a = turn(torch.tensor([[0.0, 1.0], [0.0, 1.0]], device=device))

    def outcomes():
        infos = [
            torch.linalg.inv_ex(a).info,
            torch.linalg.solve_ex(a, a).info,
            torch.linalg.lu_factor_ex(a).info,
        ]
        with pytest.raises(torch.linalg.LinAlgError) as error:
            torch.linalg.inv(a)
        return [*map(int, infos), str(error.value), torch.linalg.det(a).item()]

    expected = outcomes()
    with warpfactor.patch_torch(cpu=True):
        assert outcomes() == expected
        assert torch.linalg.inv(a / 0).isnan().all()

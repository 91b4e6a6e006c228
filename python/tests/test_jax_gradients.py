"""JAX's derivatives, in both modes, against PyTorch's and against finite differences."""

import numpy as np
import pytest
import torch
import warpfactor
from cases import CASES, assert_close, full_rank, general, shuffled

jax = pytest.importorskip("jax")
check_grads = pytest.importorskip("jax.test_util").check_grads

DIFFERENTIABLE = [case for case in CASES if case.name != "geqrf" and case.options.get("mode") != "complete"]


def weighed(case, function, like):
    """One number from all of a function's differentiable results."""

    def loss(*inputs):
        if case.name in ("cholesky", "cholesky_ex", "eigh", "eigvalsh"):
            inputs = [(inputs[0] + inputs[0].mT) / 2]
        results = [x for x in case.comparable(function(*inputs)) if "float" in str(x.dtype)]
        return sum((x * like(general(*x.shape, seed=2))).sum() for x in results)

    return loss


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=str)
def test_both_modes_give_pytorchs_derivatives_to_the_second_order(case, jax_kind):
    """The gradient, its derivative along a direction, and the function's own."""
    arrays = case.inputs((2,), 3)
    varied = tuple(index for index, x in enumerate(arrays) if x.dtype.kind == "f")
    direction = [general(*arrays[index].shape, seed=3) for index in varied]

    tensors = [torch.tensor(x, requires_grad=x.dtype.kind == "f") for x in arrays]
    leaves = [tensors[index] for index in varied]
    first = torch.autograd.grad(weighed(case, case.ours, torch.tensor)(*tensors), leaves, create_graph=True)
    slope = sum((x * torch.tensor(y)).sum() for x, y in zip(first, direction, strict=True))
    expected = [slope, *first, *torch.autograd.grad(slope, leaves, materialize_grads=True)]

    def loss(own):
        inputs = [own[varied.index(at)] if at in varied else jax_kind.put(x) for at, x in enumerate(arrays)]
        return weighed(case, case.ours, np.asarray)(*inputs)

    @jax.jit
    def derivatives(own):
        (_, gradient), (forward, second) = jax.jvp(jax.value_and_grad(loss), (own,), (direction,))
        return forward, *gradient, *second

    for ours, theirs in zip(derivatives([jax_kind.put(arrays[at]) for at in varied]), expected, strict=True):
        assert_close(ours, theirs, eps=1e4)


@pytest.mark.parametrize(
    "solve",
    [
        lambda a, b: warpfactor.cholesky_solve(b, a),
        lambda a, b: warpfactor.lu_solve(*warpfactor.lu_factor(a), b),
        lambda a, b: warpfactor.lstsq(a[:, :2], b).residuals,
        lambda a, b: warpfactor.lstsq(a[:2], b[:, :2], driver="gelsd").solution,
        lambda a, b: warpfactor.pinv(a + a.T, hermitian=True) @ b,
    ],
)
def test_one_matrix_for_a_batch_has_its_derivatives(jax_kind, solve):
    check_grads(jax.jit(solve), (jax_kind.put(full_rank(3, 3)), jax_kind.put(general(2, 3, 2))), order=1)


def test_a_hessian_maps_and_transposes_the_solves(jax_kind):
    a = jax_kind.put(shuffled(3, 3))
    ours, theirs = (
        jax.jit(jax.jacrev(jax.grad(lambda a, x=x: x.solve(a, a.T).sum())))(a)
        for x in (warpfactor, jax.numpy.linalg)
    )
    assert_close(ours, theirs, eps=1e4)


def test_equal_values_and_singular_matrices_have_their_gradients(jax_kind):
    identity, singular = jax_kind.put(np.eye(3)), jax_kind.put(np.array([[1.0, 2.0], [2.0, 4.0]]))
    assert_close(jax.grad(lambda a: (warpfactor.eigvalsh(a) ** 2).sum())(identity), 2 * np.eye(3))
    assert_close(jax.grad(lambda a: warpfactor.svdvals(a).sum())(identity), np.eye(3))
    assert_close(jax.grad(warpfactor.det)(singular), [[4, -2], [-2, 1]])


def test_what_has_no_derivative_says_so(jax_kind):
    a = jax_kind.put(full_rank(4, 3))
    with pytest.raises(TypeError, match="has no derivative"):
        jax.grad(lambda a: warpfactor.geqrf(a).a.sum())(a)
    with pytest.raises(TypeError, match="not unique"):
        jax.grad(lambda a: warpfactor.qr(a, "complete").Q.sum())(a)

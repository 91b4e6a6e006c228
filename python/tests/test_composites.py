"""`gaussian_log_prob`, `symmetric_power` and `foreach`."""

import numpy as np
import pytest
import torch
import warpfactor
from cases import assert_close, full_rank, general, spd
from torch.autograd import gradcheck, gradgradcheck

BATCHES = [((), ()), ((2,), (2,)), ((), (3,)), ((2, 1), (3,))]


def density(covariance, residual):
    return torch.distributions.MultivariateNormal(0 * residual, covariance).log_prob(residual)


def power(a, exponent, least=0):
    values, vectors = np.linalg.eigh(a)
    return vectors * np.maximum(values, least)[..., None, :] ** exponent @ vectors.swapaxes(-1, -2)


def symmetrized(function):
    return lambda a, *rest: function((a + a.mT) / 2, *rest)


def leaves(device, *arrays):
    return [torch.tensor(x, device=device, requires_grad=True) for x in arrays]


@pytest.mark.parametrize("batches", BATCHES, ids=str)
def test_a_density_is_pytorchs(kind, dtype, batches):
    a, r = spd(*batches[0], 5).astype(dtype), general(*batches[1], 5).astype(dtype)
    found = kind.get(warpfactor.gaussian_log_prob(kind.put(np.tril(a)), kind.put(r)))
    assert found.dtype == dtype
    assert_close(found, density(torch.tensor(a).double(), torch.tensor(r).double()))


@pytest.mark.parametrize(("exponent", "least"), [(0.5, 0), (-0.25, 0), (-1, 1.3), (0, 0), (2, 0)])
def test_a_power_is_that_of_the_eigenvalues(kind, dtype, exponent, least):
    a = spd(2, 5).astype(dtype)
    found = kind.get(warpfactor.symmetric_power(kind.put(np.tril(a)), exponent, min_eigenvalue=least))
    assert found.dtype == dtype and (found == found.swapaxes(1, 2)).all()
    assert_close(found, power(a.astype(float), exponent, least))


def test_failures_name_their_cause(kind):
    a = kind.put(np.stack([np.eye(2), np.diag([1.0, -1.0])]))
    with pytest.raises(kind.error, match="matrix 1 of 2 is not positive definite: pivot 2 .* add jitter"):
        warpfactor.gaussian_log_prob(a, a[0, 0])
    with pytest.raises(kind.error, match="matrix 1 of 2 is singular.* min_eigenvalue"):
        warpfactor.symmetric_power(a, -0.5)
    with pytest.raises(kind.error, match="matrix 0 of 2 is too large"):
        warpfactor.symmetric_power(a * 1e200, 2)
    result, status = map(kind.get, warpfactor.with_status(warpfactor.symmetric_power, a, -0.5))
    assert status.tolist() == [0, -2] and np.isnan(result[1]).all() and (result[0] == np.eye(2)).all()
    with pytest.raises(ValueError, match="min_eigenvalue must be zero or more"):
        warpfactor.symmetric_power(a, 1, min_eigenvalue=-1)
    with pytest.raises(ValueError, match="these need 2 rows"):
        warpfactor.gaussian_log_prob(a, kind.put(np.ones(3)))


@pytest.mark.parametrize("batches", BATCHES, ids=str)
def test_a_density_has_gradients_in_pytorch(device, batches):
    function, inputs = (
        symmetrized(warpfactor.gaussian_log_prob),
        leaves(device, spd(*batches[0], 3), general(*batches[1], 3)),
    )
    assert gradcheck(function, inputs, check_batched_grad=True) and gradgradcheck(
        function, inputs, fast_mode=True
    )


@pytest.mark.parametrize("most", [0, 1000])
def test_a_density_has_one_gradient_whichever_pass_inverts(device, monkeypatch, most):
    monkeypatch.setattr("warpfactor._torch.composites._SHORT_INVERSE", most)
    inputs = leaves(device, spd(2, 3), general(2, 3))
    expected = torch.autograd.grad(density(*inputs).sum(), inputs)
    total = warpfactor.gaussian_log_prob(*inputs).mul_(1).sum()
    for _ in range(2):
        for ours, theirs in zip(torch.autograd.grad(total, inputs, retain_graph=True), expected, strict=True):
            assert_close(ours, theirs)


# Distinct eigenvalues, repeated ones, ones that differ in the last digits, and clamped ones.
POWERS = [
    (spd(3), -0.25, 0),
    (2 * np.eye(3), 0.5, 0),
    (np.eye(3) + 1e-15 * spd(3), -0.5, 0),
    (np.diag([-1.0, -2, 3]), 0.5, 0),
    (spd(3), -1, 1.7),
]


@pytest.mark.parametrize(("a", "exponent", "least"), POWERS)
def test_a_power_has_gradients_in_pytorch(device, a, exponent, least):
    function = symmetrized(lambda a: warpfactor.symmetric_power(a, exponent, min_eigenvalue=least))
    assert gradcheck(function, leaves(device, a))
    assert np.diff(np.linalg.eigvalsh(a)).min() < 0.1 or gradgradcheck(
        function, leaves(device, a), fast_mode=True
    )


def test_both_are_compiled_and_mapped_in_pytorch(device):
    def energy(a, r):
        return warpfactor.gaussian_log_prob(warpfactor.symmetric_power(a, 0.5), r)

    a, r = leaves(device, spd(2, 4), general(2, 4))
    forms = [energy, torch.vmap(energy), torch.compile(energy, backend="aot_eager", fullgraph=True)]
    expected, *others = ([y := form(a, r), *torch.autograd.grad(y.sum(), (a, r))] for form in forms)
    torch.testing.assert_close(others, [expected] * 2)
    torch.testing.assert_close(torch.vmap(energy, (0, None))(a, r), energy(a[:, None], r))
    torch.testing.assert_close(torch.vmap(energy, (None, 0))(a, r), energy(a, r[:, None]))


def test_both_have_derivatives_in_jax(jax_kind):
    from jax import jit
    from jax.test_util import check_grads

    check_grads(
        jit(symmetrized(warpfactor.gaussian_log_prob)), [*map(jax_kind.put, (spd(3), general(2, 3)))], order=2
    )
    for a, exponent, least in POWERS:
        function = symmetrized(
            lambda a, p=exponent, x=least: warpfactor.symmetric_power(a, p, min_eigenvalue=x)
        )
        check_grads(jit(function), [jax_kind.put(a)], order=1)


@pytest.mark.parametrize(
    ("function", "second", "more", "options"),
    [
        (warpfactor.eigh, None, (), {}),
        (warpfactor.qr, None, ("r",), {}),
        (warpfactor.det, None, (), {}),
        (warpfactor.symmetric_power, None, (-0.25,), {"min_eigenvalue": 1.2}),
        (warpfactor.solve, lambda n: general(n), (), {}),
        (warpfactor.solve_triangular, lambda n: general(n), (), {"upper": True}),
        (warpfactor.solve, lambda n: general(2, n, n), (), {}),
    ],
)
def test_foreach_gives_each_arrays_own_result(kind, function, second, more, options):
    orders = [3, 2, 3, 5, 3, 2]
    lists = [[kind.put(spd(n) * (1 + place)) for place, n in enumerate(orders)]]
    lists += [[kind.put(second(n) + place) for place, n in enumerate(orders)]] if second else []
    results = warpfactor.foreach(function, *lists, *more, **options)
    for found, *inputs in zip(results, *lists, strict=True):
        expected = function(*inputs, *more, **options)
        for x, y in zip(*(z if isinstance(z, tuple) else [z] for z in (found, expected)), strict=True):
            assert_close(kind.get(x), kind.get(y))


def test_foreach_names_the_place_of_a_failure(kind):
    arrays = [kind.put(x) for x in (spd(3), spd(2), -spd(3), spd(2), full_rank(2, 3))]
    with pytest.raises(kind.error, match="^array 2 of 4: the matrix is not positive definite: pivot 1"):
        warpfactor.foreach(warpfactor.cholesky, arrays[:4])
    with pytest.raises(ValueError, match=r"^array 4 of 5: the matrices must be square.*\(2, 3\)"):
        warpfactor.foreach(warpfactor.cholesky, arrays)
    assert [int(x.info) for x in warpfactor.foreach(warpfactor.cholesky_ex, arrays[:4])] == [0, 0, 1, 0]
    assert warpfactor.foreach(warpfactor.cholesky, []) == []


def test_foreach_has_gradients(device):
    def determinants(*arrays):
        return tuple(warpfactor.foreach(warpfactor.det, arrays))

    assert gradcheck(determinants, leaves(device, spd(2), spd(3), 2 * spd(2)), fast_mode=True)

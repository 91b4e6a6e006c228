"""`patch_jax` sends JAX's own primitives to warpfactor."""

import numpy as np
import pytest
import warpfactor
from cases import assert_close, full_rank, general, shuffled, spd

jax = pytest.importorskip("jax")
linalg, scipy = jax.numpy.linalg, pytest.importorskip("jax.scipy.linalg")


def without_signs(function):
    return lambda a: [abs(x) for x in function(a)]


UNEVEN = np.triu(general(2, 5, 5), 1) / 100
CALLS = {
    "cholesky": (linalg.cholesky, spd(2, 5) + UNEVEN),
    "triangular": (lambda a: scipy.solve_triangular(a, a, trans=1, unit_diagonal=True), full_rank(5, 5)),
    "right": (lambda a: jax.lax.linalg.triangular_solve(a, a[:, :3], lower=True), full_rank(2, 5, 5)),
    "lu": (jax.lax.linalg.lu, shuffled(2, 6, 4)),
    "solve": (lambda a: linalg.solve(a, a.mT), shuffled(2, 5, 5)),
    "slogdet": (linalg.slogdet, shuffled(2, 5, 5)),
    "qr": (lambda a: linalg.qr(a, "complete"), full_rank(2, 6, 4)),
    "wide qr": (linalg.qr, full_rank(3, 6)),
    "eigh": (without_signs(linalg.eigh), spd(2, 5) + UNEVEN),
    "svd": (without_signs(lambda a: linalg.svd(a, full_matrices=False)), general(2, 3, 6)),
    "svdvals": (linalg.svdvals, general(2, 6, 3)),
    "gradient": (jax.grad(lambda a: linalg.cholesky(a).sum()), spd(5)),
    "vmap": (jax.vmap(linalg.inv), shuffled(2, 5, 5)),
    "empty": (linalg.cholesky, np.zeros((2, 0, 0))),
}


def is_patched(function, *inputs):
    return "@warpfactor" in jax.jit(function).lower(*inputs).as_text()


@pytest.mark.parametrize("name", CALLS)
def test_results_are_as_before(jax_kind, name):
    function, a = CALLS[name][0], jax_kind.put(CALLS[name][1])
    expected = jax.jit(function)(a)
    with warpfactor.patch_jax(cpu=True):
        found = jax.jit(function)(a)
        assert is_patched(function, a) or not a.size
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs, eps=2000)


def test_a_patch_takes_real_matrices_until_it_is_undone(jax_kind):
    a = jax_kind.put(np.diag([1.0, -1.0]))
    with warpfactor.patch_jax():
        assert is_patched(linalg.cholesky, a) == (jax_kind.name == "jax-gpu")
        with warpfactor.patch_jax(cpu=True):
            assert np.isnan(np.diag(linalg.cholesky(a))).all()
            assert not is_patched(linalg.cholesky, a.astype(complex))
    assert not is_patched(linalg.cholesky, a)


@pytest.mark.parametrize("transform", [jax.grad, jax.hessian, lambda f: jax.jacrev(jax.grad(f))])
def test_choleskys_derivative_is_the_same_by_halves(jax_kind, small_products, transform):
    pytest.importorskip("jax", "0.11.2")
    a = jax_kind.put((spd(2, 5) + UNEVEN).astype("float32"))

    def loss(a):
        return jax.numpy.cos(jax.vmap(scipy.cholesky)(a)).sum()

    expected = jax.jit(function := transform(loss))(a)
    with warpfactor.patch_jax():
        assert "warpfactor_product" in str(jax.make_jaxpr(jax.grad(loss))(a))
        assert_close(jax.jit(function)(a), expected, eps=100)
    assert "warpfactor_product" not in str(jax.make_jaxpr(jax.grad(loss))(a))

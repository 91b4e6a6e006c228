"""JAX's transforms."""

import numpy as np
import pytest
import warpfactor
from cases import ONE_OF_EACH, assert_all_close, assert_close, full_rank, general

jax = pytest.importorskip("jax")


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
def test_jit_gives_the_same_results(case, jax_kind):
    inputs = [jax_kind.put(x) for x in case.inputs((2,), 4)]
    assert_all_close(case, jax.jit(case.ours)(*inputs), case.ours(*inputs))


def test_under_jit_a_failure_is_nan_with_a_status(jax_kind):
    a = jax_kind.put(np.diag([1.0, -1.0]))
    assert np.isnan(jax.jit(warpfactor.cholesky)(a)).all()
    assert jax.jit(lambda a: warpfactor.with_status(warpfactor.cholesky, a)[1])(a) == 2


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
@pytest.mark.parametrize("a_batch", [(), (2,)])
def test_vmap_adds_a_batch_dimension(jax_kind, axes, a_batch):
    a = jax_kind.put(np.triu(full_rank(*[3] * (axes[0] == 0), *a_batch, 4, 4)))
    b = jax_kind.put(general(*[3] * (axes[1] == 0), 2, 4, 1))
    ours = jax.vmap(lambda a, b: warpfactor.solve_triangular(a, b, upper=True), axes)(a, b)
    assert_close(ours, jax.vmap(jax.numpy.linalg.solve, axes)(a, b))


def test_there_is_no_out(jax_kind):
    a = jax_kind.put(np.eye(2))
    with pytest.raises(TypeError, match="cannot be changed"):
        warpfactor.cholesky(a, out=a)


def test_one_factor_and_its_pivots_serve_a_mapped_axis(jax_kind):
    a, b = jax_kind.put(full_rank(4, 4)), jax_kind.put(general(3, 4))
    factors = warpfactor.lu_factor(a)
    assert_close(jax.vmap(lambda b: warpfactor.lu_solve(*factors, b))(b), np.linalg.solve(a, b.T).T)


def test_an_exported_computation_takes_any_count_and_order(jax_kind):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("count, n, n"), "float64")
    platform, allowed = (
        jax_kind.name[4:].replace("gpu", "cuda"),
        jax.export.DisabledSafetyCheck.custom_call("warpfactor"),
    )
    exported = jax.export.export(jax.jit(warpfactor.inv), platforms=[platform], disabled_checks=[allowed])(
        shape
    )
    for a in [full_rank(2, 3, 3), full_rank(1, 40, 40)]:
        assert_close(exported.call(jax_kind.put(a)), np.linalg.inv(a))

"""A batch that is sharded over devices stays so. The CPU stands in for several devices."""

import numpy as np
import pytest
import warpfactor
from cases import assert_close, general, spd
from conftest import CPU_DEVICES

jax = pytest.importorskip("jax")
P = jax.sharding.PartitionSpec


def mesh(kind="Auto"):
    jax.config.update("jax_enable_x64", True)
    devices, axis_type = jax.devices("cpu"), getattr(jax.sharding.AxisType, kind)
    return jax.make_mesh((CPU_DEVICES,), ("batch",), devices=devices, axis_types=(axis_type,))


def put(x, on, *axes):
    return jax.device_put(x, jax.sharding.NamedSharding(on, P(*axes)))


def energy(a, b):
    x = warpfactor.cholesky_solve(b, warpfactor.cholesky(a))
    return (x * b).sum((-2, -1)) + warpfactor.eigvalsh(a).sum(-1) + warpfactor.solve(a, b).sum((-2, -1))


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_each_device_does_its_own_part(kind):
    on, a, b = mesh(kind), spd(2 * CPU_DEVICES, 4), general(2 * CPU_DEVICES, 4, 1)
    gradient = jax.jit(jax.grad(lambda a, b: energy(a, b).sum()))
    expected = gradient(*(jax.device_put(x, jax.devices("cpu")[0]) for x in (a, b)))
    inputs = [put(x, on, "batch") for x in (a, b)]
    with jax.set_mesh(on):
        text, found = gradient.lower(*inputs).compile().as_text(), gradient(*inputs)
    assert "all-gather" not in text and "all-reduce" not in text and "callback" not in text
    assert found.addressable_shards[0].data.shape == (2, 4, 4)
    assert_close(found, expected)


def test_one_matrix_serves_a_sharded_batch():
    on, a, b = mesh(), spd(4), general(2 * CPU_DEVICES, 4, 3)
    x = warpfactor.solve(put(a, on), put(b, on, "batch"))
    assert x.addressable_shards[0].data.shape == (2, 4, 3)
    assert_close(x, np.linalg.solve(a, b))


def test_shard_map_has_results_and_gradients():
    on, a, b = mesh(), spd(4), general(2 * CPU_DEVICES, 4, 1)
    mapped = jax.shard_map(energy, mesh=on, in_specs=(P(), P("batch")), out_specs=P("batch"))
    ours, whole = (
        jax.jit(jax.value_and_grad(lambda a, b, f=f: f(a, b).sum(), (0, 1))) for f in (mapped, energy)
    )
    for x, y in zip(*map(jax.tree.leaves, (ours(put(a, on), put(b, on, "batch")), whole(a, b))), strict=True):
        assert_close(x, y)


def test_a_matrix_that_is_cut_is_gathered_or_refused():
    a = spd(2, 2 * CPU_DEVICES)
    assert_close(warpfactor.cholesky(put(a, mesh(), None, "batch")), np.linalg.cholesky(a))
    with pytest.raises(ValueError, match="shard only the batch dimensions"):
        warpfactor.cholesky(put(a, mesh("Explicit"), None, "batch"))


@pytest.mark.parametrize("kind", ["Auto", "Explicit", "Manual"])
def test_large_products_stay_on_their_devices(small_products, kind):
    on, a = mesh(kind.replace("Manual", "Auto")), spd(2 * CPU_DEVICES, 4).astype("float32")

    def both(a):
        return (warpfactor.cholesky(a) * jax.numpy.linalg.cholesky(a)).sum((-2, -1))

    mapped = jax.shard_map(both, mesh=on, in_specs=P("batch"), out_specs=P("batch"))
    gradient = jax.jit(jax.grad(lambda a: (mapped if kind == "Manual" else both)(a).sum()))
    with warpfactor.patch_jax(cpu=True), jax.set_mesh(on):
        text, found = gradient.lower(put(a, on, "batch")).compile().as_text(), gradient(put(a, on, "batch"))
    assert "all-gather" not in text
    assert_close(found, np.broadcast_to(np.eye(4), a.shape), eps=100)

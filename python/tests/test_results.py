"""The results are those of `torch.linalg`, in the caller's kind of array."""

import numpy as np
import pytest
import torch
import warpfactor
from cases import CASES, ONE_OF_EACH, as_type, assert_all_close, assert_close, full_rank, general, spd


def read(kind, result):
    return tuple(map(kind.get, result)) if isinstance(result, tuple) else kind.get(result)


def compare(case, kind, inputs, arrays=None):
    arrays = arrays or [kind.put(x) for x in inputs]
    result = case.ours(*arrays)
    expected = case.theirs(*(torch.tensor(x.copy()) for x in as_type(inputs, "float64")))
    assert_all_close(case, read(kind, result), expected)
    for ours, theirs in zip(case.comparable(result), case.comparable(expected), strict=True):
        assert isinstance(ours, kind.type) and ours.device == arrays[0].device
        assert kind.get(ours).dtype == (inputs[0] if theirs.is_floating_point() else theirs.numpy()).dtype
    if isinstance(result, tuple):
        assert result._fields == type(expected).__match_args__
    for before, after in zip(inputs, arrays, strict=True):
        np.testing.assert_array_equal(kind.get(after), before)


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize(("batch", "n"), [((), 1), ((2, 3), 5), ((2,), 40)])
def test_results_are_pytorchs(case, kind, dtype, batch, n):
    compare(case, kind, as_type(case.inputs(batch, n), dtype))


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize(("batch", "n"), [((0,), 4), ((2, 0), 4), ((2,), 0)])
def test_empty_input_gives_pytorchs_shapes(case, kind, batch, n):
    inputs = case.inputs(batch, n)
    if (case.name, case.tag, n) == ("lstsq", "tall", 0):
        # With no unknowns all of B is left over, though PyTorch says that nothing is.
        assert_close(kind.get(case.ours(*map(kind.put, inputs)).residuals), (inputs[1] ** 2).sum(-2))
    else:
        compare(case, kind, inputs)


LAYOUTS = {
    "column-major": lambda x, put: put(x.swapaxes(-1, -2).copy()).swapaxes(-1, -2),
    "every-other": lambda x, put: put(x.repeat(2, -1))[..., ::2],
    "mostly-gaps": lambda x, put: put(x.repeat(3, -2))[..., ::3, :],
    "batch-last": lambda x, put: put(x.swapaxes(0, -1).copy()).swapaxes(0, -1),
    "no-one-batch-stride": lambda x, put: put(x.swapaxes(0, 1).copy()).swapaxes(0, 1),
    "offset": lambda x, put: put(np.append(np.nan if x.dtype.kind == "f" else x.flat[0], x))[1:].reshape(
        x.shape
    ),
}


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_strides(case, mutable_kind, layout):
    inputs = case.inputs((2, 3), 5)
    compare(case, mutable_kind, inputs, [LAYOUTS[layout](x, mutable_kind.put) for x in inputs])


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
@pytest.mark.parametrize("step", [1, 3])
def test_negative_strides(case, mutable_kind, step):
    if mutable_kind.name.startswith("torch"):
        pytest.skip("skipped: tensors have no negative strides")
    inputs = case.inputs((3,), 5)
    arrays = [mutable_kind.put(np.flip(x).repeat(step, -1)) for x in inputs]
    arrays = [x[(slice(None, None, -1),) * (x.ndim - 1)][..., ::-step] for x in arrays]
    compare(case, mutable_kind, inputs, arrays)


@pytest.mark.parametrize("name", ["solve_triangular", "cholesky_solve", "lstsq"])
@pytest.mark.parametrize(
    ("a_batch", "b_batch"),
    [((), (4,)), ((4,), ()), ((1, 1), (2,)), ((3, 1), (1, 2)), ((2,), (3, 2)), ((1,), (0,))],
)
def test_solves_broadcast(kind, name, a_batch, b_batch):
    a, b = np.tril(full_rank(*a_batch, 5, 5)), general(*b_batch, 5, 2)
    if name == "cholesky_solve":
        x, a = warpfactor.cholesky_solve(kind.put(b), kind.put(a)), a @ a.swapaxes(-1, -2)
    elif name == "lstsq":
        x = warpfactor.lstsq(kind.put(a), kind.put(b)).solution
    else:
        x = warpfactor.solve_triangular(kind.put(a), kind.put(b), upper=False)
    assert_close(kind.get(x), np.linalg.solve(a, b))


@pytest.mark.parametrize("batch", [(), (4,)])
def test_lstsq_takes_vectors(kind, batch):
    a, b = full_rank(*batch, 6, 3), general(*batch, 6)
    expected = torch.linalg.lstsq(torch.tensor(a), torch.tensor(b), driver="gels")
    for ours, theirs in zip(warpfactor.lstsq(kind.put(a), kind.put(b)), expected, strict=True):
        assert_close(kind.get(ours), theirs)


@pytest.mark.parametrize("upper", [False, True])
def test_only_the_named_triangle_is_read(kind, upper):
    a = spd(2, 6)
    half = kind.put(np.where(np.tri(6, dtype=bool).T if upper else np.tri(6, dtype=bool), a, np.nan))
    assert_close(kind.get(warpfactor.cholesky(half, upper=upper)), np.linalg.cholesky(a, upper=upper))
    assert_close(kind.get(warpfactor.eigvalsh(half, "U" if upper else "L")), np.linalg.eigvalsh(a))


@pytest.mark.parametrize("precision", ["tf32", "fp16", "fast"])
def test_a_reduced_precision_reaches_the_kernels(precision):
    a = full_rank(512, 512).astype(np.float32)
    r = warpfactor.qr(a, "r", precision=precision).R
    assert 20 < abs(r - np.linalg.qr(a.astype(np.float64), "r")).max() / abs(r).max() * 2**23 < 20 * 512


def test_numpy_arrays_that_dlpack_cannot_describe():
    a = spd(2, 4)
    packed = np.zeros(a.shape, [("tag", "u1"), ("value", "f8")])
    packed["value"] = a
    unaligned = np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape)
    for odd in [a.astype(">f8"), packed["value"], unaligned]:
        assert_close(warpfactor.cholesky(odd), np.linalg.cholesky(a))


def test_a_tensor_whose_negation_is_put_off(device):
    a = spd(4)
    lazy = torch.tensor(-1j * a, device=device).conj().imag
    assert lazy.is_neg()
    assert_close(warpfactor.cholesky(lazy), np.linalg.cholesky(a))


def test_a_kept_plan_serves_every_tensor_of_its_shape(device):
    a = spd(2, 5)
    plain = torch.tensor(a, device=device)
    lazy = torch.tensor(-1j * a, device=device).conj().imag
    for tensor in [plain, plain, plain.mT, lazy]:
        assert_close(warpfactor.cholesky(tensor), np.linalg.cholesky(a))
    assert warpfactor.cholesky(plain.float()).dtype == torch.float32
    assert warpfactor.cholesky(plain.clone().requires_grad_()).grad_fn is not None
    with pytest.raises(torch.linalg.LinAlgError, match="matrix 0 of 2"):
        warpfactor.cholesky(-plain)


def test_a_tensor_whose_zeros_are_not_stored(device):
    assert warpfactor.eigvalsh(torch._efficientzerotensor(2, 2, device=device)).tolist() == [0, 0]


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
def test_out_gets_the_results(case, mutable_kind):
    inputs = [mutable_kind.put(x) for x in case.inputs((2,), 4)]
    expected = read(mutable_kind, case.ours(*inputs))
    several = isinstance(expected, tuple)
    out = tuple(mutable_kind.put(np.full_like(x, 7)) for x in (expected if several else [expected]))
    result = case.ours(*inputs, out=out if several else out[0])
    assert all(x is y for x, y in zip(result if several else [result], out, strict=True))
    np.testing.assert_equal(read(mutable_kind, out if several else out[0]), expected)


def test_out_may_be_the_input(mutable_kind):
    a = mutable_kind.put(spd(2, 4))
    warpfactor.cholesky(a, out=a)
    assert_close(mutable_kind.get(a), np.linalg.cholesky(spd(2, 4)))


def test_an_empty_out_tensor_is_resized(device):
    out = torch.empty(0, dtype=torch.float64, device=device)
    warpfactor.cholesky(torch.tensor(spd(2, 4), device=device), out=out)
    assert_close(out, np.linalg.cholesky(spd(2, 4)))


def test_a_right_hand_side_may_be_one_vector(kind):
    a, b = np.tril(full_rank(2, 4, 4)), general(4)
    on_a, on_b = kind.put(a), kind.put(b)
    for result, matrices in [
        (warpfactor.solve_triangular(on_a, on_b, upper=False), a),
        (warpfactor.solve_triangular(on_a, on_b, upper=False, left=False), a.swapaxes(1, 2)),
        (warpfactor.cholesky_solve(on_b, on_a), a @ a.swapaxes(1, 2)),
    ]:
        assert_close(kind.get(result), np.linalg.solve(matrices, b[:, None])[..., 0])
    assert_close(
        kind.get(warpfactor.ormqr(*warpfactor.geqrf(kind.put(a[0])), on_b)), np.linalg.qr(a[0])[0] @ b
    )


@pytest.mark.parametrize("case", [x for x in ONE_OF_EACH if x.name != "lu_solve"], ids=str)
@pytest.mark.parametrize("form", [np.ndarray.tolist, np.int32, np.int64, lambda x: x.astype(int).tolist()])
def test_lists_and_numpys_integers_are_float64(case, form):
    inputs = [np.rint(8 * x) for x in case.inputs((2,), 3)]
    results, expected = (case.comparable(case.ours(*x)) for x in (map(form, inputs), inputs))
    np.testing.assert_equal(results, expected)
    assert results[0].dtype == np.float64


def test_a_lazy_clone_is_not_copied(device):
    a = torch.tensor(spd(3, 4), device=device)
    clone = a._lazy_clone()
    assert_close(warpfactor.cholesky(clone[1:]), np.linalg.cholesky(spd(3, 4)[1:]))
    assert torch._C._is_cow_tensor(clone) and torch._C._data_address(clone) == torch._C._data_address(a)


def eigh_residuals(eigh, a):
    values, vectors = (np.longdouble(x) for x in eigh(a))
    residual = np.linalg.norm(np.longdouble(a) @ vectors - vectors * values[..., None, :], 1, (-2, -1))
    return residual / np.linalg.norm(a, 1, (-2, -1)) / np.finfo(a.dtype).eps


def test_a_gram_matrix_has_lapacks_accuracy():
    g = np.random.default_rng(116).normal(size=(48, 8))
    assert eigh_residuals(warpfactor.eigh, g @ g.T) <= 16


def test_alike_entries_have_lapacks_accuracy():
    """Their rounding errors add up, by an amount that depends on the scale's last digits, in LAPACK too."""
    scales = np.append(661, np.random.default_rng(0).uniform(1, 1000, 40))
    a = scales[:, None, None] * (np.ones((57, 57)) + 1e-11 * np.eye(57))
    ours, theirs = (eigh_residuals(eigh, a) for eigh in (warpfactor.eigh, np.linalg.eigh))
    assert ours[0] <= max(4 * 57**0.5, 2 * theirs[0])
    assert ours.mean() <= 1.5 * theirs.mean() and ours.max() <= 2 * theirs.max()

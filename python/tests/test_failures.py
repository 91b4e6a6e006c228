"""Matrices that fail, and arguments that do not fit."""

import numpy as np
import pytest
import torch
import warpfactor
from cases import ONE_OF_EACH, assert_close, full_rank, general, spd
from warpfactor import Status, with_status


def spoiled(dtype=np.float64):
    """A good matrix, one that fails at pivot 3, and one with a NaN."""
    a = spd(3, 5).astype(dtype)
    a[1, 2, 2], a[2, 4, 0] = -1, np.nan
    return a


def message(kind, function, *arrays, **options):
    with pytest.raises(Exception) as caught:
        function(*map(kind.put, arrays), **options)
    assert caught.type is kind.error
    return str(caught.value)


def test_the_error_is_the_librarys_own_and_names_the_matrix_and_pivot(kind):
    cause = "is not positive definite: pivot 3 is not positive; use cholesky_jitter"
    assert message(kind, warpfactor.cholesky, spoiled()[1]) == f"the matrix {cause}"
    assert message(kind, warpfactor.cholesky, spoiled()[None, :2]) == f"matrix (0, 1) of (1, 2) {cause}"
    expected = f"matrix 1 of 3 {cause} or float64 (2 matrices failed)"
    assert message(kind, warpfactor.cholesky_ex, spoiled(np.float32), check_errors=True) == expected


@pytest.mark.parametrize(
    "name", ["cholesky", "cholesky_jitter", "cholesky_inverse", "qr", "geqrf", "eigh", "eigvalsh"]
)
def test_a_nan_raises(kind, name):
    expected = "matrix 1 of 2 is not finite: it holds a NaN or an infinity"
    assert message(kind, getattr(warpfactor, name), spoiled()[::2]) == expected


def test_least_squares_needs_full_rank(kind):
    assert message(kind, warpfactor.lstsq, np.ones((4, 2)), general(4, 1)).startswith(
        "the matrix is singular"
    )


def test_info_is_positive_for_every_failure(kind, dtype):
    factor, info = map(kind.get, warpfactor.cholesky_ex(kind.put(spoiled(dtype))))
    assert info.dtype == np.int32 and info.tolist() == [0, 3, 1]
    assert_close(factor[0], np.linalg.cholesky(spoiled()[0]))
    assert np.isnan(factor[1:]).all()


@pytest.mark.parametrize("n", [3, 20, 34, 70, 230])
def test_every_kernel_gives_a_positive_info(mutable_kind, n):
    a = spd(3, n)
    a[1, -1, -1], a[2, -1, 0] = -1, np.inf
    assert warpfactor.cholesky_ex(mutable_kind.put(a)).info.tolist() == [0, n, 1]


def test_statuses_tell_the_causes_apart(kind):
    (_, info), status = with_status(warpfactor.cholesky_ex, kind.put(spoiled()), check_errors=True)
    assert (info.tolist(), status.tolist()) == ([0, 3, 1], [Status.OK, 3, Status.NOT_FINITE])
    for mode in ["reduced", "r"]:
        result, status = with_status(warpfactor.qr, kind.put(spoiled()), mode)
        assert status.tolist() == [0, 0, Status.NOT_FINITE] and np.isnan(kind.get(result.R)[2]).all()
    assert with_status(warpfactor.eigvalsh, kind.put(np.full((2, 2), 1e308)))[1].tolist() == Status.OVERFLOW
    with pytest.raises(TypeError, match="not one of warpfactor's"):
        with_status(np.linalg.qr, spoiled())


def test_solves_do_not_raise_on_values(kind):
    a, b = np.tril(full_rank(3, 4, 4)), general(3, 4, 2)
    a[1, 2, 2], b[2, 0, 0] = 0, np.inf
    a, b = kind.put(a), kind.put(b)
    for x in [warpfactor.solve_triangular(a, b, upper=False), warpfactor.cholesky_solve(b, a)]:
        assert np.isfinite(kind.get(x)[0]).all() and np.isnan(kind.get(x)[1]).all()
        assert np.isnan(kind.get(x)[2]).tolist() == [[True, False]] * 4
    assert with_status(warpfactor.cholesky_solve, b, a)[1].tolist() == [0, Status.SINGULAR, Status.NOT_FINITE]


@pytest.mark.parametrize("n", [4, 40])
@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: with_status(warpfactor.cholesky_solve, b, a),
        lambda a, b: with_status(warpfactor.solve_triangular, a, b, upper=True),
        lambda a, b: with_status(warpfactor.lstsq, a[:, 1:], b),
        lambda a, b: with_status(warpfactor.ormqr, *warpfactor.geqrf(a), b),
    ],
)
def test_a_column_that_is_not_finite_is_lost_alone(kind, dtype, function, n):
    a, b = full_rank(n, n).astype(dtype), general(n, 3).astype(dtype)
    spoiled_b = b.copy()
    spoiled_b[-1, 1] = np.inf
    (clean, _), (x, status) = (function(kind.put(a), kind.put(columns)) for columns in (b, spoiled_b))
    clean, x = (kind.get(getattr(result, "solution", result)) for result in (clean, x))
    clean = clean.copy()
    clean[:, 1] = np.nan
    np.testing.assert_array_equal(x, clean)
    assert status.tolist() == Status.NOT_FINITE


@pytest.mark.parametrize("upper", [False, True])
def test_jitter_goes_only_where_it_is_needed(kind, dtype, upper):
    start = 1e-6 if dtype is np.float32 else 1e-8
    a = np.stack([np.diag([1, 2, x]) for x in [3, 0, -5 * start]]).astype(dtype)
    factor, jitter = map(kind.get, warpfactor.cholesky_jitter(kind.put(a), upper=upper))
    np.testing.assert_allclose(jitter, [0, start, 10 * start], rtol=1e-4)
    assert_close(factor, np.linalg.cholesky(a + jitter[:, None, None] * np.eye(3)))


def test_jitter_has_a_start_and_a_limit(kind):
    a = np.diag([1.0, -5.0])
    assert warpfactor.cholesky_jitter(kind.put(a), jitter=1, relative=False).jitter == 10
    assert message(kind, warpfactor.cholesky_jitter, a, jitter=1, relative=False, tries=1) == (
        "the matrix is not positive definite: pivot 2 is not positive with jitter too; start with more"
    )


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
@pytest.mark.parametrize("other", [np.float16, np.int32, np.complex64, np.bool_])
def test_other_types_are_refused(case, kind, other):
    if kind.name == "numpy" and other in (np.int32, np.bool_):
        other = np.clongdouble if other is np.int32 else np.longdouble
    with pytest.raises(
        TypeError, match=f"takes float32 and float64, but the array is .*{np.dtype(other).name}"
    ):
        case.ours(*(kind.put(x.astype(other)) for x in case.inputs((), 3)))


def solve(a, b, **options):
    return warpfactor.solve_triangular(a, b, upper=False, **options)


@pytest.mark.parametrize(
    ("function", "shapes", "options", "words"),
    [
        (warpfactor.qr, [(3,)], {}, "needs two dimensions, but the array has shape (3,)"),
        (warpfactor.eigh, [(2, 3, 4)], {}, "must be square, but the array has shape (2, 3, 4)"),
        (
            solve,
            [(3, 3), (4, 2)],
            {},
            "shape (3, 3) do not fit right-hand sides of shape (4, 2): these need 3 rows",
        ),
        (solve, [(3, 3), (3, 2)], {"left": False}, "these need 3 columns"),
        (solve, [(3, 3), (4,)], {}, "these need 3 rows"),
        (warpfactor.householder_product, [(4, 3), (4,)], {}, "need a tau of shape (3,) or a shorter one"),
        (warpfactor.householder_product, [(3, 4), (3,)], {}, "no more columns than rows"),
        (warpfactor.ormqr, [(4, 3), (3,), (3, 2)], {}, "the same batch dimensions, and 4 rows"),
        (solve, [(2, 3, 3), (4, 3, 1)], {}, "do not broadcast"),
        (warpfactor.lstsq, [(3,), (3,)], {}, "needs two dimensions"),
        (warpfactor.lstsq, [(3, 3), (3, 1)], {"driver": "gelsy"}, "'gelsd' or 'gelss', not 'gelsy'"),
        (warpfactor.qr, [(3, 3)], {"mode": "raw"}, "not 'raw'"),
        (warpfactor.eigh, [(3, 3)], {"UPLO": "lower"}, "not 'lower'"),
        (warpfactor.cholesky, [(3, 3)], {"precision": "bf16"}, "not 'bf16'"),
        (warpfactor.cholesky, [(3, 3)], {"precision": "tf32"}, "for float32 only"),
        (warpfactor.cholesky_jitter, [(3, 3)], {"jitter": float("nan")}, "positive and finite"),
        (warpfactor.cholesky_jitter, [(3, 3)], {"tries": -1}, "tries must be"),
    ],
)
def test_arguments_that_do_not_fit_are_named(kind, function, shapes, options, words):
    with pytest.raises(ValueError) as caught:
        function(*(kind.put(np.ones(shape)) for shape in shapes), **options)
    assert words in str(caught.value) and isinstance(caught.value, RuntimeError)


def test_arrays_must_be_alike():
    a = np.eye(3)
    with pytest.raises(TypeError, match="but got str"):
        warpfactor.cholesky("a.npy")
    with pytest.raises(TypeError, match="NumPy's and PyTorch's"):
        solve(a, torch.tensor(a))
    with pytest.raises(TypeError, match="float64 and float32"):
        solve(a, a.astype(np.float32))
    with pytest.raises(TypeError, match="dense tensors"):
        warpfactor.cholesky(torch.tensor(a).to_sparse())
    with pytest.raises(ValueError, match="on cpu and meta"):
        solve(torch.tensor(a), torch.tensor(a).to("meta"))


@pytest.mark.parametrize("index", [0, 1])
def test_a_tensor_whose_storage_has_been_freed_is_refused(device, index):
    batch = torch.eye(3, device=device).repeat(2, 1, 1)
    a = batch[index]
    batch.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="has elements but no memory"):
        warpfactor.cholesky(a)


@pytest.mark.filterwarnings("ignore:.*nested tensors is in prototype stage")
def test_arrays_that_are_not_plain_matrices_are_refused():
    with pytest.raises(TypeError, match="dense tensors, but this one is nested"):
        warpfactor.cholesky(torch.nested.nested_tensor([torch.eye(2), torch.eye(3)]))
    with pytest.raises(TypeError, match="masked entries"):
        warpfactor.cholesky_solve(np.ma.masked_equal(np.eye(2), 0), np.eye(2)[None])
    assert warpfactor.cholesky(np.ma.masked_equal(4 * np.eye(1), 0)).tolist() == [[2]]


def test_a_call_that_raises_leaves_out_as_it_was(mutable_kind):
    out = mutable_kind.put(np.full((3, 5, 5), 7.0))
    with pytest.raises(mutable_kind.error):
        warpfactor.cholesky(mutable_kind.put(spoiled()), out=out)
    with pytest.raises(TypeError, match="`out` must be"):
        warpfactor.qr(mutable_kind.put(spd(3, 5)), out=(out, None))
    assert (mutable_kind.get(out) == 7).all()

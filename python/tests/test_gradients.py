"""The custom operators: their gradients, and PyTorch's compiler and transforms."""

import numpy as np
import pytest
import torch
import warpfactor
from cases import CASES, ONE_OF_EACH, as_type, assert_all_close, assert_close, full_rank, general, spd
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from warpfactor._operations import Options

DIFFERENTIABLE = [case for case in CASES if case.name != "geqrf" and case.options.get("mode") != "complete"]


def leaves(arrays, device):
    return [torch.tensor(x, device=device, requires_grad=x.dtype.kind == "f") for x in arrays]


def varied(inputs):
    return [x for x in inputs if x.requires_grad]


def smooth(case, function):
    """The function's differentiable results, from input that is made symmetric where it must be."""

    def results(*inputs):
        if case.name in ("cholesky", "cholesky_ex", "eigh", "eigvalsh"):
            inputs = [(inputs[0] + inputs[0].mT) / 2]
        return tuple(x for x in case.comparable(function(*inputs)) if x.is_floating_point() and x.numel())

    return results


def loss(results):
    return sum((x * torch.arange(x.numel(), device=x.device).view(x.shape).cos()).sum() for x in results)


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=str)
def test_gradcheck(case, device):
    inputs = leaves(case.inputs((2,), 3), device)
    assert gradcheck(smooth(case, case.ours), inputs, check_batched_grad=True)
    assert gradgradcheck(smooth(case, case.ours), inputs, fast_mode=True)


@pytest.mark.parametrize("a_batch", [(), (1,), (2, 1)])
@pytest.mark.parametrize(
    "solve",
    [
        lambda a, b: warpfactor.cholesky_solve(b, a),
        lambda a, b: warpfactor.solve_triangular(a, b, upper=True),
        lambda a, b: warpfactor.solve_triangular(a, b.mT, upper=False, left=False),
        lambda a, b: warpfactor.lstsq(a[..., :2], b).solution,
        lambda a, b: warpfactor.lstsq(a[..., :2, :], b[..., :2, :]).solution,
    ],
)
def test_gradcheck_with_broadcasting(device, solve, a_batch):
    assert gradcheck(solve, leaves([full_rank(*a_batch, 3, 3), general(1, 2, 3, 2)], device), fast_mode=True)


@pytest.mark.parametrize("name", ["cholesky", "eigvalsh"])
def test_a_symmetric_matrix_has_pytorchs_gradient(device, name):
    (a,) = leaves([spd(2, 5)], device)
    ours, theirs = (
        torch.autograd.grad(loss([getattr(x, name)(a)]), a)[0] for x in (warpfactor, torch.linalg)
    )
    assert_close(ours, theirs)


def test_repeated_eigenvalues_have_a_gradient(device):
    a = torch.eye(4, device=device, requires_grad=True)
    warpfactor.eigvalsh(a).square().sum().backward()
    assert_close(a.grad, 2 * a)


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=str)
def test_autocast_leaves_the_gradient_as_it_is(case, device):
    def gradients():
        return torch.autograd.grad(loss(smooth(case, case.ours)(*inputs)), varied(inputs))

    inputs = leaves(as_type(case.inputs((2,), 5), "float32"), device)
    expected = gradients()
    with torch.autocast(device):
        torch.testing.assert_close(gradients(), expected, rtol=0, atol=0)


def test_a_pass_compiled_under_autocast_has_the_gradient(device):
    (a,) = leaves([spd(5).astype("float32")], device)
    with torch.autocast(device):
        total = torch.compile(lambda a: warpfactor.cholesky(a).sum(), backend="aot_eager")(a)
    assert_close(*(torch.autograd.grad(x, a)[0] for x in (total, torch.linalg.cholesky(a).sum())), eps=10)


@pytest.mark.parametrize("case", [x for x in ONE_OF_EACH if x.name != "geqrf"], ids=str)
def test_allow_tf32_changes_no_result_and_no_gradient(case, cuda, monkeypatch):
    def outcome():
        results = smooth(case, case.ours)(*inputs)
        return results, torch.autograd.grad(loss(results), varied(inputs))

    case = next(x for x in DIFFERENTIABLE if x.name == case.name and x.tag in ("", "tall"))
    inputs = leaves(as_type(case.inputs((2,), 64), "float32"), cuda)
    expected = outcome()
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    torch.testing.assert_close(outcome(), expected, rtol=0, atol=0)


def test_a_vectorized_jacobian_is_pytorchs(device):
    a = torch.tensor(spd(4), device=device)
    jacobian = torch.autograd.functional.jacobian
    assert_close(*(jacobian(x.cholesky, a, vectorize=True) for x in (warpfactor, torch.linalg)))


def test_a_tau_that_stops_early_or_is_zero_has_its_gradient(device):
    raw, tau = leaves([general(2, 5, 4), np.array([[1.2, 0.0], [0.3, 1.0]])], device)
    assert gradcheck(warpfactor.householder_product, (raw, tau))


def test_jitter_counts_as_a_constant(device):
    a = torch.diag(torch.tensor([3.0, -0.75], device=device)).requires_grad_()
    warpfactor.cholesky_jitter(a, jitter=1, relative=False).L.trace().backward()
    assert_close(a.grad, [[0.25, 0], [0, 1]])


def test_what_has_no_gradient_says_so(device):
    (a,) = leaves([full_rank(4, 3)], device)
    with pytest.raises(RuntimeError, match="has no gradient"):
        warpfactor.geqrf(a).a.sum().backward()
    with pytest.raises(RuntimeError, match="not unique"):
        warpfactor.qr(a, "complete").Q.sum().backward()
    with pytest.raises(RuntimeError, match="`out` does not support gradients"):
        warpfactor.qr(a, out=(a.new_empty(0), a.new_empty(0)))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        warpfactor.qr(forward_ad.make_dual(a.detach(), torch.ones_like(a)))
    with pytest.raises(NotImplementedError, match="torch.func's gradients, call torch.linalg under"):
        torch.func.grad(lambda a: warpfactor.qr(a).R.sum())(a.detach())


@pytest.mark.parametrize(
    "case", {x.name: x for x in CASES[::-1] if not x.name.endswith("_ex")}.values(), ids=str
)
def test_the_operators_keep_pytorchs_rules(case, device):
    # The operators are defined when the first tensor comes.
    warpfactor.cholesky(torch.eye(1))
    inputs = [torch.tensor(x, device=device) for x in case.inputs((2,), 4)]
    inputs = inputs[::-1] if case.name == "cholesky_solve" else inputs
    if case.name in ("householder_product", "ormqr", "lu_solve"):
        inputs[1] = inputs[1][..., None, :]
    outcomes = torch.library.opcheck(getattr(torch.ops.warpfactor, case.name), (*inputs, *Options(), True))
    assert set(outcomes.values()) == {"SUCCESS"}


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=str)
def test_one_graph_holds_the_call_and_its_gradient(case, device):
    torch.compiler.reset()
    function = smooth(case, case.ours)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    inputs = leaves(case.inputs((2,), 4), device)
    ours, eager = compiled(*inputs), function(*inputs)
    gradients = (torch.autograd.grad(loss(results), varied(inputs)) for results in (ours, eager))
    for x, y in zip((*ours, *next(gradients)), (*eager, *next(gradients)), strict=True):
        assert_close(x, y)


def test_the_default_compiler_gives_the_results_and_the_errors(device):
    def energy(a, b):
        factor = warpfactor.cholesky(a + a.mT)
        solved = warpfactor.qr(warpfactor.cholesky_solve(b, factor)).R
        return solved.square().sum() + warpfactor.eigh(a + a.mT).eigenvalues.log().sum()

    a, b = leaves([spd(2, 5), general(2, 5, 3)], device)
    compiled = torch.compile(energy, fullgraph=True)
    assert_close(*(torch.autograd.grad(function(a, b), a)[0] for function in (compiled, energy)))
    with pytest.raises(torch.linalg.LinAlgError, match="pivot 1"):
        compiled((-a).detach().requires_grad_(), b)


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
def test_vmap_adds_a_batch_dimension(case, device):
    inputs = [torch.tensor(x, device=device) for x in case.inputs((2, 3), 4)]
    expected = [case.ours(*(x[:, index] for x in inputs)) for index in range(3)]
    mapped = torch.vmap(case.ours, in_dims=1)(*inputs)
    for index in range(3):
        ours = tuple(x[index] for x in mapped) if isinstance(mapped, tuple) else mapped[index]
        assert_all_close(case, ours, expected[index])


@pytest.mark.parametrize("axes", [(0, None), (None, 0)])
@pytest.mark.parametrize("a_batch", [(), (2,)])
def test_vmap_of_one_side_of_a_solve(device, axes, a_batch):
    def solve(function):
        return torch.vmap(lambda a, b: function(a, b, upper=True), axes)(a, b)

    a = torch.tensor(full_rank(*[3] * (axes[0] == 0), *a_batch, 4, 4), device=device)
    b = torch.tensor(general(*[3] * (axes[1] == 0), 2, 4, 1), device=device)
    assert_close(solve(warpfactor.solve_triangular), solve(torch.linalg.solve_triangular))

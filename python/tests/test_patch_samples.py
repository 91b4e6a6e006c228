"""The patch against PyTorch's own kernels, on the samples with which the installed PyTorch tests those."""

import itertools
import warnings

import pytest
import torch
import warpfactor
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

NAMES = [
    *("cholesky", "cholesky_inverse", "cholesky_solve", "geqrf", "ormqr", "qr", "triangular_solve"),
    *(f"linalg.{name}" for name in ("cholesky", "cholesky_ex", "eigh", "eigvalsh", "householder_product")),
    *(f"linalg.{name}" for name in ("lstsq", "pinv", "qr", "solve_triangular", "svd", "svdvals")),
    *(f"linalg.{name}" for name in ("det", "inv", "lu_factor", "lu_solve", "slogdet", "solve", "solve_ex")),
]
OPERATORS = [op for op in op_db if op.name in NAMES]
each_operator = pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.full_name)
each_type = pytest.mark.parametrize("element", [torch.float32, torch.float64], ids=str)
pytestmark = pytest.mark.filterwarnings("ignore:.* is deprecated")


def samples(op, device, element, requires_grad=False):
    """Each as it is, and with gaps between its elements."""
    for sample in op.sample_inputs(device, element, requires_grad=requires_grad):
        if "lstsq" in op.name and sample.kwargs.get("driver") is not None:
            sample.kwargs["driver"] = "gels"
        yield sample
        if not requires_grad:
            yield sample.noncontiguous()


def call(op, sample, **more):
    return tree_leaves(op(sample.input, *sample.args, **sample.kwargs, **more))


def patched(function, *args, **kwargs):
    with warpfactor.patch_torch(cpu=True):
        return function(*args, **kwargs)


def without_signs(op, results):
    if op.name == "linalg.svd":
        u, values, vt = results
        return [u[..., : values.shape[-1]].abs(), values, vt[..., : values.shape[-1], :].abs()]
    return [results[0], results[1].abs()] if op.name == "linalg.eigh" else results


def assert_alike(ours, theirs, exact=None):
    """Equal up to rounding: our error is at most 200 eps more than 20 times theirs."""
    for x, y, z in zip(ours, theirs, exact or theirs, strict=True):
        assert (x.shape, x.dtype, x.device) == (y.shape, y.dtype, y.device)
        if x.is_floating_point() and x.numel():
            rounding = 200 * torch.finfo(x.dtype).eps * y.abs().max().clamp(min=1)
            assert (x - z).abs().max() <= rounding + 20 * (y - z).abs().max()
        else:
            assert torch.equal(x, y)


def layout(tensor):
    """The strides that mean something."""
    return [
        stride
        for stride, length in zip(tensor.stride(), tensor.shape, strict=True)
        if length > 1 and tensor.numel()
    ]


def test_every_operator_has_samples():
    assert {op.name for op in OPERATORS} == set(NAMES)


@each_operator
@each_type
def test_values_and_strides(op, device, element, calls):
    for sample in samples(op, device, element):
        inputs = tree_leaves((sample.input, sample.args))
        before = tree_map_only(torch.Tensor, torch.clone, inputs)
        theirs, ours = call(op, sample), patched(call, op, sample)
        exact = call(
            op, sample.transform(lambda x: x.double() if torch.is_tensor(x) and x.is_floating_point() else x)
        )
        assert_alike(*(without_signs(op, results) for results in (ours, theirs, exact)))
        assert [*map(layout, ours)] == [*map(layout, theirs)], sample
        torch.testing.assert_close(inputs, before, rtol=0, atol=0)
    assert calls


OUTS = {
    "empty": lambda x: x.new_empty(0),
    "rows": lambda x: x.new_zeros(x.shape),
    "gaps": lambda x: x.new_zeros(*x.shape, 2)[..., 0],
    "misshapen": lambda x: x.new_zeros(*x.shape, 2),
    "wider": lambda x: x.new_zeros(x.shape, dtype=torch.float64 if x.is_floating_point() else None),
    "integers": lambda x: x.new_zeros(x.shape, dtype=torch.int16),
}


def outcome(function, *args, **kwargs):
    """The results or the error, and whether PyTorch's warning of a resized output came."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **kwargs)
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            return (type(error), str(error).splitlines()[0]), None
    return result, any("An output with one or more elements" in str(x.message) for x in caught)


@pytest.mark.parametrize("op", [op for op in OPERATORS if op.supports_out], ids=lambda op: op.full_name)
@pytest.mark.parametrize("form", OUTS)
def test_out(op, device, form):
    def into_new(sample, like):
        out = [*map(OUTS[form], like)]
        results = call(op, sample, out=tuple(out) if len(out) > 1 else out[0])
        assert all(x is y for x, y in zip(results, out, strict=True))
        return results

    for sample in itertools.islice(samples(op, device, torch.float32), 0, None, 3):
        plain = patched(call, op, sample)
        (theirs, they_warn), (ours, we_warn) = (
            outcome(into_new, sample, plain),
            outcome(patched, into_new, sample, plain),
        )
        if they_warn is None:
            assert ours == theirs
        elif form == "wider":
            assert_alike(
                *([x.to(y.dtype) for x, y in zip(results, plain, strict=True)] for results in (ours, theirs))
            )
        else:
            assert we_warn == they_warn
            torch.testing.assert_close(ours, plain, rtol=0, atol=0)
            assert [*map(layout, ours)] == [*map(layout, theirs)], sample


def misfits(sample):
    """Variants of a sample in which one tensor has lost or gained an axis or a line, or has another type."""
    changes = [
        *(lambda x: x[..., 1:], lambda x: x[1:], lambda x: x[0], lambda x: x[None], lambda x: x.flatten()),
        *(lambda x: x.sum(), torch.Tensor.double, torch.Tensor.half, torch.Tensor.long),
    ]
    arguments = [sample.input, *sample.args]
    for index, change in itertools.product(range(len(arguments)), changes):
        if torch.is_tensor(arguments[index]) and arguments[index].numel():
            yield [change(x) if place == index else x for place, x in enumerate(arguments)]


@each_operator
def test_errors(op, device):
    calls = [
        (x, sample.kwargs)
        for sample in list(samples(op, device, torch.float32))[::7]
        for x in misfits(sample)
    ]
    for error in op.error_inputs(device) if op.error_inputs_func else []:
        calls.append(([error.sample_input.input, *error.sample_input.args], error.sample_input.kwargs))
    if op.full_name == "linalg.lstsq":
        # On the CPU, the patch takes no other driver.
        calls += [(args, {**kwargs, "driver": "gels"}) for args, kwargs in calls]
    raised = 0
    for args, kwargs in calls:
        (theirs, worked), (ours, _) = outcome(op, *args, **kwargs), outcome(patched, op, *args, **kwargs)
        if worked is None:
            raised += 1
            assert ours == theirs
        else:
            assert [x.shape for x in tree_leaves(ours)] == [x.shape for x in tree_leaves(theirs)]
    assert raised


@pytest.mark.parametrize("op", [op for op in OPERATORS if op.supports_autograd], ids=lambda op: op.full_name)
def test_gradients(op, device):
    def gradients(sample):
        inputs = [
            x for x in tree_leaves((sample.input, sample.args)) if torch.is_tensor(x) and x.requires_grad
        ]
        results = [x for x in without_signs(op, call(op, sample)) if x.requires_grad]
        weights = [torch.arange(x.numel(), device=device).cos().view(x.shape).to(x) for x in results]
        return torch.autograd.grad(results, inputs, weights, allow_unused=True, materialize_grads=True)

    compared = 0
    for sample in samples(op, device, torch.float64, requires_grad=True):
        (theirs, worked), (ours, _) = outcome(gradients, sample), outcome(patched, gradients, sample)
        if worked is None:
            assert ours == theirs
            continue
        compared += 1
        for x, y in zip(ours, theirs, strict=True):
            torch.testing.assert_close(x, y, rtol=0, atol=1e-9 * max(1, y.abs().sum().item()))
    assert compared

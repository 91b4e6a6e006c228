"""Each operation as the operator `torch.ops.warpfactor.NAME`, for autograd, `torch.compile` and `vmap`.

All take the inputs, the fields of `Options` and `check`, and return the results and the statuses. Raising is
part of the operator, so that a compiler neither drops it nor breaks its graph there. No schema has a list of
tensors, with which `jacobian(vectorize=True)` could not loop over it.
"""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import torch
from torch import Tensor

from .._operations import OPERATIONS, Operation, Options, batch_shape, describe_results
from .._versions import require_version
from .gradients import CONSTANTS, FORMULAS, Saved, no_gradient, product_gradients
from .tensors import TENSORS

require_version("warpfactor", "PyTorch", torch.__version__, "2.5")

_TYPES = {bool: "bool", str: "str", float: "float", int: "int"}
_FIELDS = ", ".join(f"{_TYPES[type(value)]} {field}" for field, value in Options()._asdict().items())


def _define(name: str, operation: Operation) -> Any:
    count = operation.input_count
    parameters = ", ".join(f"Tensor {letter}" for letter in ascii_lowercase[:count])
    returns = ", ".join(["Tensor"] * (len(operation.outputs) + 1))
    schema = f"({parameters}, {_FIELDS}, bool check) -> ({returns})"

    def run(*arguments: Any) -> tuple[Tensor, ...]:
        return tuple(TENSORS.run(name, Options(*arguments[count:-1]), arguments[:count], arguments[-1]))

    def run_fake(*arguments: Any) -> tuple[Tensor, ...]:
        a, shapes = arguments[0], [x.shape for x in arguments[:count]]
        results = [
            *describe_results(name, Options(*arguments[count:-1]), shapes),
            (batch_shape(shapes), "int32"),
        ]
        return tuple(TENSORS.empty(a, *result) for result in results)

    def save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
        ctx.save_for_backward(*inputs[:count], *output[:-1])
        ctx.options = Options(*inputs[count:-1])
        if name in CONSTANTS:
            ctx.mark_non_differentiable(output[CONSTANTS[name]])

    def backward(ctx: Any, *gradients: Tensor) -> tuple[Any, ...]:
        tensors = ctx.saved_tensors
        saved = Saved(ctx.options, tensors[:count], tensors[count:], ctx.needs_input_grad[:count])
        return *FORMULAS.get(name, no_gradient)(saved, *gradients[:-1]), *[None] * (len(ctx.options) + 1)

    def run_mapped(info: Any, axes: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        inputs = _with_mapped_axis(info.batch_size, arguments[:count], axes[:count])
        if operation.is_solve and axes[0] is None and arguments[0].ndim == 2:
            inputs[0] = arguments[0]
        return operator(*inputs, *arguments[count:]), 0

    # The compiler must leave an operation that waits out of the CUDA graphs that it records.
    # Before PyTorch 2.8 it cannot be told, and the operator raises.
    is_tagged = operation.waits and hasattr(torch.Tag, "cudagraph_unsafe")
    tags: dict[str, Any] = {"tags": [torch.Tag.cudagraph_unsafe]} if is_tagged else {}
    operator = torch.library.custom_op(f"warpfactor::{name}", run, mutates_args=(), schema=schema, **tags)
    operator.register_fake(run_fake)
    operator.register_autograd(backward, setup_context=save)
    operator.register_vmap(run_mapped)
    return getattr(torch.ops.warpfactor, name).default


def _define_product(name: str) -> Any:
    """A·B or its lower triangle, whatever `allow_tf32` and autocast say. Either may be one matrix for all."""

    def run_fake(a: Tensor, b: Tensor) -> Tensor:
        return TENSORS.empty(a, *describe_results(name, Options(), [a.shape, b.shape])[0])

    def save(ctx: Any, inputs: Sequence[Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradient = gradient.tril() if name == "lower_product" else gradient
        return tuple(
            product_gradients(Saved(Options(), ctx.saved_tensors, (), ctx.needs_input_grad), gradient)
        )

    def run_mapped(info: Any, axes: Sequence[Any], *factors: Tensor) -> tuple[Any, int]:
        return operator(*_with_mapped_axis(info.batch_size, factors, axes)), 0

    schema = "(Tensor a, Tensor b) -> Tensor"
    operator = torch.library.custom_op(
        f"warpfactor::{name}", getattr(TENSORS, name), mutates_args=(), schema=schema
    )
    operator.register_fake(run_fake)
    operator.register_autograd(backward, setup_context=save)
    operator.register_vmap(run_mapped)
    return getattr(torch.ops.warpfactor, name).default


def _with_mapped_axis(size: int, inputs: Sequence[Tensor], axes: Sequence[int | None]) -> list[Tensor]:
    """The inputs, each with all the batch dimensions and `vmap`'s axis before them."""
    inputs = [x[None] if axis is None else x.movedim(axis, 0) for x, axis in zip(inputs, axes, strict=True)]
    longest = max(inputs, key=Tensor.dim)
    batch = (size, *longest.shape[1:-2])
    return [
        x[(slice(None),) + (None,) * (longest.ndim - x.ndim)].expand(*batch, *x.shape[-2:]) for x in inputs
    ]


OPERATORS = {name: _define(name, operation) for name, operation in OPERATIONS.items() if operation.has_status}
PRODUCT = _define_product("product")
_define_product("lower_product")

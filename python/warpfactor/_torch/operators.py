"""Each operation as the operator `torch.ops.warpfactor.NAME`, for autograd, `torch.compile` and `vmap`.

All take the inputs, the fields of `Options` and `check`, and return the results and the statuses. Raising is
part of the operator, so that a compiler neither drops it nor breaks its graph there.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._operations import NAMES, Options, output_shapes
from .._versions import require_version
from .gradients import FORMULAS, Saved
from .tensors import TENSORS

require_version("warpfactor", "PyTorch", torch.__version__, "2.5")

_TYPES = {bool: "bool", str: "str", float: "float", int: "int"}
_FIELDS = ", ".join(f"{_TYPES[type(value)]} {field}" for field, value in Options()._asdict().items())
_SCHEMA = f"(Tensor[] inputs, {_FIELDS}, bool check) -> Tensor[]"


def _define(name: str) -> Any:
    def run(inputs: list[Tensor], *arguments: Any) -> list[Tensor]:
        return TENSORS.run(name, Options(*arguments[:-1]), inputs, arguments[-1])

    def run_fake(inputs: list[Tensor], *arguments: Any) -> list[Tensor]:
        *results, batch = output_shapes(name, Options(*arguments[:-1]), [x.shape for x in inputs])
        return [*map(inputs[0].new_empty, results), inputs[0].new_empty(batch, dtype=torch.int32)]

    def save(ctx: Any, inputs: Sequence[Any], output: list[Tensor]) -> None:
        tensors, *arguments = inputs
        ctx.save_for_backward(*tensors, *output[:-1])
        ctx.count, ctx.options = len(tensors), Options(*arguments[:-1])

    def backward(ctx: Any, gradients: list[Tensor]) -> tuple[Any, ...]:
        tensors = ctx.saved_tensors
        saved = Saved(ctx.options, tensors[: ctx.count], tensors[ctx.count :], ctx.needs_input_grad[0])
        return FORMULAS[name](saved, *gradients[:-1]), *[None] * (len(ctx.options) + 1)

    def run_mapped(info: Any, axes: Sequence[Any], inputs: list[Tensor], *arguments: Any) -> tuple[Any, int]:
        return operator(_with_mapped_axis(info.batch_size, inputs, axes[0]), *arguments), 0

    # Jitter waits for the device, so the compiler must leave it out of the CUDA graphs that it records.
    # Before PyTorch 2.8 it cannot be told, and the operator raises.
    is_tagged = name == "cholesky_jitter" and hasattr(torch.Tag, "cudagraph_unsafe")
    tags: dict[str, Any] = {"tags": [torch.Tag.cudagraph_unsafe]} if is_tagged else {}
    operator = torch.library.custom_op(f"warpfactor::{name}", run, mutates_args=(), schema=_SCHEMA, **tags)
    operator.register_fake(run_fake)
    operator.register_autograd(backward, setup_context=save)
    operator.register_vmap(run_mapped)
    return getattr(torch.ops.warpfactor, name).default


def _with_mapped_axis(size: int, inputs: list[Tensor], axes: Sequence[int | None]) -> list[Tensor]:
    """The inputs with `vmap`'s axis as their first batch dimension. One matrix that serves all stays one."""
    inputs = [x[None] if axis is None else x.movedim(axis, 0) for x, axis in zip(inputs, axes, strict=True)]
    batch = (size, *inputs[-1].shape[1:-2])
    whole = [
        x[(slice(None),) + (None,) * (inputs[-1].ndim - x.ndim)].expand(*batch, *x.shape[-2:]) for x in inputs
    ]
    return [inputs[0][0], whole[1]] if axes[0] is None and inputs[0].ndim == 3 else whole


OPERATORS = {name: _define(name) for name in NAMES}

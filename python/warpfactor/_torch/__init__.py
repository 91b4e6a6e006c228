"""PyTorch's tensors. A plain call goes straight to the native module, and any other through an operator."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch.autograd import forward_ad

from .._call import conform
from .._operations import Options
from . import repeats, streams
from .operators import OPERATORS, PRODUCT
from .tensors import Tensors

_R = TypeVar("_R")


class PyTorch(Tensors):
    def run(
        self, name: str, options: Options, inputs: Sequence[torch.Tensor], check: bool
    ) -> list[torch.Tensor]:
        if not torch.compiler.is_compiling():
            if forward_ad._current_level >= 0:
                _refuse_tangents(inputs)
            if all(map(_is_plain, inputs)) and not _is_observed():
                return super().run(name, options, inputs, check)
            _refuse_functional_gradients(inputs)
        return list(OPERATORS[name](*inputs, *options, check))

    def run_composite(
        self, name: str, inputs: Sequence[torch.Tensor], numbers: Sequence[float], check: bool
    ) -> Sequence[torch.Tensor]:
        if not torch.compiler.is_compiling():
            if forward_ad._current_level >= 0:
                _refuse_tangents(inputs)
            if (
                name == "gaussian_log_prob"
                and not _is_observed()
                and all(_is_plain(x.detach()) for x in inputs)
            ):
                return composites.direct_log_prob(inputs[0], inputs[1], check)
            _refuse_functional_gradients(inputs)
        return super().run_composite(name, inputs, numbers, check)

    def _compose(
        self, name: str, inputs: Sequence[torch.Tensor], numbers: Sequence[float]
    ) -> Sequence[torch.Tensor]:
        outputs: Sequence[torch.Tensor] = composites.COMPOSITES[name](*inputs, *numbers)
        return outputs

    def raise_for_failure(self, name: str, status: torch.Tensor, a: torch.Tensor) -> None:
        if self.can_read(status):
            super().raise_for_failure(name, status, a)

    def side_by_side(self, works: Sequence[Callable[[], _R]], arrays: Sequence[torch.Tensor]) -> list[_R]:
        if len(works) == 1 or not all(x.is_cuda and self.can_read(x.detach()) for x in arrays):
            return super().side_by_side(works, arrays)
        return streams.side_by_side(works, [x.device for x in arrays])

    def can_read(self, array: torch.Tensor) -> bool:
        return (
            not torch.compiler.is_compiling()
            and _is_plain(array)
            and not _is_observed()
            and super().can_read(array)
        )

    def as_int64(self, array: torch.Tensor) -> torch.Tensor:
        return array.long()

    def product(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return PRODUCT(a, b)  # type: ignore[no-any-return]

    def run_directly(
        self, name: str, options: Options, inputs: Sequence[torch.Tensor], check: bool
    ) -> list[torch.Tensor] | None:
        if torch.compiler.is_compiling() or forward_ad._current_level >= 0 or _is_observed():
            return None
        for x in inputs:
            if (
                not _is_plain(x)
                or x.layout is not torch.strided
                or x.is_nested
                or not (x.is_cuda or x.is_cpu)
            ):
                return None
        if not (outputs := repeats.again(job := (name, options, False), inputs)):
            ready = conform(self, name, options, inputs)
            prepared = self.prepare(name, options, ready)
            results = [self.empty(ready[0], *result) for result in prepared.results]
            outputs = repeats.first(job, inputs, prepared, ready, results)
        if check:
            self.raise_for_failure(name, outputs[-1], inputs[0])
        return outputs


def _is_plain(tensor: torch.Tensor) -> bool:
    return type(tensor) is torch.Tensor and not tensor.requires_grad and not tensor.is_meta


def _is_observed() -> bool:
    """Whether a tracer, a mode or a transform such as `vmap` must see the call."""
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _refuse_tangents(inputs: Sequence[torch.Tensor]) -> None:
    """A custom operator would drop them without a word."""
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in inputs):
        raise NotImplementedError(
            "for forward-mode gradients, call torch.linalg under warpfactor.patch_torch()"
        )


def _refuse_functional_gradients(inputs: Sequence[torch.Tensor]) -> None:
    """A custom operator cannot give them, and its error does not say so."""
    if any(torch._C._functorch.is_gradtrackingtensor(x) and LIBRARY.needs_gradient(x) for x in inputs):
        raise NotImplementedError(
            "for torch.func's gradients, call torch.linalg under warpfactor.patch_torch()"
        )


LIBRARY = PyTorch()

# Its gradients are made of this library's calls.
from . import composites  # noqa: E402

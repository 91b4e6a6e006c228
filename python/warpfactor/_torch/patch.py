"""Replaces the kernels of PyTorch's own operators.

They sit below autograd, so PyTorch's formulas, transforms and compiler work as before, and reach warpfactor
too. It does not matter under which name a program has imported a function, or when. A few operators also get
quicker backward formulas.
"""

import warnings
from collections.abc import Callable
from typing import Any

import torch

from .._native import DeviceError
from .._patch import warn_once
from .._versions import require_version
from .backward import CALLS, with_formula
from .kernels import KERNELS, with_out
from .running import Unsupported

require_version("patch_torch", "PyTorch", torch.__version__, "2.9")

GPUS = ["CUDA"] if torch.version.cuda else []


def _or_else(kernel: Callable[..., Any], original: Any) -> Callable[..., Any]:
    def dispatch(keys: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return kernel(*args, **kwargs)
        except Unsupported:
            pass
        except (DeviceError, MemoryError) as error:
            warn_once("PyTorch", str(error))
        return original.call_boxed(keys, *args, **kwargs)

    _hide_from_compiler(dispatch)
    return dispatch


def _hide_from_compiler(function: Callable[..., Any]) -> None:
    """Where compiled code calls an operator eagerly, Dynamo would compile the kernel and all that it calls.

    `torch.compiler.disable` prevents that too, but takes seconds to import Dynamo, and time on every call.
    """
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def replace(device: str) -> Callable[[], None]:
    """Returns what puts PyTorch's own kernels back."""
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, kernel in KERNELS.items():
            # PyTorch means to remove its deprecated operators.
            if not hasattr(torch.ops.aten, name):
                continue
            schema = getattr(getattr(torch.ops.aten, name), kernel.out)._schema
            outputs = [argument.name for argument in schema.arguments if argument.is_out]
            for operator, form in (name, kernel.run), (f"{name}.{kernel.out}", with_out(kernel, outputs)):
                original = torch.library.get_kernel(f"aten::{operator}", device)
                library.impl(operator, patched := _or_else(form, original), device, with_keyset=True)
                if operator in CALLS:
                    original = torch.library.get_kernel(f"aten::{operator}", f"Autograd{device}")
                    _hide_from_compiler(patched := with_formula(CALLS[operator], original, patched))
                    library.impl(operator, patched, f"Autograd{device}", with_keyset=True)
    return library._destroy

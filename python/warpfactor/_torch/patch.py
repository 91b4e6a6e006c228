"""Replaces the kernels of PyTorch's own operators.

They sit below autograd, so PyTorch's formulas, transforms and compiler work as before, and reach warpfactor
too. It does not matter under which name a program has imported a function, or when.
"""

import functools
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._native import DeviceError
from .._versions import require_version
from .kernels import KERNELS, with_out
from .running import Unsupported

require_version("patch_torch", "PyTorch", torch.__version__, "2.9")


def _or_else(kernel: Callable[..., Any], original: Any) -> Callable[..., Any]:
    def dispatch(keys: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return kernel(*args, **kwargs)
        except Unsupported:
            pass
        except (DeviceError, MemoryError) as error:
            _warn_once(str(error))
        return original.call_boxed(keys, *args, **kwargs)

    _hide_from_compiler(dispatch)
    return dispatch


@functools.cache
def _warn_once(cause: str) -> None:
    warnings.warn(f"warpfactor leaves such calls to PyTorch: {cause}", RuntimeWarning, stacklevel=1)


def _hide_from_compiler(function: Callable[..., Any]) -> None:
    """Where compiled code calls an operator eagerly, Dynamo would compile the kernel and all that it calls.

    `torch.compiler.disable` prevents that too, but takes seconds to import Dynamo, and time on every call.
    """
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _register(device: str) -> torch.library.Library:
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
                library.impl(operator, _or_else(form, original), device, with_keyset=True)
    return library


_lock = threading.Lock()
# For each device that is patched, its kernels and how many patches want them.
_patched: dict[str, tuple[torch.library.Library, int]] = {}


def install(devices: Sequence[str]) -> Callable[[], None]:
    """Returns what undoes it, to be called once. A device's kernels stay until its last patch is undone."""
    devices = [device for device in devices if device == "CPU" or torch.version.cuda]
    with _lock:
        for device in devices:
            library, users = _patched.get(device) or (_register(device), 0)
            _patched[device] = library, users + 1

    def undo() -> None:
        with _lock:
            for device in devices:
                library, users = _patched.pop(device)
                if users > 1:
                    _patched[device] = library, users - 1
                else:
                    library._destroy()

    return undo

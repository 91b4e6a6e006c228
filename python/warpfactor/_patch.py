"""The switches that send PyTorch's and JAX's own linear algebra to warpfactor."""

import functools
import threading
import warnings
from collections.abc import Callable, Sequence

# Patches one kind of device, and returns what undoes that.
Replace = Callable[[str], Callable[[], None]]

_lock = threading.Lock()
# For each library and device that is patched, how to restore it and how many patches want it.
_patched: dict[tuple[Replace, str], tuple[Callable[[], None], int]] = {}


class Patch:
    """What `patch_torch` and `patch_jax` return. It lasts until `undo`, or the end of a `with` block."""

    def __init__(self, keys: Sequence[tuple[Replace, str]]) -> None:
        self._keys = keys
        with _lock:
            for replace, device in self._keys:
                restore, users = _patched.get((replace, device)) or (replace(device), 0)
                _patched[replace, device] = restore, users + 1

    def undo(self) -> None:
        """Ends the patch, unless another still wants the same. A second call does nothing."""
        with _lock:
            keys, self._keys = self._keys, []
            for key in keys:
                restore, users = _patched.pop(key)
                if users > 1:
                    _patched[key] = restore, users - 1
                else:
                    restore()

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def patch_torch(*, cpu: bool = False) -> Patch:
    """Has warpfactor do PyTorch's Cholesky, QR, eigh, SVD and LU, and their solves, in all threads.

    It takes CUDA tensors of float32 and float64, and with `cpu` also CPU tensors. The rest stays PyTorch's.
    """
    from ._torch import patch

    return Patch([(patch.replace, device) for device in patch.GPUS + ["CPU"] * cpu])


def patch_jax(*, cpu: bool = False) -> Patch:
    """The same for JAX. Applying it and undoing it each drop what JAX has compiled, so call it early."""
    from ._jax import patch

    lowerings = [(patch.replace, platform) for platform in ["cuda"] + ["cpu"] * cpu]
    return Patch([(patch.replace_derivative, "all"), *lowerings])


@functools.cache
def warn_once(library: str, cause: str) -> None:
    warnings.warn(f"warpfactor leaves such calls to {library}: {cause}", RuntimeWarning, stacklevel=1)

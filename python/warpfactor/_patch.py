"""The switch that sends PyTorch's own linear algebra to warpfactor."""

from collections.abc import Callable


class Patch:
    """What `patch_torch` returns. It stays in force until `undo`, or the end of a `with` block."""

    def __init__(self, undo: Callable[[], None]) -> None:
        self._undo = undo

    def undo(self) -> None:
        """Ends the patch. A second call does nothing."""
        undo, self._undo = self._undo, lambda: None
        undo()

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def patch_torch(*, cpu: bool = False) -> Patch:
    """Has warpfactor do PyTorch's Cholesky, triangular solves, QR, least squares and eigh, in all threads.

    It takes CUDA tensors of float32 and float64, and with `cpu` also CPU tensors. The rest stays PyTorch's.
    """
    from ._torch import patch

    return Patch(patch.install(("CUDA", "CPU") if cpu else ("CUDA",)))

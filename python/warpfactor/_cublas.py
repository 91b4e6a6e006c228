"""Finds the cuBLAS that pip has installed, which is not on the loader's path."""

import sys
from pathlib import Path

from . import _native

# Those of `nvidia-cublas` and `nvidia-cublas-cu12`.
_FOLDERS = ("nvidia/cu13/lib", "nvidia/cublas/lib")


def add_pip_folders() -> None:
    for packages in map(Path, sys.path):
        if packages.name in ("site-packages", "dist-packages"):
            for folder in _FOLDERS:
                _native.add_library_folder(packages / folder)

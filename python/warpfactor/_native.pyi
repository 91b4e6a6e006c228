from collections.abc import Sequence
from pathlib import Path
from typing import final

from ._operations import Options

VERSION: str

class DeviceError(RuntimeError): ...

@final
class Plan:
    def __new__(
        cls,
        name: str,
        options: Options,
        is_f64: bool,
        shapes: Sequence[Sequence[int]],
        queue: tuple[int, int] | None,
    ) -> Plan: ...
    @property
    def workspace_bytes(self) -> int: ...
    @property
    def is_light(self) -> bool: ...
    def run(self, inputs: Sequence[object], outputs: Sequence[object], workspace: object | None) -> None: ...

def add_library_folder(folder: Path) -> None: ...
def command(words: Sequence[str]) -> int: ...
def describe(code: int) -> str: ...
def why_no_gpu() -> str | None: ...

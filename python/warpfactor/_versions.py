"""The array libraries are no dependencies, so pip cannot check their versions."""

import re


def require_version(user: str, library: str, found: str, least: str) -> None:
    if not is_at_least(found, least):
        raise ImportError(f"{user} needs {library} {least} or later, but found {found}; upgrade it")


def is_at_least(found: str, least: str) -> bool:
    return _numbers(found) >= _numbers(least)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]

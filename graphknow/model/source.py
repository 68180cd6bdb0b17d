"""The name under which rows are loaded, so that loading them again is recognised."""

from __future__ import annotations

import os
from typing import NamedTuple

from graphknow.errors import Invalid, shown


class Source(NamedTuple):
    """Among the items of `add_many`, it names the source of those that follow. None stands for no name."""

    name: str | os.PathLike[str] | None


class Upload(os.PathLike[str]):
    """A server's copy of a client's file. As a source it has the name that it has on the client, if any."""

    def __init__(self, copy: os.PathLike[str], source: str | None) -> None:
        self._copy, self.source = os.fspath(copy), source

    def __fspath__(self) -> str:
        return self._copy

    __str__ = __fspath__


def source_name(given: object) -> str | None:
    """A file is known by its real path, however that was spelt."""
    if isinstance(given, Upload):
        return given.source
    if isinstance(given, os.PathLike):
        return os.fsdecode(os.path.realpath(os.path.expanduser(given)))  # noqa: PTH111
    if given is not None and not (isinstance(given, str) and given.strip()):
        raise Invalid(f"source: expected a name or a file's path, not {shown(given)}.")
    return given

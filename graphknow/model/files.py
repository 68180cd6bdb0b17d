"""Opens the files that users name, and turns the system's complaints into ours."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphknow.errors import Invalid, LimitExceeded, NotFound

PathLike = str | os.PathLike[str]


@contextmanager
def complaints_about(path: PathLike) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NotFound(f"{path}: no such file or folder. Check the path.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror or error}.") from None


def read_text(path: PathLike, limit: int) -> str:
    """A whole UTF-8 file of at most `limit` characters."""
    with complaints_about(path), Path(path).open(encoding="utf-8-sig") as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise LimitExceeded(f"{path}: longer than the limit of {limit:,} characters. Split it.")
    return text

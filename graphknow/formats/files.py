"""Opens the files that users name, and turns the system's complaints into ours."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from graphknow.errors import Invalid, LimitExceeded, NotFound, shown

PathLike = str | os.PathLike[str]

STDIN = "-"
_TABLE_EXTENSIONS = {
    **dict.fromkeys(("csv", "psv"), "csv"),
    **dict.fromkeys(("tsv", "tab"), "tsv"),
    **dict.fromkeys(("excel", "xlsx", "xlsm", "xlsb", "xls", "ods"), "excel"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
}

# Path("http://host") has lost one of its slashes, so the usual schemes count with one too.
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://|(https?|nats|tls|wss?|s3|file):/", re.IGNORECASE)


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


def path_of(given: object, field: str = "path", expected: str = "the name of a file") -> Path:
    """A caller's path, with ~ as the home folder."""
    if not isinstance(given, str | os.PathLike) or given == "" or "\0" in str(given):
        raise Invalid(f"{field}: expected {expected}, not {shown(given)}.")
    if url := _URL.match(os.fsdecode(given)):
        # The rest of it may hold a password.
        scheme = (url[1] or url[2]).lower()
        raise Invalid(f"{field}: expected {expected}, not a URL ({scheme}://...). {_instead_of(scheme)}")
    try:
        os.fsencode(given)
        return Path(given).expanduser()
    except UnicodeEncodeError:
        raise Invalid(f"{field}: expected {expected}, not {shown(given)}.") from None
    except RuntimeError:
        raise Invalid(f"{given}: no such home folder. Write the path in full.") from None


def _instead_of(scheme: str) -> str:
    if scheme in ("nats", "tls"):
        return "Name a local folder, and join it to the stream with log= or `graphknow cluster join`."
    return "graphknow reads and writes only local files, so give a path on this machine."


def folder_of(given: object, field: str = "path") -> Path:
    """One spelling for a folder, however it was reached."""
    return Path(os.path.realpath(path_of(given, field, "a folder")))


def legible(name: str) -> str:
    """A file's name or a shell's word as UTF-8 text, whatever the locale."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def is_gzipped(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def extension_of(path: PathLike) -> str:
    """Of a.CSV.gz it is "csv"."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix[1:]


def table_format(name: PathLike) -> str | None:
    """The format that a file's extension tells, if it is that of a table."""
    return _TABLE_EXTENSIONS.get(extension_of(name))


def name_of(path: PathLike) -> str:
    return "stdin" if path == STDIN else str(path)


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """A UTF-8 file, or stdin for "-"."""
    with complaints_about(name_of(path)):
        source = sys.stdin.fileno() if path == STDIN else path_of(path)
        with open(source, encoding="utf-8-sig", closefd=path != STDIN) as file:
            yield file


def read_text(path: PathLike, limit: int) -> str:
    """A whole UTF-8 file, or stdin for "-", of at most `limit` characters."""
    with open_text(path) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise LimitExceeded(f"{name_of(path)}: longer than the limit of {limit:,} characters. Split it.")
    return text

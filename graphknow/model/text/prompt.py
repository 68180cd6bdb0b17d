"""Names, values and dates in text for a prompt. None of them can pass for a line or a mark."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from graphknow.errors import GraphknowError
from graphknow.model.context import ENTITY, PREFIXES
from graphknow.model.iri import compact, decode_key, resolve
from graphknow.model.jsonout import printable
from graphknow.model.times import EARLIEST, LATEST, format_time

_PLAIN = re.compile(r"[^\[\](){}<>\"|:]{1,100}")


def is_plain(name: str) -> bool:
    """Whether it is safe without quotes."""
    return name.isprintable() and _PLAIN.fullmatch(name) is not None


@lru_cache(maxsize=1024)
def _short_name(iri: str, namespace: str) -> str | None:
    with suppress(GraphknowError):
        name = decode_key(iri[len(namespace) :])
        if is_plain(name) and resolve(name, namespace, "name") == iri:
            return name
    return None


def shown_name(iri: str, namespace: str = ENTITY, prefixes: Mapping[str, str] = PREFIXES) -> str:
    """The shortest name that calls take for this IRI."""
    return (iri.startswith(namespace) and _short_name(iri, namespace)) or printable(compact(iri, prefixes))


def quoted(value: Any) -> str:
    """One line of JSON, which can neither start another entry nor close a tag around the whole."""
    return printable(json.dumps(value, ensure_ascii=False))


def shown_date(time: int) -> str:
    text = format_time(time)
    return text[:10] if text[11:19] in ("00:00:00", "23:59:59") else f"{text[:16]}Z"


def shown_window(start: int, stop: int, opening: str) -> str | None:
    """`opening` is the word before a start that has no stop. None for all time."""
    if stop == LATEST:
        return None if start == EARLIEST else f"{opening} {shown_date(start)}"
    return f"until {shown_date(stop)}" if start == EARLIEST else f"{shown_date(start)} to {shown_date(stop)}"

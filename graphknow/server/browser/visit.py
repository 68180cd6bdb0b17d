"""What a page is asked: by whom, and with which fields in its URL."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

from graphknow.api import KnowledgeGraph
from graphknow.errors import Invalid, shown
from graphknow.model.times import to_datetime

T = TypeVar("T")

PAGE_SIZE = 50
# A page is found by reading all those before it.
LAST_PAGE = 200


class Page(NamedTuple, Generic[T]):
    """`first` counts from 1."""

    items: Sequence[T]
    number: int
    first: int
    has_more: bool

    @property
    def is_last_allowed(self) -> bool:
        return self.number == LAST_PAGE


class Visit:
    """`fields` has none that is blank. With `as_of` among them, `kg` and every link are of that time."""

    def __init__(self, present: KnowledgeGraph, path: str, fields: dict[str, str]) -> None:
        self.kg = present
        self.path = path
        self.fields = {name: value for name, value in fields.items() if value.strip()}

    def go_back_in_time(self) -> None:
        if "as_of" in self.fields:
            self.kg = self.kg.at(self.fields["as_of"])

    @property
    def now(self) -> datetime:
        with self.kg._caller.read() as view:
            return to_datetime(view.now)

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def get(self, name: str) -> str | None:
        return self.fields.get(name)

    def required(self, name: str) -> str:
        if name not in self.fields:
            raise Invalid(f"{name}: it is missing from the address. Follow a link, or search.")
        return self.fields[name].strip()

    def number(self, name: str, most: int) -> int | None:
        text = self[name].strip()
        if text and not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most):
            raise Invalid(f"{name}: expected a whole number from 1 to {most:,}, not {shown(text)}.")
        return int(text) if text else None

    def limit(self, size: int = PAGE_SIZE) -> int:
        """How many items to read for `page`."""
        return (self.number("page", LAST_PAGE) or 1) * size + 1

    def page(self, items: Sequence[T], size: int = PAGE_SIZE) -> Page[T]:
        end = self.limit(size) - 1
        return Page(items[end - size : end], end // size, end - size + 1, len(items) > end)

    def url(self, path: str, /, **fields: object) -> str:
        chosen = {"as_of": self.get("as_of"), **fields}
        given = {name: value for name, value in chosen.items() if value not in (None, "")}
        return f"{path}?{urlencode(given, safe=':/')}" if given else path

    def again(self, path: str | None = None, /, **changes: object) -> str:
        """The URL with these same fields, but for `changes`."""
        return self.url(path or self.path, **{**self.fields, **changes})

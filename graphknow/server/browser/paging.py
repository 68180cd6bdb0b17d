"""Lists in pages that neither repeat nor skip an item while agents write.

The field `after` holds a cursor. For `find` and `search` it is the library's own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar
from zlib import crc32

from graphknow.server.browser.page import Visit

T = TypeVar("T")

PAGE_SIZE = 50
# A list that must be read to be counted is counted this far.
MOST_COUNTED = 1000


class Page(NamedTuple, Generic[T]):
    """`cursor` leads to the next page, if there is one. With `is_more`, the list is longer than `total`."""

    items: Sequence[T]
    cursor: str | None
    total: int
    is_more: bool = False


def _digest(value: object) -> str:
    return f"{crc32(repr(value).encode()):08x}"


def in_order(
    visit: Visit,
    read: Callable[[int], Sequence[T]],
    key: Callable[[T], str],
    *,
    descending: bool = False,
) -> Page[T]:
    """For a list in the order of `key`, of which `read` gives at least the first so many items.

    The cursor is the key of the last item shown, and a digest that tells it from others with that key.
    """
    last, _, digest = visit["after"].rpartition("~")

    def start_in(items: Sequence[T]) -> int:
        """After that item or, if it is gone, where it was."""
        keys = list(map(key, items))
        same = [at + 1 for at, each in enumerate(keys) if each == last and _digest(items[at]) == digest]
        beyond = (at for at, each in enumerate(keys) if (each < last if descending else each > last))
        return same[-1] if same else next(beyond, len(items))

    wanted = MOST_COUNTED + 1
    while True:
        items = read(wanted)
        start, is_cut = start_in(items) if last else 0, len(items) == wanted
        if not is_cut or start + PAGE_SIZE < len(items):
            break
        wanted *= 4
    shown, has_more = items[start : start + PAGE_SIZE], start + PAGE_SIZE < len(items)
    cursor = f"{key(shown[-1])}~{_digest(shown[-1])}" if has_more else None
    return Page(shown, cursor, len(items) - is_cut, is_cut)


def unseen(visit: Visit, items: Sequence[T], name: Callable[[T], object], size: int) -> Page[T]:
    """For a list whose order changes. The cursor has a digest of each item that was shown."""
    seen, digests = set(visit["after"].split(".")), [_digest(name(each)) for each in items]
    left = [at for at, digest in enumerate(digests) if digest not in seen]
    cursor = ".".join(each for at, each in enumerate(digests) if each in seen or at in left[:size])
    return Page([items[at] for at in left[:size]], cursor if len(left) > size else None, len(items))

"""Which tags find a record. A fact's are exact words; a note's ignore case and nest, as in Obsidian."""

from __future__ import annotations

import unicodedata
from itertools import accumulate

from graphknow.model.record import Record
from graphknow.model.text.excerpt import NOTE


def folded(tag: str) -> str:
    return unicodedata.normalize("NFC", tag.removeprefix("#").casefold())


def loose_tags(record: Record) -> list[str]:
    """Of a note: its tags, folded, and each that they stand under, as work is above work/billing."""
    tags = record.detail.get("tags", ()) if record.header["type"] == NOTE else ()
    return [each for tag in tags for each in accumulate(folded(tag).split("/"), "{}/{}".format)]


def has_tag(record: Record, tag: str) -> bool:
    return tag in record.detail.get("tags", ()) or folded(tag) in loose_tags(record)

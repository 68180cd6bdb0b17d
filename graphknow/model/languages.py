"""Language tags ignore case, so triples hold them in lower case. A record keeps their spelling for export."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from graphknow.model.record import Detail, Record

# Each tag in lower case, and as it was written.
Spellings = Mapping[str, str]

_CAPITALISED = rb"([a-z0-9-]{0,35}[A-Z][A-Za-z0-9-]{0,35})"
_IN_TURTLE = re.compile(rb"""@(?<=[^\s,(]["']@)%s""" % _CAPITALISED)
# A key of a language map has no keyword before it.
_IN_JSON = re.compile(rb'"(?:@language"\s*:\s*"|(?=[a-z]{2,3}-))%s"' % _CAPITALISED)
_USED = re.compile(r'"@([a-z0-9-]+) \.\n')


def tags_in(text: bytes, *, is_json: bool = False) -> set[str]:
    """What looks like a language tag with a capital. Only those that triples turn out to have are kept."""
    return {tag.decode() for tag in (_IN_JSON if is_json else _IN_TURTLE).findall(text)}


def spellings_of(tags: Iterable[str]) -> Spellings:
    return {tag.lower(): tag for tag in sorted(tags) if tag != tag.lower()}


def note_spellings(detail: Detail, triples: str, spellings: Spellings) -> None:
    if spellings and (used := spellings.keys() & _USED.findall(triples)):
        detail["languages"] = [spellings[tag] for tag in sorted(used)]


def as_spelled(record: Record, triples: str) -> str:
    for tag in record.detail.get("languages", ()) if '"@' in triples else ():
        triples = triples.replace(f'"@{tag.lower()} .\n', f'"@{tag} .\n')
    return triples

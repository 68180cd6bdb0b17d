"""Many facts of one type, column by column. An object for each would cost more than all the arithmetic."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Any

from graphknow.model.jsontext import loads
from graphknow.model.record import Detail, Header
from graphknow.model.statement import fields_in, value_at
from graphknow.model.voices import Claim, value_key

_SCOPES = (b'"scenario":', b'"valid_', b'"geo_scope":')
# With more fields than this, most facts may lack most of them.
_MOST_DENSE_FIELDS = 16


@dataclass(frozen=True)
class FactTable:
    """A row is a fact. Its header and detail stay JSON text until they are needed."""

    seqs: Sequence[int]
    agents: Sequence[str]
    subjects: Sequence[str | None]
    headers: Sequence[bytes]
    details: Sequence[bytes]
    payloads: Sequence[dict[str, Any]]
    stated: Sequence[float | None]
    confidences: Sequence[float]
    # How much higher each confidence would be without decay.
    decays: Sequence[float]

    def __len__(self) -> int:
        return len(self.seqs)

    def detail(self, row: int) -> Detail:
        detail: Detail = loads(self.details[row])
        return detail

    @property
    def is_scoped(self) -> bool:
        """False only if every fact holds always, everywhere and in no scenario."""
        text = b"".join(self.details)
        return any(word in text for word in _SCOPES)

    @cached_property
    def linked(self) -> dict[int, Header]:
        """The headers of the rows that link to anything."""
        if b'"links":' not in b"".join(self.headers):
            return {}
        return {row: loads(header) for row, header in enumerate(self.headers) if b'"links":' in header}

    def links(self) -> Iterator[tuple[str, Mapping[str, Sequence[str]]]]:
        return ((header["id"], header.get("links", {})) for header in self.linked.values())

    def claims(self, rows: Sequence[int], field: str) -> dict[int, Claim]:
        """By timestamp, in whatever order the facts arrived. A fact's copies in other graphs are left out."""
        seen, claims = set(), {}
        for time, _, row, id, source_kind in sorted(map(self._envelope, rows)):
            if (id, agent := self.agents[row]) not in seen:
                seen.add((id, agent))
                value = value_at(self.payloads[row], field)
                said = value, value_key(value), self.stated[row], self.confidences[row]
                claims[row] = Claim(id, agent, *said, source_kind, self.decays[row], time)
        return claims

    @cached_property
    def _envelope(self) -> Callable[[int], tuple[int, int, int, str, str | None]]:
        """A row's time, number, place, id and kind of source. Each of its fields needs them."""
        headers, details, seqs = self.headers, self.details, self.seqs

        @cache
        def read(row: int) -> tuple[int, int, int, str, str | None]:
            header = loads(headers[row])
            return header["time"], seqs[row], row, header["id"], loads(details[row]).get("source_kind")

        return read


def column(payloads: Sequence[dict[str, Any]], field: str) -> list[Any]:
    """Each payload's value of the field, or None."""
    if "." in field:
        return [value_at(payload, field) for payload in payloads]
    return [payload.get(field) for payload in payloads]


def columns(payloads: Sequence[dict[str, Any]]) -> dict[str, tuple[Sequence[int], list[Any]]]:
    """For every field: the positions of the payloads that may have it, and their values."""
    names = dict.fromkeys(chain.from_iterable(payloads))
    if len(names) <= _MOST_DENSE_FIELDS:
        dense = {name: column(payloads, name) for name in names}
        if not any(dict in set(map(type, values)) for values in dense.values()):
            return {name: (range(len(payloads)), values) for name, values in dense.items()}
    sparse: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    for position, payload in enumerate(payloads):
        for name, value in fields_in(payload):
            sparse[name][position] = value
    return {name: (list(values), list(values.values())) for name, values in sparse.items()}

"""`duplicates`: the groups among the live facts that the caller may read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from graphknow.caller import Caller
from graphknow.errors import Invalid, shown
from graphknow.features.duplicates.exact import Item, Match, exact_duplicates, item_of, payload_text
from graphknow.model import jsontext
from graphknow.model.fact import Fact
from graphknow.model.filters import Criteria, read_filters
from graphknow.model.iri import IRI
from graphknow.model.record import Record
from graphknow.model.standing import Status
from graphknow.store import records, statements
from graphknow.store.find import matching, passes
from graphknow.store.view import View


@dataclass(frozen=True, slots=True)
class Group:
    """Facts that say the same, oldest first. `score` is the similarity of the weakest link between them."""

    facts: list[Fact]
    score: float
    exact: bool

    @property
    def ids(self) -> list[IRI]:
        return list({fact.id: None for fact in self.facts})

    @property
    def type(self) -> IRI:
        return self.facts[0].type

    def to_json(self) -> dict[str, Any]:
        return {"ids": self.ids, "type": self.type, "score": self.score, "exact": self.exact}


def groups(caller: Caller, near: object, threshold: object, filters: Mapping[str, Any]) -> list[Group]:
    return [group for group, _ in found(caller, near, threshold, filters)]


def found(
    caller: Caller, near: object, threshold: object, filters: Mapping[str, Any]
) -> list[tuple[Group, list[Record]]]:
    """The groups with their records, the most alike first."""
    least = _read_threshold(threshold)
    if not isinstance(near, bool | None):
        raise Invalid(f"near: expected True or False, not {shown(near)}. Pass a similarity as threshold=.")
    with caller.read() as view:
        criteria, is_exact = read_filters(filters, caller.agent, view.now), not near and least is None
        is_whole = is_exact and criteria.keys() <= {"type"}
        live = {
            record.seq: (record, status)
            for record, status in (_repeated(view, criteria) if is_whole else matching(view, criteria))
            if record.header["kind"] == "fact" and not record.standing.draft
        }
    items = [item_of(live[seq][0], live[seq][1].ended) for seq in sorted(live)]
    ranked = []
    for match in exact_duplicates(items) if is_exact else _near(items, least):
        members = [live[seq] for seq in sorted(item.seq for item in match.items)]
        group = Group([Fact(*member) for member in members], match.score, match.exact)
        # One id in several graphs is the registry's to report.
        if len(ids := group.ids) > 1:
            ranked.append(((-group.score, not group.exact, -len(ids), ids), group, [r for r, _ in members]))
    return [(group, records) for _, group, records in sorted(ranked, key=lambda entry: entry[0])]


def _repeated(view: View, criteria: Criteria) -> Iterator[tuple[Record, Status]]:
    """The live facts whose payload another has too. Most have no duplicate, and need not be loaded whole."""
    firsts, seqs = dict[int, int](), set[int]()
    rows = statements.rows(view, "r.seq, r.subject, e.body", criteria.type, None, view.access.readable)
    for seq, subject, body in rows:
        if body:
            payload = jsontext.loads(body.split(b"\n", 2)[1])["payload"]
            if (first := firsts.setdefault(hash((subject, payload_text(payload))), seq)) != seq:
                seqs |= {first, seq}
    found = ((record, view.status(record)) for record in records.by_seqs(view, seqs))
    return (each for each in found if passes(view, criteria, *each))


def _read_threshold(threshold: object) -> float | None:
    if threshold is None:
        return None
    if isinstance(threshold, bool) or not isinstance(threshold, int | float) or not 0 < threshold <= 1:
        raise Invalid(f"threshold: expected a similarity above 0 and up to 1, not {shown(threshold)}.")
    return threshold


def _near(items: list[Item], threshold: float | None) -> list[Match]:
    from graphknow.features.duplicates.near import near_duplicates

    by_type: defaultdict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_type[item.type].append(item)
    return [match for same in by_type.values() for match in near_duplicates(same, threshold)]

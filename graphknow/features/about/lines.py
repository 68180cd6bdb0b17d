"""The lines of `about`. Stored text stands only in JSON strings, so it cannot pass for a line or a mark."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import pyoxigraph as ox

from graphknow.features.conflicts.rivals import rivals_of
from graphknow.model.context import FIELD, RDF, TYPE
from graphknow.model.envelope import DEFAULT_CONFIDENCE
from graphknow.model.fields import link_target
from graphknow.model.iri import is_derived, owner_of
from graphknow.model.scope import scope_of
from graphknow.model.terms import json_value
from graphknow.model.text.excerpt import ELLIPSIS, Excerpts, gist
from graphknow.model.text.prompt import quoted, shown_name, shown_window
from graphknow.model.times import format_time
from graphknow.store.entity_groups import Group, Phase, Said, phase_of, triples_with
from graphknow.store.indexes.edges import edges_of
from graphknow.store.short_ids import ShortIds
from graphknow.store.view import View

_WIDTH = 240
_DEEPEST = 3
_MOST_INNER = 12
_NAMED = 2
_EXCERPTS = Excerpts("")


def _json(value: Any) -> str:
    return quoted(_EXCERPTS.of(value, _WIDTH))


def _arrow(subject: str, predicate: str, value: str) -> str:
    return f"{subject} -{shown_name(predicate, FIELD)}-> {value}"


def triple_text(subject: Any, predicate: ox.NamedNode, value: Any) -> str:
    """A triple that stands in no record."""

    def term(node: Any) -> str:
        if isinstance(node, ox.Literal):
            return _json(json_value(node)) + (f"@{node.language}" if node.language else "")
        return shown_name(node.value) if isinstance(node, ox.NamedNode) else ELLIPSIS

    return _arrow(term(subject), predicate.value, term(value))


def summary(entity: str, group: Group) -> str:
    name = shown_name(entity)
    if group.way == "facts":
        text = f"{name} {shown_name(group.name, TYPE)}: *"
    else:
        text = _arrow(name, group.name, "*") if group.way == "out" else _arrow("*", group.name, name)
    if group.phase != Phase.CURRENT:
        text += f" ({group.phase.name})"
    elif group.is_exclusive:
        text += " (any former ones included)"
    return f"[{group.size:,} in all] {text}"


class Line:
    """One thing that is said, as it stands at `time`. Only a line that may be shown is spelt out."""

    def __init__(self, view: View, said: Said, time: int) -> None:
        self._view = view
        self.record, self._triple = said
        self._status = view.status(self.record)
        self.scope = scope_of(self.record.detail, self._status.ended)
        self.phase = phase_of(self.scope, time)
        self.key = self.record.seq, self._triple

    @property
    def order(self) -> tuple[Phase, int, bool, float, int, int]:
        """What holds and is surest comes first. What does not hold is in order of its distance in time."""
        status = self._status
        distance = {Phase.FUTURE: self.scope.start, Phase.FORMER: -self.scope.stop}.get(self.phase, 0)
        confidence = DEFAULT_CONFIDENCE if status.confidence is None else status.confidence
        return (
            self.phase,
            distance,
            bool(status.taints),
            -confidence,
            -self.record.header["time"],
            -self.record.seq,
        )

    def nodes(self) -> Iterator[str]:
        """The entities at its ends."""
        if self._triple:
            subject, predicate, value, _ = self._triple
            # The members of a class have nothing else in common.
            ends = [subject] if predicate.value == RDF + "type" else [subject, value]
            yield from (owner_of(end.value) for end in ends if isinstance(end, ox.NamedNode))
        else:
            yield from filter(None, [self.record.detail.get("subject")])
            yield from (node for node, _, _ in edges_of(self.record))

    def sameness(self) -> Hashable:
        """Equal for lines that say the same with the same marks, so that the surest speaks for all."""
        is_cut = ELLIPSIS in self._statement
        return self.key if is_cut else (self._statement, self.scope, bool(self._status.taints))

    @cached_property
    def _statement(self) -> str:
        record, triple = self.record, self._triple
        if triple:
            return _arrow(self._node(triple.subject), triple.predicate.value, self._term(triple.object))
        header, content, subject = record.header, record.content, record.detail.get("subject")
        if "link" in record.detail:
            target = link_target(content["object"])
            value = self._name(target) if target else _json(content["object"])
            return _arrow(self._name(subject or ""), link_target(content["predicate"]) or "", value)
        content = self._view.aliases.in_json(
            content if header["kind"] == "fact" else gist(content, header["type"])
        )
        start = f"{self._name(subject)} " if subject else ""
        return f"{start}{shown_name(header['type'], TYPE)}: {_json(content)}"

    def text(self, ids: ShortIds) -> str:
        id = self.record.header["id"]
        notes = ", ".join(self._notes(ids)) if id else ""
        return f"[{ids.of(id) if id else 'loaded'}] {self._statement}" + (f" ({notes})" if notes else "")

    def _notes(self, ids: ShortIds) -> Iterator[str]:
        record, status, (scenario, start, stop, _) = self.record, self._status, self.scope
        if self.phase in (Phase.FORMER, Phase.FUTURE):
            yield self.phase.name
        if scenario is not None:
            yield f"SCENARIO {_json(scenario)}"
        if window := shown_window(start, stop, "from" if self.phase == Phase.FUTURE else "since"):
            yield window
        else:
            yield f"said {format_time(record.header['time'])[:10]}"
        if places := record.detail.get("geo_scope"):
            yield f"in {_json(places[0] if len(places) == 1 else places)}"
        if status.confidence is not None:
            yield f"{status.confidence:.2g}"
        if record.is_draft:
            yield "DRAFT"
        if status.taints:
            yield "TAINTED"
        if rivals := rivals_of(self._view, record, _NAMED + 1):
            named = [*map(ids.of, rivals[:_NAMED]), *["more"] * (len(rivals) > _NAMED)]
            yield f"DISPUTED by {' and '.join(named)}"

    def _name(self, iri: str) -> str:
        return shown_name(self._view.aliases.canonical(iri))

    def _node(self, term: Any) -> str:
        if not isinstance(term, ox.NamedNode):
            return ELLIPSIS
        return self._name(owner_of(term.value)) + f" {ELLIPSIS}" * is_derived(term.value)

    def _term(self, term: Any) -> str:
        if isinstance(term, ox.NamedNode) and not is_derived(term.value):
            return self._name(term.value)
        language = f"@{term.language}" if isinstance(term, ox.Literal) and term.language else ""
        return _json(self._value(term, _DEEPEST)) + language

    def _value(self, term: Any, depth: int) -> Any:
        """A node without a name of its own is written out."""
        if isinstance(term, ox.Literal):
            return json_value(term)
        if isinstance(term, ox.NamedNode) and not is_derived(term.value):
            return {"@id": term.value}
        fields: dict[str, list[Any]] = {}
        for _, predicate, value, _ in triples_with(self.record, f"\n{term} ", _MOST_INNER) if depth else ():
            fields.setdefault(shown_name(predicate.value, FIELD), []).append(self._value(value, depth - 1))
        return {key: each[0] if len(each) == 1 else each for key, each in fields.items()} or ELLIPSIS

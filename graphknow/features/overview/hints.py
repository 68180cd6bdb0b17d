"""Why a result is empty: a type or field that nothing has, and the nearest name that something has."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from pyoxigraph import NamedNode

from graphknow.caller import Caller
from graphknow.errors import Invalid, LimitExceeded, NotFound, QueryError, nearest, shown
from graphknow.features.facts import read
from graphknow.features.inference.rules import theory_of
from graphknow.features.overview.describe import ask
from graphknow.features.overview.stats import Stats, TypeStats, stats
from graphknow.features.queries.searching import prepared
from graphknow.model import jsontext
from graphknow.model.context import FACT, FACT_TERMS, FIELD, GK, INDEX, NULL, RELATION, SEARCH, TYPE, XSD
from graphknow.model.filters import read_filters
from graphknow.model.iri import IRI, compact, decode_key, encode_key
from graphknow.sparql.guard import prepare
from graphknow.sparql.inference import axioms
from graphknow.sparql.inference.theory import Theory
from graphknow.sparql.results import is_empty
from graphknow.sparql.survey import survey
from graphknow.sparql.tokens import Names, scan

_ENGINE_TERMS = frozenset({*FACT_TERMS.values(), FACT, RELATION, NULL, INDEX, SEARCH})
_NAMES_CHECKED = 50
_NAMES_LISTED = 8
_INFERRING_SECONDS = 10
_INFERRED = "Only inferred triples match. Pass infer=True (--infer) to see them."
_HISTORY = "Only deprecated facts {}. Pass history=True (--history) to see them."


def _local(iri: str) -> str:
    return decode_key(re.split("[/#:]", iri.rstrip("/#"))[-1])


def _cure(wanted: str, known: Mapping[str, str], noun: str | None) -> str:
    """`known` has each name as it would be typed, by the word to compare. With a `noun` it may list them."""
    if match := nearest(wanted, known):
        return f" Did you mean {known[match]}?"
    if not known or not noun:
        return ""
    more = ", ... (see stats)" if len(known) > _NAMES_LISTED else "."
    return f" The {noun} are {', '.join(list(known.values())[:_NAMES_LISTED])}{more}"


def _by_local(iris: Iterable[str]) -> dict[str, str]:
    """Of names with the same ending, the first is kept."""
    names: dict[str, str] = {}
    for iri in iris:
        names.setdefault(_local(iri), compact(iri))
    return names


def of_find(caller: Caller, filters: Mapping[str, Any]) -> list[str]:
    with caller.read() as view:
        criteria = read_filters(filters, caller.agent, view.now)
    if read.find(caller, filters, 1):
        return []
    if not criteria.history and read.find(caller, {**filters, "history": True}, 1):
        return [_HISTORY.format("match")]
    if (criteria.type or criteria.subject) and read.find(caller.inferring(True), filters, 1):
        return [_INFERRED]
    try:
        held = stats(caller, filters.get("graph"), "history" in criteria, sampled=True, with_triples=False)
    except (Invalid, NotFound) as error:
        return [error.cause[0].upper() + error.cause[1:]]
    if criteria.state == "draft":
        # The operator finds the drafts of others, which are in no count.
        return []

    hints = []
    types = [each for each in held.types if criteria.type in (None, each.type)]
    if criteria.type and not types:
        if read.find(caller.inferring(True), {"type": criteria.type, "graph": filters.get("graph")}, 1):
            return []
        known = _by_local([*(each.type for each in held.types), *held.classes])
        hints.append(
            f"Nothing has the type {compact(criteria.type)}.{_cure(_local(criteria.type), known, 'types')}"
        )
    alone = {"producer": filters.get("producer"), "graph": filters.get("graph"), "history": criteria.history}
    if criteria.producer and criteria.producer not in held.producers and not read.find(caller, alone, 1):
        cure = _cure(_local(criteria.producer), _by_local(held.producers), "producers")
        hints.append(f"Nothing is by {compact(criteria.producer)}.{cure}")
    scope = f"No {compact(criteria.type)} has" if criteria.type and types else "Nothing has"
    hints += _unknown_fields((criteria.where or {}).items(), types or held.types, scope)
    return hints or list(_other_kinds(caller, filters))


def _unknown_fields(where: Iterable[tuple[str, Any]], types: list[TypeStats], scope: str) -> Iterator[str]:
    # A stored key must not read as a part of the sentence.
    held = (path for each in types for path in each.fields)
    paths = {path: path if re.fullmatch(r"[\w.-]{1,60}", path) else shown(path) for path in held}
    known = {path.rpartition(".")[2]: typed for path, typed in paths.items()} | paths
    for path, value in where:
        is_held = path in paths or any(each.startswith(path + ".") for each in paths)
        # An empty array or object, a null and a document's keywords are in no count.
        if not is_held and value not in (None, [], {}) and "@" not in path:
            yield f"{scope} the field {shown(path)}.{_cure(path, known, 'fields')}"


def _other_kinds(caller: Caller, filters: Mapping[str, Any]) -> Iterator[str]:
    """12345 does not find the text "12345", nor the text the number."""
    where = filters.get("where") or {}
    for path, value in where.items():
        if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", value):
            other: object = int(value)
        elif isinstance(value, int | float):
            other = jsontext.dumps(value).decode()
        else:
            continue
        if read.find(caller, {**filters, "where": {**where, path: other}}, 1):
            held = f'the text "{other}", in quotes' if isinstance(other, str) else f"the number {other}"
            yield f"The field {shown(path)} holds {held}."


class _Vocabulary:
    """Counted only when a hint needs it."""

    def __init__(self, caller: Caller, history: bool) -> None:
        self._caller = caller
        self._history = history

    @cached_property
    def held(self) -> Stats:
        return stats(self._caller, history=self._history, sampled=True)

    @cached_property
    def types(self) -> list[str]:
        return [*(each.type for each in self.held.types), *self.held.classes]

    @cached_property
    def fields(self) -> list[str]:
        fields = (field for each in self.held.types for field in _predicates(each))
        return [*dict.fromkeys(fields), *self.held.relations, *self.held.properties]

    def hint(self, iri: str) -> str | None:
        """For an IRI that no triple has. One of another vocabulary gets a hint only if a name is near."""
        noun = "type" if iri.startswith(TYPE) else "field" if iri.startswith(FIELD) else "name"
        alike = {"type": self.types, "field": self.fields, "name": sorted(_ENGINE_TERMS)}[noun]
        every = [name for name in (*alike, *self.types, *self.fields, *sorted(_ENGINE_TERMS)) if name != iri]
        known = {local: _as_sparql(name) for local, name in _by_local(every).items()}
        cure = _cure(_local(iri), known, None)
        if noun != "name":
            cure = cure or _cure("", _by_local(name for name in alike if name != iri), noun + "s")
        elif not cure and not iri.startswith(GK):
            return None
        return f"Nothing has the {noun} {_as_sparql(compact(iri))}.{cure}"

    def skipped_payload(self, named: list[str]) -> Iterator[str]:
        for each in self.held.types:
            if not each.documents and (each.type in named or FACT in named):
                for field in filter(named.__contains__, _predicates(each)):
                    yield f"A fact's fields stand in its payload: write gk:payload/{compact(field)}."


def _predicates(type: TypeStats) -> Iterator[str]:
    return (FIELD + encode_key(key) for path in type.fields for key in path.split("."))


def _as_sparql(name: str) -> str:
    return name if re.fullmatch(r"[a-z]*:[\w%.-]*", name) else f"<{name}>"


def of_query(caller: Caller, sparql: str, params: Mapping[str, object] | None, history: bool) -> list[str]:
    named = _names_in(sparql, params)
    theory = theory_of(caller, history)
    inferable = [iri for iri in named if _can_follow(theory, iri)]
    if (inferable or theory.axioms.same) and _has_inferred_match(caller, sparql, params, history):
        return [_INFERRED]
    vocabulary = _Vocabulary(caller, history)
    hints = []
    for iri in [iri for iri in named if iri not in _ENGINE_TERMS][:_NAMES_CHECKED]:
        if iri in inferable or caller.knows(iri, history):
            continue
        if not history and caller.knows(iri, history=True):
            hints.append(_HISTORY.format(f"have {_as_sparql(compact(iri))}"))
        elif hint := vocabulary.hint(iri):
            hints.append(hint)
    hints = hints or list(_other_time_type(caller, sparql, params, named, history))[:1]
    if not hints and FACT_TERMS["payload"] not in named and any(iri.startswith(FIELD) for iri in named):
        return list(vocabulary.skipped_payload(named))[:1]
    return hints


def _can_follow(theory: Theory, iri: str) -> bool:
    return theory.can_infer(NamedNode(iri)) or theory.can_infer(axioms.TYPE, NamedNode(iri))


def _has_inferred_match(
    caller: Caller, sparql: str, params: Mapping[str, object] | None, history: bool
) -> bool:
    query = prepared(caller, sparql, params, None, history)

    def matches(infer: bool) -> bool:
        return not is_empty(
            caller.inferring(infer).answer(query, history=history, timeout=_INFERRING_SECONDS)
        )

    # It may be the time or the scenario that left the answer empty.
    with suppress(LimitExceeded, QueryError):
        return matches(True) and not matches(False)
    return False


def _other_time_type(
    caller: Caller, sparql: str, params: Mapping[str, object] | None, named: list[str], history: bool
) -> Iterator[str]:
    """SPARQL does not compare a date with a time, and a FILTER drops the rows in which it would have to."""
    written = survey(prepare(sparql, params).text, None).iris
    for asked, stored in (("date", "dateTime"), ("dateTime", "date")):
        for iri in named[:_NAMES_CHECKED] if XSD + asked in written else ():
            if ask(caller, "has_datatype", history, name=IRI(iri), datatype=IRI(XSD + stored)):
                yield (
                    f"The values of {_as_sparql(compact(iri))} are xsd:{stored}, which does not compare with "
                    f"xsd:{asked}. Write an xsd:{stored}, or convert the value with xsd:{asked}(?value)."
                )


def _names_in(sparql: str, params: Mapping[str, object] | None) -> list[str]:
    """The IRIs in a query's patterns, without those of graphs, datatypes and functions."""
    text = prepare(sparql, params).text
    tokens, names = scan(text).tokens, Names(text, None)
    found: dict[str, None] = {}
    for index, token in enumerate(tokens):
        iri = names.read(tokens, index)
        before = tokens[index - 1].text if index else ""
        is_call = token.inside == "(" or before == "FILTER"
        is_call = is_call and index + 1 < len(tokens) and tokens[index + 1].text == "("
        if iri and not is_call and before not in ("^^", "GRAPH", "FROM", "NAMED"):
            try:
                found[NamedNode(iri).value] = None
            except ValueError:
                continue  # Two comparisons, such as <?a&&?b>, can look like an IRI.
    return list(found)
